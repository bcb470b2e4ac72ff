// How an operator reaches a rollout: through the cluster, from any machine.
import { messageOf } from "../domain/errors";
import type { StoredRecord } from "../domain/objects";
import type { Progress } from "../domain/progress";
import { addControl, type Control, controlsIn, LONGEST_REASON } from "../domain/records/control-log";
import type { Journal } from "../domain/records/journal";
import { decodeProgress, PROGRESS } from "../domain/records/lease";
import { journalIn, poolOf, poolRecordName, queuedIn, requestIn } from "../domain/records/pool-record";
import type { Queued, Request } from "../domain/records/pool-record";
import { DamagedRecordError, orDamage, shortened } from "../domain/records/stored";
import type { Cluster } from "../ports/cluster";
import { readLiveLease, writeRequest } from "../ports/records";

export interface PoolStatus {
  readonly journal?: Journal;
  readonly request?: Request["kind"];
  /** Who sent the request, when and why. */
  readonly requested?: Request;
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
  // In this order: a run that ends between the two reads must not look as if it had been killed.
  const run = await readLiveRun(cluster, pool, now);
  const record = await cluster.readRecord(poolRecordName(pool));
  const journal = journalIn(record);
  const requested = requestIn(record);
  return { journal, request: requested?.kind, requested, queued: queuedIn(record, journal), ...run };
}

/** Who has used which control on the pool, oldest first. */
export async function readControls(cluster: Cluster, pool: string): Promise<Control[]> {
  return controlsIn(await cluster.readRecord(poolRecordName(pool)));
}

/** Returns why it could not, if so. It never throws, since a control counts for more than its entry. */
export async function logControl(
  cluster: Cluster,
  pool: string,
  control: Omit<Control, "format">,
): Promise<string | undefined> {
  const name = poolRecordName(pool);
  try {
    await cluster.writeRecord(name, addControl(await cluster.readRecord(name), { format: 1, ...control }));
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** The journal as if no hold had been lifted, which can be read although the last lift is damaged. */
export function unliftedJournalIn(record: StoredRecord | undefined): Journal | undefined {
  const data = Object.fromEntries(Object.entries(record?.data ?? {}).filter(([key]) => key !== "lift"));
  return journalIn(record && { ...record, data });
}

/** Ends a pause if there is one, and otherwise lifts the hold, which it returns. */
async function resume(cluster: Cluster, pool: string): Promise<Control["lifted"]> {
  const record = await cluster.readRecord(poolRecordName(pool));
  const request = orDamage(() => requestIn(record));
  if (request instanceof DamagedRecordError || request?.kind === "pause") {
    await writeRequest(cluster, pool, null);
    return undefined;
  }
  const hold = unliftedJournalIn(record)?.hold;
  await writeRequest(cluster, pool, null, hold && { format: 1, holdAt: hold.at });
  const before = orDamage(() => journalIn(record));
  if (!(before instanceof DamagedRecordError) && !before?.hold) return undefined;
  return hold && { revision: hold.revision, reason: hold.reason };
}

/** Sends the request, and then logs it. Returns why it could not be logged, if so. */
export async function sendRequest(
  cluster: Cluster,
  pool: string,
  kind: Request["kind"] | "resume",
  by: string,
  now: number,
  reason?: string,
): Promise<string | undefined> {
  const use = { by, at: now, reason: reason && shortened(reason, LONGEST_REASON) };
  if (kind === "resume")
    return logControl(cluster, pool, { kind, ...use, lifted: await resume(cluster, pool) });
  await writeRequest(cluster, pool, { format: 1, kind, ...use });
  return logControl(cluster, pool, { kind, ...use });
}
