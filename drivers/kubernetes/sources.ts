import type { V1ConfigMap } from "@kubernetes/client-node";
import { LARGEST } from "../../engine/domain/largest";
import type { StoredRecord } from "../../engine/domain/objects";
import { NAMESPACE } from "../../engine/domain/marks";
import type { Raw } from "./connection/answers";
import type { ApiObject } from "./listing";
import { slimDeviceClaim, slimDeviceSlice } from "./slim/devices";
import { slimNetworkPolicy, slimService } from "./slim/hash-users";
import { slimNode } from "./slim/nodes";
import { slimPod } from "./slim/pods";
import { identityOf } from "./slim/shared";
import { slimAttachment, slimClaim, slimVolume, slimVolumeLimits } from "./slim/storage";
import { slimAutoscaler, slimBudget, slimDaemonSet, slimWorkload } from "./slim/workloads";
import type { Scalable } from "./slim/workloads";

/** Tells our ConfigMaps from those that Kubernetes and service meshes put in every namespace. */
export const RECORD_LABEL = "noderoll/record";

function slimRecord(object: Raw<V1ConfigMap>): StoredRecord {
  const { name, resourceVersion } = identityOf(object);
  return { name, resourceVersion, data: object.data ?? {} };
}

/** The collections behind `ClusterState`. */
export const SOURCES = {
  nodes: { name: "nodes", path: "/api/v1/nodes", limit: LARGEST.nodes, slim: slimNode },
  pods: { name: "pods", path: "/api/v1/pods", limit: LARGEST.pods, slim: slimPod },
  budgets: { name: "poddisruptionbudgets", path: "/apis/policy/v1/poddisruptionbudgets", slim: slimBudget },
  deployments: {
    name: "deployments",
    path: "/apis/apps/v1/deployments",
    slim: (object: Scalable) => slimWorkload("Deployment", object),
  },
  statefulSets: {
    name: "statefulsets",
    path: "/apis/apps/v1/statefulsets",
    slim: (object: Scalable) => slimWorkload("StatefulSet", object),
  },
  daemonSets: { name: "daemonsets", path: "/apis/apps/v1/daemonsets", slim: slimDaemonSet },
  autoscalers: {
    name: "horizontalpodautoscalers",
    path: "/apis/autoscaling/v2/horizontalpodautoscalers",
    slim: slimAutoscaler,
  },
  claims: { name: "persistentvolumeclaims", path: "/api/v1/persistentvolumeclaims", slim: slimClaim },
  volumes: { name: "persistentvolumes", path: "/api/v1/persistentvolumes", slim: slimVolume },
  attachments: {
    name: "volumeattachments",
    path: "/apis/storage.k8s.io/v1/volumeattachments",
    slim: slimAttachment,
  },
  records: {
    name: `configmaps in ${NAMESPACE}`,
    path: `/api/v1/namespaces/${NAMESPACE}/configmaps`,
    query: { labelSelector: RECORD_LABEL },
    slim: slimRecord,
  },
};

/** The collections behind `SchedulingFacts` and `HashUsers`. */
export const OPTIONAL_SOURCES = {
  services: { name: "services", path: "/api/v1/services", slim: slimService },
  networkPolicies: {
    name: "networkpolicies",
    path: "/apis/networking.k8s.io/v1/networkpolicies",
    slim: slimNetworkPolicy,
  },
  csiNodes: { name: "csinodes", path: "/apis/storage.k8s.io/v1/csinodes", slim: slimVolumeLimits },
  deviceSlices: {
    name: "resourceslices",
    path: "/apis/resource.k8s.io/v1/resourceslices",
    slim: slimDeviceSlice,
  },
  deviceClaims: {
    name: "resourceclaims",
    path: "/apis/resource.k8s.io/v1/resourceclaims",
    slim: slimDeviceClaim,
  },
  namespaces: {
    name: "namespaces",
    path: "/api/v1/namespaces",
    slim: ({ metadata }: ApiObject) => ({ name: metadata?.name ?? "", labels: metadata?.labels ?? {} }),
  },
};
