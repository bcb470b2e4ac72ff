// No cloud offers compare-and-swap on a group's size, and an autoscaler may change it at any time. The
// ledger tells our surge from their changes, so that we give back only what we added.
import type { Bounds } from "./cloud";
import type { Ledger } from "./records/journal";
import { shareOf } from "./settings";
import type { PoolSpec } from "./spec";

function clamp(value: number, one: number, other: number): number {
  return Math.min(Math.max(value, Math.min(one, other)), Math.max(one, other));
}

/** The size that the config allows a set of groups. Absent where its owner decides. */
export function declaredBounds(
  spec: PoolSpec,
  set: { readonly id: string; readonly retiring: boolean },
): Bounds | undefined {
  if (set.retiring) return { min: 0, max: 0 };
  const { size, groups } = spec;
  if (size.kind === "adopted" || spec.nodeSelector) return undefined;
  const index = groups.findIndex(({ id }) => id === set.id);
  const [min, max] = size.kind === "fixed" ? [size.size, size.size] : [size.min, size.max];
  return { min: shareOf(min, index, groups.length), max: shareOf(max, index, groups.length) };
}

export interface SizeReading {
  readonly desired: number;
  /** Instances that are starting or running. */
  readonly live: number;
  /** When the read began, which was after our last write had ended. */
  readonly readAt: number;
  readonly staleMs: number;
}

/** The ledger after somebody else has set the desired size. */
function afterForeignChange(ledger: Ledger, { desired, live }: SizeReading): Ledger {
  const { base, expected, unlaunched = { count: 0, foreign: 0 } } = ledger;
  if (desired >= expected) {
    const rise = desired - expected;
    const surge = Math.max(0, expected - base);
    return {
      ...ledger,
      base: desired - surge,
      unlaunched: { ...unlaunched, foreign: unlaunched.foreign + rise },
    };
  }
  // A fall first calls off their own launches. What it then takes from our launches or our surge leaves the base
  // as it is: otherwise we would remove a node with no replacement.
  const fall = expected - desired;
  const cancelled = clamp(unlaunched.count - Math.max(0, desired - live), 0, fall);
  const theirs = Math.min(cancelled, unlaunched.foreign);
  const ours = Math.min(fall - theirs, Math.max(expected - base, cancelled - theirs, 0));
  return {
    ...ledger,
    base: base - (fall - ours),
    unlaunched: { ...unlaunched, foreign: unlaunched.foreign - theirs },
  };
}

/** Brings a ledger up to date with a read. */
export function reconcile(known: Ledger | undefined, reading: SizeReading, bounds: Bounds): Ledger {
  const { desired, live, readAt, staleMs } = reading;
  const count = Math.max(0, desired - live);
  let ledger: Ledger = known ?? { base: desired, expected: desired, unlaunched: { count, foreign: count } };
  if (desired !== ledger.expected) {
    // A surprise may be a stale read, so it is believed only once it has outlasted those.
    const doubt = ledger.doubt ?? { from: ledger.expected, since: readAt };
    if (readAt - doubt.since < staleMs) return { ...ledger, doubt };
    const expected = clamp(desired, doubt.from, ledger.expected);
    if (desired !== expected) ledger = afterForeignChange({ ...ledger, expected }, reading);
  }
  const unlaunched = { count, foreign: Math.min(count, ledger.unlaunched?.foreign ?? 0) };
  return {
    ...ledger,
    base: clamp(ledger.base, bounds.min, bounds.max),
    expected: desired,
    doubt: undefined,
    unlaunched,
  };
}
