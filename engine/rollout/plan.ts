// The planner: a pure function from the spec, a snapshot and the last status to the next actions and status.
import { brokenDaemonSets } from "../checks/daemon-sets";
import { checkRecovery, withMarkedWorkloads, withMovedWorkloads } from "../checks/recovery";
import { actionKey } from "../domain/actions";
import type { Action } from "../domain/actions";
import type { Decision, Failure, NodeEdit } from "../domain/decisions";
import type { Goal, PlanInput } from "../domain/goal";
import type { NodeLists } from "../domain/readings";
import type { RolloutCheck } from "../domain/settings";
import type { Snapshot } from "../domain/snapshot";
import type { PoolSpec } from "../domain/spec";
import type { Status } from "../domain/status";
import type { Wait } from "../domain/waits";
import { isLeaving } from "../machines/machine";
import type { Inventory, Limits, Machine } from "../machines/machine";
import { mergeEdits } from "../machines/marks";
import { withNoRoom } from "../pods/handover";
import { lowerRaisedReplicas } from "../pods/single-replica";
import { strategyOf } from "../strategies";
import type { Clearance } from "../strategies";
import { awaitArrivals, withFailedMachines } from "./arrivals";
import { canaryRules, nextCanaryPhase } from "./canary";
import { checkRules, readingsDue, withReadings } from "./check-gate";
import type { PlanContext } from "./context";
import { advanceDepartures } from "./departure";
import { applyEvent, withOutsideEvents } from "./events";
import { goalOf } from "./goal";
import { orderGroups } from "./groups";
import { limitsFor, takeInventory } from "./inventory";
import { launchesOf, owedOnStop } from "./launches";
import { withMachines } from "./machine-status";
import { cleanUpNodes } from "./node-cleanup";
import { markNodes } from "./node-marks";
import { eligible } from "./order";
import { isOver } from "./phase";
import type { RolloutEvent } from "./phase";
import { switchAutoscalers } from "./provider-pools";
import { withRounds } from "./rounds";
import { selectNodes } from "./selection";
import { templateProblem, withGroups } from "./templates";
import { cutoffOf, nextCutoff } from "./time-limits";
import { timeoutOf } from "./timeouts";
import { failureOf, timeWaits } from "./timers";
import type { TimedWait } from "./timers";
import { withZoneSizes } from "./zones";

export interface Plan {
  readonly actions: readonly Action[];
  readonly waits: readonly Wait[];
  readonly status: Status;
  /** When the plan may change by time alone. */
  readonly wakeAt: number;
  /** The checks whose next reading is due. Absent: none is wanted any more. */
  readonly reads?: { readonly due: readonly RolloutCheck[]; readonly lists: NodeLists };

  // What the pass worked out, for those who report on it.
  readonly goal: Goal;
  readonly inventory: Inventory;
  readonly limits: Limits;
  readonly warnings: readonly string[];
  readonly longestWait?: TimedWait;
}

export type Planner = (spec: PoolSpec, snapshot: Snapshot, status: Status) => Plan;

const CLEAR: Clearance = { decisions: [], drains: true, launches: Infinity, busy: false };
const HELD_BACK: Clearance = { decisions: [], drains: false, launches: 0, busy: true };

/** Assesses the pool, and brings the status up to date with it. */
export function contextOf(spec: PoolSpec, snapshot: Snapshot, before: Status): PlanContext {
  let input: PlanInput = { spec, snapshot, status: before, goal: goalOf(spec, snapshot, before) };
  const update = (status: Status): void =>
    void (input = status === input.status ? input : { ...input, status });
  const broken = brokenDaemonSets(input);
  if (broken !== before.brokenDaemonSets) update({ ...before, brokenDaemonSets: broken });
  const inventory = takeInventory(input);
  for (const withFacts of [withMachines, withFailedMachines, withGroups, withZoneSizes])
    update(withFacts(inventory, input));
  update(withMarkedWorkloads(inventory, input));
  const limits = limitsFor(inventory, input);
  const recovery = checkRecovery(inventory, limits, input);
  const facts = {
    ...input,
    status: recovery.status,
    strategy: strategyOf(spec),
    inventory,
    limits,
    recovery,
  };
  const read = { ...facts, ...withReadings(facts) };
  const context = { ...read, status: withRounds(read) };
  const canary = nextCanaryPhase(context);
  return canary === context.status.canary ? context : { ...context, status: { ...context.status, canary } };
}

