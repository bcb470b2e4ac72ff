import parseDuration from "parse-duration";
import type { Node, Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import {
  CLUSTER_API_DRAIN_LABEL,
  DO_NOT_DISRUPT,
  NAMESPACE,
  SAFE_TO_EVICT,
  SAFE_TO_EVICT_VOLUMES,
  UPGRADE_LABEL,
} from "../domain/marks";
import type { RolloutSettings } from "../domain/settings";
import type { Loss } from "../domain/waits";

/** What a drain does with a pod. Budgets come afterwards, and only for `evict` and `job`. */
export type Treatment =
  /** It belongs to the node, or has finished: neither evicted nor waited for. */
  | { readonly kind: "stay" }
  | { readonly kind: "evict" }
  /** Given `jobWait` to finish, then evicted. */
  | { readonly kind: "job" }
  /** Its owner asked, with this mark, that it be left to end by itself. */
  | { readonly kind: "protected"; readonly mark: string; readonly until?: number }
  /** Evicting it would lose something, and the setting says to block. */
  | ({ readonly kind: "block" } & Omit<Loss, "pod">);

export interface DrainRules {
  readonly settings: RolloutSettings;
  /** The node comes back after the drain, with its disks. */
  readonly inPlace: boolean;
}

const STAY: Treatment = { kind: "stay" };
const EVICT: Treatment = { kind: "evict" };
const JOB: Treatment = { kind: "job" };

export function hasFinished(pod: Pod): boolean {
  return pod.phase === "Succeeded" || pod.phase === "Failed";
}

export function isJobPod(pod: Pod): boolean {
  return pod.workload?.startsWith("Job/") ?? false;
}

export function isUpgradePod(pod: Pod): boolean {
  return pod.namespace === NAMESPACE && UPGRADE_LABEL in pod.labels;
}

/** Nothing recreates it: it has no controller, or its DaemonSet is gone. */
export function isUnmanaged(pod: Pod, state: ClusterState): boolean {
  if (pod.workload === undefined) return !pod.mirror;
  return pod.workload.startsWith("DaemonSet/") && !state.daemonSets.get(pod.workload);
}

/** The emptyDir volumes whose loss the pod's owner has not agreed to. */
export function unconsentedEmptyDirs(pod: Pod): readonly string[] {
  if (pod.emptyDirs.length === 0 || pod.annotations[SAFE_TO_EVICT] === "true") return [];
  const agreed = pod.annotations[SAFE_TO_EVICT_VOLUMES]?.split(",").map((name) => name.trim()) ?? [];
  return pod.emptyDirs.filter((name) => !agreed.includes(name));
}

/** The Node itself, or another project's DaemonSet, such as OpenKruise's or Datadog's. */
const NODE_BOUND_OWNER = /^(Node\/|\w*DaemonSet\w*\.)/;

export function staysOnNode(pod: Pod, state: ClusterState): boolean {
  if (pod.mirror || isUpgradePod(pod) || pod.labels[CLUSTER_API_DRAIN_LABEL] === "skip") return true;
  if (pod.workload?.startsWith("DaemonSet/") && state.daemonSets.get(pod.workload)) return true;
  return NODE_BOUND_OWNER.test(pod.workload ?? "") || (hasFinished(pod) && pod.deletionAt === undefined);
}

function loss(pod: Pod, state: ClusterState, { settings, inPlace }: DrainRules): Treatment | undefined {
  if (settings.localVolumes === "block" && !inPlace && pod.claims.length > 0) {
    const volume = state.volumesOf(pod).find(({ local }) => local);
    if (volume) {
      return { kind: "block", setting: "localVolumes", loss: `keeps volume ${volume.name} on its node` };
    }
  }
  const consented = pod.annotations[SAFE_TO_EVICT] === "true";
  if (settings.unmanagedPods === "block" && !consented && isUnmanaged(pod, state)) {
    return { kind: "block", setting: "unmanagedPods", loss: "has no controller to bring it back" };
  }
  const [emptyDir] = settings.emptyDir === "block" ? unconsentedEmptyDirs(pod) : [];
  if (emptyDir) return { kind: "block", setting: "emptyDir", loss: `keeps data in emptyDir ${emptyDir}` };
  return undefined;
}

function protection(pod: Pod, now: number): Treatment | undefined {
  if (pod.annotations[SAFE_TO_EVICT] === "false")
    return { kind: "protected", mark: `${SAFE_TO_EVICT}=false` };
  if (pod.labels[CLUSTER_API_DRAIN_LABEL] === "wait-completed") {
    return { kind: "protected", mark: `${CLUSTER_API_DRAIN_LABEL}=wait-completed` };
  }
  const value = pod.annotations[DO_NOT_DISRUPT];
  if (value === undefined) return undefined;
  const mark = `${DO_NOT_DISRUPT}=${value}`;
  if (value === "true") return { kind: "protected", mark };
  // Karpenter also takes a duration, counted from the pod's start.
  const until = (pod.startedAt ?? pod.createdAt) + (parseDuration(value) ?? -Infinity);
  return until > now ? { kind: "protected", mark, until } : undefined;
}

export function classify(pod: Pod, state: ClusterState, rules: DrainRules, now: number): Treatment {
  if (staysOnNode(pod, state)) return STAY;
  if (pod.deletionAt !== undefined) return EVICT;
  const special = loss(pod, state, rules) ?? protection(pod, now);
  if (special) return special;
  const worthWaiting = isJobPod(pod) && pod.phase === "Running" && pod.annotations[SAFE_TO_EVICT] !== "true";
  return worthWaiting ? JOB : EVICT;
}

/** A workload without a budget may lose a quarter of its replicas at a time, and at least one. */
export function impliedBudget(replicas: number): number {
  return Math.max(1, Math.floor(replicas / 4));
}

/** Whether its workload is watched until it has recovered from the pod's move. */
export function isFollowed(pod: Pod, state: ClusterState): boolean {
  return (
    !!pod.workload && !isJobPod(pod) && !pod.workload.startsWith("DaemonSet/") && !staysOnNode(pod, state)
  );
}

/** The hash by which a Deployment, StatefulSet or DaemonSet tells the versions of its pod template apart. */
export function templateOf({ labels }: Pod): string | undefined {
  return labels["pod-template-hash"] ?? labels["controller-revision-hash"];
}

export function upgradePodOn(node: Node, state: ClusterState): Pod | undefined {
  return state.agentsByNode.get(node.name).find((pod) => isUpgradePod(pod) && pod.deletionAt === undefined);
}
