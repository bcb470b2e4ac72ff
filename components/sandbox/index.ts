import { join, resolve } from "node:path";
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

export function sandboxCluster(): { kubeconfig: string } {
  return { kubeconfig: join(selectedSandbox(), "kubeconfig") };
}

/** @param args.zones Any names. By default there is one zone, `a`. */
export function sandboxMachines({ zones = ["a"] }: { readonly zones?: readonly string[] } = {}): Machines {
  const dir = selectedSandbox();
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
