// Pods that a drain waits for. A wait that ends by itself is a warning, and one that never will is a blocker.
import type { Finding } from "../domain/findings";
import { CORDON, UNSCHEDULABLE_TAINT } from "../domain/marks";
import { tolerates } from "../domain/matching";
import type { Pod } from "../domain/objects";
import { windowOf } from "../domain/pool-diff";
import { SECOND } from "../domain/settings";
import { firstFew, formatDuration } from "../domain/words";
import { deadlineOf, isOwnedByJob, mayFinish, staysOnNode } from "../pods/classify";
import { isOnlyFinalizing, isStuckTerminating } from "../pods/drain";
import { allowsNothing } from "../pods/operators";
import { staysInPlace } from "./context";
import type { Context } from "./context";
import { objectsOf, podsOf, workloadsOf } from "./moves";
import type { Move } from "./moves";
import { ifAny, listed, workloadName } from "./phrases";

/** What one turn of the window is allowed to take, when working out how late a node's drain may begin. */
const TURN_MS = 90 * SECOND;

function about(
  pods: readonly Pod[],
  code: string,
  severity: Finding["severity"],
  message: (pods: string) => string,
  fix: string,
): Finding[] {
  return ifAny(pods, () => ({
    code,
    severity,
    message: message(listed("pod", pods)),
    fix,
    objects: objectsOf(pods),
  }));
}

function timeoutIn({ spec }: Context): string {
  return `rollout.drainTimeout (${formatDuration(spec.settings.drainTimeoutMs)})`;
}

function longest<T>(items: readonly T[], msOf: (item: T) => number): number {
  return items.reduce((most, it) => Math.max(most, msOf(it)), 0);
}

function marks(context: Context, moves: readonly Move[]): Finding[] {
  const { now, leavers, spec } = context;
  const { drainTimeoutMs } = spec.settings;
  // Nodes with such pods go last.
  const lastDrainMs = Math.ceil(leavers.length / windowOf(context)) * TURN_MS;
  const marked = moves.flatMap(({ pod, treatment }) => {
    if (treatment.kind !== "protected") return [];
    const leftMs = Math.max(0, Math.min(treatment.until ?? Infinity, deadlineOf(pod)) - now);
    return {
      pod,
      mark: treatment.mark,
      leftMs,
      ends: mayFinish(pod) || leftMs <= lastDrainMs + drainTimeoutMs,
    };
  });
  const marksOf = (some: typeof marked): string => firstFew([...new Set(some.map(({ mark }) => mark))]);
  const lasting = marked.filter(({ ends }) => !ends);
  const passing = marked.filter(({ ends }) => ends);
  const [lastingMs, passingMs] = [longest(lasting, (it) => it.leftMs), longest(passing, (it) => it.leftMs)];
  const isTimed = lastingMs < Infinity;
  return [
    ...about(
      lasting.map(({ pod }) => pod),
      "do-not-disrupt",
      "blocker",
      (pods) =>
        `the drain may not evict ${pods} (${marksOf(lasting)}), which ${isTimed ? `holds for another ${formatDuration(lastingMs)}` : "will not end by itself"}, so it would fail after ${timeoutIn(context)}`,
      `remove the mark from the pods and their template${context.upgraded.length > 0 ? ", or leave their nodes out with rollout.only" : ""}${isTimed ? `, or raise rollout.drainTimeout above ${formatDuration(lastingMs)}` : ""}; if something else will remove it, add do-not-disrupt to rollout.ignore`,
    ),
    ...about(
      passing.map(({ pod }) => pod),
      "do-not-disrupt",
      "warning",
      (pods) =>
        `the drain waits for ${pods} (${marksOf(passing)}) to finish or lose the mark, ${passingMs <= drainTimeoutMs ? `for ${formatDuration(passingMs)} at most` : `for ${timeoutIn(context)} at most, and then fails`}`,
      "remove the mark, let the pods finish first, or raise rollout.drainTimeout",
    ),
  ];
}

function runOncePods({ spec, state, now }: Context, moves: readonly Move[]): Finding[] {
  const { drainTimeoutMs, jobWaitMs } = spec.settings;
  // A budget that rules the eviction out has a finding of its own.
  const pods = podsOf(moves.filter(({ treatment }) => treatment.kind === "job")).filter(
    (pod) => !state.budgetsOf(pod).some(allowsNothing),
  );
  const waitMs = Math.min(jobWaitMs, drainTimeoutMs);
  const untilDeadlines = longest(pods, (pod) => deadlineOf(pod) - now);
  const others = pods.filter((pod) => !isOwnedByJob(pod));
  const loss =
    others.length > 0 ? `; no Job owns ${listed("pod", others)}, so nothing may restart that work` : "";
  const settings =
    jobWaitMs < drainTimeoutMs
      ? "rollout.jobWait, up to rollout.drainTimeout,"
      : "both rollout.jobWait and rollout.drainTimeout";
  return about(
    [...others, ...pods.filter(isOwnedByJob)],
    "running-jobs",
    "warning",
    (names) =>
      untilDeadlines <= waitMs
        ? `the drain waits for run-once ${names} to finish, for ${formatDuration(untilDeadlines)} at most (activeDeadlineSeconds)`
        : `the drain waits ${formatDuration(waitMs)} at most for run-once ${names} to finish, and then evicts${loss}`,
    `raise ${settings} for work that must not be cut short`,
  );
}

