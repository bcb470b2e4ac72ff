// How an operator reaches a rollout: through the cluster, from any machine.
import type { Progress } from "../domain/progress";
import type { Journal } from "../domain/records/journal";
import { decodeProgress, PROGRESS } from "../domain/records/lease";
import { journalIn, poolOf, poolRecordName, queuedIn, requestIn } from "../domain/records/pool-record";
import type { Queued, Request } from "../domain/records/pool-record";
import { DamagedRecordError, orDamage } from "../domain/records/stored";
import type { Cluster } from "../ports/cluster";
import { readLiveLease, writeRequest } from "../ports/records";

export interface PoolStatus {
  readonly journal?: Journal;
  readonly request?: Request["kind"];
  readonly queued?: Queued;
  /** Who is driving the pool; absent once their Lease has lapsed. */
  readonly holder?: string;
  readonly progress?: Progress;
}

export async function listPools(cluster: Cluster): Promise<string[]> {
  return (await cluster.listRecords()).flatMap((record) => poolOf(record) ?? []).sort();
}

/** Reads only the Lease, so it answers for a pool whose record is damaged. */
export async function readLiveRun(
  cluster: Cluster,
  pool: string,
  now: number,
): Promise<Pick<PoolStatus, "holder" | "progress">> {
  const lease = await readLiveLease(cluster, pool, now);
  return { holder: lease?.holder, progress: decodeProgress(lease?.annotations[PROGRESS]) };
}

export async function readStatus(cluster: Cluster, pool: string, now: number): Promise<PoolStatus> {
  const [record, run] = await Promise.all([
    cluster.readRecord(poolRecordName(pool)),
    readLiveRun(cluster, pool, now),
  ]);
  const journal = journalIn(record);
  return { journal, request: requestIn(record)?.kind, queued: queuedIn(record, journal), ...run };
}

/** `resume` ends a pause if there is one, and otherwise lifts the hold. */
export async function sendRequest(
  cluster: Cluster,
  pool: string,
  kind: Request["kind"] | "resume",
  by: string,
  now: number,
): Promise<void> {
  if (kind !== "resume") return writeRequest(cluster, pool, { format: 1, kind, by, at: now });
  const record = await cluster.readRecord(poolRecordName(pool));
  const request = orDamage(() => requestIn(record));
  if (request instanceof DamagedRecordError || request?.kind === "pause")
    return writeRequest(cluster, pool, null);
  // The last lift is left out, so that a damaged one is overwritten.
  const data = Object.fromEntries(Object.entries(record?.data ?? {}).filter(([key]) => key !== "lift"));
  const hold = journalIn(record && { ...record, data })?.hold;
  await writeRequest(cluster, pool, null, hold && { format: 1, holdAt: hold.at });
}
