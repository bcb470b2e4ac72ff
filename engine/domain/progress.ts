// What a rollout tells of itself: live, at its end, and afterwards.
import type { Outcome as CheckOutcome } from "./readings";
import type { VersionTuple } from "./spec";

/** Why a node leaves. */
export const REASONS = ["outdated", "drifted", "unhealthy", "never-joined", "requested", "surplus"] as const;
export type Reason = (typeof REASONS)[number];

export const STEPS = [
  // A new node: its machine is starting; its Node is not verified yet; it counts.
  "launching",
  "proving",
  "current",
  // An old node, in order. `standby` is drained and kept.
  "queued",
  "draining",
  "detaching",
  "standby",
  "upgrading",
  "terminating",
  "gone",
  // Outdated, and left alone.
  "skipped",
] as const;
export type Step = (typeof STEPS)[number];

/** Those that tell a reader most come first. */
export const WAIT_KINDS = [
  "gate",
  "hook",
  "volume",
  "budget",
  "workload",
  "cloud",
  "balancer",
  "boot",
  "pod",
] as const;

export const PHASES = ["rolling", "paused", "finishing", "stopping", "rolling-back"] as const;

/** A wait as people read it. */
export interface WaitReport {
  /** The node, or instance, that waits. Absent: the whole pool does. */
  readonly node?: string;
  readonly on: (typeof WAIT_KINDS)[number];
  /** Completes "waiting for ...", naming the object. */
  readonly what: string;
  /** The `qualifiedName` of the budget, or the key of the workload whose implied budget it is. */
  readonly budget?: string;
}

/** One of `rollout.checks` over a run. */
export interface CheckHistory {
  readonly name: string;
  readonly min?: number;
  readonly max?: number;
  /** The words of the latest reading. Absent while it has had none. */
  readonly text?: string;
  /** The same, of the latest that failed or was unknown. */
  readonly trouble?: string;
  /** Oldest first, in milliseconds from the run's start. Where some are left out, the worst are kept. */
  readonly readings: readonly (readonly [offset: number, outcome: CheckOutcome, value: number | null])[];
}

/** Published on the pool's Lease while a run holds it. */
export interface Progress {
  readonly pool: string;
  readonly revision: string;
  readonly phase: (typeof PHASES)[number];
  readonly startedAt: number;
  readonly done: number;
  readonly total: number;
  readonly leftMs?: number;
  /** Only nodes on their way in or out. */
  readonly nodes: readonly { readonly name: string; readonly step: Step; readonly since: number }[];
  readonly waits: readonly WaitReport[];
  /** With their latest readings only. */
  readonly checks?: readonly CheckHistory[];
}

/**
 * `complete`: every node is on the revision, and every displaced workload is as healthy as it was.
 * `partial`: some nodes were left out on purpose. `held`: the pool was left alone.
 * `incomplete`: time ran out, and the next run carries on.
 */
export type Outcome = "complete" | "partial" | "held" | "incomplete";

export interface Summary {
  readonly pool: string;
  readonly outcome: Outcome;
  /** Why it is not complete. */
  readonly reason?: string;
  readonly revision: string;
  readonly tuple?: VersionTuple;
  readonly nodes: number;
  readonly outdated: number;
  readonly added: number;
  readonly removed: number;
  readonly upgradedInPlace: number;
  /** However they were moved. */
  readonly podsEvicted: number;
  /** Those of them whose replacement was available first. Absent: none. */
  readonly podsHandedOver?: number;
  readonly peakInstances: number;
  readonly seconds: number;
}

export interface Notice {
  readonly event: "start" | "stall" | "failure" | "completion";
  readonly pool: string;
  readonly revision: string;
  readonly message: string;
}

/** A pool's last run that moved a node. Offsets are milliseconds from `startedAt`. */
export interface History {
  readonly pool: string;
  readonly from?: VersionTuple;
  readonly to?: VersionTuple;
  readonly revision: string;
  readonly startedAt: number;
  readonly durationMs: number;
  readonly result: Outcome | "failed" | "running";
  readonly message?: string;
  readonly peakInstances: number;
  readonly podsEvicted: number;
  readonly podsHandedOver?: number;
  readonly checks?: readonly CheckHistory[];
  readonly nodes: readonly NodeHistory[];
  readonly workloads: readonly WorkloadHistory[];
  /** Wall time, shared out among what was being waited for. */
  readonly waitedMs: Readonly<Partial<Record<WaitReport["on"], number>>>;
  /** The same, by `WaitReport.budget`. */
  readonly budgetWaitedMs: Readonly<Record<string, number>>;
  /** Rows dropped so that the record fits its ConfigMap. */
  readonly omitted?: { readonly nodes: number; readonly workloads: number };
}

export interface NodeHistory {
  readonly name: string;
  readonly zone: string;
  /** Absent for a new node. */
  readonly reason?: Reason;
  readonly steps: readonly (readonly [offset: number, step: Step])[];
  /** In a rollout of several runs: none has told of the node since this offset. */
  readonly until?: number;
}

export interface WorkloadHistory {
  readonly workload: string;
  readonly replicas: number;
  /** The fewest Ready replicas that its budget, real or implied, allows. */
  readonly floor: number;
  readonly budget?: string;
  readonly evicted: number;
  /** Those of `evicted` whose replacement was available first. Absent: none. */
  readonly handedOver?: number;
  readonly fewestReady: number;
  readonly ready: readonly (readonly [offset: number, count: number])[];
}

/** Stands for a managed control plane among the pools that go first. No pool's name has a space. */
export const MANAGED_CONTROL_PLANE = "the control plane";

export function describeEarlier(name: string): string {
  return name === MANAGED_CONTROL_PLANE ? name : `pool ${name}`;
}

/** How a turn in a stack ends. `waiting` is for an earlier ring, which a pool's `Summary` calls `incomplete`. */
export type TurnOutcome = Outcome | "waiting";

/** It keeps its version on purpose, as opposed to having run out of time. */
export function standsStill(outcome: TurnOutcome | undefined): boolean {
  return outcome === "held" || outcome === "waiting";
}

/** What an add-on waits for. */
export function describeUnfinished({ pool, outcome }: { pool: string; outcome: string }): string {
  return `${describeEarlier(pool)} ${outcome === "waiting" ? "waits for an earlier ring" : `is ${outcome}`}`;
}

/** The progress of a run that moves no node, and waits for this alone. */
export function cloudWait(
  run: Pick<Progress, "pool" | "revision" | "phase" | "startedAt" | "done">,
  what: string,
): Progress {
  return { ...run, total: run.done, nodes: [], waits: [{ on: "cloud", what }] };
}
