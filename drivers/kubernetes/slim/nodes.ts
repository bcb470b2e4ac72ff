import type { V1Node } from "@kubernetes/client-node";
import type { Node, Taint } from "../../../engine/domain/objects";
import type { Raw } from "../connection/answers";
import { NO_LABELS, resourcesOf, timeOf } from "./shared";

export function slimNode({ metadata = {}, spec = {}, status = {} }: Raw<V1Node>): Node {
  const readiness = status.conditions?.find(({ type }) => type === "Ready");
  const health =
    readiness?.status === "True" ? "ready" : readiness?.status === "Unknown" ? "unreachable" : "not-ready";
  const createdAt = timeOf(metadata.creationTimestamp) ?? 0;
  const attached = (status.volumesAttached ?? []).map(({ name }) => name);
  return {
    name: metadata.name ?? "",
    uid: metadata.uid ?? "",
    resourceVersion: metadata.resourceVersion ?? "",
    createdAt,
    labels: metadata.labels ?? NO_LABELS,
    annotations: metadata.annotations ?? NO_LABELS,
    taints: (spec.taints ?? []) as Taint[],
    unschedulable: spec.unschedulable ?? false,
    providerId: spec.providerID,
    health,
    healthSince: timeOf(readiness?.lastTransitionTime) ?? createdAt,
    healthMessage: health === "ready" ? undefined : readiness?.message,
    kubeletVersion: status.nodeInfo?.kubeletVersion ?? "",
    runtime: status.nodeInfo?.containerRuntimeVersion ?? "",
    osImage: status.nodeInfo?.osImage ?? "",
    architecture: status.nodeInfo?.architecture ?? "",
    address: status.addresses?.find(({ type }) => type === "InternalIP")?.address,
    allocatable: resourcesOf(status.allocatable),
    volumeHandles: [...new Set([...attached, ...(status.volumesInUse ?? [])])],
  };
}
