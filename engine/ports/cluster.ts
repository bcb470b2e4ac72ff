import type { KeyChanges, NodeChange, UpgradeOrder } from "../domain/actions";
import type {
  Autoscaler,
  Claim,
  DaemonSet,
  HandoverMark,
  Labels,
  Node,
  Pod,
  Selector,
  StoredRecord,
  Volume,
  Workload,
} from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import type { Recreation } from "../domain/recreation";
import type { EvictionWebhook } from "./eviction-webhook";
import type { ControlPlaneAccess } from "./control-plane";
import type { KubeadmRecords } from "./kubeadm";
import type { ServiceAnswer, ServiceCall } from "./service-proxy";

export type { KeyChanges, NodeChange, UpgradeOrder } from "../domain/actions";
export type { JoinTokenStatus, KubeadmRecords } from "./kubeadm";

export type EvictionAnswer =
  | { readonly kind: "accepted" }
  /** No pod has that UID any more. */
  | { readonly kind: "gone" }
  | { readonly kind: "budget-exhausted" }
  /** Two budgets select the pod, or an admission webhook denied it. Carries the server's words. */
  | { readonly kind: "refused"; readonly message: string };

export interface Lease {
  readonly name: string;
  /** Absent on one that is yet to be created. */
  readonly resourceVersion?: string;
  /** Absent once released. */
  readonly holder?: string;
  readonly renewedAt: number;
  readonly durationSeconds: number;
  readonly annotations: Labels;
}

export interface ClusterEvent {
  readonly about: { kind: "Node" | "Pod"; namespace?: string; name: string; uid: string };
  readonly reason: string;
  readonly message: string;
  readonly warning?: boolean;
}

export interface Permission {
  readonly verb: string;
  readonly group: string;
  /** With its subresource: `pods/eviction`. */
  readonly resource: string;
  readonly namespace?: string;
  /** Absent: on every object. */
  readonly name?: string;
}

/** A rollout can do without it, and then only warns. */
export const TO_UPGRADE_KUBE_PROXY: Permission = {
  verb: "patch",
  group: "apps",
  resource: "daemonsets",
  namespace: "kube-system",
  name: "kube-proxy",
};

/** Without it, pods are evicted. */
export const TO_HAND_OVER: Permission = { verb: "patch", group: "", resource: "pods" };

/** A webhook with `failurePolicy: Fail` that intercepts pod creation, served from inside the cluster. */
export interface FailClosedWebhook {
  readonly name: string;
  readonly namespace: string;
  /** The selector of its Service. */
  readonly backends: Selector;
}

export interface ClusterReader {
  /** Empty until `sync` has resolved. */
  readonly state: ClusterState;
  /** Fills `state` and keeps it current until `close`. Repeating it costs nothing. */
  sync(): Promise<void>;
  /** Why `state` may be behind the cluster right now. Nothing is disrupted while there is an answer. */
  staleness(): string | undefined;

  /**
   * The `gitVersion` of every API server that could be told apart. One that emulates an older minor counts as
   * both: no kubelet may be newer than its `emulatedVersion`, or too far behind its binary.
   */
  serverVersions(): Promise<string[]>;
  failClosedWebhooks(): Promise<FailClosedWebhook[]>;
  /** The webhooks that see eviction requests. Absent where there is no real API server. */
  evictionWebhooks?(): Promise<EvictionWebhook[]>;
  /**
   * Whether these pods, of one workload and one template, could be created again. What was read up to `maxAgeMs`
   * ago may be used. It never throws: what fails is a gap. Absent where there is no real API server.
   */
  checkRecreation?(replicas: readonly Pod[], maxAgeMs: number): Promise<Recreation>;
  /**
   * The server's words if it forbids a dry run of `handOver`. It never throws: what cannot be told passes. Absent
   * where there is no real API server.
   */
  checkHandover?(pod: Pod, pool: string): Promise<string | undefined>;
  /** Why the workload's controller fails to create a pod, or why its Pending pod fails to mount. It never throws. */
  explainRecreation?(workload: string, pending?: Pod): Promise<string | undefined>;
  /** One attempt, ended by the signal. Absent where there is no real API server. */
  callService?(call: ServiceCall, signal: AbortSignal): Promise<ServiceAnswer>;
  /** Those of the permissions that the caller lacks. */
  denied(permissions: readonly Permission[]): Promise<Permission[]>;
  /** Whom the server takes the caller for, if it says so at once. Absent where there is no real API server. */
  userName?(): Promise<string | undefined>;
  /** When credentials that cannot be refreshed run out. */
  credentialExpiry(): Promise<number | undefined>;
  /** Absent where there is no real API server. */
  readonly kubeadm?: KubeadmRecords;

