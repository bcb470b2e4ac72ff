import type { Finding } from "../domain/findings";
import type { Outcome, Reason } from "../domain/progress";
import type { VersionTuple } from "../domain/spec";
import type { StrategyName } from "../strategies";

/** What a rollout will do to one pool. Its JSON form is public: add fields, never change one. */
export interface PoolPlan {
  readonly pool: string;
  /** Equal for the pools of one cluster. */
  readonly cluster?: string;
  /** The cluster as people know it: the kubeconfig's context, or the API server's host. */
  readonly clusterName?: string;
  /** It leaves the stack, and all its nodes are drained. Its `change` is `resize`. */
  readonly removed?: true;
  readonly verdict: "no-change" | "ready" | "blocked" | "held";
  readonly change: "none" | "create" | "upgrade" | "downgrade" | "replace" | "resize" | "repair" | "resume";
  readonly strategy: StrategyName;
  readonly from?: { readonly revision: string; readonly tuple?: VersionTuple };
  readonly to: { readonly revision: string; readonly tuple?: VersionTuple };
  /** What differs between the two, apart from the tuple. */
  readonly changes?: readonly FieldChange[];
  readonly size: { readonly before: number; readonly after: number; readonly peak: number };
  /** On a managed service: how many provider pools are made, and those that are deleted once they are empty. */
  readonly providerPools?: { readonly made: number; readonly deleted: readonly string[] };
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
  /** The parts of that time that neither the cluster nor an earlier rollout shows. */
  readonly guesses?: readonly Guess[];
  /** When it begins, from the start of the stack's rollout. Absent: when the pool before it ends. */
  readonly startSeconds?: number;
  /** Why the rollout stops short in the dry run. It then has no time. */
  readonly stall?: string;
  /** Its pods that end up elsewhere. `to` is a pool, and absent for nodes of none. */
  readonly moves?: readonly { readonly to?: string; readonly pods: number }[];
  readonly extraInstanceHours?: number;
  readonly outcome?: Outcome;
  /** It had no dry run, and `seconds` is by the pace of the pools that had. */
  readonly unplayed?: true;
  /** Why a held pool is left alone. */
  readonly reason?: string;
  /** The revision that the config asks for, while the clusters that the pool follows keep it waiting. */
  readonly waiting?: {
    readonly revision: string;
    readonly tuple?: VersionTuple;
    readonly reason: string;
    /** ISO 8601. Absent: no time ends the wait. */
    readonly until?: string;
  };
  readonly findings: readonly Finding[];
  /** Only in the plan of a whole stack, for which that would save something. */
  readonly withHandover?: WithHandover;
}

/** The pool's plan if every pool had `podMoves: handover`, in which case none is blocked or stops. On a very large cluster it has no times. */
export interface WithHandover extends Pick<PoolPlan, "seconds" | "startSeconds"> {
  /** The workloads that go down in the plan itself, and would not. */
  readonly staysUp: readonly string[];
  /** The codes of the blockers that it would not have. */
  readonly lifts: readonly string[];
}

export interface Guess {
  /** `upgrade` is one node's upgrade in place. */
  readonly step: "boot" | "shutdown" | "upgrade" | "pod-stop" | "run-once";
  /** Absent for `pod-stop`, which differs from pod to pod. */
  readonly seconds?: number;
}

/** A config key, such as `instanceTypes` or `labels.team`. The values are absent where they are long or not known. */
export interface FieldChange {
  readonly field: string;
  readonly from?: string;
  readonly to?: string;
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
  /** Its pods run once or only hold room, so having none Ready is no outage. */
  readonly servesNothing?: true;
  /** It has so few only if a shrink takes other nodes than the plan's. */
  readonly possible?: true;
  /** For how long it has no Ready replica. Absent where it keeps one, never comes back, or the time is not known. */
  readonly downSeconds?: number;
  /** Absent: the implied budget. */
  readonly budget?: string;
  /** How each replacement comes to be available before its pod leaves. Absent: some pods are evicted first. */
  readonly movesBy?: "handover" | "scale-up";
  /** Why it is not handed over, where that is asked for. */
  readonly noHandover?: { readonly code: string; readonly reason: string };
}

/** What a preview prints where no pool changes. `plan --from` knows by it that the preview is of ours. */
export const NO_CHANGE_LINE = "noderoll: no node changes in";

/** A plan's times have one decimal. */
export function inSeconds(ms: number): number {
  return Math.round(ms / 100) / 10;
}
