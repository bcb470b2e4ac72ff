// Kubernetes objects, cut down to the fields that the engine reads. They are never edited in place:
// a change is a new object, so identity can key a cache. Times are epoch milliseconds.

export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  readonly key: string;
  readonly operator: "In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt";
  readonly values?: readonly string[];
}

/** All requirements must hold, so an empty selector matches everything. */
export type Selector = readonly Requirement[];

/** At least one selector must match. A node's name is matched under the key `metadata.name`. */
export type NodeTerms = readonly Selector[];

export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute";
  readonly timeAdded?: string;
}

export interface Toleration {
  readonly key?: string;
  readonly operator?: "Equal" | "Exists";
  readonly value?: string;
  readonly effect?: string;
}

/** By resource name: `cpu` in millicores, all others in their base unit. */
export type Resources = Readonly<Record<string, number>>;

/** Some pods, counted in each domain of a node label. */
export interface PodTerm {
  readonly topologyKey: string;
  readonly selector: Selector;
  /** Absent: any. */
  readonly namespaces?: readonly string[];
}

/** A topology spread constraint with `DoNotSchedule`. */
export interface Spread extends PodTerm {
  readonly maxSkew: number;
  readonly minDomains: number;
  /** Whether nodes that the pod's node affinity, or their own taints, rule out are left out of the count. */
  readonly honoursAffinity: boolean;
  readonly honoursTaints: boolean;
}

/** The hard scheduling constraints of a pod or pod template. */
export interface Placement {
  readonly requests: Resources;
  /** `nodeSelector` and required node affinity together. Absent: any node. */
  readonly nodeTerms?: NodeTerms;
  readonly tolerations: readonly Toleration[];
  /** Required anti-affinity against pods of the same namespace. */
  readonly antiAffinity: readonly { readonly topologyKey: string; readonly selector: Selector }[];
  /** Required pod affinity. Absent, like `spread`, where there is none. */
  readonly affinity?: readonly PodTerm[];
  readonly spread?: readonly Spread[];
  readonly hostPorts: readonly number[];
}

export interface Node {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly createdAt: number;
  readonly labels: Labels;
  readonly annotations: Labels;
  readonly taints: readonly Taint[];
  readonly unschedulable: boolean;
  readonly providerId?: string;
  /** `unreachable` is Ready=Unknown: the kubelet has stopped reporting. */
  readonly health: "ready" | "not-ready" | "unreachable";
  readonly healthSince: number;
  readonly healthMessage?: string;
  readonly kubeletVersion: string;
  readonly runtime: string;
  readonly osImage: string;
  readonly architecture: string;
  readonly address?: string;
  readonly allocatable: Resources;
  /** `status.volumesAttached` and `status.volumesInUse` together; compare with `Volume.handle`. */
  readonly volumeHandles: readonly string[];
}

export interface Pod {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly node?: string;
  readonly labels: Labels;
  /** Only the keys in `POD_ANNOTATIONS`. */
  readonly annotations: Labels;
  /**
   * The controller, as a `workloadKey`. A Deployment's pods name the Deployment, not its ReplicaSet.
   * Kinds outside `apps` and `batch` carry their API group: `DaemonSet.apps.kruise.io/ns/name`.
   */
  readonly workload?: string;
  /** A static pod's reflection in the API. */
  readonly mirror: boolean;
  readonly phase: "Pending" | "Running" | "Succeeded" | "Failed" | "Unknown";
  readonly ready: boolean;
  readonly createdAt: number;
  readonly startedAt?: number;
  /** When it last became Ready. */
  readonly readyAt?: number;
  /** `deletionTimestamp`: the end of its grace period. */
  readonly deletionAt?: number;
  readonly gracePeriodSeconds: number;
  readonly finalizers: readonly string[];
  readonly containersRunning: boolean;
  /** Why it visibly cannot start or why it failed: the scheduler's or the kubelet's own words. */
  readonly problem?: string;
  /** Of its first container. */
  readonly image: string;
  readonly emptyDirs: readonly string[];
  /** Names of its PersistentVolumeClaims, generic ephemeral ones included. */
  readonly claims: readonly string[];
  readonly placement: Placement;
}

/** A PodDisruptionBudget. */
export interface Budget {
  readonly namespace: string;
  readonly name: string;
  readonly resourceVersion: string;
  /** Absent: it selects nothing. */
  readonly selector?: Selector;
  readonly minAvailable?: number | string;
  readonly maxUnavailable?: number | string;
  /** `unhealthyPodEvictionPolicy: AlwaysAllow`. */
  readonly evictsUnhealthy: boolean;
  /** Whether the status below describes the latest spec. */
  readonly observed: boolean;
  /** Why the disruption controller cannot work it out, and so allows nothing. */
  readonly failure?: string;
  readonly disruptionsAllowed: number;
  readonly currentHealthy: number;
  readonly desiredHealthy: number;
  readonly expectedPods: number;
}

/** A Deployment or StatefulSet. Other controllers are known only through their pods. */
export interface Workload {
  readonly kind: "Deployment" | "StatefulSet";
  readonly namespace: string;
  readonly name: string;
  readonly resourceVersion: string;
  /** Only our own. */
  readonly annotations: Labels;
  readonly replicas: number;
}

export interface DaemonSet {
  readonly namespace: string;
  readonly name: string;
  readonly placement: Placement;
  readonly hostNetwork: boolean;
  readonly labels: Labels;
  /** Of its first container. */
  readonly image: string;
  /** Of the DaemonSet itself, not its pods. Only our own annotations. */
  readonly own?: {
    readonly resourceVersion: string;
    readonly labels: Labels;
    readonly annotations: Labels;
    readonly rollsPods: boolean;
  };
}

/** A HorizontalPodAutoscaler. */
export interface Autoscaler {
  readonly namespace: string;
  readonly name: string;
  readonly resourceVersion: string;
  /** Only our own. */
  readonly annotations: Labels;
  /** The `workloadKey` of what it scales. */
  readonly workload: string;
  readonly minReplicas: number;
  readonly maxReplicas: number;
}

export interface Claim {
  readonly namespace: string;
  readonly name: string;
  readonly volume?: string;
  /** It is made for one pod and deleted with it. */
  readonly ephemeral?: boolean;
}

export interface Volume {
  readonly name: string;
  /** As Nodes list it: `kubernetes.io/csi/DRIVER^HANDLE`. */
  readonly handle?: string;
  readonly nodeTerms?: NodeTerms;
  /** Its data lives on one machine: `local`, `hostPath`, or affinity to a single host. */
  readonly local: boolean;
  /** It has been claimed, and its reclaim policy keeps the data after the claim. */
  readonly retained?: boolean;
  readonly createdAt?: number;
  /** Several nodes can mount it at once. */
  readonly shared: boolean;
}

export interface Attachment {
  readonly name: string;
  readonly node: string;
  readonly volume: string;
}

/** One of our own ConfigMaps. */
export interface StoredRecord {
  readonly name: string;
  readonly resourceVersion: string;
  readonly data: Labels;
}

export function workloadKey(kind: string, namespace: string, name: string): string {
  return `${kind}/${namespace}/${name}`;
}

export function qualifiedName(object: { namespace: string; name: string }): string {
  return `${object.namespace}/${object.name}`;
}