/** `quiet`: nothing is in flight, and nothing more may begin. `settled`: and no node is left to go. */
function decide(context: PlanContext): { decisions: Decision[]; quiet: boolean; settled: boolean } {
  const { goal, strategy, inventory, recovery } = context;
  const canary = canaryRules(context);
  const arrivals = awaitArrivals(context);
  const cleanup = cleanUpNodes(context);
  const departures = advanceDepartures(canary, context);
  const candidates = eligible(context);
  // The service's autoscaler would grow the group that is being emptied. Going back cannot wait for that.
  const switches = switchAutoscalers(inventory, context);
  const isSwitching = switches.length > 0 && goal.direction === "forward";
  const clearance = isSwitching ? HELD_BACK : (strategy.clear?.(inventory, candidates, context) ?? CLEAR);
  const selection = clearance.drains ? selectNodes(candidates, canary, departures.moving, context) : [];

  // A stop gives back only the surge that can go at once.
  const isStopping = goal.givesBack?.movesPods === false;
  const hasCandidates = isStopping ? selection.some((it) => "kind" in it) : candidates.size > 0;
  const isResizing = inventory.sets.some(
    (it) =>
      it.set.ledger.doubt ||
      (goal.givesBack ? owedOnStop(it, context) > 0 : it.set.ledger.expected < it.size),
  );
  const isBusy = departures.moving > 0 || clearance.busy || isResizing || hasCandidates;
  const isStill =
    !isBusy &&
    arrivals.length + cleanup.decisions.length + inventory.nodeless.length + recovery.awaited.size === 0;
  const isDone = isStill && inventory.inFlight.length === 0 && (isStopping || inventory.queued.size === 0);
  const checks = checkRules(isDone, context);
  const [quiet, settled] = [isStill && !checks.busy, isDone && !checks.busy];
  const mostLaunches = checks.holdsLaunches ? 0 : clearance.launches;
  const launches = launchesOf(candidates, cleanup.lingering, mostLaunches, context);
  const decisions = [
    recovery.waits,
    canary.waits,
    checks.decisions,
    arrivals,
    cleanup.decisions,
    departures.decisions,
    clearance.decisions,
    switches,
    isStopping && !hasCandidates ? [] : selection,
    lowerRaisedReplicas(inventory.draining, context),
    orderGroups([...inventory.nodeless, ...departures.due], launches, settled, context),
    markNodes(settled, context),
  ];
  return { decisions: ([] as Decision[]).concat(...decisions), quiet, settled };
}

function sortOut(decisions: readonly Decision[]): {
  actions: Action[];
  waits: Wait[];
  warnings: string[];
  failures: Failure[];
} {
  const sorted = {
    actions: [] as Action[],
    waits: [] as Wait[],
    warnings: [] as string[],
    failures: [] as Failure[],
  };
  const edits: NodeEdit[] = [];
  for (const decision of decisions) {
    if (!("kind" in decision)) sorted.waits.push(decision);
    else if (decision.kind === "edit-node") edits.push(decision);
    else if (decision.kind === "warn") sorted.warnings.push(decision.message);
    else if (decision.kind === "fail") sorted.failures.push(decision);
    else sorted.actions.push(decision);
  }
  return { ...sorted, actions: [...mergeEdits(edits), ...sorted.actions] };
}

/** The own wait of an eviction, and of an autoscaler's switch, tells of its refusal. */
function failingCalls(actions: readonly Action[], { failingCalls: messages }: Snapshot): Wait[] {
  return (messages.size > 0 ? actions : []).flatMap((action): Wait[] => {
    const call = actionKey(action);
    const message = action.kind === "evict" || action.kind === "autoscale" ? undefined : messages.get(call);
    return message === undefined
      ? []
      : [{ for: "call", call, cloud: "set" in action || action.kind === "serve", message }];
  });
}

function undoesMark(action: Action): boolean {
  return action.kind === "take-back" || (action.kind === "patch-node" && !action.drain?.starts);
}

function isUnusable(machine: Machine): boolean {
  return !machine.serving && !isLeaving(machine);
}

