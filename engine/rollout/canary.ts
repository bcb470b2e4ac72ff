// The facts that drive the canary's phase, and what each phase lets the rollout do.
import type { CanaryPhase } from "../domain/status";
import type { Wait } from "../domain/waits";
import { mostDown } from "../machines/health";
import {
  isBeingUpgraded,
  isCurrent,
  isDead,
  isInPlace,
  isLeaving,
  isUpToDate,
  reasonOf,
} from "../machines/machine";
import type { JoinedMachine, Machine } from "../machines/machine";
import { hasLapsed } from "../machines/phase";
import { isFollowed } from "../pods/classify";
import { loadOf } from "../pods/load";
import { soakEnd, transition } from "./canary-phase";
import type { CanaryFacts, Trial } from "./canary-phase";
import type { PlanContext } from "./context";

/** Pods may never choose the new nodes, as when those have a new taint, so the search for proof must end. */
const MOST_TRIALS = 3;

type OpenPhase = Extract<CanaryPhase, { inconclusive: unknown }>;

export interface CanaryRules {
  /** How many more nodes may start to drain for their revision. */
  readonly slots: number;
  /** The next such node is the one whose pods try the revision. */
  readonly wantsTrial: boolean;
  /** Drained nodes that are kept, so that going back needs no boot. */
  readonly keeps: "none" | "trial" | "all";
  /** The node whose pods are trying the revision. No other node's pods move meanwhile. */
  readonly trial?: string;
  readonly waits: readonly Wait[];
}

export function isUpgrading({ goal, inventory }: Pick<PlanContext, "goal" | "inventory">): boolean {
  return (
    goal.replaces === "all" &&
    (inventory.inFlight.some(isBeingUpgraded) || inventory.queued.where(isBeingUpgraded).size > 0)
  );
}

function isDrained({ phase }: Machine): boolean {
  return phase.name !== "Draining";
}

/** It has a workload whose recovery would tell of the revision, and nothing that would hold its drain up for good. */
export function suitsTrial(machine: JoinedMachine, context: PlanContext): boolean {
  const { followed, guarded, blocker } = loadOf(machine.node, isInPlace(machine), context);
  return isBeingUpgraded(machine) && followed && !guarded && !blocker;
}

function workloadsOn({ name, mark }: Machine, { snapshot: { cluster } }: PlanContext): string[] {
  const present = cluster.podsByNode
    .get(name)
    .flatMap((pod) => (isFollowed(pod, cluster) && pod.workload) || []);
  return [...new Set([...Object.keys(mark?.workloads ?? {}), ...present])];
}

/** It is told from the drain marks, so a cordon that failed names none, and a new run finds the same one. */
function trialOf({ trial, inconclusive }: OpenPhase, context: PlanContext): Trial | undefined {
  const { inventory } = context;
  if (trial) {
    const machine = inventory.byName(trial.node);
    const isReplaced = (): boolean =>
      inventory.machines.where(isCurrent).size > 0 || inventory.sets.some(({ unlaunched }) => unlaunched > 0);
    if (machine ? machine.current || inventory.draining.has(trial.node) : isReplaced()) return trial;
  }
  const candidates = inventory.inFlight
    .filter((machine) => isBeingUpgraded(machine) && !inconclusive.includes(machine.name))
    .map((machine) => ({ node: machine.name, workloads: workloadsOn(machine, context) }));
  // A node with no workload proves nothing, so it is the trial only where no other has one.
  const hasWorkload = (it: JoinedMachine): boolean =>
    isBeingUpgraded(it) && loadOf(it.node, isInPlace(it), context).followed;
  return (
    candidates.find(({ workloads }) => workloads.length > 0) ??
    (candidates.length > 0 && inventory.queued.some(hasWorkload) ? undefined : candidates[0])
  );
}

function loadResult(
  { node, workloads }: Trial,
  { inconclusive }: OpenPhase,
  context: PlanContext,
): CanaryFacts["load"] {
  const {
    inventory,
    recovery,
    snapshot: { cluster },
  } = context;
  const machine = inventory.draining.has(node) ? inventory.byName(node) : undefined;
  if (workloads.length === 0 && machine && !isDrained(machine)) return "pending";
  let landed = false;
  for (const workload of workloads) {
    const pods = cluster.podsByWorkload.get(workload).filter((pod) => pod.deletionAt === undefined);
    if (pods.some((pod) => pod.ready && inventory.byName(pod.node)?.current)) landed = true;
    else if (
      recovery.disturbed.has(workload) ||
      (machine && !isDrained(machine) && pods.some((pod) => pod.node === node))
    )
      return "pending";
  }
  const deservesAnother =
    inconclusive.length + 1 < MOST_TRIALS && inventory.queued.some((it) => suitsTrial(it, context));
  return landed || !deservesAnother ? "carried" : "inconclusive";
}

/** It has been in service, and is not now. Only one that this run saw appear is known to be on its way in. */
function hasGoneDown({ appearedAt, phase, health, disposition }: Machine): boolean {
  if (hasLapsed(phase)) return true;
  return health.name !== "Healthy" && (appearedAt === undefined || disposition.name === "Skip");
}

