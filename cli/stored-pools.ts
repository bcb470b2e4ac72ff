// The pools that a stack's state names.
import { z } from "zod";
import { UserError } from "../engine/domain/errors";
import type { ClusterRef } from "../engine/domain/spec";
import { parseJson } from "./json";
import { isResource, poolResource, pulumiSaid, runPulumi } from "./pulumi";

export interface StoredPool {
  readonly pool: string;
  /** Absent where the export does not show it. */
  readonly ref?: ClusterRef;
}

const props = z.record(z.string(), z.unknown()).optional();

const exportedStack = z.object({
  deployment: z.object({
    resources: z
      .array(z.object({ type: z.string(), parent: z.string().optional(), inputs: props, outputs: props }))
      .default([]),
  }),
});

/** One that names nothing would stand for the current context, as an encrypted one would without its own keys. */
const clusterRef = z
  .object({
    kubeconfig: z.string().optional(),
    context: z.string().optional(),
    inCluster: z.boolean().optional(),
  })
  .refine(({ kubeconfig, context, inCluster }) => kubeconfig || context || inCluster);

const shownSecret = z.object({ plaintext: z.string() });

function clusterIn(stored: unknown): ClusterRef | undefined {
  const secret = shownSecret.safeParse(stored).data;
  return secret ? parseJson(secret.plaintext, clusterRef) : clusterRef.safeParse(stored).data;
}

/** A component's first resource is its gate. After a failed run, the others may name the cluster as it was before. */
export function poolsInExport(text: string): StoredPool[] {
  const byComponent = new Map<string | undefined, StoredPool>();
  for (const { type, parent, inputs, outputs } of parseJson(text, exportedStack)?.deployment.resources ??
    []) {
    const found = isResource(type) ? poolResource.safeParse(outputs).data : undefined;
    if (!found || byComponent.has(parent)) continue;
    // A value that stops being a secret is no change to Pulumi, which rewrites only the inputs.
    const ref = clusterIn(found.cluster) ?? clusterIn(inputs?.cluster);
    byComponent.set(parent, { pool: found.spec.name, ref });
  }
  return [...byComponent.values()];
}

/** An export takes no lock, so it works while `pulumi up` runs. It needs a passphrase only for a secret cluster. */
export async function poolsOfStack(stack: string): Promise<StoredPool[]> {
  const command = ["stack", "export", `--stack=${stack}`];
  const { ok, stdout, stderr } = await runPulumi(command);
  if (!ok) {
    throw new UserError(
      `cannot read stack ${stack}: ${pulumiSaid(stderr)}\nwithout Pulumi, use --pool NAME and a kubeconfig`,
    );
  }
  const pools = poolsInExport(stdout);
  if (pools.every(({ ref }) => ref)) return pools;
  const decrypted = await runPulumi([...command, "--show-secrets"]);
  return decrypted.ok ? poolsInExport(decrypted.stdout) : pools;
}
