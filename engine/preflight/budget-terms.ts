// The disruption controller's sums, for a budget whose pods have all come up.
import { groupBy } from "../domain/group-by";
import type { Budget, Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import { mustStay } from "../pods/budget-floor";
import { hasFinished, impliedBudget } from "../pods/classify";

export function isLive(pod: Pod): boolean {
  return pod.deletionAt === undefined && !hasFinished(pod);
}

/** Anything but a plain minimum is relative to the replica counts of the pods' controllers. */
function needsReplicaCounts({ minAvailable, maxUnavailable }: Budget): boolean {
  return maxUnavailable !== undefined || typeof minAvailable === "string";
}

/** Where there is no replica count to be had, the controller allows no disruption at all. */
export function isUncountable(budget: Budget, pods: readonly Pod[]): boolean {
  const hasNoScale = ({ workload = "" }: Pod): boolean => /^(Job|DaemonSet)\//.test(workload);
  return needsReplicaCounts(budget) && (pods.some(hasNoScale) || pods.every(({ workload }) => !workload));
}

export function expectedPods(budget: Budget, pods: readonly Pod[], state: ClusterState): number {
  let expected = 0;
  for (const [key, own] of groupBy(pods, ({ workload = "" }) => [workload])) {
    const replicas = state.workloads.get(key)?.replicas;
    const selectsAll = (): boolean => state.podsByWorkload.get(key).filter(isLive).length === own.length;
    // A replica that is being recreated right now still counts; one that the selector leaves out does not.
    const leaving = (): number =>
      state.podsByWorkload.get(key).filter((it) => it.deletionAt !== undefined).length;
    if (replicas === undefined) expected += own.length + (key === "" ? 0 : leaving());
    else expected += needsReplicaCounts(budget) || selectsAll() ? replicas : own.length;
  }
  return needsReplicaCounts(budget) && budget.observed ? Math.max(expected, budget.expectedPods) : expected;
}

/** How many replicas of the pod's workload a drain may have down at once. */
export function allowedDown(pod: Pod, state: ClusterState): number {
  const [budget] = state.budgetsOf(pod);
  const replicas = state.podsByWorkload.get(pod.workload ?? "").length;
  if (!budget) return impliedBudget(replicas);
  const expected = budget.observed ? budget.expectedPods : replicas;
  return Math.max(1, expected - mustStay(budget, expected));
}

export function termsOf({ minAvailable, maxUnavailable }: Budget): string {
  return maxUnavailable === undefined ? `minAvailable ${minAvailable}` : `maxUnavailable ${maxUnavailable}`;
}
