// How an operator reaches a rollout: through the cluster, from any machine.
import { expiryOf, leaseName, progressOf } from "./executor/lease";
import type { Cluster } from "./ports/cluster";
import type { Progress } from "./domain/progress";
import type { Journal } from "./domain/records/journal";
import { journalIn, poolOf, poolRecordName, requestIn, writeRequest } from "./domain/records/pool-record";
import type { Request } from "./domain/records/pool-record";

export interface PoolStatus {
  readonly journal?: Journal;
  readonly request?: Request["kind"];
  /** Who is driving the pool; absent once their Lease has lapsed. */
  readonly holder?: string;
  readonly progress?: Progress;
}

export async function listPools(cluster: Cluster): Promise<string[]> {
  return (await cluster.listRecords()).flatMap((record) => poolOf(record) ?? []).sort();
}

export async function readJournal(cluster: Cluster, pool: string): Promise<Journal | undefined> {
  return journalIn(await cluster.readRecord(poolRecordName(pool)));
}

/** Reads only the Lease, so it answers for a pool whose record is damaged. */
export async function readLiveRun(
  cluster: Cluster,
  pool: string,
  now: number,
): Promise<Pick<PoolStatus, "holder" | "progress">> {
  const lease = await cluster.readLease(leaseName(pool));
  const live = lease && now < expiryOf(lease) ? lease : undefined;
  return { holder: live?.holder, progress: progressOf(live) };
}

export async function readStatus(cluster: Cluster, pool: string, now: number): Promise<PoolStatus> {
  const [record, run] = await Promise.all([
    cluster.readRecord(poolRecordName(pool)),
    readLiveRun(cluster, pool, now),
  ]);
  return { journal: journalIn(record), request: requestIn(record)?.kind, ...run };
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
  await writeRequest(
    cluster,
    pool,
    null,
    requestIn(record)?.kind === "pause" ? undefined : journalIn(record)?.hold,
  );
}
