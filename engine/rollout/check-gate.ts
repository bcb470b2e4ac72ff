// When `rollout.checks` are read, and what they let an upgrade do. They have no say in any other goal.
import {
  dueAt,
  gapIn,
  hasConfirmed,
  isPassing,
  listsFor,
  standsUntil,
  UNREAD,
  withSample,
} from "../checks/rollout-checks";
import { failure } from "../domain/decisions";
import type { Decision, Failure } from "../domain/decisions";
import { checkTimeoutOf } from "../domain/readings";
import type { NodeLists } from "../domain/readings";
import type { RolloutCheck } from "../domain/settings";
import type { ChecksStatus, Status } from "../domain/status";
import { firstFew } from "../domain/words";
import { hasFault, isBeingUpgraded, isCurrent, isDead, isInPlace, isLeaving } from "../machines/machine";
import type { Machine } from "../machines/machine";
import { isFollowed } from "../pods/classify";
import { isUpgrading } from "./canary";
import type { CheckGate, PlanContext, WatchedCheck } from "./context";

type Facts = Omit<PlanContext, "checks">;

export interface CheckRules {
  readonly decisions: readonly Decision[];
  /** Pods have moved, and the checks have yet to judge that. */
  readonly busy: boolean;
  /** No machine is launched for an upgrade that cannot begin, nor before the baselines are taken. */
  readonly holdsLaunches: boolean;
}

const OPEN: CheckGate = { watched: [], passing: true, confirmed: true };

function isOldAndServing({ current, serving }: Machine): boolean {
  return serving && !current;
}

/** The pool lacks machines or has dead ones. That may be why a check does not pass, and is mended first. */
function isRepairing({ inventory: { changing, machines, size } }: Facts): boolean {
  return machines.size < size || changing.some((it) => isDead(it) && isLeaving(it));
}

/** Pods or nodes are on the move, so a reading now cannot tell how that turns out. */
function isMoving({ status: { canary, recovering }, strategy, inventory, limits, recovery }: Facts): boolean {
  const movesAlone = "trial" in canary && !(canary.name === "Soaking" && strategy.sideBySide);
  const trial = movesAlone ? canary.trial?.node : undefined;
  const awaitsTrial = (it: Machine): boolean =>
    trial !== undefined && it.name !== trial && isBeingUpgraded(it);
  const isShort = inventory.arriving.length > 0 || inventory.machines.size < inventory.size;
  return (
    inventory.inFlight.some((it) => (it.phase.name === "Draining" ? !awaitsTrial(it) : isInPlace(it))) ||
    (recovery.awaited.size > 0 && recovering.some((workload) => recovery.awaited.has(workload))) ||
    (limits.unavailable > 0 && isShort)
  );
}

function isOld({ current }: Machine): boolean {
  return !current;
}

/** Where pods have nowhere else to come from, the new nodes are judged without them. */
function useOfNewNodes(before: NodeLists["newNodes"], facts: Facts): NodeLists["newNodes"] {
  const { machines } = facts.inventory;
  const { cluster } = facts.snapshot;
  const runsPods = ({ name }: Machine): boolean =>
    cluster.podsByNode.get(name).some((pod) => pod.ready && isFollowed(pod, cluster));
  if (before === "in-use" || machines.where(isCurrent).some(runsPods)) return "in-use";
  return before === "idle" || !(isMoving(facts) || machines.where(isOld).some(runsPods)) ? "idle" : before;
}

/** How far the rollout has come. Each step of that, and each move, voids the passes so far. */
function withMoves(before: ChecksStatus, facts: Facts): ChecksStatus {
  const { spec, snapshot, inventory } = facts;
  const drained = before.drained || inventory.inFlight.some((it) => !isDead(it) && !hasFault(it));
  const triedAt = before.triedAt ?? (drained && inventory.proven > 0 ? snapshot.now : undefined);
  const asksForPods = spec.settings.checks?.some(({ needs }) => needs?.includes("newNodes")) ?? false;
  const newNodes =
    asksForPods && triedAt !== undefined ? useOfNewNodes(before.newNodes, facts) : before.newNodes;
  const isSame = drained === before.drained && triedAt === before.triedAt && newNodes === before.newNodes;
  const restingSince = isMoving(facts)
    ? undefined
    : ((isSame ? before.restingSince : undefined) ?? snapshot.now);
  if (isSame && restingSince === before.restingSince) return before;
  const each = before.each.map((state) => ({ ...state, passes: 0 }));
  return { drained, triedAt, newNodes, restingSince, each };
}

