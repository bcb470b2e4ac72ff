import type { Labels, Node } from "./objects";
import type { ClusterState } from "./cluster-state";
import type { Group, ImageFacts, Instance, MachineType } from "./cloud";
import type { Reason } from "./progress";
import type { Journal } from "./records/journal";
import type { PoolSpec, Target } from "./spec";

/** A machine of the pool. */
export interface Machine {
  /** The `GroupSpec.id`. On a managed service that is its set's. */
  readonly group: string;
  readonly instance: Instance;
  /** Absent until it has joined. */
  readonly node?: Node;
}

export interface Departure extends Machine {
  readonly reason: Reason;
}

/** Whether to assume the most or the least that a new node may offer. */
export type Estimate = "most" | "least";

/** What the cloud says of the machines that are about to be launched. */
export interface LaunchFacts {
  /** A new machine is of one of these. */
  readonly types?: readonly MachineType[];
  /** For an adopted group: the settings in its old and new templates. */
  readonly templates?: { readonly from: Labels; readonly to: Labels };
  /** Why the cloud could not be asked. */
  readonly unread?: string;
}

/** One read-only look at a pool, through the planner's eyes. Preflight and the forecast start from it. */
export interface PoolDiff {
  /** With group ids and templates filled in as far as they are known. */
  readonly spec: PoolSpec;
  readonly state: ClusterState;
  readonly now: number;
  readonly journal?: Journal;
  /** Those that exist. */
  readonly groups: readonly Group[];
  readonly target: Target;
  /** What most of the other nodes run. */
  readonly previous?: Target;
  /** Absent where today's nodes show what new ones will be like. */
  readonly launch?: LaunchFacts;
  /** As the cloud has just described it. Absent where `target.image` is the journal's, which may be out of date. */
  readonly describedImage?: ImageFacts;
  /** See `ProviderPools.nameLabels`. */
  readonly nameLabels?: readonly string[];
  /** @default "most", so that a doubt never blocks */
  readonly estimate?: Estimate;
  /** Without the terminating ones. */
  readonly machines: readonly Machine[];
  /** Machines that will be drained, in the planner's order of preference. */
  readonly departures: readonly Departure[];
  /** Machines that a shrink takes instead of one of those, if their run-once pods have ended by then. */
  readonly alternates?: readonly Machine[];
  /** Outdated or broken machines that this run leaves, and why. */
  readonly skipped: readonly (Machine & { readonly why: string })[];
  /** Nodes of the pool that match no machine, while some machine seems to have no Node. */
  readonly unmatched?: readonly Node[];
  /** The size at the end, for each of `spec.groups`. */
  readonly sizes: readonly number[];
  readonly maxSurge: number;
  readonly maxUnavailable: number;
  /** Why the pool is left alone. */
  readonly held?: string;
  /** Ids of the groups whose own repair `pulumi up` turns off, with or without `needsRun`. */
  readonly repairsToTakeOver?: readonly string[];
  /** Only on a managed service. */
  readonly providerPools?: {
    /** Ids of the sets that have no group of the target's revision. */
    readonly missing: readonly string[];
    /** Names of the provider pools that are deleted if the run completes. */
    readonly leaving: readonly string[];
  };
  /** Whether a run would change anything. */
  readonly needsRun: boolean;
}

/** How many nodes are on their way out at once. */
export function windowOf({ maxSurge, maxUnavailable }: PoolDiff): number {
  return Math.max(1, maxSurge, maxUnavailable);
}
