import parseDuration from "parse-duration";
import type { Labels, Node, Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import {
  CLUSTER_API_DRAIN_LABEL,
  DO_NOT_DISRUPT,
  DO_NOT_EVICT,
  HANDOVER,
  NAMESPACE,
  SAFE_TO_EVICT,
  SAFE_TO_EVICT_VOLUMES,
  TEMPLATE_HASH_LABEL,
  UPGRADE_CHECK_LABEL,
  UPGRADE_LABEL,
} from "../domain/marks";
import { SECOND } from "../domain/settings";
import type { RolloutSettings } from "../domain/settings";
import type { Loss } from "../domain/waits";
import { isPlaceholder } from "../scheduling/preemption";
import { hasOperator, servesUntilStopped } from "./operators";

/** What a drain does with a pod. Budgets come afterwards, and only for `evict` and `job`. */
export type Treatment =
  /** It belongs to the node, or has finished: neither evicted nor waited for. */
  | { readonly kind: "stay" }
  | { readonly kind: "evict" }
  /** Given `jobWait` to finish, then evicted. */
  | { readonly kind: "job" }
  /** Its owner asked, with this mark, that it be left to end by itself. */
  | { readonly kind: "protected"; readonly mark: string; readonly until?: number }
  /** It ends by itself and has no controller, and `unmanagedPods` forbids its eviction. */
  | { readonly kind: "unmanaged-job" }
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

export function isOwnedByJob(pod: Pod): boolean {
  return pod.workload?.startsWith("Job/") ?? false;
}

/** Some operators restart their members themselves, and so give them `restartPolicy: Never`. */
function servesAllTheSame(pod: Pod): boolean {
  return pod.outlived === true && hasOperator(pod) && !servesUntilStopped(pod);
}

/** It does some work and ends: a Job's pod, a workflow's step, a CI runner. */
export function isJobPod(pod: Pod): boolean {
  if (pod.activeDeadlineSeconds !== undefined || isOwnedByJob(pod)) return true;
  return pod.runsOnce === true && !servesUntilStopped(pod) && !servesAllTheSame(pod);
}

/** Whether a pod like it is expected to be Ready again after its eviction. */
export function isReplica(pod: Pod): boolean {
  return !!pod.workload && (!pod.runsOnce || servesAllTheSame(pod)) && !isJobPod(pod);
}

/** When its kubelet ends it, by `activeDeadlineSeconds`. */
export function deadlineOf({ startedAt, createdAt, activeDeadlineSeconds = Infinity }: Pod): number {
  return (startedAt ?? createdAt) + activeDeadlineSeconds * SECOND;
}

/** Whether it may finish at any moment. One that cannot start does not. */
export function mayFinish(pod: Pod): boolean {
  const cannotStart = pod.phase === "Pending" && pod.problem !== undefined;
  return isJobPod(pod) && (pod.runsOnce ?? isOwnedByJob(pod)) && !cannotStart;
}

export function isUpgradePod({ namespace, labels }: Pod): boolean {
  return namespace === NAMESPACE && (UPGRADE_LABEL in labels || UPGRADE_CHECK_LABEL in labels);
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

function isKeptAsUnmanaged(pod: Pod, state: ClusterState, { unmanagedPods }: RolloutSettings): boolean {
  return unmanagedPods === "block" && pod.annotations[SAFE_TO_EVICT] !== "true" && isUnmanaged(pod, state);
}

function loss(pod: Pod, state: ClusterState, { settings, inPlace }: DrainRules): Treatment | undefined {
  if (settings.localVolumes === "block" && !inPlace && pod.claims.length > 0) {
    const volume = state.volumesOf(pod).find(({ local }) => local);
    if (volume) {
      return { kind: "block", setting: "localVolumes", loss: `keeps volume ${volume.name} on its node` };
    }
  }
  if (isKeptAsUnmanaged(pod, state, settings) && !isJobPod(pod)) {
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
  if (pod.annotations[DO_NOT_EVICT] === "true") return { kind: "protected", mark: `${DO_NOT_EVICT}=true` };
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
  // One that has run for days may as well be a long job, so it too gets its time.
  if (!isJobPod(pod) && !servesAllTheSame(pod)) return EVICT;
  if (isKeptAsUnmanaged(pod, state, rules.settings)) return { kind: "unmanaged-job" };
  const worthWaiting = pod.phase === "Running" && pod.annotations[SAFE_TO_EVICT] !== "true";
  return worthWaiting ? JOB : EVICT;
}

/** A workload without a budget may lose a quarter of its replicas at a time, and at least one. */
export function impliedBudget(replicas: number): number {
  return Math.max(1, Math.floor(replicas / 4));
}

export const PAUSE_IMAGE = /(^|\/)pause([-:@]|$)/;

/** A placeholder that runs the pause container serves nothing, and is meant to be Pending where there is no room. */
export function onlyHoldsRoom(pod: Pod, state: ClusterState): boolean {
  return isPlaceholder(pod, state) && PAUSE_IMAGE.test(pod.image);
}

/** Whether its workload is watched until it has recovered from the pod's move. */
export function isFollowed(pod: Pod, state: ClusterState): boolean {
  return (
    !onlyHoldsRoom(pod, state) &&
    isReplica(pod) &&
    !pod.workload?.startsWith("DaemonSet/") &&
    !staysOnNode(pod, state)
  );
}

/** The hash by which a Deployment, StatefulSet or DaemonSet tells the versions of its pod template apart. */
export function templateOf({ labels, handover }: Pod): string | undefined {
  return handover?.hash ?? labels[TEMPLATE_HASH_LABEL] ?? labels["controller-revision-hash"];
}

/** The labels with which its controller made it, and makes its replacement. */
export function labelsOfReplica({ labels, handover }: Pick<Pod, "labels" | "handover">): Labels {
  if (!handover) return labels;
  const own = Object.entries(labels).filter(([key]) => key !== HANDOVER);
  return { ...Object.fromEntries(own), [TEMPLATE_HASH_LABEL]: handover.hash };
}

function ownPodOn(node: Node, label: string, state: ClusterState): Pod | undefined {
  return state.agentsByNode
    .get(node.name)
    .find((pod) => isUpgradePod(pod) && label in pod.labels && pod.deletionAt === undefined);
}

export function upgradePodOn(node: Node, state: ClusterState): Pod | undefined {
  return ownPodOn(node, UPGRADE_LABEL, state);
}

export function upgradeCheckPodOn(node: Node, state: ClusterState): Pod | undefined {
  return ownPodOn(node, UPGRADE_CHECK_LABEL, state);
}
