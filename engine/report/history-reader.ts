// Reads a pool's history. It needs only to get ConfigMaps and Leases.
import type { History } from "../domain/progress";
import { isUpgrade, rolloutsIn, rolloutsRecordName } from "../domain/records/rollouts";
import type { Rollout } from "../domain/records/rollouts";
import { DamagedRecordError } from "../domain/records/stored";
import { SLOTS, timelineIn, timelinesRecordName } from "../domain/records/timelines";
import type { Timeline } from "../domain/records/timelines";
import type { ClusterStore } from "../ports/cluster";
import { readHistory, readJournal, readLiveLease } from "../ports/records";
import { rolloutOf, settled, troubledUpgrade, withLastRun } from "./rollouts";
import { joined } from "./timeline";

export interface RolloutReport {
  readonly rollout: Rollout;
  /** Absent where no run has recorded a node's move. */
  readonly timeline?: Timeline;
}

function unlessDamaged(error: unknown): undefined {
  if (!(error instanceof DamagedRecordError)) throw error;
}

async function readWith(
  store: ClusterStore,
  pool: string,
  now: number,
  last: Promise<History | undefined>,
): Promise<Rollout[]> {
  // The Lease comes first, so that a run that ends in between is not taken for one that was killed.
  const [lease, lastRun] = await Promise.all([readLiveLease(store, pool, now), last]);
  const journal = await readJournal(store, pool).catch(unlessDamaged);
  const record = await store.readRecord(rolloutsRecordName(pool));
  return settled(withLastRun(rolloutsIn(record), lastRun, journal), journal, lease?.holder);
}

/** Newest first. */
export function readRollouts(store: ClusterStore, pool: string, now: number): Promise<Rollout[]> {
  return readWith(store, pool, now, readHistory(store, pool).catch(unlessDamaged));
}

/** The last upgrade if it stopped short, and the rollout that last moved a node. */
export async function readReports(store: ClusterStore, pool: string, now: number): Promise<RolloutReport[]> {
  const lastRun = await readHistory(store, pool);
  const [rollouts, record] = await Promise.all([
    readWith(store, pool, now, Promise.resolve(lastRun)),
    store.readRecord(timelinesRecordName(pool)),
  ]);
  const timelines = SLOTS.map((slot) => timelineIn(record, slot));
  const latest = lastRun && rolloutOf(rollouts, lastRun);
  const failed = rollouts[0]?.outcome === "failed" ? rollouts[0] : undefined;
  const chosen = new Set([
    troubledUpgrade(rollouts),
    failed,
    latest ?? rollouts.find(isUpgrade) ?? rollouts[0],
  ]);
  return [...chosen].flatMap((rollout) => {
    if (!rollout) return [];
    const earlier = timelines.find((it) => it?.rollout === rollout.startedAt);
    return {
      rollout,
      timeline: lastRun && rollout === latest ? joined(earlier, lastRun, rollout.startedAt) : earlier,
    };
  });
}
