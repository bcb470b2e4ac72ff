import type { Hold, Release } from "./records/journal";
import type { Snapshot } from "./snapshot";
import type { PoolSpec } from "./spec";
import type { Status } from "./status";

/** The desired state that follows from the spec and the rollout's phase. Every kind of run is one of these. */
export interface Goal {
  readonly release: Release;
  readonly direction: "forward" | "back" | "stop";
  /** Which revisions leave: all but the release's, none, or one. */
  readonly replaces: "all" | "none" | { readonly revision: string };
  readonly repairs: boolean;
  /** Whether groups are brought to the sizes in the config even if working nodes must go for that. */
  readonly resizes: boolean;
  /** Which drains may begin. Those in flight go on regardless. */
  readonly admits: "all" | "broken" | "none";
  /** Only when stopping: the revision whose surge is given back, and what may be done for that. */
  readonly givesBack?: {
    readonly revision?: string;
    readonly movesPods: boolean;
    readonly finishesDrains: boolean;
  };
  readonly hold?: Hold;
}

/** What every part of the planner is given. */
export interface PlanInput {
  readonly spec: PoolSpec;
  readonly snapshot: Snapshot;
  readonly status: Status;
  readonly goal: Goal;
}
