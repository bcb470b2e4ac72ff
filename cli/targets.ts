import { isDeepStrictEqual } from "node:util";
import { clusterIdOf, openCluster } from "../drivers";
import { listPools } from "../engine";
import { UserError } from "../engine/domain/errors";
import type { Cluster } from "../engine/ports/cluster";
import { contentHash } from "../engine/domain/revision";
import type { ClusterRef, VersionTuple } from "../engine/domain/spec";
import { Failures } from "./failures";
import { poolsOfStack, type StoredPool } from "./stored-pools";

export interface TargetOptions {
  readonly stack?: string;
  readonly pool?: readonly string[];
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly inCluster?: boolean;
}

interface Place {
  readonly pool: string;
  readonly ref: ClusterRef;
}

/** What is known of a pool apart from its records. */
export interface Origin {
  readonly clusterName?: string;
  readonly stack?: string;
  /** As the stack's file has it. Absent where no file lists the pool. */
  readonly version?: Partial<VersionTuple>;
}

/** A pool that a command is about. */
export interface Target extends Place, Origin {
  /** What `--pool` and messages call it: its name, or `NAME@CONTEXT` where the stack has that name twice. */
  readonly label: string;
  readonly cluster: Cluster;
}

type Open = (ref: ClusterRef) => Promise<Cluster>;

function overridden(ref: ClusterRef, { kubeconfig, context, inCluster }: TargetOptions): ClusterRef {
  if (inCluster) return { inCluster };
  if (kubeconfig === undefined && context === undefined) return ref;
  // The stack's context stays unless it is overridden too: another file's current one may be another cluster.
  return { kubeconfig: kubeconfig ?? ref.kubeconfig, context: context ?? ref.context };
}

/** Without its stored cluster, a pool is never looked for in a current context, which may be any cluster's. */
function placeOf({ pool, ref }: StoredPool, options: TargetOptions): Place {
  if (ref || options.context !== undefined || options.inCluster)
    return { pool, ref: overridden(ref ?? {}, options) };
  throw new UserError(
    `the cluster of pool ${pool} is a Pulumi secret that cannot be decrypted here, or is missing from the state\n` +
      "  fix: give Pulumi the stack's passphrase or key, or name the cluster with --context",
  );
}

/** Each pool once. Where two clusters have a pool of one name, the label tells them apart. */
export function distinctPools(found: readonly Place[]): (Place & Pick<Target, "label">)[] {
  const ids = found.map(({ pool, ref }) => ({ name: pool, cluster: clusterIdOf(ref) ?? contentHash(ref) }));
  const places = found.filter(
    (_, index) => ids.findIndex((id) => isDeepStrictEqual(id, ids[index])) === index,
  );
  return places.map((place) => {
    const { pool, ref } = place;
    const shared = places.some((other) => other !== place && other.pool === pool);
    return { ...place, label: shared ? `${pool}@${ref.context ?? ref.kubeconfig ?? "in-cluster"}` : pool };
  });
}

async function knownPools(options: TargetOptions, open: Open): Promise<ReturnType<typeof distinctPools>> {
  if (options.stack === undefined) {
    const ref = overridden({}, options);
    return (await listPools(await open(ref))).map((pool) => ({ pool, ref, label: pool }));
  }
  const stored = await poolsOfStack(options.stack);
  return distinctPools(stored.map((pool) => placeOf(pool, options)));
}

async function findTargets(options: TargetOptions, open: Open, failures: Failures): Promise<Target[]> {
  const known = await knownPools(options, open);
  const labels = known.map(({ label }) => label);
  const unknown = options.pool?.find((pool) => !labels.includes(pool));
  if (unknown !== undefined) {
    const place = options.stack === undefined ? "the cluster" : `stack ${options.stack}`;
    const has = known.length > 0 ? `it has ${labels.join(", ")}` : "it has none; check --context";
    throw new UserError(`${place} has no pool "${unknown}": ${has}`);
  }
  const named = known.filter(({ label }) => options.pool?.includes(label) ?? true);
  return failures.each(named, async (place) => ({ ...place, cluster: await open(place.ref) }));
}

/**
 * Finds the pools that the options name, or all of them, and closes their clusters afterwards.
 * It throws at the end if any pool has failed, as one does whose cluster cannot be opened.
 */
export async function withTargets(
  options: TargetOptions,
  work: (targets: readonly Target[], failures: Failures) => Promise<void>,
): Promise<void> {
  const clusters = new Map<string, Promise<Cluster>>();
  const open: Open = (ref) => {
    const key = contentHash(ref);
    const cluster = clusters.get(key) ?? openCluster(ref);
    clusters.set(key, cluster);
    return cluster;
  };
  try {
    await Failures.collect(async (failures) => {
      const targets = await findTargets(options, open, failures);
      if (targets.length > 0 || !failures.any) await work(targets, failures);
    });
  } finally {
    await Promise.allSettled([...clusters.values()].map(async (cluster) => (await cluster).close()));
  }
}

/** For a command that changes a rollout: a kubeconfig alone does not say which pools are meant. */
export function requireNamedPools(command: string, options: TargetOptions, targets: readonly Target[]): void {
  if (targets.length === 0) throw new UserError(NO_POOLS);
  if (options.pool || options.stack !== undefined) return;
  const names = targets.map(({ label }) => label).join(", ");
  throw new UserError(`${command} needs --stack NAME, or --pool with one of: ${names}`);
}

export const NO_POOLS = "the cluster has no pools that noderoll has rolled; check --context and --kubeconfig";
