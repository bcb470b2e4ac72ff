// No cloud offers compare-and-swap on a group's size, and an autoscaler may change it at any time. The
// ledger tells our surge from their changes, so that we give back only what we added.
import type { Bounds, Group } from "../ports/cloud";
import type { Ledger } from "../domain/records/journal";
import { shareOf } from "./limits";
import type { Course } from "./world";

type Sizing = Pick<Course, "spec" | "retiring">;

function clamp(value: number, one: number, other: number): number {
  return Math.min(Math.max(value, Math.min(one, other)), Math.max(one, other));
}

/** The size that the config allows a group. Absent where its owner decides. */
export function declaredBounds({ spec, retiring }: Sizing, groupId: string): Bounds | undefined {
  if (retiring.groups.has(groupId)) return { min: 0, max: 0 };
  const { size, groups } = spec;
  if (size.kind === "adopted" || spec.nodeSelector) return undefined;
  const index = groups.findIndex(({ id }) => id === groupId);
  const [min, max] = size.kind === "fixed" ? [size.size, size.size] : [size.min, size.max];
  return { min: shareOf(min, index, groups.length), max: shareOf(max, index, groups.length) };
}

/**
 * Takes a fall out of our surge first. The other reading, that the base fell, would have us remove a node
 * with no replacement after an autoscaler has taken away the idle surge node.
 */
function absorb({ base, expected }: Ledger, desired: number): number {
  const surge = Math.max(0, expected - base);
  return desired - (desired >= expected ? surge : Math.max(0, surge - (expected - desired)));
}

/** Brings a ledger up to date with a read that began at `readAt`, after our last write had ended. */
export function reconcile(
  sizing: Sizing,
  known: Ledger | undefined,
  group: Group,
  { readAt, staleMs }: { readAt: number; staleMs: number },
): Ledger {
  const { desired } = group;
  let ledger: Ledger = known ?? { base: desired, expected: desired };
  if (desired === ledger.expected) {
    ledger = { ...ledger, doubt: undefined };
  } else {
    // A surprise may be a stale read, so it is believed only once it has outlasted those.
    const doubt = ledger.doubt ?? { from: ledger.expected, since: readAt };
    if (readAt - doubt.since < staleMs) return { ...ledger, doubt };
    const ours = { ...ledger, expected: clamp(desired, doubt.from, ledger.expected) };
    ledger = { ...ledger, base: absorb(ours, desired), expected: desired, doubt: undefined };
  }
  const bounds = declaredBounds(sizing, group.id) ?? { min: group.bounds?.min ?? 0, max: Infinity };
  return { ...ledger, base: clamp(ledger.base, bounds.min, bounds.max) };
}
