// Tells the cluster what `pulumi up` has asked of a pool that has not started on it, for `status` and later rings.
import { isDeepStrictEqual } from "node:util";
import type { KeyChanges } from "../domain/actions";
import type { StoredRecord } from "../domain/objects";
import {
  controlPlaneIn,
  isUnderWay,
  journalIn,
  poolRecordName,
  queuedIn,
} from "../domain/records/pool-record";
import type { ControlPlaneStamp, Queued } from "../domain/records/pool-record";
import { ifIntact } from "../domain/records/stored";
import { UNKNOWN_REVISION } from "../domain/revision";
import type { PoolSpec, RingWait } from "../domain/spec";
import type { Environment } from "../ports/environment";
import { withRetries } from "../ports/retry";

export interface Asked extends Pick<PoolSpec, "name" | "revision" | "tuple"> {
  /** The config holds it, so nothing is asked. */
  readonly hold: boolean;
  /** Absent: not known yet, so a wait for this revision stands. */
  readonly wait?: RingWait | false;
}

type Reader = Pick<Environment, "cluster" | "clock">;

function recordOf({ cluster }: Reader, pool: string): StoredRecord | undefined {
  return cluster.state.records.get(poolRecordName(pool));
}

export function queuedOf(env: Reader, pool: string): Queued | undefined {
  const record = recordOf(env, pool);
  return queuedIn(
    record,
    ifIntact(() => journalIn(record)),
  );
}

/** Nothing where the record is right, or the pool has no journal to queue it behind. */
export function queueChange(env: Reader, asked: Asked): KeyChanges | undefined {
  const { name, revision = UNKNOWN_REVISION, tuple, hold } = asked;
  const record = recordOf(env, name);
  const journal = ifIntact(() => journalIn(record));
  if (!journal) return undefined;
  const stored = queuedIn(record, journal);
  const same =
    stored && isDeepStrictEqual([stored.revision, stored.tuple], [revision, tuple]) ? stored : undefined;
  const wait = (asked.wait ?? same?.wait) || undefined;
  const queued: Queued = { format: 1, revision, tuple, since: same?.since ?? env.clock.now(), wait };
  const text = hold || isUnderWay(queued, journal) ? undefined : JSON.stringify(queued);
  return text === record?.data.queued ? undefined : { queued: text ?? null };
}

async function write(env: Reader, pool: string, change: KeyChanges | undefined): Promise<void> {
  if (change) await withRetries(env.clock, () => env.cluster.writeRecord(poolRecordName(pool), change));
}

export function recordQueued(env: Reader, asked: Asked): Promise<void> {
  return write(env, asked.name, queueChange(env, asked));
}

/** A service does not tell since when its control plane has had a version. */
export async function recordControlPlane(env: Reader, pool: string, version: string): Promise<void> {
  const record = recordOf(env, pool);
  if (!record || controlPlaneIn(record)?.version === version) return;
  const stamp: ControlPlaneStamp = { format: 1, version, since: env.clock.now() };
  await write(env, pool, { "server-version": JSON.stringify(stamp) });
}
