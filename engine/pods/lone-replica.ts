import type { Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";

/** Whether the pod is its Deployment's only replica, and a second one could run beside it. */
export function canAddReplica(pod: Pod, state: ClusterState): boolean {
  const key = pod.workload ?? "";
  const workload = state.workloads.get(key);
  if (workload?.kind !== "Deployment" || workload.replicas !== 1) return false;
  if (state.volumesOf(pod).some(({ shared }) => !shared)) return false;
  return state.autoscalersByWorkload.get(key).every(({ maxReplicas }) => maxReplicas >= 2);
}
