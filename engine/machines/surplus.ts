// Which machines leave with nothing in their place.
import type { PlanInput } from "../domain/goal";
import { recoveringIn } from "../pods/workloads";
import { loadOf } from "../pods/load";
import { holdsLocalData, isMarkedDoNotDisrupt } from "./disposition";
import { isInPlace, isLaunchedFor, isLeaving, isTerminated, reasonOf } from "./machine";
import type { Limits, Machine, SetInventory } from "./machine";

/** Sorts by a list of numbers each, lowest first. The first difference decides. */
function sortedBy<T>(items: readonly T[], rankOf: (item: T) => readonly number[]): T[] {
  return items
    .map((item) => ({ item, rank: rankOf(item) }))
    .sort((a, b) => compareRanks(a.rank, b.rank))
    .map(({ item }) => item);
}

export function compareRanks(a: readonly number[], b: readonly number[]): number {
  for (let index = 0; index < a.length; index++) {
    const difference = (a[index] ?? 0) - (b[index] ?? 0);
    if (difference) return difference;
  }
  return 0;
}

function hasBegun({ mark }: Machine): boolean {
  return mark?.reason === "surplus";
}

/** It is in service, or would be if we uncordoned it. */
function works({ serving, health, mark }: Machine): boolean {
  return serving || (health.name === "Healthy" && !!mark?.cordoned);
}

/** Those that are cheapest to lose come first. */
function cheapestFirst(machines: readonly Machine[], input: PlanInput): Machine[] {
  const { givesBack } = input.goal;
  return sortedBy(machines, (machine) => {
    const { node, health, mark } = machine;
    const load = node && loadOf(node, false, input);
    const isPrecious =
      health.name === "Healthy" && (isMarkedDoNotDisrupt(machine) || holdsLocalData(machine, input));
    const isUnwanted = givesBack ? machine.revision === givesBack.revision : !machine.current;
    return [
      !hasBegun(machine),
      isPrecious,
      node !== undefined,
      works(machine),
      !isUnwanted,
      !mark,
      load?.blocker !== undefined,
      load?.slow ?? false,
      load?.pods ?? 0,
    ].map(Number);
  });
}

/** Of the machines that would otherwise stay, as many as the set has too many. */
function beyondSize({ set, machines, size }: SetInventory, input: PlanInput): Machine[] {
  const staying = machines.filter((machine) => !isTerminated(machine));
  if (staying.length <= size) return [];
  const { givesBack } = input.goal;
  const recovering = recoveringIn(input.status, input);
  const candidates = staying.filter((machine) => {
    // While the size is in doubt, the extra machines may be an autoscaler's.
    if (set.ledger.doubt && !hasBegun(machine)) return false;
    if (isInPlace(machine) && machine.phase.name === "Upgrading") return false;
    if (!givesBack) return true;
    if (givesBack.revision === undefined || isMarkedDoNotDisrupt(machine)) return false;
    // Pods that have left it and are not back may need it again.
    const isOwed = Object.keys(machine.mark?.workloads ?? {}).some((it) => recovering.has(it));
    const isIdle = !machine.node || (loadOf(machine.node, false, input).pods === 0 && !isOwed);
    return givesBack.movesPods || (isIdle && machine.revision === givesBack.revision);
  });
  const chosen = cheapestFirst(candidates, input).slice(0, staying.length - size);
  if (!givesBack) return chosen;
  // A stop must not leave fewer nodes in service than the size, as it would beside one that is down or cordoned.
  let spare = staying.filter(works).length - size;
  return chosen.filter((machine) => !works(machine) || spare-- > 0);
}

/** Over its new ceiling with all machines on one revision. Its canary may then go above the old size. */
export function isShrinking(machines: readonly Machine[], ceiling: number): boolean {
  return machines.length > ceiling && machines.every(({ revision }) => revision === machines[0]?.revision);
}

/** It is one of the new machines that the rollout waits for, even if it has failed. */
function isNewcomer(machine: Machine, { goal }: PlanInput): boolean {
  return isLaunchedFor(goal, machine) && !machine.retired;
}

function awaitsReplacement(machine: Machine, input: PlanInput): boolean {
  const { disposition, node, phase } = machine;
  const isReplaced = disposition.name === "Replace" && !disposition.inPlace;
  return isReplaced && node !== undefined && phase.name !== "Terminating" && !isNewcomer(machine, input);
}

/**
 * No node is replaced before `needed` new ones are up, and outdated machines can fill the whole surge: after a
 * shrink, or when the target changed in mid-rollout. As many of the extra ones as are in the way simply leave.
 */
function inTheWay(
  sets: readonly SetInventory[],
  removed: ReadonlySet<Machine>,
  needed: number,
  { surge }: Limits,
  input: PlanInput,
): Machine[] {
  const all = sets.flatMap(({ machines }) => machines);
  const unlaunched = sets.reduce((sum, it) => sum + it.unlaunched, 0);
  // A new machine that failed is a failure to report, not something in the way.
  const coming =
    unlaunched + all.filter((it) => (it.current && !isLeaving(it)) || isNewcomer(it, input)).length;
  if (coming > 0 && coming >= needed) return [];
  const takesPlace = (machine: Machine): boolean =>
    !removed.has(machine) && (!isTerminated(machine) || awaitsReplacement(machine, input));
  const size = sets.reduce((sum, it) => sum + it.size, 0);
  const staying = all.filter((machine) => !isTerminated(machine) && !removed.has(machine));
  // Where the pool gets no new machine, there is nothing to wait for.
  const getsNone = staying.length + unlaunched >= size && coming === 0;
  const lacking = Math.min(needed - coming, size - staying.length - unlaunched);
  const room = size + surge - unlaunched - all.filter(takesPlace).length;
  const isBlocked =
    surge > 0 && lacking > Math.max(0, room) && !(needed === 1 && isShrinking(all, size + surge));
  if (!getsNone && !isBlocked) return [];
  const extra = sets.flatMap(({ machines, size }) =>
    cheapestFirst(
      machines.filter((it) => awaitsReplacement(it, input)),
      input,
    ).slice(0, Math.max(0, machines.filter(takesPlace).length - size)),
  );
  if (getsNone) return extra;
  // A node that is cordoned already makes room at no cost in capacity, in whichever set it is.
  const cordoned = all.filter((it) => it.mark && !removed.has(it) && awaitsReplacement(it, input));
  return cheapestFirst([...new Set([...extra, ...cordoned])], input).slice(0, lacking - room);
}

/** `needed`: how many new nodes the strategy wants in service before its first drain. */
export function chooseSurplus(
  sets: readonly SetInventory[],
  needed: number,
  limits: Limits,
  input: PlanInput,
): Set<Machine> {
  const removed = new Set(sets.flatMap((set) => beyondSize(set, input)));
  const replaces = sets.some(({ machines }) => machines.some((it) => reasonOf(it) === "outdated"));
  if (replaces) for (const machine of inTheWay(sets, removed, needed, limits, input)) removed.add(machine);
  return removed;
}
