// The pool's machines, sorted into those that stay and those that leave.
import { Collection } from "../domain/collection";
import type { PlanInput } from "../domain/goal";
import { setOf } from "../domain/snapshot";
import type { ObservedMachine, Snapshot } from "../domain/snapshot";
import { dispositionOf } from "../machines/disposition";
import type { PoolFacts } from "../machines/disposition";
import { mostDown } from "../machines/health";
import { hasFault, isBooting, isChanging, isDead, isLeaving } from "../machines/machine";
import type {
  AssessedMachine,
  Inventory,
  JoinedMachine,
  Limits,
  Machine,
  SetInventory,
} from "../machines/machine";
import { keysNamed, namesIn, perMachine, unlessChanged, whileChanging } from "../machines/per-machine";
import { sizesOf } from "../machines/sizes";
import { chooseSurplus } from "../machines/surplus";
import { limitsOf, strategyOf, upgradesInPlace } from "../strategies";
import { assessMachines } from "./assessment";
import { launcherOf } from "./provider-pools";

function isDown(machine: AssessedMachine): boolean {
  return machine.health.name !== "Healthy" && !machine.isNew && (!!machine.node || isDead(machine));
}

function outageAmong(
  machines: Collection<AssessedMachine>,
  { spec, snapshot }: PlanInput,
): string | undefined {
  const size = snapshot.sets.reduce((sum, { ledger }) => sum + ledger.base, 0);
  const down = machines.where(isDown).size;
  return down > mostDown(spec.settings, size)
    ? `${down} of ${size} nodes are down, more than rollout.repairMaxUnhealthy allows`
    : undefined;
}

function withDispositions(machines: Collection<AssessedMachine>, pool: PoolFacts): Collection<Machine> {
  const { cluster } = pool.snapshot;
  // Only on the way back does the local data of a node in service, and so its pods, decide whether it goes.
  const readsData = pool.goal.direction !== "forward";
  return perMachine<AssessedMachine, Machine>(
    machines,
    {
      name: "disposition",
      inputs: [readsData && cluster.storageGeneration],
      pods: readsData ? cluster.podsByNode : undefined,
      compute: (machine, earlier) => {
        const disposition = unlessChanged(earlier?.disposition, dispositionOf(machine, pool, false));
        return earlier?.disposition === disposition ? earlier : { ...machine, disposition };
      },
      // One that is booting and stays does so until it is assessed otherwise.
      changesAt: (it) => (isBooting(it) && it.disposition.name === "Keep" ? Infinity : whileChanging(it)),
    },
    pool,
  );
}

interface Removal {
  readonly before: Collection<Machine>;
  readonly surplus: ReadonlySet<Machine>;
  readonly after: Collection<Machine>;
}

function withSurplus(
  before: Collection<Machine>,
  surplus: ReadonlySet<Machine>,
  pool: PoolFacts,
): Collection<Machine> {
  if (surplus.size === 0) return before;
  const update = (last: Removal | undefined): Removal => {
    const edits = new Map(before.changesSince(last?.before).map(({ key, after }) => [key, after]));
    for (const it of last?.surplus ?? []) if (!surplus.has(it)) edits.set(it.key, before.get(it.key));
    for (const it of surplus)
      if (!last?.surplus.has(it)) edits.set(it.key, { ...it, disposition: dispositionOf(it, pool, true) });
    return { before, surplus, after: (last?.after ?? Collection.empty<Machine>()).with(edits) };
  };
  return pool.snapshot.cluster.memo.update("surplus", before.lineage, [], update).after;
}

/** It shows that the revision works, even if it is to leave for no fault of its own. */
function isProof(machine: Machine): boolean {
  return machine.current && machine.phase.name === "InService" && !machine.notReady && !hasFault(machine);
}

function isComingUp({ phase }: Machine): boolean {
  return phase.name === "Provisioning" || phase.name === "Verifying";
}

function isQueued(machine: Machine): machine is JoinedMachine {
  return isLeaving(machine) && !!machine.node && (isComingUp(machine) || machine.phase.name === "InService");
}

function isTerminating({ terminatedBy }: ObservedMachine): boolean {
  return terminatedBy !== undefined;
}

/** The same map is brought up to date in each pass. */
function byName(machines: Collection<Machine>, snapshot: Snapshot): ReadonlyMap<string, Machine> {
  type Kept = { machines: Collection<Machine>; named: Map<string, Machine> };
  return snapshot.cluster.memo.update("by name", machines.lineage, [], (last: Kept | undefined): Kept => {
    const named = last?.named ?? new Map<string, Machine>();
    for (const name of namesIn(machines.changesSince(last?.machines))) {
      const [machine] = keysNamed(name, snapshot).flatMap((key) => machines.get(key) ?? []);
      if (machine) named.set(name, machine);
      else named.delete(name);
    }
    return { machines, named };
  }).named;
}

function sortOut(
  sets: readonly SetInventory[],
  machines: Collection<Machine>,
  snapshot: Snapshot,
): Inventory {
  const changing = machines.where(isChanging).toArray();
  const inFlight = changing
    .filter((it): it is JoinedMachine => isLeaving(it) && !!it.node && !isQueued(it))
    .sort((a, b) => (a.mark?.since ?? 0) - (b.mark?.since ?? 0));
  const named = byName(machines, snapshot);
  return {
    sets,
    size: sets.reduce((sum, { size }) => sum + size, 0),
    machines,
    terminating: snapshot.machines.where(isTerminating).toArray(),
    changing,
    inFlight,
    draining: new Set(inFlight.map(({ name }) => name)),
    queued: machines.where(isQueued),
    nodeless: changing.filter((it) => isLeaving(it) && !it.node),
    arriving: changing.filter((it) => isComingUp(it) && it.disposition.name === "Keep" && !isDead(it)),
    proven: machines.where(isProof).size,
    byName: (name = "") => named.get(name),
  };
}

export function takeInventory(input: PlanInput): Inventory {
  const { spec, snapshot, goal } = input;
  const assessed = assessMachines(input);
  const pool = {
    ...input,
    outage: outageAmong(assessed, input),
    upgradesInPlace: upgradesInPlace(spec.settings),
  };
  const decided = withDispositions(assessed, pool);
  const members = snapshot.sets.map((set) => ({ set, machines: decided.group(setOf, set.id) }));
  const sizes = sizesOf(members, input);
  const sets = members.map(({ set, machines }, index) => ({
    set,
    launcher: launcherOf(set, input),
    size: sizes[index] ?? 0,
    machines,
    unlaunched: Math.max(0, set.ledger.expected - machines.size),
  }));

  const size = sizes.reduce((sum, it) => sum + it, 0);
  const isProven = decided.where(isProof).size > 0;
  const needed = strategyOf(spec).sideBySide && goal.replaces === "all" ? size : Number(!isProven);
  const surplus = chooseSurplus(sets, decided, needed, limitsOf(spec, size), input);
  const machines = withSurplus(decided, surplus, pool);
  return sortOut(
    sets.map((it) => ({ ...it, machines: machines.group(setOf, it.set.id) })),
    machines,
    snapshot,
  );
}

/** A group that is being removed has a size of zero, so its machines stand in for that. */
export function limitsFor({ size, machines }: Inventory, { spec, status }: PlanInput): Limits {
  const refused = Object.values(status.groups).some(({ refusal }) => refusal);
  return limitsOf(spec, status.run.purpose === "retire" ? machines.size : size, refused);
}
