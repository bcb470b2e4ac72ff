// Typed reads and writes of noderoll's records, over the store.
import { claimKey, CLAIMS_RECORD } from "../domain/records/claims";
import type { GroupClaim } from "../domain/records/claims";
import { encodeHistory, historyIn, historyRecordName } from "../domain/records/history";
import type { Journal } from "../domain/records/journal";
import { leaseName } from "../domain/records/lease";
import { journalIn, poolRecordName } from "../domain/records/pool-record";
import type { Lift, Request } from "../domain/records/pool-record";
import type { History } from "../domain/progress";
import { SECOND } from "../domain/settings";
import type { ClusterStore, Lease } from "./cluster";

export async function readJournal(store: ClusterStore, pool: string): Promise<Journal | undefined> {
  return journalIn(await store.readRecord(poolRecordName(pool)));
}

/** `request: null` clears the request in the same write. */
export function writeJournal(store: ClusterStore, journal: Journal, request?: Request | null): Promise<void> {
  return store.writeRecord(poolRecordName(journal.spec.name), {
    journal: JSON.stringify(journal),
    ...(request !== undefined && { request: request && JSON.stringify(request) }),
  });
}

export function writeRequest(
  store: ClusterStore,
  pool: string,
  request: Request | null,
  lift?: Lift,
): Promise<void> {
  return store.writeRecord(poolRecordName(pool), {
    request: request && JSON.stringify(request),
    ...(lift && { lift: JSON.stringify(lift) }),
  });
}

export async function readHistory(store: ClusterStore, pool: string): Promise<History | undefined> {
  return historyIn(await store.readRecord(historyRecordName(pool)));
}

export function writeHistory(store: ClusterStore, history: History): Promise<void> {
  return store.writeRecord(historyRecordName(history.pool), { history: encodeHistory(history) });
}

export function writeClaims(store: ClusterStore, claims: readonly GroupClaim[]): Promise<void> {
  const entries = claims.map((claim) => [claimKey(claim.groupId), JSON.stringify(claim)] as const);
  return store.writeRecord(CLAIMS_RECORD, Object.fromEntries(entries));
}

export function dropClaim(store: ClusterStore, groupId: string): Promise<void> {
  return store.writeRecord(CLAIMS_RECORD, { [claimKey(groupId)]: null });
}

export function expiryOf({ renewedAt, durationSeconds }: Lease): number {
  return renewedAt + durationSeconds * SECOND;
}

/** The pool's Lease, if a run holds it and it has not lapsed. */
export async function readLiveLease(
  store: ClusterStore,
  pool: string,
  now: number,
): Promise<Lease | undefined> {
  const lease = await store.readLease(leaseName(pool));
  return lease?.holder && now < expiryOf(lease) ? lease : undefined;
}