/** Takes in the snapshot's readings. */
export function withReadings(facts: Facts): { status: Status; checks: CheckGate } {
  const { spec, snapshot, status, goal, inventory } = facts;
  const { now } = snapshot;
  const before = status.checks;
  if (!before || goal.replaces !== "all" || !(before.drained || isUpgrading(facts)))
    return { status, checks: OPEN };
  const moves = withMoves(before, facts);
  const isUnsettled = !moves.drained && (moves.restingSince === undefined || isRepairing(facts));
  // Our own drain takes load off the stand-ins, and once the new nodes have it, their failures are their own.
  const haveStandInsLapsed =
    moves.drained && (moves.restingSince === undefined || moves.newNodes !== "stood-in");
  const all = (spec.settings.checks ?? []).map((check, index): WatchedCheck => {
    const sample = snapshot.samples?.get(check.name);
    const state = withSample(check, moves.each[index] ?? UNREAD, sample, moves);
    const isOfStandIns = !!sample && listsFor(check, sample.lists).newNodes === "stood-in";
    const forgets = state.failures > 0 && (isUnsettled || (isOfStandIns && haveStandInsLapsed));
    return { check, state: forgets ? { ...state, failures: 0, began: undefined } : state };
  });
  const each = all.map(({ state }) => state);
  const next = each.every((state, index) => state === moves.each[index]) ? moves : { ...moves, each };
  const watched = all.filter(({ state }) => state.last?.outcome !== "skipped");
  const oldNodes = inventory.machines.where(isOldAndServing).size > 0 ? "in-use" : "idle";
  return {
    status: next === before ? status : { ...status, checks: next },
    checks: {
      watched,
      passing: watched.every(({ check, state }) => isPassing(check, state, now)),
      confirmed: watched.every(({ check, state }) => hasConfirmed(check, state, now)),
      ...(watched.length > 0 && {
        lists: { oldNodes, newNodes: next.newNodes },
        observedUntil: Math.min(now, ...watched.map(({ check, state }) => standsUntil(check, state))),
      }),
    },
  };
}

/** The checks to read now, and when the next is due. One that is being read wakes the loop with its answer. */
export function readingsDue({ checks, snapshot: { now } }: PlanContext): {
  due: RolloutCheck[];
  nextAt: number;
} {
  const times = checks.watched.map(({ check, state }) => ({ check, at: dueAt(check, state) }));
  return {
    due: times.flatMap(({ check, at }) => (at <= now ? check : [])),
    nextAt: Math.min(...times.map(({ at }) => (at > now ? at : Infinity))),
  };
}

/** Nodes of a revision that was given up. `noderoll rollback` is past them, now that the pool has turned to another. */
function leftoversText({ inventory, status: { run } }: PlanContext): string {
  const good = run.previous?.revision;
  const left = inventory.machines
    .toArray()
    .filter(({ current, revision }) => !current && revision && revision !== good);
  if (good === undefined || left.length === 0) return "";
  const names = firstFew(left.map(({ name }) => name));
  return `; if the cause is on ${names} (of an unfinished upgrade), first revert the config to revision ${good} and run \`pulumi up\`, which reads no checks`;
}

function failureOf({ check, state: { failures, began, last } }: WatchedCheck, context: PlanContext): Failure {
  const failed = `check ${check.name} failed${failures > 1 ? ` ${failures} times in a row` : ""}: ${last?.text}`;
  if (began === "on-revision") return failure("revision", failed);
  const mend = "mend its cause, or change it in rollout.checks";
  return failure(
    "other",
    began === "between-runs"
      ? `${failed}; it has not passed since this run began, so no revision is blamed: ${mend}; if the new nodes are the cause, run \`noderoll rollback\``
      : `${failed}; it began to fail before any pod ran on the new revision, so ${mend}${leftoversText(context)}`,
  );
}

/** An upgrade must not seem to have passed a check that had nothing to go by. */
function unjudged({ checks: { watched, lists }, goal }: PlanContext): Decision[] {
  return watched.flatMap(({ check, state }): Decision[] => {
    if (!lists || !check.needs?.length || state.judged) return [];
    const message = `check ${check.name} has not judged revision ${goal.release.revision} on all the nodes that it names, since ${gapIn(listsFor(check, lists))} when this run read it`;
    return [{ kind: "warn", message }];
  });
}

/** `isDone`: but for the checks, the run would end. */
export function checkRules(isDone: boolean, context: PlanContext): CheckRules {
  const { spec, snapshot, status, inventory, checks } = context;
  const { checks: moves, canary, phase } = status;
  if (!moves || checks.watched.length === 0) return { decisions: [], busy: false, holdsLaunches: false };
  const { restingSince } = moves;
  const isOnTrial = (canary.name === "TakingLoad" || canary.name === "Soaking") && canary.trial !== undefined;
  const busy = !checks.confirmed && moves.drained && (isDone || (isOnTrial && restingSince !== undefined));
  const repairing = isRepairing(context);
  // A long soak that is getting on is not ended by a bad reading now and then.
  const soakedMs = canary.name === "Soaking" ? Math.min(canary.soakedMs ?? 0, spec.settings.soakMs) : 0;
  const progress =
    restingSince === undefined || repairing || phase.name === "Paused"
      ? undefined
      : `${restingSince} ${Math.floor(soakedMs / checkTimeoutOf(spec.settings))}`;
  const decisions = checks.watched.flatMap(({ check, state }): Decision[] => {
    if (state.failures >= check.failures) return [failureOf({ check, state }, context)];
    if ((busy ? hasConfirmed : isPassing)(check, state, snapshot.now)) return [];
    const { name, failures: needed } = check;
    const { passes, failures, last, lastTrouble } = state;
    const isRecent = snapshot.now <= standsUntil(check, state);
    const reading =
      isRecent && last ? { ...last, ...(state.excused && { outcome: "pass" as const }) } : undefined;
    return [{ for: "check", name, needed, passes, failures, reading, lastTrouble, progress }];
  });
  if (isDone && moves.drained && !busy) decisions.push(...unjudged(context));
  const hasBegun = moves.drained || inventory.machines.where(isCurrent).size > 0;
  return { decisions, busy, holdsLaunches: !checks.passing && !hasBegun && !repairing };
}
