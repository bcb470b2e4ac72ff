import type { PoolSpec, Target } from "../spec";

/** A target together with the template that launches it, by group id. */
export interface Release extends Target {
  readonly templates: Readonly<Record<string, string>>;
}

/** Our account of one group's size while we are changing it. */
export interface Ledger {
  /** The size without our surge. */
  readonly base: number;
  /** The desired size that the cloud should report. */
  readonly expected: number;
  /** A change that reads have not confirmed yet: the desired size is somewhere from `from` to `expected`. */
  readonly doubt?: { readonly from: number; readonly since: number };
  /** An adopted group's own maximum, and what we raised it to. */
  readonly max?: { readonly own: number; readonly raised: number };
}

export interface Displacement {
  /** The node that it was last moved off. */
  readonly node: string;
  /** Replicas that were not Ready before we touched it. */
  readonly tolerated: number;
  /** Apart from those, replicas that fitted nowhere. The surge may house them, but only while it lasts. */
  readonly unplaced?: number;
  /** Its pod count then. Stands in where the controller's replica count is unknown, and shows growth where not. */
  readonly pods: number;
  /** A run towards another revision left it short, so replacing that run's nodes may be its cure. */
  readonly inherited?: boolean;
}

/** A rollout that has begun and not ended. */
export interface Run {
  readonly revision: string;
  readonly startedAt: number;
  /** The node whose pods try the revision. */
  readonly canary?: string;
  /** Earlier canaries that proved nothing, since none of their pods landed on the revision. */
  readonly inconclusive?: readonly string[];
  /** The revision has carried moved pods, through the soak. */
  readonly trusted?: boolean;
  /** When the present stretch of the soak began, and whether any has. */
  readonly soakingSince?: number;
  readonly soaked?: boolean;
  /** Nodes that have been replaced or upgraded so far. */
  readonly replaced?: number;
  /** How many machines each zone had at the start, where a group spans zones. */
  readonly zoneSizes?: Readonly<Record<string, number>>;
  /** By workload key. Those that have recovered are dropped, to keep the record small. */
  readonly displaced: Readonly<Record<string, Displacement>>;
}

export interface Hold {
  readonly revision: string;
  readonly reason: string;
  readonly at: number;
  /** What is still to do: give back the surge, or take the pool back. Absent once that is done. */
  readonly undo?: "stop" | "abort" | "rollback";
  /** False where an operator placed the hold. Release 0.1.0 did not store it: ask `isFailure`. */
  readonly failed?: boolean;
}

/** Whether the revision is held because it failed, and not because an operator stopped it. */
export function isFailure({ failed, reason }: Hold): boolean {
  return failed ?? !/^(aborted|rolled back) by /.test(reason);
}

/** The change of the stack's config that turned a pool to its release. */
export interface Change {
  readonly id: string;
  readonly at: number;
  /** When the change before it reached this pool. An id comes back when a config does, and this tells the two apart. */
  readonly previousAt?: number;
}

/** A pool's progress, kept in the cluster. Only the holder of the pool's Lease writes it. */
export interface Journal {
  readonly format: 1;
  /** As of the last run, so that commands need no checkout. */
  readonly spec: PoolSpec;
  /** The latest release that a run set out for. */
  readonly release?: Release;
  /** The release to go back to. */
  readonly previous?: Release;
  /** Absent where release 0.1.0, or a run outside `pulumi up`, turned the pool to `release`. */
  readonly change?: Change;
  /** The revision of the last rollout that reached every node. */
  readonly completed?: string;
  readonly run?: Run;
  readonly hold?: Hold;
  /** Left by a run that stopped short of this release, for the next one: the workloads that were not back. */
  readonly stopped?: Pick<Run, "displaced"> & { readonly held: boolean };
  readonly ledgers: Readonly<Record<string, Ledger>>;
  /** Medians that earlier rollouts measured. */
  readonly timings?: {
    readonly bootMs?: number;
    readonly terminateMs?: number;
    readonly podStopMs?: number;
    /** By workload key, for the few whose pods take far longer than that. */
    readonly slowStopsMs?: Readonly<Record<string, number>>;
  };
}
