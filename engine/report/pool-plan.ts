import type { Finding } from "../domain/findings";
import type { Outcome, Reason } from "../domain/progress";
import type { VersionTuple } from "../domain/spec";
import type { StrategyName } from "../strategies";

/** What a rollout will do to one pool. Its JSON form is public: add fields, never change one. */
export interface PoolPlan {
  readonly pool: string;
  readonly verdict: "no-change" | "ready" | "blocked" | "held";
  readonly change: "none" | "create" | "upgrade" | "downgrade" | "replace" | "resize" | "repair" | "resume";
  readonly strategy: StrategyName;
  readonly from?: { readonly revision: string; readonly tuple?: VersionTuple };
  readonly to: { readonly revision: string; readonly tuple?: VersionTuple };
  readonly size: { readonly before: number; readonly after: number; readonly peak: number };
  /** As counts. */
  readonly maxSurge: number;
  readonly maxUnavailable: number;
  /** In the order that their drains start. */
  readonly nodes: readonly PlannedNode[];
  /** Outdated nodes that this run leaves. */
  readonly remaining: readonly string[];
  readonly workloads: readonly PlannedWorkload[];
  /** What the rollout waits for longest: a budget's name, or booting. */
  readonly pace?: { readonly kind: "budget" | "boot" | "pods" | "gate"; readonly name?: string };
  /** Absent where it is blocked. */
  readonly seconds?: number;
  readonly extraInstanceHours?: number;
  readonly outcome?: Outcome;
  /** Why a held pool is left alone. */
  readonly reason?: string;
  readonly findings: readonly Finding[];
}

export interface PlannedNode {
  readonly name: string;
  readonly zone: string;
  readonly reason: Reason;
  readonly pods: number;
  /** From the start of the pool's rollout. Absent where it is blocked. */
  readonly drainStartSeconds?: number;
  readonly doneSeconds?: number;
}

export interface PlannedWorkload {
  /** `Kind/namespace/name`. */
  readonly workload: string;
  readonly replicas: number;
  readonly podsMoved: number;
  readonly fewestReady: number;
  /** Absent: the implied budget. */
  readonly budget?: string;
}
