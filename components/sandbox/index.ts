import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { sandboxOf } from "../../drivers/sandbox/names";
import { UserError } from "../../engine/domain/errors";
import { StubResource } from "../../providers/resource";
import type { ExistingGroups, Machines } from "../machines";

/** The folder of the sandbox that `noderoll sandbox env` has selected. */
function selectedSandbox(): string {
  const dir = process.env.NODEROLL_SANDBOX;
  if (dir) return resolve(dir);
  throw new UserError(
    'no sandbox is selected; run `noderoll sandbox up`, then `eval "$(noderoll sandbox env)"`',
  );
}

/** Where both name one folder, the selection's spelling stands: it is in state, and a change replaces the groups. */
function sandboxFor(kubeconfig: string | undefined): string {
  const own = kubeconfig === undefined ? undefined : sandboxOf(kubeconfig);
  const selected = process.env.NODEROLL_SANDBOX;
  if (!own) return selectedSandbox();
  return selected && existsSync(selected) && realpathSync(selected) === realpathSync(own)
    ? resolve(selected)
    : own;
}

export interface SandboxMachinesArgs {
  /** Any names. @default one zone, `a` */
  readonly zones?: readonly string[];
  /** A sandbox's own kubeconfig, for machines in that sandbox. @default the selected sandbox */
  readonly kubeconfig?: string;
}

export function sandboxCluster(): { kubeconfig: string } {
  return { kubeconfig: join(selectedSandbox(), "kubeconfig") };
}

export function sandboxMachines({ zones = ["a"], kubeconfig }: SandboxMachinesArgs = {}): Machines {
  const dir = sandboxFor(kubeconfig);
  return {
    cloud: { kind: "sandbox", dir },
    zones,
    definition: {},
    template: (name, content, opts) => new StubResource("SandboxTemplate", name, { dir, content }, opts).id,
    group: (name, { pool, zone, template }, opts) =>
      new StubResource("SandboxGroup", name, { dir, pool, zone, template }, opts).id,
  };
}

export function sandboxGroups(groups: ExistingGroups["groups"]): ExistingGroups {
  return { cloud: { kind: "sandbox", dir: selectedSandbox() }, groups };
}
