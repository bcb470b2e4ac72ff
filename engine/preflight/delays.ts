// Pods that can make a drain outlast its deadline.
import { tolerates } from "../domain/matching";
import type { Finding } from "../domain/findings";
import { CORDON, UNSCHEDULABLE_TAINT } from "../domain/marks";
import { formatDuration } from "../domain/words";
import { SECOND } from "../domain/settings";
import { podsOf } from "./moves";
import type { Move } from "./moves";
import { ifAny, listed, referencesTo } from "./phrases";
import type { Context } from "./context";

export function delayFindings({ spec, disrupted }: Context, allMoves: readonly Move[]): Finding[] {
  const { drainTimeoutMs, jobWaitMs } = spec.settings;
  const timeout = `rollout.drainTimeout (${formatDuration(drainTimeoutMs)})`;
  // On a broken node the drain waits for none of these.
  const moves = allMoves.filter(({ from }) => disrupted.has(from.node.name));
  const warn = (
    code: string,
    concerned: readonly Move[],
    message: (pods: string) => string,
    fix: string,
  ): Finding[] =>
    ifAny(concerned, () => ({
      code,
      severity: "warning",
      message: message(listed("pod", podsOf(concerned))),
      fix,
      objects: referencesTo("Pod", podsOf(concerned)),
    }));

  const slow = moves.filter(({ pod }) => pod.gracePeriodSeconds * SECOND > drainTimeoutMs);
  const longestGraceMs = slow.reduce((most, { pod }) => Math.max(most, pod.gracePeriodSeconds * SECOND), 0);
  const marks = new Set(
    moves.flatMap(({ treatment }) => (treatment.kind === "protected" ? treatment.mark : [])),
  );
  return [
    ...warn(
      "long-grace-period",
      slow,
      (pods) =>
        `the grace period of ${pods}, up to ${formatDuration(longestGraceMs)}, is longer than ${timeout}`,
      "raise rollout.drainTimeout, or lower terminationGracePeriodSeconds",
    ),
    ...warn(
      "do-not-disrupt",
      moves.filter(({ treatment }) => treatment.kind === "protected"),
      (pods) =>
        `the drain will not evict ${pods} (${[...marks].slice(0, 3).join(", ")}): it waits, and fails after ${timeout}`,
      "remove the mark, let the pods finish first, or raise rollout.drainTimeout",
    ),
    ...warn(
      "running-jobs",
      moves.filter(({ treatment }) => treatment.kind === "job"),
      (pods) =>
        `the Job of ${pods} gets ${formatDuration(Math.min(jobWaitMs, drainTimeoutMs))} to finish, and is then evicted`,
      "raise rollout.jobWait for Jobs that must not start over",
    ),
    ...warn(
      "tolerates-cordon",
      moves.filter(({ pod }) => pod.workload && tolerates(pod.placement.tolerations, CORDON)),
      (pods) =>
        `a cordon does not repel ${pods}, so a replacement may land on the node being drained and end with it`,
      `narrow the tolerations so that they leave out ${UNSCHEDULABLE_TAINT}`,
    ),
  ];
}
