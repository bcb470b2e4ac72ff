import type {
  V1Container,
  V1ContainerStatus,
  V1ObjectMeta,
  V1OwnerReference,
  V1Pod,
  V1PodSpec,
  V1PodStatus,
} from "@kubernetes/client-node";
import { workloadKey } from "../../../engine/domain/objects";
import type { EmptyDirMount, HandoverMark, Pod } from "../../../engine/domain/objects";
import { POD_ANNOTATIONS, TEMPLATE_HASH_LABEL } from "../../../engine/domain/marks";
import { handoverMarkIn } from "../../../engine/domain/records/handover-mark";
import { removedTypeOf } from "../../../engine/domain/release-removals";
import { LONGEST_RUN } from "../../../engine/domain/settings";
import { labelsOfReplica } from "../../../engine/pods/classify";
import { excerpt } from "../../excerpt";
import type { Raw } from "../connection/answers";
import { placementOf } from "./placement";
import { NO_LABELS, pickKeys, timeOf } from "./shared";

const MIRROR_ANNOTATION = "kubernetes.io/config.mirror";
const ORDINARY_WAITS = new Set(["ContainerCreating", "PodInitializing"]);
/** With these, the exit code is the kubelet's or the runtime's. */
const IMPOSED_ENDS = new Set([
  "StartError",
  "ContainerCannotRun",
  "ContainerStatusUnknown",
  "Unknown",
  "OOMKilled",
]);
/** `sleep 30`, `sleep 1h 30m` or `sleep infinity`, by itself or as the first command of a shell. */
const SLEEP_COMMAND =
  /^(?:\S*sh -c )?(?:\S*\/)?sleep((?: +(?:\d+(?:\.\d+)?[smhd]?|inf(?:inity)?))+)\s*(?:$|;|&&)/;
const UNIT_SECONDS: Readonly<Record<string, number>> = { m: 60, h: 3600, d: 86_400 };
const DEFAULT_GRACE_SECONDS = 30;
const MOST_SHARED_VALUES = 50_000;

const sharedValues = new Map<string, unknown>();

/** One copy of each value. Replicas are nearly all alike, so this is most of what a pod would cost. */
function shared<T>(value: T, scope = ""): T {
  const key = scope + JSON.stringify(value);
  const known = sharedValues.get(key);
  if (known !== undefined) return known as T;
  if (sharedValues.size >= MOST_SHARED_VALUES) sharedValues.clear();
  sharedValues.set(key, value);
  return value;
}

/** A Deployment names each ReplicaSet after itself and the hash that it puts on the pods. */
export function replicaSetAmong(
  { ownerReferences }: Raw<V1ObjectMeta>,
  hash: string,
): V1OwnerReference | undefined {
  return ownerReferences?.find(
    ({ apiVersion, kind, name }) =>
      apiVersion.startsWith("apps/") && kind === "ReplicaSet" && name.endsWith(`-${hash}`),
  );
}

function workloadOf(metadata: Raw<V1ObjectMeta>, handover: HandoverMark | undefined): string | undefined {
  const { ownerReferences, namespace = "", labels } = metadata;
  const hash = handover?.hash ?? labels?.[TEMPLATE_HASH_LABEL];
  const replicaSet = hash ? replicaSetAmong(metadata, hash) : undefined;
  const owner = ownerReferences?.find(({ controller }) => controller) ?? (handover && replicaSet);
  if (!owner) return undefined;
  const group = owner.apiVersion.includes("/") ? owner.apiVersion.split("/")[0] : undefined;
  if (group && group !== "apps" && group !== "batch")
    return workloadKey(`${owner.kind}.${group}`, namespace, owner.name);
  return hash && owner === replicaSet
    ? workloadKey("Deployment", namespace, owner.name.slice(0, -hash.length - 1))
    : workloadKey(owner.kind, namespace, owner.name);
}

function inWords({ reason, message }: { reason?: string; message?: string }): string | undefined {
  return [reason, message && excerpt(message)].filter(Boolean).join(": ") || undefined;
}

function problemOf(
  status: Raw<V1PodStatus>,
  containers: readonly Raw<V1ContainerStatus>[],
): string | undefined {
  const unscheduled = status.conditions?.find(
    ({ type, status }) => type === "PodScheduled" && status === "False",
  );
  if (unscheduled) return inWords(unscheduled);
  if (status.reason || status.message) return inWords(status);
  for (const { state } of containers) {
    const { waiting, terminated } = state ?? {};
    if (waiting?.reason && !ORDINARY_WAITS.has(waiting.reason)) return inWords(waiting);
    if (terminated?.exitCode && status.phase === "Failed") {
      return inWords({
        reason: `exit code ${terminated.exitCode}`,
        message: terminated.message ?? terminated.reason,
      });
    }
  }
  return undefined;
}

