import { z } from "zod";
import { openCluster } from "../drivers";
import { listPools } from "../engine";
import { UserError } from "../engine/domain/errors";
import type { Cluster } from "../engine/ports/cluster";
import type { ClusterRef } from "../engine/domain/spec";
import { parseJson } from "./json";
import { isResource, poolResource, pulumiSaid, runPulumi } from "./pulumi";

export interface TargetOptions {
  readonly stack?: string;
  readonly pool?: readonly string[];
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly inCluster?: boolean;
}

/** A pool that a command is about. */
export interface Target {
  readonly pool: string;
  readonly ref: ClusterRef;
  readonly cluster: Cluster;
}

type Open = (ref: ClusterRef) => Promise<Cluster>;

const exportedStack = z.object({
  deployment: z.object({
    resources: z.array(z.object({ type: z.string(), outputs: z.unknown().optional() })).default([]),
  }),
});

/** An export takes no lock and needs no passphrase, so it works while `pulumi up` runs. */
async function poolsOfStack(stack: string): Promise<Map<string, ClusterRef>> {
  const { ok, stdout, stderr } = await runPulumi(["stack", "export", `--stack=${stack}`]);
  if (!ok) {
    throw new UserError(
      `cannot read stack ${stack}: ${pulumiSaid(stderr)}\nwithout Pulumi, use --pool NAME and a kubeconfig`,
    );
  }
  const pools = new Map<string, ClusterRef>();
  for (const { type, outputs } of parseJson(stdout, exportedStack)?.deployment.resources ?? []) {
    const found = isResource(type) ? poolResource.safeParse(outputs).data : undefined;
    if (found && !pools.has(found.spec.name)) pools.set(found.spec.name, found.cluster);
  }
  if (pools.size === 0) throw new UserError(`stack ${stack} has no pools yet; \`pulumi up\` creates them`);
  return pools;
}

function overridden(ref: ClusterRef, { kubeconfig, context, inCluster }: TargetOptions): ClusterRef {
  if (inCluster) return { inCluster };
  if (kubeconfig === undefined && context === undefined) return ref;
  // The stack's context stays unless it is overridden too: another file's current one may be another cluster.
  return { kubeconfig: kubeconfig ?? ref.kubeconfig, context: context ?? ref.context };
}

async function knownPools(options: TargetOptions, open: Open): Promise<Map<string, ClusterRef>> {
  if (options.stack !== undefined) return poolsOfStack(options.stack);
  const ref = overridden({}, options);
  return new Map((await listPools(await open(ref))).map((pool) => [pool, ref]));
}

async function findTargets(options: TargetOptions, open: Open): Promise<Target[]> {
  const known = await knownPools(options, open);
  const unknown = options.pool?.find((pool) => !known.has(pool));
  if (unknown !== undefined) {
    const place = options.stack === undefined ? "the cluster" : `stack ${options.stack}`;
    const has = known.size > 0 ? `it has ${[...known.keys()].join(", ")}` : "it has none; check --context";
    throw new UserError(`${place} has no pool "${unknown}": ${has}`);
  }
  const targets: Target[] = [];
  for (const [pool, stored] of known) {
    if (options.pool && !options.pool.includes(pool)) continue;
    const ref = overridden(stored, options);
    targets.push({ pool, ref, cluster: await open(ref) });
  }
  return targets;
}

/** Finds the pools that the options name, or all of them, and closes their clusters afterwards. */
export async function withTargets(
  options: TargetOptions,
  work: (targets: readonly Target[]) => Promise<void>,
): Promise<void> {
  const clusters = new Map<string, Cluster>();
  const open: Open = async (ref) => {
    const key = JSON.stringify([ref.kubeconfig, ref.context, ref.inCluster]);
    const cluster = clusters.get(key) ?? (await openCluster(ref));
    clusters.set(key, cluster);
    return cluster;
  };
  try {
    await work(await findTargets(options, open));
  } finally {
    await Promise.all([...clusters.values()].map((cluster) => cluster.close()));
  }
}

export const NO_POOLS = "the cluster has no pools that noderoll has rolled; check --context and --kubeconfig";
