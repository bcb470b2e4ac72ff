// The APIs and volume types that Kubernetes releases take away. release-table.ts says how to add to them.
//
// Sources:
// - APIs up to 1.32: https://kubernetes.io/docs/reference/using-api/deprecation-guide/
// - Later ones: each zz_generated.prerelease-lifecycle.go of github.com/kubernetes/api, at v0.37.0-beta.0.
// - Volume types: https://kubernetes.io/docs/concepts/storage/persistent-volumes/#types-of-persistent-volumes,
//   core/v1/types.go of kubernetes/api for the drivers, and pkg/features/kube_features.go for the gates.
// - ipvs: https://github.com/kubernetes/enhancements/issues/5495
import { pluralOf } from "./objects";

export interface RemovedApi {
  /** The first release of Kubernetes 1 that does not serve it. */
  readonly minor: number;
  readonly apiVersion: string;
  readonly kind: string;
  readonly resource: string;
  /** An `apiVersion` of the same kind. Absent: the kind itself is gone. */
  readonly replacement?: string;
}

/** Unless it is told otherwise, the replacement is the group's `v1`. */
function removed(
  minor: number,
  apiVersion: string,
  kinds: readonly string[],
  replacement: string | null = apiVersion.replace(/\/.*/, "/v1"),
): RemovedApi[] {
  return kinds.map((kind) => ({
    minor,
    apiVersion,
    kind,
    resource: pluralOf(kind),
    ...(replacement && { replacement }),
  }));
}

const FLOW_CONTROL = ["FlowSchema", "PriorityLevelConfiguration"];

/**
 * Those that a manifest may hold. Alpha versions are left out: no server has them by default, and the API server's
 * metric names their release itself.
 */
export const REMOVED_APIS: readonly RemovedApi[] = [
  ...removed(16, "apps/v1beta1", ["Deployment", "ReplicaSet", "StatefulSet"]),
  ...removed(16, "apps/v1beta2", ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
  ...removed(16, "extensions/v1beta1", ["DaemonSet", "Deployment", "ReplicaSet"], "apps/v1"),
  ...removed(16, "extensions/v1beta1", ["NetworkPolicy"], "networking.k8s.io/v1"),
  ...removed(16, "extensions/v1beta1", ["PodSecurityPolicy"], null),
  ...removed(22, "admissionregistration.k8s.io/v1beta1", [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
  ]),
  ...removed(22, "apiextensions.k8s.io/v1beta1", ["CustomResourceDefinition"]),
  ...removed(22, "apiregistration.k8s.io/v1beta1", ["APIService"]),
  ...removed(22, "certificates.k8s.io/v1beta1", ["CertificateSigningRequest"]),
  ...removed(22, "coordination.k8s.io/v1beta1", ["Lease"]),
  ...removed(22, "extensions/v1beta1", ["Ingress"], "networking.k8s.io/v1"),
  ...removed(22, "networking.k8s.io/v1beta1", ["Ingress", "IngressClass"]),
  ...removed(22, "rbac.authorization.k8s.io/v1beta1", [
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
  ]),
  ...removed(22, "scheduling.k8s.io/v1beta1", ["PriorityClass"]),
  ...removed(22, "storage.k8s.io/v1beta1", ["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"]),
  ...removed(25, "autoscaling/v2beta1", ["HorizontalPodAutoscaler"], "autoscaling/v2"),
  ...removed(25, "batch/v1beta1", ["CronJob"]),
  ...removed(25, "discovery.k8s.io/v1beta1", ["EndpointSlice"]),
  ...removed(25, "node.k8s.io/v1beta1", ["RuntimeClass"]),
  ...removed(25, "policy/v1beta1", ["PodDisruptionBudget"]),
  ...removed(25, "policy/v1beta1", ["PodSecurityPolicy"], null),
  ...removed(26, "autoscaling/v2beta2", ["HorizontalPodAutoscaler"], "autoscaling/v2"),
  ...removed(26, "flowcontrol.apiserver.k8s.io/v1beta1", FLOW_CONTROL),
  ...removed(27, "storage.k8s.io/v1beta1", ["CSIStorageCapacity"]),
  ...removed(29, "flowcontrol.apiserver.k8s.io/v1beta2", FLOW_CONTROL),
  ...removed(32, "flowcontrol.apiserver.k8s.io/v1beta3", FLOW_CONTROL),
  ...removed(34, "admissionregistration.k8s.io/v1beta1", [
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
  ]),
  ...removed(37, "networking.k8s.io/v1beta1", ["IPAddress", "ServiceCIDR"]),
  ...removed(37, "storage.k8s.io/v1beta1", ["VolumeAttributesClass"]),
];

export function removedApi(apiVersion: unknown, kind: unknown): RemovedApi | undefined {
  return REMOVED_APIS.find((it) => it.apiVersion === apiVersion && it.kind === kind);
}

export interface RemovedVolumeType {
  /** The first release whose kubelet does not mount it by itself. */
  readonly minor: number;
  /** The CSI driver that mounts it from then on. Absent: nothing does. */
  readonly driver?: string;
  /** The feature gate that keeps it as it was, until a release locks that. */
  readonly optOut?: { readonly name: string; readonly enabled: boolean };
}

/** By their key in a pod's volume or a PersistentVolume's spec. */
export const REMOVED_VOLUME_TYPES: ReadonlyMap<string, RemovedVolumeType> = new Map<
  string,
  RemovedVolumeType
>([
  ["photonPersistentDisk", { minor: 15 }],
  ["scaleIO", { minor: 21 }],
  ["cinder", { minor: 21, driver: "cinder.csi.openstack.org" }],
  ["awsElasticBlockStore", { minor: 23, driver: "ebs.csi.aws.com" }],
  ["azureDisk", { minor: 23, driver: "disk.csi.azure.com" }],
  ["gcePersistentDisk", { minor: 23, driver: "pd.csi.storage.gke.io" }],
  ["azureFile", { minor: 24, driver: "file.csi.azure.com" }],
  ["vsphereVolume", { minor: 25, driver: "csi.vsphere.vmware.com" }],
  ["flocker", { minor: 25 }],
  ["quobyte", { minor: 25 }],
  ["storageos", { minor: 25 }],
  ["glusterfs", { minor: 26 }],
  ["cephfs", { minor: 31 }],
  ["rbd", { minor: 31 }],
  [
    "portworxVolume",
    { minor: 31, driver: "pxd.portworx.com", optOut: { name: "CSIMigrationPortworx", enabled: false } },
  ],
  ["gitRepo", { minor: 33, optOut: { name: "GitRepoVolumeDriver", enabled: true } }],
]);

/** Of a pod's volume or a PersistentVolume's spec. */
export function removedTypeOf(source: object): string | undefined {
  return Object.keys(source).find((key) => REMOVED_VOLUME_TYPES.has(key));
}

/** The minor releases in which kube-proxy's ipvs mode goes. The last two are upstream's plan. */
export const IPVS = { deprecated: 35, offByDefault: 40, removed: 43 };
