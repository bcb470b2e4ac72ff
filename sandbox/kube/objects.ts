// Kubernetes objects as the API server sends them, cut down to what the sandbox reads.

export type Strings = Record<string, string>;

export interface KubeObject {
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    generation?: number;
    labels?: Strings;
    annotations?: Strings;
    finalizers?: string[];
    ownerReferences?: { kind: string; name: string; controller?: boolean }[];
    deletionTimestamp?: string;
    deletionGracePeriodSeconds?: number;
  };
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Container {
  name: string;
  image: string;
  restartPolicy?: string;
  env?: { name: string; value?: string }[];
}

export interface Pod extends KubeObject {
  spec: {
    nodeName?: string;
    hostNetwork?: boolean;
    restartPolicy?: string;
    containers: Container[];
    initContainers?: Container[];
    readinessGates?: { conditionType: string }[];
    volumes?: { name: string; persistentVolumeClaim?: { claimName: string }; ephemeral?: object }[];
  };
  status: { phase: string; podIP?: string; conditions?: Condition[] };
}

export interface Node extends KubeObject {
  spec: {
    providerID?: string;
    unschedulable?: boolean;
    taints?: { key: string; value?: string; effect: string }[];
  };
  status: {
    conditions?: Condition[];
    nodeInfo: { kubeletVersion: string; osImage: string; containerRuntimeVersion: string };
    volumesAttached?: { name: string }[];
    volumesInUse?: string[];
  };
}

export interface Claim extends KubeObject {
  spec: {
    volumeName?: string;
    storageClassName?: string;
    volumeMode?: string;
    accessModes: string[];
    resources: { requests: Strings };
  };
}

export interface Volume extends KubeObject {
  spec: { csi?: { driver: string; volumeHandle: string }; persistentVolumeReclaimPolicy: string };
  status: { phase: string };
}

export interface Attachment extends KubeObject {
  spec: { attacher: string; nodeName: string; source: { persistentVolumeName?: string } };
  status: { attached: boolean };
}

export const ZONE_LABEL = "topology.kubernetes.io/zone";

export function keyOf({ metadata }: KubeObject): string {
  return metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
}

/** With one etcd behind them, the versions of all kinds of object count along the same scale. */
export function versionOf({ metadata }: KubeObject): number {
  return Number(metadata.resourceVersion);
}

export function conditionOf(object: Pod | Node, type: string): Condition | undefined {
  return object.status.conditions?.find((condition) => condition.type === type);
}

export function isReady(object: Pod | Node): boolean {
  return conditionOf(object, "Ready")?.status === "True";
}

export function hasEnded(pod: Pod): boolean {
  return pod.status.phase === "Succeeded" || pod.status.phase === "Failed";
}

export function controllerOf({ metadata }: KubeObject): { kind: string; name: string } | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}

/** The `keyOf` each claim that the pod mounts. */
export function claimsOf({ metadata, spec }: Pod): string[] {
  return (spec.volumes ?? []).flatMap((volume) => {
    const name = volume.ephemeral
      ? `${metadata.name}-${volume.name}`
      : volume.persistentVolumeClaim?.claimName;
    return name ? [`${metadata.namespace}/${name}`] : [];
  });
}

export function podPath({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}

/** The keys of the taints that follow a node's Ready condition. */
export const OF_HEALTH = /^node\.kubernetes\.io\/(not-ready|unreachable)$/;
