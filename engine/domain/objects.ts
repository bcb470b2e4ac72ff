// Kubernetes objects, cut down to the fields that the engine reads. They are never edited in place:
// a change is a new object, so identity can key a cache. Times are epoch milliseconds.

import type { Labels, Placement, Selector } from "./placement";
import type { Amount } from "./settings";

export type * from "./node";
export type * from "./placement";
export type * from "./storage";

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
  /** It is loose: its ReplicaSet does not count it. It keeps its `workload` for as long as that ReplicaSet owns it. */
  readonly handover?: HandoverMark;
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
  /** How long a preStop hook visibly sleeps. */
  readonly preStopSeconds?: number;
  /** Its `restartPolicy` is Never or OnFailure. */
  readonly runsOnce?: true;
  /** It runs once, and had run for `LONGEST_RUN` when it was read. So it most likely serves. */
  readonly outlived?: true;
  /** Counted from `startedAt`. */
  readonly activeDeadlineSeconds?: number;
  readonly finalizers: readonly string[];
  readonly containersRunning: boolean;
  /** Why it visibly cannot start or why it failed: the scheduler's or the kubelet's own words. */
  readonly problem?: string;
  /** It failed because a container exited so by itself. Absent if it was rejected, evicted, killed or never started. */
  readonly exitCode?: number;
  /** Of its first container. */
  readonly image: string;
  readonly emptyDirs: readonly string[];
  /** How each is used, in the same order. */
  readonly emptyDirMounts?: readonly EmptyDirMount[];
  /** Names of its PersistentVolumeClaims, generic ephemeral ones included. */
  readonly claims: readonly string[];
  /** The types of its own volumes that `REMOVED_VOLUME_TYPES` has. */
  readonly removedVolumeTypes?: readonly string[];
  readonly placement: Placement;
}

export interface HandoverMark {
  readonly format: 1;
  readonly pool: string;
  /** The value of the pod's `pod-template-hash` label. Its ReplicaSet's name ends with it. */
  readonly hash: string;
  readonly since: number;
  /** Which pods are no replacements: those made before `newest`, and those of that second that are named by UID. */
  readonly before?: { readonly newest: number; readonly tied: readonly string[] };
}

export interface EmptyDirMount {
  /** In the first container that mounts it. */
  readonly path?: string;
  readonly inMemory?: true;
}

/** A PodDisruptionBudget. */
export interface Budget {
  readonly namespace: string;
  readonly name: string;
  readonly resourceVersion: string;
  /** The custom resource that owns it, as a `workloadKey`. */
  readonly owner?: string;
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
  /** The `nodeName` in its pod template. Such pods pass no scheduler, and so no cordon. */
  readonly nodeName?: string;
  /** Why its controller cannot create pods, in the API server's words. */
  readonly refusal?: string;
  /** Only for a StatefulSet that has pods of an older revision. */
  readonly update?: StatefulSetUpdate;
  /** Of a Deployment's strategy. Absent: Kubernetes' default, 25%. */
  readonly maxSurge?: Amount;
  /** Its strategy is `Recreate`. */
  readonly recreates?: true;
  /** Absent: 0. */
  readonly minReadySeconds?: number;
  /** A Deployment that has pods of a template other than its latest. */
  readonly releasing?: true;
}

/** A Service or NetworkPolicy with a selector that names `pod-template-hash`, and so treats a loose pod differently. */
export interface HashUser {
  /** `Service/ns/name`. */
  readonly object: string;
  /** Each selects pods of `namespace`, or of any where that is absent. */
  readonly selectors: readonly { readonly namespace?: string; readonly selector: Selector }[];
}

/** What a StatefulSet would now make in place of a pod. */
export interface StatefulSetUpdate {
  readonly revision: string;
  /** A pod with a lower ordinal comes back at the revision that it has. */
  readonly fromOrdinal: number;
  readonly labels: Labels;
  readonly placement: Placement;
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
    readonly selector?: Selector;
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

/** The name of a kind's collection: `NetworkPolicy` gives `networkpolicies`. */
export function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/s$/, "se").replace(/y$/, "ie")}s`;
}

/** Of a StatefulSet's pod. */
export function ordinalOf({ name }: Pod): number {
  return Number(name.slice(name.lastIndexOf("-") + 1));
}
