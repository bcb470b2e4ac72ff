// Which nodes may leave at present, and which of them first.
import TinyQueue from "tinyqueue";
import { Collection } from "../domain/collection";
import { lookUp } from "../domain/sharded-map";
import { setOf, zoneOf } from "../domain/snapshot";
import { isDead, isInPlace, isServing, isSurplus, reasonOf } from "../machines/machine";
import type { JoinedMachine, Machine } from "../machines/machine";
import { NEXT_PASS, perMachine } from "../machines/per-machine";
import { budgetsOn, loadInputs, loadOf } from "../pods/load";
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

function lacksTrial({ goal, status: { canary } }: PlanContext): boolean {
  return goal.replaces === "all" && "inconclusive" in canary && !canary.trial;
}

function isWantedForTrial(machine: JoinedMachine, context: PlanContext): boolean {
  if (!lacksTrial(context) || !suitsTrial(machine, context)) return false;
  const { cluster } = context.snapshot;
  const isClosed = (key: string): boolean => cluster.budgets.get(key)?.disruptionsAllowed === 0;
  return cluster.closedBudgets.length === 0 || ![...budgetsOn(machine.node, cluster).keys()].some(isClosed);
}

/** It has a pod that is not Ready, of a workload that an earlier run left short. */
function hasInheritedFailure({ name }: Machine, { status, snapshot: { cluster } }: PlanContext): boolean {
  return cluster.podsByNode
    .get(name)
    .some(({ ready, workload = "" }) => !ready && lookUp(status.workloads, workload)?.inherited);
}

/** Its pods fail on the revision that is being left, so draining it is their cure. */
function failsPods(machine: Machine, context: PlanContext): boolean {
  const { goal, recovery, snapshot } = context;
  if (goal.direction === "back")
    return snapshot.cluster.podsByNode.get(machine.name).some(({ ready }) => !ready);
  return recovery.disturbed.size > 0 && hasInheritedFailure(machine, context);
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

/** A queued node's place in the order. */
export interface Place {
  readonly machine: JoinedMachine;
  readonly tier: number;
  readonly grace: number;
  readonly round: number;
  /** The time from which its tier may change, even if the node and its pods do not. */
  readonly changesAt: number;
}

const LONGEST_GRACE = 1e10;
const MOST_ROUNDS = 1e6;

const zoneOfPlace = ({ machine }: Place): string => zoneOf(machine);

/** As text, it sorts by tier, then by grace period, longest first, then by round and by name. */
function sortKeyOf({ tier, grace, round, machine: { name, key } }: Place): string {
  return `${tier} ${2 * LONGEST_GRACE - Math.min(grace, LONGEST_GRACE)} ${MOST_ROUNDS + round} ${name} ${key}`;
}

export function placesOf(machines: Collection<JoinedMachine>, context: PlanContext): Collection<Place> {
  const { cluster, unansweredCordons } = context.snapshot;
  const compute = (machine: JoinedMachine): Place => {
    const { longGrace, changesAt } = loadOf(machine.node, isInPlace(machine), context);
    const isUnsettled = unansweredCordons.has(machine.name) || hasInheritedFailure(machine, context);
    return {
      machine,
      tier: tierOf(machine, context),
      grace: longGrace,
      round: context.status.rounds?.[machine.key] ?? 0,
      changesAt: isUnsettled ? NEXT_PASS : changesAt,
    };
  };
  const inputs = [
    ...loadInputs(context),
    lacksTrial(context) && cluster.closedBudgets,
    unansweredCordons.size,
    context.status.rounds,
  ];
  return perMachine(
    machines,
    { name: "place", inputs, pods: cluster.podsByNode, compute, changesAt: (it) => it.changesAt },
    context,
  );
}

/**
 * By tier. Within one, long drains start early, so that the others overlap them; then zones take turns.
 * It costs only as much as is read, and leaves out the rest of a zone once `isOpen` has refused it.
 */
export function* inOrder(
  machines: Collection<JoinedMachine>,
  context: PlanContext,
  isOpen: (zone: string) => boolean = () => true,
): Generator<JoinedMachine, undefined> {
  const zones = machines.groupBy(zoneOf).keys().filter(isOpen);
  if (zones.length === 0) return;
  const places = placesOf(machines, context);
  const heads = new TinyQueue<Place & { turn: number; rest: Iterator<Place> }>(
    [],
    (a, b) =>
      a.tier - b.tier || b.grace - a.grace || a.turn - b.turn || (a.machine.name < b.machine.name ? -1 : 1),
  );
  const advance = (rest: Iterator<Place>, turn: number): void => {
    const next = rest.next();
    if (!next.done) heads.push({ ...next.value, turn, rest });
  };
  for (const zone of zones) advance(places.group(zoneOfPlace, zone).keyedBy(sortKeyOf)[Symbol.iterator](), 0);
  for (let head = heads.pop(); head; head = heads.pop()) {
    if (!isOpen(zoneOf(head.machine))) continue;
    yield head.machine;
    advance(head.rest, head.turn + 1);
  }
}

/** A dead node that repair leaves alone goes only as part of the upgrade. */
function isBroken(machine: Machine): boolean {
  return isDead(machine) && reasonOf(machine) !== "outdated";
}

function isOutOfService({ serving, health }: Machine): boolean {
  return !serving && health.name === "Healthy";
}

function hasTurn(machine: Machine, zone: string | undefined): boolean {
  return machine.health.name !== "Healthy" || zoneOf(machine) === zone;
}

function firstZoneOf(machines: Collection<JoinedMachine>): string | undefined {
  return machines.groupBy(zoneOf).keys()[0];
}

/** The queued nodes that the goal and the settings let leave at present. */
export function eligible({ spec, goal, strategy, inventory }: PlanContext): Collection<JoinedMachine> {
  const { queued, inFlight, sets } = inventory;
  if (goal.admits === "none") return Collection.empty();
  if (goal.admits === "broken") return queued.where(isBroken);
  if (!spec.settings.oneZoneAtATime) return queued;
  const serving = queued.where(isServing);
  // Drained nodes that are kept must not hold their zone's turn for ever.
  const busy = inFlight.filter((it) => !isDead(it) && !(strategy.sideBySide && it.phase.name === "Standby"));
  // Extra machines hold the surge, so their zone cannot wait for another's turn.
  const overfull = sets.filter(({ machines, size }) => machines.size > size);
  const zone =
    busy.map(zoneOf).sort()[0] ??
    firstZoneOf(queued.where(isOutOfService)) ??
    firstZoneOf(serving.where(isSurplus)) ??
    overfull.flatMap(({ set }) => firstZoneOf(serving.group(setOf, set.id)) ?? []).sort()[0] ??
    firstZoneOf(serving);
  return queued.where(hasTurn, zone);
}
