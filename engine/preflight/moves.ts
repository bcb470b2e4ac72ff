import type { ClusterState } from "../domain/cluster-state";
import { ordinalOf } from "../domain/objects";
import type { Pod, Requirement } from "../domain/objects";
import { DEVICES } from "../domain/placement";
import { firstFew } from "../domain/words";
import { classify, hasFinished, templateOf } from "../pods/classify";
import type { Treatment } from "../pods/classify";
import type { Finding } from "../domain/findings";
import { HOSTNAME_LABEL } from "../domain/marks";
import type { Leaver, Context } from "./context";
import { staysInPlace } from "./context";
import { listed, referencesTo, workloadName } from "./phrases";

export { hasOperator } from "../pods/operators";

/** A pod that the rollout has to get off its node. */
export interface Move {
  readonly pod: Pod;
  readonly from: Leaver;
  readonly treatment: Treatment;
}

export function movesOf(context: Context): Move[] {
  const { leavers, state, spec, now } = context;
  const moves: Move[] = [];
  for (const from of leavers) {
    for (const pod of state.podsByNode.get(from.node.name)) {
      const treatment = classify(
        pod,
        state,
        { settings: spec.settings, inPlace: staysInPlace(from, context) },
        now,
      );
      if (treatment.kind !== "stay" && pod.deletionAt === undefined && !isExcess(pod, state))
        moves.push({ pod, from, treatment });
    }
  }
  return moves;
}

/** The pod as it will come back. That differs only where its StatefulSet has a newer template for it. */
export function asRecreated(pod: Pod, state: ClusterState): Pod {
  const update = pod.workload?.startsWith("StatefulSet/") && state.workloads.get(pod.workload)?.update;
  if (!update || templateOf(pod) === update.revision) return pod;
  if (ordinalOf(pod) < update.fromOrdinal) return pod;
  // What no template shows is kept: a LimitRange's defaults, claimed devices, added tolerations and the priority.
  const { requests, tolerations, priority, preemptionPolicy } = pod.placement;
  const kept = Object.entries(requests).filter(
    ([name]) => name === "cpu" || name === "memory" || name.startsWith(DEVICES),
  );
  return {
    ...pod,
    labels: { ...pod.labels, ...update.labels },
    placement: {
      ...update.placement,
      requests: { ...Object.fromEntries(kept), ...update.placement.requests },
      tolerations: [...tolerations, ...update.placement.tolerations],
      priority,
      preemptionPolicy,
    },
  };
}

function isPlaced(pod: Pod): boolean {
  return pod.node !== undefined && pod.deletionAt === undefined && !hasFinished(pod);
}

/** For a loose pod: its workload's replicas and pods that have a node, and how many of those were loose before it. */
function standingOf(
  { handover, workload = "", uid }: Pod,
  state: ClusterState,
): { replicas: number; placed: number; ahead: number } | undefined {
  const replicas = handover && state.workloads.get(workload)?.replicas;
  if (!handover || replicas === undefined) return undefined;
  const placed = state.podsByWorkload.get(workload).filter(isPlaced);
  const ahead = placed.filter(
    (it) => it.handover && (it.handover.since - handover.since || it.uid.localeCompare(uid)) < 0,
  );
  return { replicas, placed: placed.length, ahead: ahead.length };
}

/** Whether the pod is loose, and a node has been found for its replacement. The earliest are replaced first. */
export function hasPlacedReplacement(pod: Pod, state: ClusterState): boolean {
  const standing = standingOf(pod, state);
  return !!standing && standing.placed - standing.ahead > standing.replicas;
}

/** Its Deployment was scaled down while it was loose. It is taken back, and its ReplicaSet deletes it. */
function isExcess(pod: Pod, state: ClusterState): boolean {
  const standing = standingOf(pod, state);
  return !!standing && standing.ahead >= standing.replicas;
}

export function podsOf(moves: readonly Move[]): Pod[] {
  return moves.map(({ pod }) => pod);
}

/** Trouble with the pods of a broken node never keeps that node from being replaced. */
export function severityFor(pods: readonly Pod[], { disrupted }: Context): Finding["severity"] {
  return pods.some(({ node = "" }) => disrupted.has(node)) ? "blocker" : "warning";
}

/** Its selector or affinity names one node. */
export function isPinned({ placement: { nodeTerms = [] } }: Pod): boolean {
  const namesOne = ({ key, operator, values }: Requirement): boolean =>
    operator === "In" && values?.length === 1 && (key === HOSTNAME_LABEL || key === "metadata.name");
  return nodeTerms.length === 1 && nodeTerms.every((term) => term.some(namesOne));
}

export function workloadsOf(pods: readonly Pod[]): string[] {
  return [...new Set(pods.map(({ workload }) => workload))].filter((key) => key !== undefined).sort();
}

/** As `Finding.objects` lists them: the workloads and then their pods, each in the order given. */
export function objectsOf(pods: readonly Pod[]): string[] {
  const workloads = new Set(pods.flatMap(({ workload }) => workload ?? []));
  return [...workloads, ...pods.map(({ namespace, name }) => `Pod/${namespace}/${name}`)];
}

/** As `objectsOf`, each by name. */
export function sortedObjectsOf(pods: readonly Pod[]): string[] {
  return [...workloadsOf(pods), ...referencesTo("Pod", pods)];
}

/** Their workloads in words, or else the pods themselves. */
export function ownersOf(pods: readonly Pod[]): string {
  return firstFew(workloadsOf(pods).map(workloadName)) || listed("pod", pods);
}