/** A kubelet gives the pod itself a reason when it rejects, evicts or preempts it. */
function exitCodeOf(
  status: Raw<V1PodStatus>,
  containers: readonly Raw<V1ContainerStatus>[],
): number | undefined {
  if (status.phase !== "Failed" || status.reason) return undefined;
  return containers
    .map(({ state }) => state?.terminated)
    .find((end) => end?.exitCode && !IMPOSED_ENDS.has(end.reason ?? ""))?.exitCode;
}

/** A sleep without end lasts for the grace period. */
function preStopSecondsOf({ lifecycle }: Raw<V1Container>, graceSeconds: number): number {
  const hook = lifecycle?.preStop;
  if (!hook) return 0;
  const spans = SLEEP_COMMAND.exec(hook.exec?.command?.join(" ") ?? "")?.[1]?.match(/\S+/g) ?? [];
  const secondsOf = (span: string): number =>
    span.startsWith("inf") ? graceSeconds : parseFloat(span) * (UNIT_SECONDS[span.slice(-1)] ?? 1);
  return hook.sleep?.seconds ?? spans.map(secondsOf).reduce((sum, seconds) => sum + seconds, 0);
}

function emptyDirMountsOf({ volumes = [], containers }: Raw<V1PodSpec>): EmptyDirMount[] {
  const mounts = containers.flatMap(({ volumeMounts = [] }) => volumeMounts);
  return volumes
    .filter(({ emptyDir }) => emptyDir)
    .map(({ name, emptyDir }) => ({
      path: mounts.find((it) => it.name === name)?.mountPath,
      inMemory: emptyDir?.medium ? true : undefined,
    }));
}

export function slimPod({ metadata = {}, spec = { containers: [] }, status = {} }: Raw<V1Pod>): Pod {
  const { name = "", namespace = "" } = metadata;
  const volumes = spec.volumes ?? [];
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const readiness = status.conditions?.find(({ type }) => type === "Ready");
  const ready = readiness?.status === "True";
  const claims = volumes.flatMap((volume) =>
    volume.ephemeral ? `${name}-${volume.name}` : (volume.persistentVolumeClaim?.claimName ?? []),
  );
  const emptyDirs = volumes.filter(({ emptyDir }) => emptyDir).map((volume) => volume.name);
  const removedTypes = volumes.flatMap((volume) => removedTypeOf(volume) ?? []);
  const gracePeriodSeconds = spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  const preStopSeconds = Math.max(
    0,
    ...spec.containers.map((it) => preStopSecondsOf(it, gracePeriodSeconds)),
  );
  const { restartPolicy = "Always", activeDeadlineSeconds } = spec;
  const exitCode = exitCodeOf(status, containers);
  const handover = handoverMarkIn(metadata.annotations);
  const labels = metadata.labels ?? { ...NO_LABELS };
  return {
    uid: metadata.uid ?? "",
    namespace: shared(namespace),
    name,
    node: spec.nodeName ? shared(spec.nodeName) : undefined,
    // Within a namespace only: the engine caches a pod's budgets by the identity of its labels.
    labels: shared(labels, namespace),
    annotations: pickKeys(metadata.annotations, (key) => POD_ANNOTATIONS.includes(key)),
    workload: shared(workloadOf(metadata, handover)),
    mirror: metadata.annotations?.[MIRROR_ANNOTATION] !== undefined,
    phase: (status.phase ?? "Pending") as Pod["phase"],
    ready,
    createdAt: timeOf(metadata.creationTimestamp) ?? 0,
    startedAt: timeOf(status.startTime),
    readyAt: ready ? timeOf(readiness.lastTransitionTime) : undefined,
    deletionAt: timeOf(metadata.deletionTimestamp),
    gracePeriodSeconds,
    finalizers: shared(metadata.finalizers ?? []),
    containersRunning:
      containers.length > 0 ? containers.some(({ state }) => state?.running) : status.phase === "Running",
    problem: problemOf(status, containers),
    image: shared(spec.containers[0]?.image ?? ""),
    emptyDirs: shared(emptyDirs),
    claims: shared(claims),
    placement: shared(placementOf(spec, namespace, labelsOfReplica({ labels, handover }))),
    // Most pods have none of these, and then pay nothing for them.
    ...(handover && { handover }),
    ...(emptyDirs.length > 0 && { emptyDirMounts: shared(emptyDirMountsOf(spec)) }),
    ...(removedTypes.length > 0 && { removedVolumeTypes: shared(removedTypes) }),
    ...(exitCode !== undefined && { exitCode }),
    ...(preStopSeconds > 0 && { preStopSeconds }),
    ...(restartPolicy !== "Always" && { runsOnce: true }),
    ...(restartPolicy !== "Always" &&
      Date.now() - (timeOf(status.startTime) ?? Infinity) > LONGEST_RUN && { outlived: true }),
    ...(activeDeadlineSeconds !== undefined && { activeDeadlineSeconds }),
  };
}
