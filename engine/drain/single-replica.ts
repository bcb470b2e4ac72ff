// `singleReplica: scale-up`. The mark goes on in the same write as the count, so a crash cannot part them.
import type { Pod } from "../domain/objects";
import { SCALED_UP } from "../domain/marks";
import type { Pass } from "../planner/pass";
import { canAddReplica } from "../pods/lone-replica";

/** Starts a second replica beside a lone one. Returns whether the eviction must wait for that. */
export function raiseLoneReplica({ course, world: { state }, sheet }: Pass, pod: Pod): boolean {
  if (course.spec.settings.singleReplica !== "scale-up" || !pod.workload || !pod.ready) return false;
  const workload = state.workloads.get(pod.workload);
  if (!workload || !canAddReplica(pod, state)) return false;
  const [autoscaler] = state.autoscalersByWorkload.get(pod.workload);
  const why = `second replica before evicting ${pod.name}`;
  // The autoscaler's floor goes first, or it would take the second replica away again.
  if (autoscaler && autoscaler.minReplicas < 2)
    sheet.act({ kind: "scale-floor", autoscaler, min: 2, raise: true, why });
  else sheet.act({ kind: "scale", workload, replicas: 2, raise: true, why });
  return true;
}

/** Restores the count of each raised workload that has no pod left to evict. */
export function lowerRaisedReplicas(
  { course, world: { state, memory }, sheet }: Pass,
  draining: ReadonlySet<string>,
): void {
  const pool = course.spec.name;
  const stillNeeded = (workload: string): boolean =>
    state.podsByWorkload
      .get(workload)
      .some(
        (pod) => draining.has(pod.node ?? "") && pod.deletionAt === undefined && !memory.evicted.has(pod.uid),
      );
  const why = "its lone replica has moved";
  for (const autoscaler of state.autoscalersByRaiser.get(pool)) {
    if (stillNeeded(autoscaler.workload)) continue;
    // A count other than ours was set by someone else since, and stands.
    const min = autoscaler.minReplicas === 2 ? 1 : autoscaler.minReplicas;
    sheet.act({ kind: "scale-floor", autoscaler, min, raise: false, why });
  }
  for (const workload of state.workloadsByRaiser.get(pool)) {
    const key = state.workloads.keyOf(workload);
    const floorRaised = state.autoscalersByWorkload
      .get(key)
      .some(({ annotations }) => SCALED_UP in annotations);
    if (floorRaised || stillNeeded(key)) continue;
    sheet.act({
      kind: "scale",
      workload,
      replicas: workload.replicas === 2 ? 1 : workload.replicas,
      raise: false,
      why,
    });
  }
}