  // These ask the server itself, never a cache.
  readNode(name: string): Promise<Node | undefined>;
  listNodes(): Promise<Node[]>;
  listPodsOn(node: string): Promise<Pod[]>;
  listVolumes(): Promise<Volume[]>;
  listClaims(): Promise<Claim[]>;
}

/**
 * Each write is one attempt with a deadline of its own, and throws `TransientError`, `ConflictError`, or a
 * `UserError` when a retry cannot help. A write that succeeds shows in the reader's `state` by the time it
 * returns (evictions aside), and `state` never goes back behind it.
 */
export interface ClusterWriter {
  /** A compare-and-swap on the node's resourceVersion. A node that is gone is a conflict. */
  patchNode(node: Node, change: NodeChange): Promise<void>;
  /** By UID. One that is already gone is fine. */
  deleteNode(node: Node): Promise<void>;
  /** By UID, with the pod's own grace period. */
  evict(pod: Pod): Promise<EvictionAnswer>;
  /** By UID, with the pod's own grace period, past any budget. One that is already gone is fine. */
  deletePod(pod: Pod): Promise<void>;
  /**
   * Makes the pod loose, in one write and by UID. One that is loose already is fine. One that is gone, leaving or
   * not of a ReplicaSet with `mark.hash` is a conflict. Returns the server's words if it forbids the write.
   */
  handOver(pod: Pod, mark: HandoverMark): Promise<string | undefined>;
  /** Undoes that, in one write, from what the server has now. One that is gone or not loose is fine. */
  takeBack(pod: Pod): Promise<void>;
  /** Compare-and-swap. */
  scaleWorkload(workload: Workload, replicas: number, annotations: KeyChanges): Promise<void>;
  /** Compare-and-swap. */
  setMinReplicas(autoscaler: Autoscaler, minReplicas: number, annotations: KeyChanges): Promise<void>;
  /** Compare-and-swap, on its first container. Absent where there is no real API server. */
  setDaemonSetImage?(daemonSet: DaemonSet, image: string, annotations: KeyChanges): Promise<void>;
  /**
   * Starts the pod that upgrades a drained node in place: in our namespace, labelled `UPGRADE_LABEL`.
   * It ends Succeeded, or Failed with a `problem`. One that already exists is fine.
   */
  startUpgrade(node: Node, order: UpgradeOrder): Promise<void>;
  /** Likewise, labelled `UPGRADE_CHECK_LABEL`: it only asks whether that upgrade could start, so it needs no drain. */
  startUpgradeCheck(node: Node, order: UpgradeOrder): Promise<void>;
  /** Best effort, in the background; `close` waits briefly for those still queued. */
  recordEvent(event: ClusterEvent): void;
}

/** noderoll's own records and Leases. They are read from the server, and need no `sync`. Errors are as for writes. */
export interface ClusterStore {
  readRecord(name: string): Promise<StoredRecord | undefined>;
  listRecords(): Promise<StoredRecord[]>;
  /** Merges the keys into the record, creating it (and our namespace) if need be. Other keys stay. */
  writeRecord(name: string, data: KeyChanges): Promise<void>;
  deleteRecord(name: string): Promise<void>;
  readLease(name: string): Promise<Lease | undefined>;
  /** Creates it (and our namespace) when it has no resourceVersion; a compare-and-swap otherwise. */
  writeLease(lease: Lease): Promise<Lease>;
  deleteLease(name: string): Promise<void>;
  /** Calls back with the Lease as it is now, and on every change; returns a function that stops it. */
  watchLease(name: string, listener: (lease: Lease | undefined) => void): () => void;
}

/** One connection to a cluster. */
export interface Cluster extends ClusterReader, ClusterWriter, ClusterStore {
  /** Absent in a simulation: its control-plane nodes are taken to be healthy. */
  readonly controlPlane?: ControlPlaneAccess;
  close(): Promise<void>;
}
