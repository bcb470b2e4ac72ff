// Which nodes may leave at present, and which of them first.
import { lookUp } from "../domain/sharded-map";
import { isDead, isInPlace, reasonOf } from "../machines/machine";
import type { JoinedMachine, Machine } from "../machines/machine";
import { loadOf } from "../pods/load";
import { suitsTrial } from "./canary";
import type { PlanContext } from "./context";

/** Lower tiers go first. The two trial tiers exist only while the canary lacks a trial. */
export const Tier = {
  /** A cordon that got no answer may have landed, so no other node takes its place. */
  unanswered: 0,
  broken: 1,
  urgent: 2,
  trial: 3,
  slowTrial: 4,
  ordinary: 5,
  slow: 6,
  blocked: 7,
  ownNode: 8,
} as const;

function isWantedForTrial(machine: JoinedMachine, context: PlanContext): boolean {
  const {
    goal,
    status: { canary },
    snapshot: { cluster },
  } = context;
  if (goal.replaces !== "all" || !("inconclusive" in canary) || canary.trial || !suitsTrial(machine, context))
    return false;
  const { budgets } = loadOf(machine.node, isInPlace(machine), context);
  return [...budgets.keys()].every((key) => cluster.budgets.get(key)?.disruptionsAllowed !== 0);
}

/** Its pods fail on the revision that is being left, so draining it is their cure. */
function failsPods(
  { name }: Machine,
  { goal, status, recovery, snapshot: { cluster } }: PlanContext,
): boolean {
  if (goal.direction !== "back" && recovery.disturbed.size === 0) return false;
  return cluster.podsByNode
    .get(name)
    .some(
      ({ ready, workload = "" }) =>
        !ready && (goal.direction === "back" || lookUp(status.workloads, workload)?.inherited),
    );
}

export function tierOf(machine: Machine, context: PlanContext): number {
  const { node, phase, health } = machine;
  if (node && context.snapshot.unansweredCordons.get(node.name) === node.resourceVersion)
    return Tier.unanswered;
  if (!node || health.name !== "Healthy" || phase.name !== "InService") return Tier.broken;
  if (node.name === context.status.run.ownNode) return Tier.ownNode;
  const { blocker, slow } = loadOf(node, isInPlace(machine), context);
  // It is no capacity, so the next replacement must be its own.
  if (!machine.serving) return Tier.broken;
  if (blocker) return Tier.blocked;
  const wanted = isWantedForTrial(machine as JoinedMachine, context);
  if (slow) return wanted ? Tier.slowTrial : Tier.slow;
  if (reasonOf(machine) === "requested" || failsPods(machine, context)) return Tier.urgent;
  return wanted ? Tier.trial : Tier.ordinary;
}

/** By tier. Within one, long drains start early, so that the others overlap them; then zones take turns. */
export function inOrder<M extends Machine>(machines: readonly M[], context: PlanContext): M[] {
  const turns = new Map<string, number>();
  return machines
    .map((machine) => ({
      machine,
      tier: tierOf(machine, context),
      turn: 0,
      grace: machine.node ? loadOf(machine.node, isInPlace(machine), context).longGrace : 0,
    }))
    .sort((a, b) => a.tier - b.tier || (a.machine.name < b.machine.name ? -1 : 1))
    .map((entry) => {
      const { zone } = entry.machine.instance;
      entry.turn = turns.get(zone) ?? 0;
      turns.set(zone, entry.turn + 1);
      return entry;
    })
    .sort((a, b) => a.tier - b.tier || b.grace - a.grace || a.turn - b.turn)
    .map(({ machine }) => machine);
}

/** The queued nodes that the goal and the settings let leave at present. */
export function eligible({ spec, goal, strategy, inventory }: PlanContext): readonly JoinedMachine[] {
  const { queued, inFlight, sets } = inventory;
  if (goal.admits === "none") return [];
  // A dead node that repair leaves alone goes only as part of the upgrade.
  if (goal.admits === "broken") return queued.filter((it) => isDead(it) && reasonOf(it) !== "outdated");
  if (!spec.settings.oneZoneAtATime) return queued;
  const firstZone = (machines: readonly Machine[]): string | undefined =>
    machines.map(({ instance }) => instance.zone).sort()[0];
  const serving = queued.filter((machine) => machine.serving);
  // Drained nodes that are kept must not hold their zone's turn for ever.
  const busy = inFlight.filter((it) => !isDead(it) && !(strategy.sideBySide && it.phase.name === "Standby"));
  // Extra machines hold the surge, so their zone cannot wait for another's turn.
  const overfull = sets.filter(({ machines, size }) => machines.length > size).map(({ set }) => set.id);
  const outOfService = queued.filter((it) => !it.serving && it.health.name === "Healthy");
  const zone =
    firstZone(busy) ??
    firstZone(outOfService) ??
    firstZone(serving.filter((it) => reasonOf(it) === "surplus")) ??
    firstZone(serving.filter(({ set }) => overfull.includes(set))) ??
    firstZone(serving);
  return queued.filter((machine) => machine.health.name !== "Healthy" || machine.instance.zone === zone);
}
