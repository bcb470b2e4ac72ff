// Which machines leave with nothing in their place.
import type { Collection } from "../domain/collection";
import type { Goal, PlanInput } from "../domain/goal";
import { OUTDATED_TAINT } from "../domain/marks";
import { lastingLoadOf, loadInputs, loadOf } from "../pods/load";
import { recoveringIn } from "../pods/workloads";
import { holdsLocalData, isMarkedDoNotDisrupt } from "./disposition";
import { isChanging, isInPlace, isLaunchedFor, isStaying, isUpToDate, reasonOf } from "./machine";
import type { Limits, Machine, SetInventory } from "./machine";
import { perMachine, whileChanging } from "./per-machine";

interface Cost {
  readonly machine: Machine;
  /** As text, it sorts the machine that is cheapest to lose first. */
  readonly rank: string;
  readonly changesAt: number;
}

const rankOf = ({ rank }: Cost): string => rank;

function hasBegun({ mark }: Machine): boolean {
  return mark?.reason === "surplus";
}

/** It is in service, or would be if we uncordoned it. */
function works({ serving, health, mark }: Machine): boolean {
  return serving || (health.name === "Healthy" && !!mark?.cordoned);
}

function costOf(
  machine: Machine,
  input: PlanInput,
  load = machine.node && loadOf(machine.node, false, input),
): Cost {
  const { givesBack } = input.goal;
  const { key, node, health, mark } = machine;
  const isPrecious =
    health.name === "Healthy" && (isMarkedDoNotDisrupt(machine) || holdsLocalData(machine, input));
  const isUnwanted = givesBack ? machine.revision === givesBack.revision : !machine.current;
  const reasonsToKeep = [
    !hasBegun(machine),
    isPrecious,
    node !== undefined,
    works(machine),
    !isUnwanted,
    !mark,
    load?.blocker !== undefined,
    load?.guardedForGood ?? false,
    // Once a run has tainted its choice, a Job's end does not move it to a node that preflight never saw.
    !node?.taints.some(({ key, value }) => key === OUTDATED_TAINT && value === input.spec.name),
    load?.slow ?? false,
  ];
  return {
    machine,
    rank: `${reasonsToKeep.map(Number).join("")} ${String(load?.pods ?? 0).padStart(6, "0")} ${key}`,
    changesAt: Math.min(whileChanging(machine), load?.changesAt ?? Infinity),
  };
}

/** As many as `count` of those that pass the test, cheapest to lose first. */
function cheapest(
  machines: Collection<Machine>,
  count: number,
  input: PlanInput,
  test: (machine: Machine) => boolean = () => true,
): Machine[] {
  if (count <= 0) return [];
  const pods = input.snapshot.cluster.podsByNode;
  const compute = (machine: Machine): Cost => costOf(machine, input);
  const costs = perMachine(
    machines,
    { name: "cost", inputs: loadInputs(input), pods, compute, changesAt: (it) => it.changesAt },
    input,
  );
  const chosen: Machine[] = [];
  for (const { machine } of costs.keyedBy(rankOf)) if (test(machine) && chosen.push(machine) === count) break;
  return chosen;
}

/** Of the machines that would otherwise stay, as many as the set has too many. */
function beyondSize({ set, machines, size }: SetInventory, input: PlanInput): Machine[] {
  const staying = machines.where(isStaying);
  if (staying.size <= size) return [];
  const { givesBack } = input.goal;
  const recovering = recoveringIn(input.status, input);
  const mayGo = (machine: Machine): boolean => {
    if (isInPlace(machine) && machine.phase.name === "Upgrading") return false;
    if (!givesBack) return true;
    if (givesBack.revision === undefined || isMarkedDoNotDisrupt(machine)) return false;
    if (givesBack.movesPods) return true;
    if (machine.revision !== givesBack.revision) return false;
    // Pods that have left it and are not back may need it again.
    const isOwed = Object.keys(machine.mark?.workloads ?? {}).some((it) => recovering.has(it));
    return !machine.node || (loadOf(machine.node, false, input).pods === 0 && !isOwed);
  };
  // While the size is in doubt, the extra machines may be an autoscaler's.
  const chosen = cheapest(
    set.ledger.doubt ? staying.where(hasBegun) : staying,
    staying.size - size,
    input,
    mayGo,
  );
  if (!givesBack) return chosen;
  // A stop must not leave fewer nodes in service than the size, as it would beside one that is down or cordoned.
  let spare = staying.where(works).size - size;
  return chosen.filter((machine) => !works(machine) || spare-- > 0);
}

