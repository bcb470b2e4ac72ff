import type { Selector } from "./placement";

/** A number of nodes, or a share of them. */
export type Amount = number | `${number}%`;

/** Credentials are named by their environment variable, so that none is stored. */
export type Hook = { readonly timeoutMs: number } & (
  { readonly command: readonly string[] } | { readonly url: string; readonly tokenEnv?: string }
);

/** One entry of `rollout.checks`. */
export interface RolloutCheck {
  /** Unique in its pool. */
  readonly name: string;
  /** Plain JSON that only the driver of its `kind` understands. It holds no credential. */
  readonly source: { readonly kind: string; readonly [key: string]: unknown };
  readonly min?: number;
  readonly max?: number;
  readonly intervalMs: number;
  /** This many failing readings in a row fail the check. */
  readonly failures: number;
  /** For one reading. */
  readonly timeoutMs: number;
  /** The nodes that its query names. It is excused for having no data while they serve nothing. */
  readonly needs?: readonly ("oldNodes" | "newNodes")[];
}

export interface MaintenanceWindow {
  /** When it opens, as five cron fields. */
  readonly schedule: string;
  readonly durationMs: number;
  readonly timeZone: string;
}

export interface Notifications {
  readonly urlEnv: string;
  readonly format: "slack" | "json";
}

export interface IgnoreEntry {
  readonly code: string;
  /** As `Finding.objects` lists them. Absent: every object. */
  readonly object?: string;
  readonly reason?: string;
}

/** How a pool rolls, with every default filled in. The config reference explains each setting. */
export interface RolloutSettings {
  /** One of those in `strategies/registry.ts`. */
  readonly strategy: string;
  readonly maxSurge: Amount;
  readonly maxUnavailable: Amount;
  readonly joinTimeoutMs: number;
  readonly drainTimeoutMs: number;
  /** Absent: as `drainTimeoutMs`. */
  readonly recoveryTimeoutMs?: number;
  readonly volumeTimeoutMs: number;
  readonly jobWaitMs: number;
  readonly soakMs: number;
  /** For balancers that the cloud driver cannot see: how long they take to admit or drop a node. */
  readonly loadBalancerDelayMs: number;
  readonly leaseDurationMs: number;
  /** Counted from the start of `pulumi up`, across pools. */
  readonly maxDurationMs?: number;
  readonly onFailure: "stop" | "rollback";
  readonly onNoCapacity: "stop" | "drain-first";
  readonly unmanagedPods: "block" | "delete";
  readonly emptyDir: "delete" | "block";
  readonly localVolumes: "block" | "delete";
  /** Pods that are not Ready and that their budget protects all the same. */
  readonly unhealthyPods: "block" | "delete";
  readonly singleReplica: "evict" | "scale-up";
  /** Absent: `evict`. */
  readonly podMoves?: "evict" | "handover";
  /** A node must be named here or match one of the selectors. */
  readonly only?: { readonly names: readonly string[]; readonly selectors: readonly Selector[] };
  readonly waves: boolean;
  readonly oneZoneAtATime: boolean;
  /** Of the whole cluster's nodes. */
  readonly maxUnreadyNodes?: Amount;
  /** Nodes being drained at once, over all pools that roll side by side. */
  readonly maxClusterDrains?: number;
  readonly windows: readonly MaintenanceWindow[];
  readonly hooks: { readonly afterJoin?: Hook; readonly beforeDrain?: Hook; readonly beforeTerminate?: Hook };
  /** Absent: `DEFAULT_CONCURRENT_HOOKS`. */
  readonly maxConcurrentHooks?: number;
  /** Absent where there is none. */
  readonly checks?: readonly RolloutCheck[];
  readonly repair: boolean;
  readonly repairAfterMs: number;
  readonly repairMaxUnhealthy: Amount;
  /** Leave the pool alone: drift and blockers only warn. */
  readonly hold: boolean;
  readonly pauseAfter: boolean;
  readonly pauseTimeoutMs: number;
  /** Codes of findings that neither block nor show. */
  readonly ignore: readonly string[];
  /** The entries of `rollout.ignore` that name an object or give a reason. Absent where there is none. */
  readonly ignoreEntries?: readonly IgnoreEntry[];
  /** Codes of warnings that block. Absent where there is none. */
  readonly blockOn?: readonly string[];
  /** The clusters that take each version first. Absent where there is none. */
  readonly follows?: readonly { readonly cluster: ClusterRef; readonly bakeMs: number }[];
  /** Members of a tuple, or a control plane's version, that do not wait for those. */
  readonly skipFollowsFor?: readonly string[];
  readonly notify?: Notifications;
  readonly inPlace: { readonly mirror?: string; readonly image?: string };
}

/** How to reach a cluster. It names where credentials are, and never holds one. */
export interface ClusterRef {
  /** A path. Absent: `KUBECONFIG`, then `~/.kube/config`. */
  readonly kubeconfig?: string;
  readonly context?: string;
  /** Use the service account of the pod that this process runs in. */
  readonly inCluster?: boolean;
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

/** How long the cluster or the cloud may fail before a run gives up. */
export const OUTAGE_TIMEOUT = 5 * MINUTE;

/** A run-once pod that has run for this long is not about to finish. */
export const LONGEST_RUN = 24 * HOUR;

export const DEFAULT_CONCURRENT_HOOKS = 10;

/** With these limits, all of a pool's checks fit into its records. */
export const MOST_CHECKS = 20;
export const LONGEST_CHECK_NAME = 63;

export const DEFAULT_SETTINGS: RolloutSettings = {
  strategy: "surge",
  maxSurge: "10%",
  maxUnavailable: 0,
  joinTimeoutMs: 15 * MINUTE,
  drainTimeoutMs: 30 * MINUTE,
  volumeTimeoutMs: 10 * MINUTE,
  jobWaitMs: 10 * MINUTE,
  soakMs: 0,
  loadBalancerDelayMs: 0,
  leaseDurationMs: 15 * SECOND,
  onFailure: "stop",
  onNoCapacity: "stop",
  unmanagedPods: "block",
  emptyDir: "delete",
  localVolumes: "block",
  unhealthyPods: "block",
  singleReplica: "evict",
  waves: false,
  oneZoneAtATime: false,
  windows: [],
  hooks: {},
  repair: true,
  repairAfterMs: 5 * MINUTE,
  repairMaxUnhealthy: "20%",
  hold: false,
  pauseAfter: false,
  pauseTimeoutMs: 4 * HOUR,
  ignore: [],
  inPlace: {},
};

export function countOf(amount: Amount, total: number, rounding: "up" | "down"): number {
  if (typeof amount === "number") return amount;
  const exact = (Number.parseFloat(amount) * total) / 100;
  return rounding === "up" ? Math.ceil(exact) : Math.floor(exact);
}

/** A total shared out evenly over groups; the first ones take the remainder. */
export function shareOf(total: number, index: number, groups: number): number {
  return Math.floor(total / groups) + (index < total % groups ? 1 : 0);
}

export function recoveryTimeoutOf({ recoveryTimeoutMs, drainTimeoutMs }: RolloutSettings): number {
  return recoveryTimeoutMs ?? drainTimeoutMs;
}

/** The canary is watched for a while after its pods have moved, with one new machine and its old node kept. */
export function watchesCanary({ soakMs, checks }: RolloutSettings): boolean {
  return soakMs > 0 || checks !== undefined;
}
