import type {
  V1DaemonSet,
  V1Deployment,
  V1PodDisruptionBudget,
  V1StatefulSet,
  V2HorizontalPodAutoscaler,
} from "@kubernetes/client-node";
import { workloadKey } from "../../../engine/domain/objects";
import type {
  Autoscaler,
  Budget,
  DaemonSet,
  StatefulSetUpdate,
  Workload,
} from "../../../engine/domain/objects";
import type { Amount } from "../../../engine/domain/settings";
import { excerpt } from "../../excerpt";
import type { Raw } from "../connection/answers";
import type { ApiObject } from "../listing";
import { placementOf } from "./placement";
import { identityOf, labelSelectorOf, NO_LABELS, ownAnnotations } from "./shared";

export interface Scalable extends ApiObject {
  readonly spec?: {
    readonly replicas?: number;
    readonly template?: { readonly spec?: { readonly nodeName?: string } };
  };
  readonly status?: { readonly conditions?: readonly { type: string; status: string; message?: string }[] };
}

function updateOf({ metadata, spec, status }: Raw<V1StatefulSet>): StatefulSetUpdate | undefined {
  // With `OnDelete`, `currentRevision` can stay behind for good, so only the counts tell.
  const { updateRevision: revision, replicas = 0, updatedReplicas = 0 } = status ?? {};
  if (!revision || updatedReplicas >= replicas || !spec?.template?.spec) return undefined;
  const labels = { ...spec.template.metadata?.labels, "controller-revision-hash": revision };
  const { type, rollingUpdate } = spec.updateStrategy ?? {};
  // Without a `rollingUpdate` block, pods that have not been updated come back as they were.
  const partition =
    type === "RollingUpdate" && !rollingUpdate ? status?.currentReplicas : rollingUpdate?.partition;
  return {
    revision,
    fromOrdinal: (spec.ordinals?.start ?? 0) + (partition ?? 0),
    labels,
    placement: placementOf(spec.template.spec, metadata?.namespace ?? "", labels),
  };
}

function strategyOf({
  spec,
  status,
}: Raw<V1Deployment>): Pick<Workload, "maxSurge" | "recreates" | "minReadySeconds" | "releasing"> {
  const { strategy, minReadySeconds } = spec ?? {};
  const maxSurge = strategy?.rollingUpdate?.maxSurge as Amount | undefined;
  // Both count pods that exist, so a scaling moves them together. The generation and the conditions would not tell.
  const { replicas = 0, updatedReplicas = 0 } = status ?? {};
  return {
    ...(maxSurge !== undefined && { maxSurge }),
    ...(strategy?.type === "Recreate" && { recreates: true }),
    ...(!!minReadySeconds && { minReadySeconds }),
    ...(updatedReplicas < replicas && { releasing: true }),
  };
}

export function slimWorkload(kind: Workload["kind"], object: Scalable): Workload {
  const failure = object.status?.conditions?.find(
    (it) => it.type === "ReplicaFailure" && it.status === "True",
  );
  const nodeName = object.spec?.template?.spec?.nodeName;
  const update = kind === "StatefulSet" ? updateOf(object as Raw<V1StatefulSet>) : undefined;
  return {
    kind,
    ...identityOf(object),
    annotations: ownAnnotations(object),
    replicas: object.spec?.replicas ?? 1,
    ...(nodeName && { nodeName }),
    ...(update && { update }),
    ...(kind === "Deployment" && strategyOf(object as Raw<V1Deployment>)),
    ...(failure?.message && { refusal: excerpt(failure.message) }),
  };
}

export function slimDaemonSet(object: Raw<V1DaemonSet>): DaemonSet {
  const { namespace, name, resourceVersion } = identityOf(object);
  const { metadata, spec = { containers: [] } } = object.spec?.template ?? {};
  return {
    namespace,
    name,
    placement: placementOf(spec, namespace, metadata?.labels),
    hostNetwork: spec.hostNetwork ?? false,
    labels: metadata?.labels ?? NO_LABELS,
    image: spec.containers[0]?.image ?? "",
    own: {
      resourceVersion,
      labels: object.metadata?.labels ?? NO_LABELS,
      annotations: ownAnnotations(object),
      rollsPods: object.spec?.updateStrategy?.type !== "OnDelete",
      ...(object.spec?.selector && { selector: labelSelectorOf(object.spec.selector) }),
    },
  };
}

export function slimAutoscaler(object: Raw<V2HorizontalPodAutoscaler>): Autoscaler {
  const identity = identityOf(object);
  const { scaleTargetRef, minReplicas = 1, maxReplicas = 1 } = object.spec ?? {};
  return {
    ...identity,
    annotations: ownAnnotations(object),
    workload: workloadKey(scaleTargetRef?.kind ?? "", identity.namespace, scaleTargetRef?.name ?? ""),
    minReplicas,
    maxReplicas,
  };
}

/** The API groups of Kubernetes' own controllers have no dot, and those of custom resources must have one. */
function customOwnerOf({ metadata }: ApiObject): string | undefined {
  const owner = metadata?.ownerReferences?.find(({ apiVersion }) => apiVersion.includes("."));
  return (
    owner &&
    workloadKey(`${owner.kind}.${owner.apiVersion.split("/")[0]}`, metadata?.namespace ?? "", owner.name)
  );
}

export function slimBudget(object: Raw<V1PodDisruptionBudget>): Budget {
  const { metadata, spec = {}, status } = object;
  const failure = status?.conditions?.find(({ reason }) => reason === "SyncFailed");
  const owner = customOwnerOf(object);
  return {
    ...identityOf(object),
    ...(owner && { owner }),
    selector: spec.selector && labelSelectorOf(spec.selector),
    minAvailable: spec.minAvailable,
    maxUnavailable: spec.maxUnavailable,
    evictsUnhealthy: spec.unhealthyPodEvictionPolicy === "AlwaysAllow",
    observed: (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0),
    failure: failure && excerpt(failure.message),
    disruptionsAllowed: status?.disruptionsAllowed ?? 0,
    currentHealthy: status?.currentHealthy ?? 0,
    desiredHealthy: status?.desiredHealthy ?? 0,
    expectedPods: status?.expectedPods ?? 0,
  };
}