function slowExits(context: Context, pods: readonly Pod[]): Finding[] {
  const { drainTimeoutMs } = context.spec.settings;
  const graceMs = (pod: Pod): number => pod.gracePeriodSeconds * SECOND;
  const sleepMs = (pod: Pod): number => Math.min(graceMs(pod), (pod.preStopSeconds ?? 0) * SECOND);
  const slow = pods.filter((pod) => graceMs(pod) > drainTimeoutMs);
  const must = slow.filter((pod) => sleepMs(pod) > drainTimeoutMs && !mayFinish(pod));
  const may = slow.filter((pod) => sleepMs(pod) <= drainTimeoutMs || mayFinish(pod));
  return [
    ...about(
      must,
      "long-grace-period",
      "blocker",
      (names) =>
        `the preStop hook of ${names} sleeps for up to ${formatDuration(longest(must, sleepMs))}, which is longer than ${timeoutIn(context)}`,
      `raise rollout.drainTimeout above ${formatDuration(longest(must, sleepMs))}, or shorten the hook`,
    ),
    ...about(
      may,
      "long-grace-period",
      "warning",
      (names) =>
        `the grace period of ${names}, up to ${formatDuration(longest(may, graceMs))}, is longer than ${timeoutIn(context)}`,
      "raise rollout.drainTimeout, or lower terminationGracePeriodSeconds",
    ),
  ];
}

function stuckPods({ state, disrupted, now }: Context): Finding[] {
  const stuck = [...disrupted].flatMap((node) =>
    state.podsByNode.get(node).filter((pod) => isStuckTerminating(pod, now) && !staysOnNode(pod, state)),
  );
  return about(
    stuck,
    "stuck-terminating",
    "blocker",
    (pods) =>
      `the kubelet has not ended ${pods}, long after the grace period, and the drain would wait for that`,
    "look at the node's kubelet and runtime; once the containers have stopped, delete the pod with --force",
  );
}

/** A drain does not wait for a finalizer, but a StatefulSet cannot replace a pod until its object has gone. */
function finalizers({ state, now }: Context, pods: readonly Pod[]): Finding[] {
  const held = pods.filter((pod) => pod.finalizers.length > 0 && pod.workload?.startsWith("StatefulSet/"));
  const overdue = new Set(
    workloadsOf(held).flatMap((key) =>
      state.podsByWorkload.get(key).flatMap((pod) => (isOnlyFinalizing(pod, now) ? pod.finalizers : [])),
    ),
  );
  const isStuck = (pod: Pod): boolean => pod.finalizers.some((it) => overdue.has(it));
  const rest = held.filter((pod) => !isStuck(pod));
  const fix = "see that the finalizer's controller runs, or remove the finalizer from the pods";
  return [
    ...about(
      held.filter(isStuck),
      "stuck-terminating",
      "blocker",
      (names) =>
        `finalizer ${firstFew([...overdue])} already keeps a stopped replica, and would keep ${names} from being replaced too`,
      fix,
    ),
    ...about(
      rest,
      "finalizers-unchecked",
      "warning",
      (names) =>
        `the StatefulSet of ${names} can replace them only once finalizer ${firstFew([...new Set(rest.flatMap((pod) => pod.finalizers))])} is removed, which was not checked`,
      fix,
    ),
  ];
}

function returningPods(context: Context, moves: readonly Move[]): Finding[] {
  const toleratesCordon = ({ pod }: Move): boolean =>
    !!pod.workload && tolerates(pod.placement.tolerations, CORDON);
  // In place, a pod that tolerates the cordon may stay through the upgrade.
  const isBound = (move: Move): boolean =>
    context.state.workloads.get(move.pod.workload ?? "")?.nodeName === move.from.node.name &&
    !(toleratesCordon(move) && staysInPlace(move.from, context));
  const bound = podsOf(moves.filter(isBound));
  return [
    ...about(
      bound,
      "pods-bound-to-node",
      "blocker",
      (pods) =>
        `the pod template of ${firstFew(workloadsOf(bound).map(workloadName))} sets nodeName, so ${pods} would keep coming back to the node being drained`,
      "remove nodeName from the pod template",
    ),
    ...about(
      podsOf(moves.filter((move) => toleratesCordon(move) && !isBound(move))),
      "tolerates-cordon",
      "warning",
      (pods) =>
        `a cordon does not repel ${pods}, so a replacement may land on the node being drained and end with it`,
      `narrow the tolerations so that they leave out ${UNSCHEDULABLE_TAINT}`,
    ),
  ];
}

export function delayFindings(context: Context, allMoves: readonly Move[]): Finding[] {
  // On a broken node the drain waits for none of these.
  const moves = allMoves.filter(({ from }) => context.disrupted.has(from.node.name));
  const pods = podsOf(moves);
  return [
    ...slowExits(context, pods),
    ...marks(context, moves),
    ...runOncePods(context, moves),
    ...stuckPods(context),
    ...finalizers(context, pods),
    ...returningPods(context, moves),
  ];
}