function revisionOf({ revision = "" }: Machine): string {
  return revision;
}

/** Over its new ceiling with all machines on one revision. Its canary may then go above the old size. */
export function isShrinking(machines: Collection<Machine>, ceiling: number): boolean {
  return machines.size > ceiling && machines.groupBy(revisionOf).size === 1;
}

/** It is one of the new machines that the rollout waits for, even if it has failed. */
function isNewcomer(machine: Machine, goal: Goal): boolean {
  return isLaunchedFor(goal, machine) && !machine.retired;
}

/** A new machine that failed is a failure to report, not something in the way. */
function isComing(machine: Machine, goal: Goal): boolean {
  return isUpToDate(machine) || isNewcomer(machine, goal);
}

function awaitsReplacement(machine: Machine, goal: Goal): boolean {
  const { disposition, node, phase } = machine;
  const isReplaced = disposition.name === "Replace" && !disposition.inPlace;
  return isReplaced && node !== undefined && phase.name !== "Terminating" && !isNewcomer(machine, goal);
}

/**
 * No node is replaced before `needed` new ones are up, and outdated machines can fill the whole surge: after a
 * shrink, or when the target changed in mid-rollout. As many of the extra ones as are in the way simply leave.
 */
function inTheWay(
  sets: readonly SetInventory[],
  all: Collection<Machine>,
  removed: readonly Machine[],
  needed: number,
  { surge }: Limits,
  input: PlanInput,
): Machine[] {
  const { goal } = input;
  const sum = (valueOf: (entry: SetInventory) => number): number =>
    sets.reduce((total, it) => total + valueOf(it), 0);
  const unlaunched = sum((it) => it.unlaunched);
  const coming = unlaunched + all.where(isComing, goal).size;
  if (coming > 0 && coming >= needed) return [];
  const stayingIn = ({ set, machines }: SetInventory): number =>
    machines.where(isStaying).size - removed.filter((it) => it.set === set.id).length;
  const placesTakenIn = (entry: SetInventory): number =>
    stayingIn(entry) + entry.machines.where(awaitsReplacement, goal).size;
  const [size, staying] = [sum((it) => it.size), sum(stayingIn)];
  // Where the pool gets no new machine, there is nothing to wait for.
  const getsNone = staying + unlaunched >= size && coming === 0;
  const lacking = Math.min(needed - coming, size - staying - unlaunched);
  const room = size + surge - unlaunched - sum(placesTakenIn);
  const isBlocked =
    surge > 0 && lacking > Math.max(0, room) && !(needed === 1 && isShrinking(all, size + surge));
  if (!getsNone && !isBlocked) return [];
  const extra = sets.flatMap((it) =>
    cheapest(it.machines.where(awaitsReplacement, goal), placesTakenIn(it) - it.size, input),
  );
  if (getsNone) return extra;
  // A node that is cordoned already makes room at no cost in capacity, in whichever set it is.
  const cordoned = all
    .where(isChanging)
    .toArray()
    .filter((it) => it.mark && awaitsReplacement(it, goal));
  return [...new Set([...extra, ...cordoned])]
    .map((machine) => costOf(machine, input))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .slice(0, lacking - room)
    .map(({ machine }) => machine);
}

function leavesAsOutdated(machine: Machine): boolean {
  return reasonOf(machine) === "outdated";
}

/** `needed`: how many new nodes the strategy wants in service before its first drain. */
export function chooseSurplus(
  sets: readonly SetInventory[],
  all: Collection<Machine>,
  needed: number,
  limits: Limits,
  input: PlanInput,
): Set<Machine> {
  const removed = sets.flatMap((set) => beyondSize(set, input));
  const others =
    all.where(leavesAsOutdated).size > 0 ? inTheWay(sets, all, removed, needed, limits, input) : [];
  return new Set([...removed, ...others]);
}

/** The machines that stay only for as long as their run-once pods run. For a plan, which is made some time before. */
export function alternatesIn({ machines }: SetInventory, input: PlanInput): Machine[] {
  const surplus = machines.toArray().filter((it) => reasonOf(it) === "surplus" && !hasBegun(it));
  if (surplus.length === 0) return [];
  const dearest = surplus.map((it) => costOf(it, input).rank).reduce((a, b) => (a > b ? a : b));
  return machines
    .where(isStaying)
    .toArray()
    .filter(
      (it) =>
        it.node &&
        costOf(it, input).rank > dearest &&
        costOf(it, input, lastingLoadOf(it.node, input)).rank < dearest,
    );
}
