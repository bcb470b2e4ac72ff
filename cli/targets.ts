import { isDeepStrictEqual } from "node:util";
import { clusterIdOf, clusterNameOf, openCluster } from "../drivers";
import { stackOf } from "../drivers/host/stack";
import type { StackFile } from "../drivers/project/stack-files";
import { listPools, readJournal } from "../engine";
import { UserError } from "../engine/domain/errors";
import { describePlace, type Place } from "../engine/domain/place";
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

interface Address {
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
export interface Target extends Address, Origin {
  /** What `--pool` and messages call it: its name, or `NAME@CONTEXT` where the stack has that name twice. */
  readonly label: string;
  readonly cluster: Cluster;
}

/** For a command that also tells of what the stack has not deployed. */
export interface Scope {
  /** Its pools count too, and it gives each its version. */
  readonly file?: StackFile;
  /** The stack's state may have no pool yet. */
  readonly mayBeNew?: boolean;
  /** `--pool` is checked, and the pools that it does not name are kept. */
  readonly keepsOthers?: boolean;
}

type Known = Omit<Target, "cluster">;

type Open = (ref: ClusterRef) => Promise<Cluster>;

function overridden(ref: ClusterRef, { kubeconfig, context, inCluster }: TargetOptions): ClusterRef {
  if (inCluster) return { inCluster };
  if (kubeconfig === undefined && context === undefined) return ref;
  // The stack's context stays unless it is overridden too: another file's current one may be another cluster.
  return { kubeconfig: kubeconfig ?? ref.kubeconfig, context: context ?? ref.context };
}

/** Without its stored cluster, a pool is never looked for in a current context, which may be any cluster's. */
function addressOf({ pool, ref }: StoredPool, options: TargetOptions): Address {
  if (ref || options.context !== undefined || options.inCluster)
    return { pool, ref: overridden(ref ?? {}, options) };
  throw new UserError(
    `the cluster of pool ${pool} is a Pulumi secret that cannot be decrypted here, or is missing from the state\n` +
      "  fix: give Pulumi the stack's passphrase or key, or name the cluster with --context",
  );
}

/** Each pool once. Where two clusters have a pool of one name, the label tells them apart. */
export function distinctPools(found: readonly Address[]): (Address & Pick<Target, "label">)[] {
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

async function poolsOfCluster(options: TargetOptions, open: Open): Promise<Known[]> {
  const ref = overridden({}, options);
  const cluster = await open(ref);
  const found = (await listPools(cluster)).map(async (pool) => {
    // A record that cannot be read is for the command to tell of.
    const journal = await readJournal(cluster, pool).catch(() => undefined);
    return { pool, ref, label: pool, stack: journal && stackOf(journal.spec) };
  });
  return Promise.all(found);
}

async function poolsOfNamedStack(
  stack: string,
  options: TargetOptions,
  { file, mayBeNew }: Scope,
): Promise<Known[]> {
  const stored = await poolsOfStack(stack);
  const ref = file?.cluster ?? stored[0]?.ref;
  const added = (file?.pools ?? [])
    .filter(({ name }) => !stored.some(({ pool }) => pool === name))
    .map(({ name }) => ({ pool: name, ref }));
  if (stored.length === 0 && !(mayBeNew && ref && added.length > 0))
    throw new UserError(`stack ${stack} has no pools yet; \`pulumi up\` creates them`);
  return distinctPools([...stored, ...added].map((pool) => addressOf(pool, options))).map((it) => ({
    ...it,
    stack: stack.split("/").at(-1),
    version: file?.pools.find(({ name }) => name === it.pool)?.version,
  }));
}

async function knownPools(options: TargetOptions, scope: Scope, open: Open): Promise<Known[]> {
  const { stack } = options;
  const found = await (stack === undefined
    ? poolsOfCluster(options, open)
    : poolsOfNamedStack(stack, options, scope));
  return found.map((it) => ({ ...it, clusterName: clusterNameOf(it.ref) ?? it.ref.context }));
}

function namedAmong(known: readonly Known[], options: TargetOptions): Known[] {
  const labels = known.map(({ label }) => label);
  const unknown = options.pool?.find((pool) => !labels.includes(pool));
  if (unknown !== undefined) {
    const place = options.stack === undefined ? "the cluster" : `stack ${options.stack}`;
    const has = known.length > 0 ? `it has ${labels.join(", ")}` : "it has none; check --context";
    throw new UserError(`${place} has no pool "${unknown}": ${has}`);
  }
  return known.filter(({ label }) => options.pool?.includes(label) ?? true);
}

export function placeOf({ clusterName, stack }: Origin): Place {
  return { cluster: clusterName, stack };
}

/** As far as the options alone tell. */
export function namedPlace(options: TargetOptions): Place {
  const { stack, context } = options;
  if (stack !== undefined) return { cluster: context, stack: stack.split("/").at(-1) };
  return { cluster: clusterNameOf(overridden({}, options)) ?? context };
}

/** `cluster prod, stack eu`; where the pools are in several places, a line for each with its pools. */
export function placeLines(targets: readonly Known[]): string[] {
  const places = [...new Set(targets.map((it) => describePlace(placeOf(it))))];
  const poolsIn = (place: string): string[] =>
    targets.filter((it) => describePlace(placeOf(it)) === place).map(({ label }) => label);
  return places.filter(Boolean).map((it) => (places.length > 1 ? `${it}: ${poolsIn(it).join(", ")}` : it));
}

/**
 * Finds the pools that the options name, or all of them, and closes their clusters afterwards.
 * It throws at the end if any pool has failed, as one does whose cluster cannot be opened, and says where.
 */
export async function withTargets(
  options: TargetOptions,
  work: (targets: readonly Target[], failures: Failures) => Promise<void>,
  scope: Scope = {},
): Promise<void> {
  const clusters = new Map<string, Promise<Cluster>>();
  const open: Open = (ref) => {
    const key = contentHash(ref);
    const cluster = clusters.get(key) ?? openCluster(ref);
    clusters.set(key, cluster);
    return cluster;
  };
  let known: readonly Known[] = [];
  try {
    await Failures.collect(async (failures) => {
      known = await knownPools(options, scope, open);
      const named = namedAmong(known, options);
      if (!scope.keepsOthers) known = named;
      const targets = await failures.each(known, async (it) => ({ ...it, cluster: await open(it.ref) }));
      if (targets.length > 0 || !failures.any) await work(targets, failures);
    });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const places =
      known.length > 0 ? placeLines(known) : [describePlace(namedPlace(options))].filter(Boolean);
    throw new UserError([error.message, ...places.map((place) => `  in ${place}`)].join("\n"));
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
