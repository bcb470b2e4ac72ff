// Which of the source's pods are built, and what they lose on the way.
import { groupBy } from "../../engine/domain/group-by";
import { qualifiedName } from "../../engine/domain/objects";
import type { Pod } from "../../engine/domain/objects";
import { DEVICES } from "../../engine/domain/placement";
import { hasFinished, isUpgradePod } from "../../engine/pods/classify";
import { workloadOf } from "../../engine/simulation/forecast/pod-measurements";
import type { Source } from "./source";

export const JOB_FINALIZER = "batch.kubernetes.io/job-tracking";

export function podName(pod: Pod): string {
  return `Pod/${qualifiedName(pod)}`;
}

function noteLosses(pod: Pod, { omissions }: Source): void {
  const { scheduler, uncountedDevices, requests, affinity = [], antiAffinity } = pod.placement;
  const name = pod.mirror ? podName(pod) : workloadOf(pod);
  if (scheduler) omissions.add("schedulers", `${name}: ${scheduler}`);
  if (uncountedDevices || Object.keys(requests).some((it) => it.startsWith(DEVICES)))
    omissions.add("devices", name);
  if ([...affinity, ...antiAffinity].some((it) => it.unresolved)) omissions.add("namespaceSelectors", name);
  for (const finalizer of pod.finalizers)
    if (finalizer !== JOB_FINALIZER) omissions.add("finalizers", `${name}: ${finalizer}`);
}

/** A pod cannot run here without its volume. One that has no node yet gets a new one for an unbound claim. */
function withKnownClaims(pod: Pod, { state, omissions }: Source): Pod {
  const claims = pod.claims.filter((name) => {
    const key = qualifiedName({ namespace: pod.namespace, name });
    const claim = state.claims.get(key);
    const isKnown = claim && (claim.volume ? state.volumes.get(claim.volume) : !pod.node);
    if (!isKnown) omissions.add("claims", `PersistentVolumeClaim/${key}`);
    return isKnown;
  });
  return { ...pod, claims };
}

/**
 * By workload, the Ready and the newest first; those with none are under "". No drain waits for a pod that has finished.
 * A Deployment in mid-release has more pods than replicas, and would delete the rest.
 */
export function podsToBuild(source: Source, nodes: ReadonlySet<string>): Map<string, Pod[]> {
  const { state, omissions } = source;
  const leaveOut = (pod: Pod): void => omissions.add("terminating", podName(pod));
  const kept: Pod[] = [];
  for (const pod of state.pods.values()) {
    if (hasFinished(pod) || isUpgradePod(pod)) continue;
    if (pod.deletionAt !== undefined || pod.handover || (pod.node && !nodes.has(pod.node))) leaveOut(pod);
    else kept.push(withKnownClaims(pod, source));
  }
  kept.sort((a, b) => Number(b.ready) - Number(a.ready) || b.createdAt - a.createdAt);
  const byWorkload = groupBy(kept, ({ workload = "" }) => [workload]);
  for (const [key, pods] of byWorkload) {
    const workload = state.workloads.get(key);
    if (workload?.kind === "Deployment") pods.splice(workload.replicas).forEach(leaveOut);
    for (const pod of pods) noteLosses(pod, source);
  }
  return byWorkload;
}