/** The wait of a pass that has work left and can do none of it, so that this too has a timeout. */
function lackOfCapacity({ inventory, status }: PlanContext): Wait {
  const suspect = inventory.changing.find(({ health }) => health.name === "Suspect");
  if (suspect?.health.name === "Suspect")
    return { for: "node-down", node: suspect.name, until: suspect.health.deadAt };
  const unusable = inventory.machines.where(isUnusable).first;
  const why =
    unusable && `${unusable.name} is ${unusable.node?.unschedulable ? "cordoned" : "not in service"}`;
  return { for: "capacity", next: inventory.queued.first?.name, unusable: why, progress: status.done };
}

/** What ends the phase, if anything does. `idle`: no action is wanted or under way. */
function endingOf(
  failure: Failure | undefined,
  expired: TimedWait | undefined,
  idle: { quiet: boolean; settled: boolean },
  context: PlanContext,
): RolloutEvent | undefined {
  const { status, snapshot, inventory, goal } = context;
  const { phase } = status;
  const cutoff = goal.direction === "forward" ? cutoffOf(status, snapshot.now) : undefined;
  if (
    phase.name === "Paused" &&
    (expired?.wait.for === "resume" || (idle.quiet && cutoffOf(status, snapshot.now)))
  )
    return {
      kind: "out-of-time",
      keepsNodes: false,
      reason: `it is paused by ${phase.by}; \`noderoll resume\` lets the next run carry on`,
    };
  const problem = templateProblem(inventory, context) ?? failure ?? (expired && failureOf(expired));
  if (problem || phase.name === "Paused") return problem;
  if (idle.settled) return { kind: "done" };
  return idle.quiet && cutoff
    ? { kind: "out-of-time", keepsNodes: inventory.inFlight.length > 0, reason: cutoff.reason }
    : undefined;
}

export const plan: Planner = (spec, snapshot, before) => {
  const context = contextOf(spec, snapshot, withOutsideEvents(spec, snapshot, before));
  const {
    goal,
    inventory,
    limits,
    recovery,
    status: { phase },
  } = context;
  if (isOver(phase))
    return {
      actions: [],
      waits: [],
      warnings: [],
      status: context.status,
      wakeAt: Infinity,
      goal,
      inventory,
      limits,
    };
  const { decisions, quiet, settled } = decide(context);
  const { actions, waits, warnings, failures } = sortOut(decisions);

  waits.push(...failingCalls(actions, snapshot));
  if (phase.name === "Paused") waits.push({ for: "resume", by: phase.by });
  const isExplained =
    actions.length > 0 ||
    snapshot.busy ||
    waits.some((it) => it.until !== undefined || timeoutOf(it, context));
  if (!settled && !isExplained) waits.push(lackOfCapacity(context));
  const { timers, longest, expired, nextAt } = timeWaits(waits, context.status.done > before.done, context);
  const told = { waits, goal, inventory, limits, warnings, longestWait: longest };

  const isIdle = actions.length === 0 && !snapshot.busy;
  const ending = endingOf(
    failures[0],
    expired,
    { quiet: quiet && isIdle, settled: settled && isIdle },
    context,
  );
  if (ending) {
    // The next phase or run waits for a workload that broke again, as for one that never recovered.
    const recovering = [...new Set([...context.status.recovering, ...recovery.disturbed.keys()])];
    const status = applyEvent(ending, spec, { ...context.status, timers, recovering }, snapshot.now);
    // Our marks are taken off the nodes and pods even when a stop gives up.
    const last = phase.name === "Stopping" ? actions.filter(undoesMark) : [];
    return { ...told, actions: last, status, wakeAt: snapshot.now };
  }

  const readings = readingsDue(context);
  let wakeAt = Math.min(nextAt, readings.nextAt, recovery.wakeAt, nextCutoff(context.status, snapshot.now));
  for (const { until = Infinity } of waits) wakeAt = Math.min(wakeAt, until);
  for (const { health } of inventory.changing)
    if (health.name === "Suspect") wakeAt = Math.min(wakeAt, health.deadAt);
  const canaryMoved = context.status.canary !== before.canary;
  return {
    ...told,
    actions,
    status: { ...withNoRoom(actions, withMovedWorkloads(actions, context), context), timers },
    ...(context.checks.lists && { reads: { due: readings.due, lists: context.checks.lists } }),
    wakeAt: canaryMoved ? snapshot.now : wakeAt,
  };
};
