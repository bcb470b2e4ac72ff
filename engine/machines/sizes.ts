// How many machines each set of groups should end with.
import type { Collection } from "../domain/collection";
import type { PlanInput } from "../domain/goal";
import { declaredBounds } from "../domain/ledger";
import type { GroupSet } from "../domain/snapshot";
import type { PoolSpec } from "../domain/spec";
import { isStaying, isTerminated } from "./machine";
import type { Machine } from "./machine";

export interface SetMachines {
  readonly set: GroupSet;
  readonly machines: Collection<Machine>;
}

function isGood(machine: Machine, onTrial: string): boolean {
  return machine.revision !== onTrial && !isTerminated(machine);
}

/** The size of the declared sets that have no provider pool yet, and so are in no snapshot. */
export function unmadeSize(spec: PoolSpec, made: readonly GroupSet[]): number {
  const unmade = spec.groups.flatMap(({ id }) =>
    id === undefined || made.some((set) => set.id === id) ? [] : id,
  );
  return sum(unmade.map((id) => declaredBounds(spec, { id, retiring: false })?.min ?? 0));
}

function sum(values: readonly number[]): number {
  return values.reduce((total, it) => total + it, 0);
}

/** Each entry's share of as much of `amount` as the limits take. Those that go `first` take theirs before the rest. */
function inTurn(amount: number, entries: readonly { limit: number; first?: boolean }[]): number[] {
  const shares = entries.map(() => 0);
  let left = amount;
  for (const [index, { limit }] of [...entries.entries()].sort(
    ([, a], [, b]) => Number(!a.first) - Number(!b.first),
  )) {
    shares[index] = Math.max(0, Math.min(left, limit));
    left -= shares[index];
  }
  return shares;
}

/** A stop with no revision to go back to launches nothing, so sets keep the machines that were to move elsewhere. */
function withoutLaunches(
  sets: readonly SetMachines[],
  sizes: readonly number[],
  { spec, snapshot }: PlanInput,
): number[] {
  const entries = sets.map(({ set, machines }, index) => {
    const size = sizes[index] ?? 0;
    const staying = machines.where(isStaying).size;
    const short = Math.max(0, size - Math.max(staying, set.ledger.expected));
    return { size, over: staying - size, short, retiring: set.retiring };
  });
  const shorts = entries.map(({ short }) => short);
  const unmade = unmadeSize(spec, snapshot.sets);
  // A zone that the change removes comes first: what another set has too many may be a surge, or a shrink.
  const more = inTurn(
    unmade + sum(shorts),
    entries.map(({ over, retiring }) => ({ limit: over, first: retiring })),
  );
  const fewer = inTurn(
    sum(more) - unmade,
    shorts.map((limit) => ({ limit })),
  );
  return entries.map(({ size }, index) => size + (more[index] ?? 0) - (fewer[index] ?? 0));
}

/**
 * Normally each set's size is its ledger's base. While a change is being stopped or undone, sets keep the good
 * machines that they have beyond that, such as those of a zone that the change removes. The other sets then get
 * that many fewer, and the zones that the change added give way first.
 */
export function sizesOf(sets: readonly SetMachines[], input: PlanInput): number[] {
  const { goal, status } = input;
  if (goal.resizes) return sets.map(({ set }) => set.ledger.base);
  const onTrial = goal.hold?.revision ?? status.run.release.revision;
  const { previous } = status.run;
  const entries = sets.map(({ set, machines }) => {
    const good = machines.where(isGood, onTrial).size;
    const isAdded = !set.groups.some(({ id, managed, template }) =>
      managed ? template.revision === previous?.revision : id in (previous?.templates ?? {}),
    );
    // A zone that was there before keeps one node, for the pods whose volumes are in it.
    const least = Math.max(good, isAdded ? 0 : Math.min(1, set.ledger.base));
    return {
      size: Math.max(good, set.ledger.base),
      extra: Math.max(0, good - set.ledger.base),
      least,
      isAdded,
    };
  });
  const fewer = inTurn(
    sum(entries.map(({ extra }) => extra)),
    entries.map(({ size, least, isAdded }) => ({ limit: size - least, first: isAdded })),
  );
  const sizes = entries.map(({ size }, index) => size - (fewer[index] ?? 0));
  const staysOnRevision = goal.givesBack && goal.release.revision === status.run.release.revision;
  return staysOnRevision ? withoutLaunches(sets, sizes, input) : sizes;
}
