// The pool's machines, sorted into those that stay and those that leave.
import type { Group } from "../domain/cloud";
import type { PlanInput } from "../domain/goal";
import type { GroupSet, ObservedMachine } from "../domain/snapshot";
import { dispositionOf } from "../machines/disposition";
import type { PoolFacts } from "../machines/disposition";
import { mostDown } from "../machines/health";
import { isDead, isLeaving } from "../machines/machine";
import type {
  AssessedMachine,
  Inventory,
  JoinedMachine,
  Limits,
  Machine,
  SetInventory,
} from "../machines/machine";
import { sizesOf } from "../machines/sizes";
import { chooseSurplus } from "../machines/surplus";
import { limitsOf, strategyOf, upgradesInPlace } from "../strategies";
import { assess, isAtRest } from "./assessment";

function launcherOf({ groups }: GroupSet, { goal }: PlanInput): Group {
  const [first] = groups;
  return (
    (first.fixedTemplate && groups.find(({ template }) => template.revision === goal.release.revision)) ||
    first
  );
}

function outageAmong(
  machines: readonly AssessedMachine[],
  size: number,
  { spec }: PlanInput,
): string | undefined {
  const down = machines.filter(
    (it) => it.health.name !== "Healthy" && !it.isNew && (it.node ?? isDead(it)),
  ).length;
  return down > mostDown(spec.settings, size)
    ? `${down} of ${size} nodes are down, more than rollout.repairMaxUnhealthy allows`
    : undefined;
}

function withDisposition(machine: AssessedMachine, pool: PoolFacts): Machine {
  const { cluster } = pool.snapshot;
  const decide = (): Machine => ({ ...machine, disposition: dispositionOf(machine, pool, false) });
  if (!isAtRest(machine)) return decide();
  // Only on the way back does a node's local data, and so its pods, decide whether it goes.
  const pods = pool.goal.direction !== "forward" && cluster.podsByNode.get(machine.name);
  return cluster.memo.get("disposition", machine, [cluster.storageGeneration, pods], decide);
}

/** It shows that the revision works, even if it is to leave for no fault of its own. */
function isProof({ phase, current, notReady, disposition }: Machine): boolean {
  const hasFault = disposition.name === "Replace" && disposition.failedAt !== undefined;
  return current && phase.name === "InService" && !notReady && !hasFault;
}

function sortOut(sets: readonly SetInventory[], terminating: readonly ObservedMachine[]): Inventory {
  const machines = sets.flatMap((set) => set.machines);
  const [inFlight, queued]: [JoinedMachine[], JoinedMachine[]] = [[], []];
  const [nodeless, arriving]: [Machine[], Machine[]] = [[], []];
  let proven = 0;
  for (const machine of machines) {
    const { phase, disposition } = machine;
    const isStarting = phase.name === "Provisioning" || phase.name === "Verifying";
    if (isProof(machine)) proven++;
    if (!isLeaving(machine)) {
      if (isStarting && disposition.name === "Keep" && !isDead(machine)) arriving.push(machine);
    } else if (!machine.node) nodeless.push(machine);
    else (isStarting || phase.name === "InService" ? queued : inFlight).push(machine as JoinedMachine);
  }
  inFlight.sort((a, b) => (a.mark?.since ?? 0) - (b.mark?.since ?? 0));
  let names: Map<string | undefined, Machine> | undefined;
  return {
    sets,
    size: sets.reduce((sum, { size }) => sum + size, 0),
    machines,
    terminating,
    inFlight,
    draining: new Set(inFlight.map(({ name }) => name)),
    queued,
    nodeless,
    arriving,
    proven,
    byName: (name) => (names ??= new Map(machines.map((it) => [it.name, it]))).get(name),
  };
}

export function takeInventory(input: PlanInput): Inventory {
  const { spec, snapshot, goal } = input;
  const terminating: ObservedMachine[] = [];
  const assessed = snapshot.sets.map((set) => {
    const launcher = launcherOf(set, input);
    const machines: AssessedMachine[] = [];
    for (const observed of set.machines) {
      if (observed.terminatedBy) terminating.push(observed);
      else if (observed.instance.state !== "parked") machines.push(assess(observed, set, launcher, input));
    }
    return { set, launcher, machines };
  });
  const base = snapshot.sets.reduce((sum, { ledger }) => sum + ledger.base, 0);
  const outage = outageAmong(
    assessed.flatMap(({ machines }) => machines),
    base,
    input,
  );
  const pool = { ...input, outage, upgradesInPlace: upgradesInPlace(spec.settings) };
  const decided = assessed.map((it) => ({
    ...it,
    machines: it.machines.map((machine) => withDisposition(machine, pool)),
  }));
  const sizes = sizesOf(decided, input);
  const sets = decided.map((it, index) => ({
    ...it,
    size: sizes[index] ?? 0,
    unlaunched: Math.max(0, it.set.ledger.expected - it.machines.length),
  }));

  const size = sizes.reduce((sum, it) => sum + it, 0);
  const isProven = decided.some(({ machines }) => machines.some(isProof));
  const needed = strategyOf(spec).sideBySide && goal.replaces === "all" ? size : Number(!isProven);
  const surplus = chooseSurplus(sets, needed, limitsOf(spec, size), input);
  const remove = (it: Machine): Machine =>
    surplus.has(it) ? { ...it, disposition: dispositionOf(it, pool, true) } : it;
  return sortOut(
    surplus.size > 0 ? sets.map((it) => ({ ...it, machines: it.machines.map(remove) })) : sets,
    terminating,
  );
}

/** A group that is being removed has a size of zero, so its machines stand in for that. */
export function limitsFor({ size, machines }: Inventory, { spec, status }: PlanInput): Limits {
  const refused = Object.values(status.groups).some(({ refusal }) => refusal);
  return limitsOf(spec, status.run.purpose === "retire" ? machines.length : size, refused);
}
