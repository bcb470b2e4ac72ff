// The planner's whole input: where to go (the course) and how things stand (the world).
import type { ClusterState } from "../domain/cluster-state";
import type { ControlPlaneFacts } from "../checks/control-plane";
import { Returns } from "../drain/returns";
import type { Group, Instance } from "../ports/cloud";
import type { Progress } from "../domain/progress";
import type { Ledger, Release, Run } from "../domain/records/journal";
import type { PoolSpec } from "../domain/spec";

export interface Course {
  readonly spec: PoolSpec;
  readonly release: Release;
  readonly phase: Progress["phase"];
  /** Which revisions leave: all but the release's, none, or one. */
  readonly replaces: "all" | "none" | { readonly revision: string };
  readonly repairs: boolean;
  /** Which departures may begin. Those in flight go on regardless. */
  readonly admits: "all" | "broken" | "none";
  /** Set while winding down: the revision whose surge is given back, and whether pods may move for that. */
  readonly givesBack?: {
    readonly revision?: string;
    readonly movesPods: boolean;
    readonly finishesDrains?: boolean;
  };
  /** Groups that go to zero. With `only`, the pool's other groups are left as they are. */
  readonly retiring: { readonly groups: ReadonlySet<string>; readonly only: boolean };
}

/** What this run has seen and done. Losing it costs time, never safety. */
export interface Memory {
  readonly startedAt: number;
  /** By `machineKey`: when each instance that was not there at the start first showed. */
  readonly appeared: Map<string, number>;
  /** By `machineKey`: instances that we have asked the cloud to terminate. */
  readonly terminated: Set<string>;
  /** By `machineKey`: instances with no Node that we are about to terminate. One that joins meanwhile is no capacity. */
  readonly doomed: Set<string>;
  /** By `machineKey`: new instances that failed. */
  readonly failed: Set<string>;
  /** Node UIDs. */
  readonly proven: Set<string>;
  readonly seenNodes: Set<string>;
  /** Provider ids of machines that the cloud has confirmed off, with the time. */
  readonly off: Map<string, number>;
  /** UIDs of pods whose eviction was accepted, until the cache shows them gone. */
  readonly evicted: Set<string>;
  /** Room that we took from a budget, or were refused, and that its cached status does not show yet. */
  readonly spent: Map<string, { resourceVersion: string; count: number; until: number }>;
  /** By workload key and by budget name. */
  readonly evictions: Map<string, { count: number; at: number }>;
  readonly returns: Returns;
  /** By `hookKey`. */
  readonly hooksPassed: Set<string>;
  readonly baseline: Baseline;
}

/** How the cluster was before the run, so that old troubles are not laid at a new node's door. */
export interface Baseline {
  /** Keys of the taints on the pool's old nodes. Absent when it had none to learn from. */
  readonly usualTaints?: ReadonlySet<string>;
  readonly brokenDaemonSets: ReadonlySet<string>;
  /** Workloads whose one pod serves a fail-closed webhook. */
  readonly critical: ReadonlySet<string>;
  /** By workload key: how many of its pods fitted nowhere. */
  readonly unplaced: ReadonlyMap<string, number>;
  /** An earlier run left workloads short. */
  readonly inherits?: boolean;
  /** The node that this process runs on. */
  readonly ownNode?: string;
}

export interface World {
  readonly now: number;
  readonly state: ClusterState;
  readonly groups: readonly Group[];
  readonly instanceIdOf: (providerId: string) => string | undefined;
  /** One for each of `groups`. */
  readonly ledgers: ReadonlyMap<string, Ledger>;
  readonly run: Run;
  /** Whether the pool has ever been complete. Until then, nodes that never joined are simply retried. */
  readonly established: boolean;
  readonly memory: Memory;
  /** Only during a run on a control-plane pool. */
  readonly controlPlane?: ControlPlaneFacts;
}

export function machineKey({ id, incarnation }: Instance): string {
  return incarnation ? `${id}#${incarnation}` : id;
}

export function newMemory(startedAt: number, baseline: Baseline): Memory {
  return {
    startedAt,
    appeared: new Map(),
    terminated: new Set(),
    doomed: new Set(),
    failed: new Set(),
    proven: new Set(),
    seenNodes: new Set(),
    off: new Map(),
    evicted: new Set(),
    spent: new Map(),
    evictions: new Map(),
    returns: new Returns(),
    hooksPassed: new Set(),
    baseline,
  };
}
