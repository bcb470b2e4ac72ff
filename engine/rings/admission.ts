// Whether the clusters that a stack follows let it take a version. Whatever is in doubt means wait.
import type { ClusterState } from "../domain/cluster-state";
import { UserError } from "../domain/errors";
import type { Finished } from "../domain/records/journal";
import { DamagedRecordError, orDamage, shortened } from "../domain/records/stored";
import type { RingWait } from "../domain/spec";
import { isoSecond, type Time } from "../domain/time";
import { covers, type Described, describeVersion } from "../domain/version-meaning";
import { compareBuilds } from "../domain/versions";
import { formatDuration, plainLine } from "../domain/words";
import { ranFor } from "./finished";
import { troubleIn } from "./health";
import { poolsIn, type RingPool } from "./pools";

const LONGEST_REASON = 600;

/** One reading of a cluster that is followed. */
export interface FollowedCluster {
  /** As people know it. */
  readonly name: string;
  /** See `PoolId.cluster`. */
  readonly id?: string;
  /** Absent where only an earlier ring follows it. That one vouches for it, so only a hold there counts. */
  readonly bakeMs?: number;
  /** Or why it cannot be read. */
  readonly state: ClusterState | string;
}

/** What the followed clusters must have run. */
export type Wanted = Described | { readonly controlPlane: string };

export interface Obstacle extends RingWait {
  /** It often passes within seconds, as a broken watch or a restarting kubelet does. */
  readonly passing?: true;
}

function holdIn({ name, journal: { hold }, request }: RingPool): string | undefined {
  if (hold) return `holds pool ${name}: ${hold.reason}`;
  if (!request || request.after) return undefined;
  return `was asked to ${request.kind} pool ${name}, by ${request.by}`;
}

/** The version that the pool is queued for or has begun, until it has finished that. */
function headingFor({
  journal: { release, completed, spec, run, stopped },
  queued,
  finished,
}: RingPool): Described | undefined {
  const next = queued ?? (completed === release?.revision ? undefined : release);
  const last = finished.at(-1);
  // One that the config has held since it began may have been held for that very version.
  const staysOut = spec.settings.hold && !run && !stopped;
  return !next || staysOut || (last && covers(last, next)) ? undefined : next;
}

/** Why a pool that has finished the version no longer speaks for it. */
function doubtIn(pool: RingPool, entry: Finished): string | undefined {
  const { name, journal, finished } = pool;
  if (journal.spec.settings.hold && entry === finished.at(-1))
    return `holds pool ${name}: rollout.hold is set`;
  const next = headingFor(pool);
  const goesBack = next && finished.slice(0, finished.indexOf(entry)).some((it) => covers(it, next));
  return goesBack ? `is taking pool ${name} back to ${describeVersion(next)}` : undefined;
}

function entryFor({ finished, controlPlane }: RingPool, wanted: Wanted): Finished | undefined {
  if (!("controlPlane" in wanted)) return finished.findLast((it) => covers(it, wanted));
  const reaches = (version = ""): boolean => compareBuilds(version, wanted.controlPlane) >= 0;
  // No kubelet is ahead of its control plane.
  const byKubelet = finished.findLast(({ tuple }) => reaches(tuple?.kubelet));
  return byKubelet ?? (reaches(controlPlane?.version) ? { ranMs: 0, since: controlPlane?.since } : undefined);
}

/** A pool with another image is part of the same change if it takes the same kubelet. */
function isBehind(pool: RingPool, wanted: Wanted): boolean {
  const next = headingFor(pool);
  if (!next || "controlPlane" in wanted) return next !== undefined;
  return !entryFor(pool, wanted) && next.tuple?.kubelet === wanted.tuple?.kubelet;
}

function bakeOf(
  entries: readonly Finished[],
  bakeMs: number,
  version: string,
  now: number,
): Obstacle | undefined {
  const ends = entries.flatMap(({ ranMs, since }) => (since === undefined ? [] : since + bakeMs - ranMs));
  const bake = formatDuration(bakeMs);
  const until = Math.max(...ends);
  if (bakeMs > 0 && until > now) return { reason: `must run ${version} for ${bake} first`, until };
  return entries.some((it) => ranFor(it, now) >= bakeMs)
    ? undefined
    : { reason: `left ${version} before it had run it for ${bake}` };
}

function obstacleIn({ bakeMs, state }: FollowedCluster, wanted: Wanted, now: number): Obstacle | undefined {
  const pools = typeof state === "string" ? state : orDamage(() => poolsIn(state, now));
  if (typeof state === "string" || typeof pools === "string" || pools instanceof DamagedRecordError) {
    const cause = pools instanceof Error ? pools.message : state;
    return bakeMs === undefined ? undefined : { reason: `cannot be read: ${cause}`, passing: true };
  }
  const hold = pools.map(holdIn).find(Boolean);
  if (hold !== undefined) return { reason: hold };
  const found = pools.flatMap((pool) => {
    const entry = pool.nodes.length > 0 ? entryFor(pool, wanted) : undefined;
    return entry ? { pool, entry } : [];
  });
  const doubt = found.map(({ pool, entry }) => doubtIn(pool, entry)).find(Boolean);
  if (doubt !== undefined) return { reason: doubt };
  if (bakeMs === undefined) return undefined;

  const version = "controlPlane" in wanted ? `control plane ${wanted.controlPlane}` : describeVersion(wanted);
  const behind = pools.find((pool) => isBehind(pool, wanted));
  if (behind || found.length === 0) {
    const where = found.length > 0 ? ` in pool ${behind?.name}` : "";
    return { reason: `has not finished ${version}${where}`, clusters: behind?.queued?.wait?.clusters };
  }
  const trouble = troubleIn(
    found.map(({ pool }) => pool),
    state,
    now,
  );
  if (trouble !== undefined) return { reason: `is not healthy: ${trouble}`, passing: true };
  return bakeOf(
    found.map(({ entry }) => entry),
    bakeMs,
    version,
    now,
  );
}

/** Of several, one that no time ends comes first, and then the one that ends last. */
export function obstacleTo(
  wanted: Wanted,
  followed: readonly FollowedCluster[],
  ownId: string | undefined,
  now: number,
): Obstacle | undefined {
  const obstacles = followed.flatMap((cluster) => {
    const found = obstacleIn(cluster, wanted, now);
    if (!found) return [];
    const clusters = [cluster.id ?? [], found.clusters ?? []].flat();
    if (ownId !== undefined && clusters.includes(ownId)) {
      throw new UserError(
        `this stack follows cluster ${cluster.name}, which waits for this stack's cluster, so neither could go first\n` +
          "  fix: take one of the two out of the other's `follows`, and run `pulumi up` there",
      );
    }
    const reason = shortened(plainLine(`cluster ${cluster.name} ${found.reason}`), LONGEST_REASON);
    return { ...found, reason, clusters };
  });
  const rank = ({ passing, until }: Obstacle): number =>
    passing ? Number.MAX_SAFE_INTEGER - 1 : (until ?? Number.MAX_SAFE_INTEGER);
  const [first] = obstacles.sort((a, b) => rank(b) - rank(a));
  return first && { ...first, clusters: [...new Set(obstacles.flatMap(({ clusters }) => clusters))] };
}

/** The reason, with its time. It takes a `RingWait`, or one as a JSON document gives it. */
export function describeWait({ reason, until }: { reason: string; until?: Time }): string {
  return until === undefined ? reason : `${reason}, until ${isoSecond(until)}`;
}
