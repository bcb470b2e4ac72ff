// All that the planner can see: the cluster, the cloud, our own writes that they do not show yet, and the time.
import type { ChangeLog } from "./change-log";
import type { Group, Instance } from "./cloud";
import type { ClusterState } from "./cluster-state";
import type { Collection } from "./collection";
import type { ControlPlaneFacts } from "./control-plane";
import type { Budget, Node, Pod } from "./objects";
import type { Sample } from "./readings";
import type { Ledger } from "./records/journal";
import type { Request } from "./records/pool-record";
import type { Status } from "./status";

export interface ObservedMachine {
  /** Its `machineKey`. */
  readonly key: string;
  /** The `GroupSet.id`. */
  readonly set: string;
  readonly group: string;
  readonly instance: Instance;
  /** Absent until it has joined. */
  readonly node?: Node;
  /** When this run first saw it. Absent if it was there at the start. */
  readonly appearedAt?: number;
  /** Who has had it terminated. */
  readonly terminatedBy?: "us" | "others";
}

export function setOf({ set }: ObservedMachine): string {
  return set;
}

export function zoneOf({ instance }: ObservedMachine): string {
  return instance.zone;
}

/** The groups that share one size: one, or on a managed service one for each revision. */
export interface GroupSet {
  /** The `GroupSpec.id`. */
  readonly id: string;
  readonly groups: readonly [Group, ...Group[]];
  /** It has left the config, and goes to zero. */
  readonly retiring: boolean;
  readonly ledger: Ledger;
  readonly machines: Collection<ObservedMachine>;
  /** How many machines have appeared in this run. */
  readonly launched: number;
}

/** A Node of the pool that belongs to no instance in its groups, and did so, is down, or has a mark of ours. */
export interface OrphanNode {
  readonly node: Node;
  /** Since when the cloud confirms that its machine is off. */
  readonly offSince?: number;
  /** This run has seen it belong to an instance. */
  readonly wasMember: boolean;
  /** When this run first saw it without one. */
  readonly since: number;
  /** It is marked as terminating, and a new machine has its id. */
  readonly superseded: boolean;
}

export interface EvictionCount {
  readonly count: number;
  /** When the last one was sent. */
  readonly at: number;
}

export interface UnansweredHandover {
  readonly pool: string;
  readonly write: "hand-over" | "take-back";
}

/** The evictions of every pool that this process drives in the cluster. */
export interface Evictions {
  /** `accepted`: it is leaving, whatever the cache shows. `sent`: it may be, since no answer has come. */
  stateOf(pod: Pod): "sent" | "accepted" | undefined;
  /** By workload key or budget name. A new object comes back after any change to `stateOf` for its pods. */
  of(key: string): EvictionCount | undefined;
  /** The keys for which `of` has changed. */
  readonly changes: ChangeLog;
  /** Room that was taken from the budget, or refused, and that its cached status does not show yet. */
  unseen(budget: Budget, now: number): { readonly count: number; readonly until: number } | undefined;
  /** Its workload has put pods back on the cordoned node again and again. */
  keepsComingBack(pod: Pod): boolean;
  /** By pod UID: writes that may have taken effect, since no answer has come. */
  readonly unansweredHandovers: ReadonlyMap<string, UnansweredHandover>;
  /** The server's words, if it has forbidden the pod's handover. */
  handoverRefusalOf(pod: Pod): string | undefined;
  /** When the namespace's ReplicaSets will have had the quota of the last loose pod that left. */
  quotaFreedAt(namespace: string): number | undefined;
}

export interface HookResult {
  readonly state: "running" | "passed" | "failed";
  /** The words of the last attempt that did not pass. */
  readonly output?: string;
}

export interface Snapshot {
  readonly now: number;
  /** For how long, in all, this run could not see the cluster or the cloud. */
  readonly unobservedMs: number;
  readonly cluster: ClusterState;
  readonly sets: readonly GroupSet[];
  /** Those of all sets, by `machineKey`. */
  readonly machines: Collection<ObservedMachine>;
  /** When the read behind `sets` began, and for how long after a write a read may be stale. */
  readonly cloud: { readonly readAt: number; readonly staleMs: number };
  /** By name: the Nodes of other pools, of parked machines, and of none. */
  readonly otherNodes: Collection<Node>;
  readonly orphanNodes: readonly OrphanNode[];
  /** Those with the pool's label whose providerID is missing, or means nothing to its cloud. */
  readonly unmatchedNodes: readonly Node[];
  readonly request?: Request;
  /** Only during a run on a control-plane pool. */
  readonly controlPlane?: ControlPlaneFacts;

  /** By name: the latest reading of each of `rollout.checks`. Only during a run. */
  readonly samples?: ReadonlyMap<string, Sample>;

  readonly evictions: Evictions;
  /** By the action's id. */
  readonly hooks: ReadonlyMap<string, HookResult>;
  /** By `actionKey`: why a call keeps failing. */
  readonly failingCalls: ReadonlyMap<string, string>;
  /** By node name: the resourceVersion on which a cordon was sent that got no answer. */
  readonly unansweredCordons: ReadonlyMap<string, string>;
  /** A call to the cloud is under way. */
  readonly busy: boolean;
  /** A call that no retry can help, or a guard's objection. Each shows in one snapshot. */
  readonly fatal?: string;

  /** The other pools that this process drives, or has driven, in the cluster. */
  readonly peers: readonly Status[];
  /** Pools that have drain marks on nodes, and no live run. */
  readonly deadPools: ReadonlySet<string>;
}
