// How an operator gets a pod off a node while its budget allows no eviction.
import type { ClusterState } from "../domain/cluster-state";
import type { Budget, Pod } from "../domain/objects";

/**
 * `switchover`: another replica takes the role that the budget guards, and the pod is then evicted.
 * `migration`: its work moves to another pod before it stops, so there is no gap.
 * `restart`: the operator deletes it, and it starts elsewhere.
 */
export type OperatorMove = "switchover" | "migration" | "restart";

/** A StatefulSet's pod keeps these for life, so they name no role. */
export const IDENTITY_LABELS = ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"];

/** Its controller is not one of Kubernetes' own. */
export function hasOperator({ workload = "" }: Pod): boolean {
  return /^[^/]+\./.test(workload);
}

export function isVirtualMachine({ workload = "" }: Pod): boolean {
  return workload.startsWith("VirtualMachineInstance.kubevirt.io/");
}

/** These have `restartPolicy: Never`, and yet serve until they are stopped. Nothing in the pod shows that. */
export function servesUntilStopped(pod: Pod): boolean {
  return isVirtualMachine(pod) || (pod.workload?.startsWith("InstanceManager.longhorn.io/") ?? false);
}

/** By its status, it would allow no eviction even with every pod Ready. */
export function allowsNothing({
  observed,
  disruptionsAllowed,
  desiredHealthy,
  expectedPods,
}: Budget): boolean {
  return observed && disruptionsAllowed === 0 && desiredHealthy >= expectedPods;
}

/** The Ready replicas that could take over the role by which the budget selects this pod. */
export function standbysOf(pod: Pod, budget: Budget, state: ClusterState): Pod[] {
  if (!pod.workload || budget.selector?.some(({ key }) => IDENTITY_LABELS.includes(key))) return [];
  const key = state.budgets.keyOf(budget);
  return state.podsByWorkload
    .get(pod.workload)
    .filter((it) => it.ready && it.deletionAt === undefined && !state.budgetKeysOf(it).includes(key));
}

/** What to expect of the operator, for a pod that an `operator-budget` finding names. */
export function operatorMoveOf(pod: Pod, budget: Budget, state: ClusterState): OperatorMove {
  if (servesUntilStopped(pod)) return "migration";
  if (standbysOf(pod, budget, state).length > 0) return "switchover";
  return pod.runsOnce && state.volumesOf(pod).every(({ shared }) => shared) ? "migration" : "restart";
}
