// Which queued nodes are cordoned now: the sliding window.
import { checkClusterHealth, drainsInCluster, slotWait } from "../checks/cluster";
import type { Collection } from "../domain/collection";
import type { Decision } from "../domain/decisions";
import type { Loss } from "../domain/waits";
import { isBeingUpgraded, isDead, isInPlace, reasonOf, widthOf } from "../machines/machine";
import type { JoinedMachine } from "../machines/machine";
import { cordon } from "../machines/marks";
import { roomOf } from "../pods/budget-room";
import { budgetsOn, loadOf } from "../pods/load";
import { localDataLoss } from "../pods/volumes";
import { baselinesOn, recoveringIn } from "../pods/workloads";
import { AvailableCapacity } from "./available-capacity";
import type { CanaryRules } from "./canary";
import { Candidates } from "./candidates";
import type { PlanContext } from "./context";
import { Tier, tierOf } from "./order";

/** Lower is better. `busy`: how many pods under each budget are on nodes in flight. */
function rankOf(
  machine: JoinedMachine,
  capacity: AvailableCapacity,
  busy: ReadonlyMap<string, number>,
  forTrial: boolean,
  context: PlanContext,
): number[] {
  const { cluster, evictions } = context.snapshot;
  const { longGrace } = loadOf(machine.node, isInPlace(machine), context);
  let [contention, closed] = [0, 0];
  for (const [key, count] of budgetsOn(machine.node, cluster)) {
    // Pods that would wait only because other nodes have taken the budget's room, or are about to.
    const { whole, now } = roomOf(key, cluster);
    contention += Math.max(0, Math.min(count, whole) + (busy.get(key) ?? 0) - now);
    if (cluster.budgets.get(key)?.disruptionsAllowed === 0 && !evictions.of(key)) closed = 1;
  }
  const { zone } = machine.instance;
  // The zone that has gained most is where a replacement has landed.
  const gain = capacity.inZone(zone) - (context.status.zoneSizes?.[zone] ?? 0);
  return [tierOf(machine, context), closed, -gain, forTrial ? longGrace : -longGrace, contention];
}

/** The pods of a dead node are lost already, but its disk is not. */
function blockerOf(machine: JoinedMachine, context: PlanContext): Loss | undefined {
  if (!isDead(machine)) return loadOf(machine.node, isInPlace(machine), context).blocker;
  return context.spec.settings.localVolumes === "block"
    ? localDataLoss(machine.node, context.snapshot.cluster)
    : undefined;
}

/** How many drains may begin, and whether only those of dead nodes. */
function windowOf(
  candidates: Collection<JoinedMachine>,
  moving: number,
  context: PlanContext,
): { slots: number; onlyDead: boolean; waits: Decision[] } {
  const { spec, goal, inventory, limits, recovery } = context;
  const width = widthOf(limits);
  // Nodes that wait for the canary hold no place, since it may be waiting for another node to go.
  let slots = width - moving - recovery.owing;
  // The drains that fill the window may be waiting for pods that are stuck on a dead node.
  const rescues = slots <= 0 && candidates.where(isDead).size > 0;
  if (rescues) slots = width - inventory.inFlight.filter(isDead).length;
  const waits: Decision[] = [];
  const most = spec.settings.maxClusterDrains;
  if (most !== undefined && slots > 0) {
    const drains = drainsInCluster(context);
    if (drains.length >= most && !drains.some((name) => inventory.draining.has(name)))
      waits.push(slotWait(drains, context));
    slots = Math.min(slots, most - drains.length);
  }
  const health = checkClusterHealth(inventory, context);
  if (health.result === "pending") waits.push(...health.decisions);
  return {
    slots,
    waits,
    onlyDead:
      rescues ||
      health.result !== "pass" ||
      !context.checks.passing ||
      (recovery.failing && goal.direction !== "back"),
  };
}

export function selectNodes(
  candidates: Collection<JoinedMachine>,
  canary: CanaryRules,
  moving: number,
  context: PlanContext,
): Decision[] {
  if (candidates.size === 0) return [];
  const { spec, snapshot, status, strategy, inventory } = context;
  const { slots, onlyDead, waits: decisions } = windowOf(candidates, moving, context);
  if (slots <= 0) return decisions;
  const capacity = new AvailableCapacity(context);
  const objections = new Map<string, readonly Decision[]>();
  let upgradesLeft = canary.slots;
  // Apart from the strategy's checks, what this reads of a node in service must be part of `kindOf` in candidates.ts.
  const mayGo = (machine: JoinedMachine): boolean => {
    if ((onlyDead && !isDead(machine)) || (upgradesLeft <= 0 && isBeingUpgraded(machine))) return false;
    // It may be back at any moment, and until then none of its pods can be asked to leave.
    if (
      machine.health.name === "Suspect" &&
      (isInPlace(machine) || loadOf(machine.node, false, context).pods > 0)
    )
      return false;
    if (!capacity.allows(machine) && !strategy.leavesFirst?.(machine, context)) return false;
    const check = strategy.checkCanSpare?.(machine, context);
    if (check?.result === "pending") objections.set(machine.name, check.decisions);
    return !check || check.result === "pass";
  };
  const queue = new Candidates(candidates, mayGo, context);
  // Volumes cannot leave their zone, so a node whose replacement is up goes before any whose replacement is not.
  const covered =
    status.zoneSizes && new Candidates(candidates, (it) => capacity.sparesZone(it) && mayGo(it), context);
  let busy: Map<string, number> | undefined;
  const occupy = (counts: Map<string, number>, machine: JoinedMachine): Map<string, number> => {
    for (const [key, count] of budgetsOn(machine.node, snapshot.cluster))
      counts.set(key, (counts.get(key) ?? 0) + count);
    return counts;
  };
  const busyBudgets = (): Map<string, number> => (busy ??= inventory.inFlight.reduce(occupy, new Map()));
  const rank = (machine: JoinedMachine): number[] =>
    rankOf(machine, capacity, busyBudgets(), canary.wantsTrial, context);

  const chosen = new Set<JoinedMachine>();
  while (chosen.size < slots) {
    const machine = covered?.best(chosen, rank) ?? queue.best(chosen, rank);
    if (!machine) break;
    const { node, name } = machine;
    const blocker = blockerOf(machine, context);
    if (blocker) return [...decisions, { for: "consent", node: name, ...blocker }];
    // Draining our own node ends this process, so everything else must be done by then.
    if (tierOf(machine, context) === Tier.ownNode && inventory.inFlight.length + chosen.size > 0) break;
    const workloads = baselinesOn(node, context, recoveringIn(status, context));
    decisions.push(
      cordon(node, {
        pool: spec.name,
        reason: reasonOf(machine) ?? "outdated",
        since: snapshot.now,
        workloads,
      }),
    );
    if (isBeingUpgraded(machine)) upgradesLeft--;
    chosen.add(machine);
    capacity.take(machine);
    occupy(busyBudgets(), machine);
  }
  return [...decisions, ...[...objections.values()].flat()];
}
