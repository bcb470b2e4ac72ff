// Which of a stack's pools its last change reached.
import { isDeepStrictEqual } from "node:util";
import { type ChangePart, isSameChange } from "../../engine/domain/change-id";
import type { Journal } from "../../engine/domain/records/journal";

export interface PoolRecord {
  readonly journal: Journal;
  /** When the pool last rolled, as near as its records tell. */
  readonly date?: number;
}

function changesTuple({ release, previous }: Journal): boolean {
  return !!release?.tuple && !!previous?.tuple && !isDeepStrictEqual(release.tuple, previous.tuple);
}

export function isFinished({ release, completed }: Journal): boolean {
  return completed === release?.revision;
}

/** A run to the release, or back from it, is live or was cut short. */
function isUnderWay({ journal }: PoolRecord): boolean {
  return (
    !isFinished(journal) && (journal.run?.revision === journal.release?.revision || !!journal.hold?.undo)
  );
}

function partOf({ journal }: PoolRecord): ChangePart | undefined {
  return journal.change && { id: journal.change.id, changesTuple: changesTuple(journal) };
}

function turnedAt({ journal }: PoolRecord): number {
  return journal.change?.at ?? -Infinity;
}

function reachedWith<Pool extends PoolRecord>(last: Pool, pools: readonly Pool[]): Pool[] {
  const isAlike = (pool: Pool): boolean => {
    const [a, b] = [partOf(pool), partOf(last)];
    return !!a && !!b && isSameChange(a, b);
  };
  // An id comes back when a config is reverted. Any other change since a pool's turn shows that the turn was earlier.
  const otherTurns = pools.flatMap((pool) => [
    pool.journal.change?.previousAt ?? -Infinity,
    isAlike(pool) ? -Infinity : turnedAt(pool),
  ]);
  const since = Math.max(...otherTurns.filter((at) => at < turnedAt(last)));
  return pools.filter((pool) => isAlike(pool) && turnedAt(pool) > since);
}

/** Whether the other pool still runs the versions that this one has left, and has not rolled since. */
function isAhead(pool: PoolRecord, other: PoolRecord): boolean {
  const rolledSince = pool.date !== undefined && other.date !== undefined && other.date > pool.date;
  const stayed = isDeepStrictEqual(other.journal.release?.tuple, pool.journal.previous?.tuple);
  return changesTuple(pool.journal) && stayed && !rolledSince;
}

/** For journals of release 0.1.0, which name no change. */
function inferred<Pool extends PoolRecord>(pools: readonly Pool[]): Pool[] | undefined {
  const changed = pools.filter(({ journal }) => journal.previous);
  if (changed.length <= 1) return changed;
  const last = changed.find((pool) => changed.every((other) => other === pool || isAhead(pool, other)));
  return last && [last];
}

/** In the order given. Nothing, where the records leave it open. A change that is under way counts as the last. */
export function reachedByLastChange<Pool extends PoolRecord>(pools: readonly Pool[]): Pool[] | undefined {
  const underWay = pools.filter(isUnderWay);
  const recorded = (underWay.length > 0 ? underWay : pools).filter(({ journal }) => journal.change);
  const last = recorded.sort((a, b) => turnedAt(a) - turnedAt(b)).at(-1);
  if (last) return reachedWith(last, pools);
  return underWay.length > 0 ? underWay : inferred(pools);
}
