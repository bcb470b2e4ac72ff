// `singleReplica: scale-up`, where no handover is possible.
// The mark goes on in the same write as the count, so a crash cannot part them.
import type { Action } from "../domain/actions";
import type { ClusterState } from "../domain/cluster-state";
import type { Decision } from "../domain/decisions";
import type { PlanInput } from "../domain/goal";
import { HOSTNAME_LABEL, SCALED_UP, UNSCHEDULABLE_TAINT } from "../domain/marks";
import { matchesNode, repellingTaint } from "../domain/matching";
import type { Labels, Pod } from "../domain/objects";
import { selects } from "../scheduling/selectors";

/** Whether its anti-affinity to its own kind leaves a place for one more. A new node is a new host, but no new zone. */
export function leavesPlace(pod: Pod, state: ClusterState): boolean {
  const { antiAffinity, nodeTerms, tolerations } = pod.placement;
  if (antiAffinity.length === 0) return true;
  const labelsAt = ({ node = "" }: Pod): Labels => state.nodes.get(node)?.labels ?? {};
  const keys = antiAffinity
    .filter(({ topologyKey: key }) => key !== HOSTNAME_LABEL && key in labelsAt(pod))
    .flatMap((term) => (selects(term, pod) ? term.topologyKey : []));
  if (keys.length === 0) return true;
  // A loose pod's replacement may have taken the last place.
  const settled = state.podsByWorkload
    .get(pod.workload ?? "")
    .filter((it) => it.deletionAt === undefined && (!pod.handover || it.uid === pod.uid))
    .map(labelsAt);
  for (const node of state.nodes.values()) {
    const isTaken = settled.some((labels) => keys.some((key) => node.labels[key] === labels[key]));
    if (isTaken || !matchesNode(nodeTerms, node)) continue;
    const taints = node.taints.filter(({ key }) => key !== UNSCHEDULABLE_TAINT);
    if (!repellingTaint(tolerations, taints)) return true;
  }
  return false;
}

/** Whether the pod is its Deployment's only replica, and a second one could run beside it. */
export function canAddReplica(pod: Pod, state: ClusterState): boolean {
  const key = pod.workload ?? "";
  const workload = state.workloads.get(key);
  if (workload?.kind !== "Deployment" || workload.replicas !== 1 || workload.nodeName) return false;
  if (workload.recreates) return false;
  // A volume that could not be read may be for one node only.
  if (state.volumesOf(pod).filter(({ shared }) => shared).length < pod.claims.length) return false;
  if (!leavesPlace(pod, state)) return false;
  return state.autoscalersByWorkload.get(key).every(({ maxReplicas }) => maxReplicas >= 2);
}

/** An autoscaler whose floor we have raised adds the replica itself, and leaves no mark on the workload. */
export function isRaised(workload: string, state: ClusterState): boolean {
  const objects = [state.workloads.get(workload), ...state.autoscalersByWorkload.get(workload)];
  return objects.some((it) => it && SCALED_UP in it.annotations);
}

/** The next step towards a second replica, where the pod's eviction must wait for one. */
export function raiseSingleReplica(
  pod: Pod,
  { spec, snapshot: { cluster, evictions } }: PlanInput,
): Decision | undefined {
  if (spec.settings.singleReplica !== "scale-up" || !pod.workload || !pod.ready) return undefined;
  const workload = cluster.workloads.get(pod.workload);
  const isRefused =
    workload?.refusal &&
    !evictions.stateOf(pod) &&
    isRaised(pod.workload, cluster) &&
    !cluster.podsByWorkload.some(pod.workload, (it) => it.uid !== pod.uid && it.ready);
  if (isRefused) {
    const refusal = `the second replica of ${pod.workload} cannot be created: ${workload.refusal}`;
    return { for: "eviction", node: pod.node ?? "", pod, refusal };
  }
  if (!workload || !canAddReplica(pod, cluster)) return undefined;
  const [autoscaler] = cluster.autoscalersByWorkload.get(pod.workload);
  // The autoscaler's floor goes first, or it would take the second replica away again.
  return autoscaler && autoscaler.minReplicas < 2
    ? { kind: "scale-floor", autoscaler, min: 2, raise: true }
    : { kind: "scale", workload, replicas: 2, raise: true };
}

/** Restores the count of each raised workload that has no pod left to evict. */
export function lowerRaisedReplicas(draining: ReadonlySet<string>, { spec, snapshot }: PlanInput): Action[] {
  const { cluster, evictions } = snapshot;
  const isStillNeeded = (workload: string): boolean =>
    cluster.podsByWorkload
      .get(workload)
      .some(
        (pod) =>
          draining.has(pod.node ?? "") &&
          pod.deletionAt === undefined &&
          evictions.stateOf(pod) !== "accepted",
      );
  // A count other than ours was set by someone else since, and stands.
  const lowered = (count: number): number => (count === 2 ? 1 : count);
  const actions: Action[] = [];
  for (const autoscaler of cluster.autoscalersByRaiser.get(spec.name)) {
    if (isStillNeeded(autoscaler.workload)) continue;
    actions.push({ kind: "scale-floor", autoscaler, min: lowered(autoscaler.minReplicas), raise: false });
  }
  for (const workload of cluster.workloadsByRaiser.get(spec.name)) {
    const key = cluster.workloads.keyOf(workload);
    const floorRaised = cluster.autoscalersByWorkload
      .get(key)
      .some(({ annotations }) => SCALED_UP in annotations);
    if (floorRaised || isStillNeeded(key)) continue;
    actions.push({ kind: "scale", workload, replicas: lowered(workload.replicas), raise: false });
  }
  return actions;
}