/** The soak waits for a node that this rollout will see back or replace. Of the others, a few are excused. */
function haveNewNodesLapsed({ spec, status, inventory: { changing, size } }: PlanContext): boolean {
  let excused = 0;
  for (const machine of changing) {
    const { current, watched, node, disposition } = machine;
    const wasDownBefore = node && node.health !== "ready" && node.healthSince < status.run.rolloutStartedAt;
    if (!current || !hasGoneDown(machine) || wasDownBefore) continue;
    // A machine with no Node may only be on its way out, as in a scale-down.
    if (watched && node && disposition.name !== "Skip") return true;
    excused++;
  }
  return excused > mostDown(spec.settings, size);
}

function isHealthy(trial: Trial | undefined, context: PlanContext): boolean {
  const { spec, strategy, inventory, recovery } = context;
  if (!strategy.sideBySide && spec.settings.soakMs === 0) return true;
  const isToMove = (it: Machine): boolean =>
    isBeingUpgraded(it) && (strategy.sideBySide ?? it.name === trial?.node);
  const [queued, next] = [inventory.queued.where(isBeingUpgraded), inventory.byName(trial?.node)];
  return (
    recovery.disturbed.size === 0 &&
    !haveNewNodesLapsed(context) &&
    !(strategy.sideBySide ? queued.size > 0 : next && queued.get(next.key)) &&
    inventory.inFlight.filter(isToMove).every(isDrained)
  );
}

export function nextCanaryPhase(context: PlanContext): CanaryPhase {
  const { spec, snapshot, status, inventory } = context;
  const phase = status.canary;
  if (!("inconclusive" in phase) || context.goal.replaces !== "all") return phase;
  const trial = trialOf(phase, context);
  const facts = {
    joined: inventory.proven > 0 || inventory.machines.where(isUpToDate).some(({ node }) => !!node),
    proven: inventory.proven > 0,
    trial,
    load: trial && phase.name !== "Soaking" ? loadResult(trial, phase, context) : "pending",
    healthy: isHealthy(trial, context),
    checks: context.checks,
    failed: false,
  } as const;
  return transition(phase, facts, spec.settings.soakMs, snapshot.now);
}

/** With `waves`, each node that is done lets one more go at once: 1, 2, 4, and so on. */
function widthOf({ spec, goal, status, strategy, inventory }: PlanContext): number {
  if (!spec.settings.waves || goal.replaces !== "all") return Infinity;
  // Drained nodes that are kept are done, and still take up their places.
  const kept = strategy.sideBySide ? inventory.inFlight.filter(isDrained).length : 0;
  return kept + Math.max(1, Math.min(inventory.proven, status.done + kept + 1));
}

/** How many nodes may be draining for their revision, as far as the new nodes go. */
function capacityWidth(context: PlanContext): number {
  const { inventory, limits, strategy, goal, status } = context;
  if (inventory.proven > 0) {
    const isHalfBuilt =
      strategy.sideBySide && goal.replaces === "all" && limits.unavailable === 0 && isStillBuilding(context);
    return isHalfBuilt ? 0 : widthOf(context);
  }
  const isLaunching =
    inventory.machines.size < inventory.size ||
    inventory.arriving.some(({ current }) => current) ||
    inventory.sets.some(({ set, unlaunched }) => unlaunched > 0 && !status.groups[set.id]?.refusal);
  // Without a surge, one old node must go before a new one can come.
  return limits.unavailable > 0 && !isLaunching ? 1 : 0;
}

/** A new node that somebody wants replaced. There is no room for that until the old nodes have gone. */
function servesMeanwhile(machine: Machine): boolean {
  return machine.current && machine.serving && reasonOf(machine) === "requested";
}

function isStillBuilding({ inventory: { machines, arriving, queued, size } }: PlanContext): boolean {
  const built = machines.size - machines.where(isLeaving).size + queued.where(servesMeanwhile).size;
  return built - arriving.length < size;
}

export function canaryRules(context: PlanContext): CanaryRules {
  const {
    spec,
    status: { canary },
    inventory,
    limits,
    strategy,
    recovery,
  } = context;
  const slots = capacityWidth(context) - inventory.inFlight.filter(isBeingUpgraded).length - recovery.owing;
  if (!("inconclusive" in canary) || !isUpgrading(context))
    return { slots, wantsTrial: false, keeps: "none", waits: [] };
  const isSoaking = canary.name === "Soaking";
  const until = isSoaking ? soakEnd(canary, spec.settings.soakMs) : undefined;
  // The soak's timeout blames the revision, so it does not run while only the checks are waited for.
  const awaitsChecks = !context.checks.passing || (until ?? Infinity) <= context.snapshot.now;
  const waits: Wait[] = isSoaking && canary.begun && !awaitsChecks ? [{ for: "soak", until }] : [];
  const keeps = limits.unavailable > 0 ? "none" : strategy.sideBySide ? "all" : "trial";
  if (isSoaking && strategy.sideBySide) return { slots, wantsTrial: false, keeps, waits };
  const trial = canary.trial?.node;
  // Without a surge, one node at a time is away until the trial is over, even if one of them is only surplus.
  const isAway = (it: Machine): boolean => !it.current && !isDead(it) && !isDrained(it);
  const waitsItsTurn = limits.surge === 0 && (recovery.owing > 0 || inventory.inFlight.some(isAway));
  return {
    slots: Math.min(slots, trial === undefined && !waitsItsTurn ? 1 : 0),
    wantsTrial: trial === undefined,
    keeps,
    trial,
    waits,
  };
}
