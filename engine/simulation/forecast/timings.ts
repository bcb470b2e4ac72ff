// How long things will take, going by how long they took.
import type { Pod } from "../../domain/objects";
import { classify, deadlineOf, isJobPod, mayFinish } from "../../pods/classify";
import { isStuckTerminating } from "../../pods/drain";
import { allowsNothing, hasOperator } from "../../pods/operators";
import type { Timings } from "..";
import { MINUTE, SECOND } from "../../domain/settings";
import type { PoolDiff } from "../../domain/pool-diff";
import type { Journal } from "../../domain/records/journal";
import type { Guess } from "../../report/pool-plan";
import { bootTimes, meanOf, usualStart } from "./samples";

const USUAL_BOOT_MS = 90 * SECOND;
const USUAL_POD_START_MS = 10 * SECOND;
const USUAL_UPGRADE_MS = 45 * SECOND;
/** The share of `drainTimeout` that something of unknown length may take. */
const IN_TIME = 0.9;
const MOST_SAMPLES = 50;
/** What controllers, the scheduler and the API server add to a start. */
const CONTROL_PLANE_MS = 100;

/** A long grace period is no hint: ingress controllers and databases ask for minutes, and stop in seconds. */
function guessedStop(startMs: number): number {
  return Math.min(startMs / 4, 10 * SECOND);
}

/** A download and a restart take no longer on a machine that boots slowly. Only a sandbox boots in less time. */
function guessedUpgrade(bootMs: number): number {
  return bootMs < USUAL_UPGRADE_MS ? bootMs / 2 : USUAL_UPGRADE_MS;
}

/**
 * How long a pod goes on. Run-once pods get all of `jobWait`, and are then evicted. One that may not be evicted
 * is taken to finish just in time, as its finding says, so that the plan's "or less" holds.
 */
function runTime(pod: Pod, { state, now, spec: { settings } }: PoolDiff): number {
  if (!isJobPod(pod)) return Infinity;
  const untilDeadline = Math.max(0, deadlineOf(pod) - Math.max(now, pod.readyAt ?? now));
  if (!mayFinish(pod)) return untilDeadline;
  const { jobWaitMs, drainTimeoutMs } = settings;
  const { kind } = classify(pod, state, { settings, inPlace: false }, now);
  if (kind === "protected" || kind === "unmanaged-job")
    return Math.min(untilDeadline, IN_TIME * drainTimeoutMs);
  const hasBudget = state.budgetKeysOf(pod).length > 0;
  return Math.min(untilDeadline, hasBudget ? Math.min(jobWaitMs, drainTimeoutMs / 2) : Infinity);
}

/** For how long a drain waits for a pod that runs for `runMs`. An operator that keeps its budget closed moves it. */
function waitFor(pod: Pod, runMs: number, { state, now, spec: { settings } }: PoolDiff): number {
  const { kind } = classify(pod, state, { settings, inPlace: false }, now);
  if (kind === "evict" || (hasOperator(pod) && state.budgetsOf(pod).some(allowsNothing))) return 0;
  return Math.min(runMs, settings.drainTimeoutMs, kind === "job" ? settings.jobWaitMs : Infinity);
}

export interface Sources {
  /** Times are rounded to this, so that more happens in the same instant. */
  readonly grainMs: number;
  /** What rollouts have measured. */
  readonly measured?: Journal["timings"];
}

export interface ObservedTimings extends Timings {
  /** The guesses that have been asked for so far. */
  readonly guesses: ReadonlyMap<Guess["step"], number | undefined>;
}

/**
 * A cluster keeps no trace of how long things take to stop. Until a rollout has measured that, it is guessed
 * from how long they take to start.
 */
export function observedTimings(diff: PoolDiff, { grainMs, measured = {} }: Sources): ObservedTimings {
  const { state, now } = diff;
  const round = (ms: number): number => Math.round(ms / grainMs) * grainMs;
  const guesses = new Map<Guess["step"], number | undefined>();
  const guess = (step: Guess["step"], ms: number): number => {
    // Each pod has a guess of its own.
    guesses.set(step, step === "pod-stop" ? undefined : ms);
    return ms;
  };
  const drained = new Set(diff.departures.map(({ node }) => node?.name));
  const runOf = (pod: Pod): number => {
    const ms = runTime(pod, diff);
    const waitMs = mayFinish(pod) && drained.has(pod.node) ? waitFor(pod, ms, diff) : 0;
    if (waitMs > (guesses.get("run-once") ?? 0)) guess("run-once", waitMs);
    return ms;
  };
  const boots = bootTimes(diff);
  let launches = 0;
  const boot = round(meanOf(boots) ?? USUAL_BOOT_MS);
  const anyStart = usualStart(state.pods.values(), 20 * MOST_SAMPLES) ?? USUAL_POD_START_MS;
  const lag = round(CONTROL_PLANE_MS);
  const starts = new Map<string, number>();
  const startOf = ({ workload = "" }: Pod): number => {
    const ms =
      starts.get(workload) ??
      round(usualStart(state.podsByWorkload.get(workload), MOST_SAMPLES) ?? anyStart) + lag;
    starts.set(workload, ms);
    return ms;
  };
  // One that only lacks a node starts once it has one.
  const isStuck = (pod: Pod): boolean =>
    pod.createdAt < now &&
    state.pods.get(pod.uid)?.node !== undefined &&
    (pod.problem !== undefined || now - pod.createdAt > MINUTE + 2 * startOf(pod));
  // A run-once pod need not be Ready to be at work.
  const isAtWork = (pod: Pod): boolean => mayFinish(pod) || deadlineOf(pod) < Infinity;
  const stopOf = (pod: Pod): number => {
    const { slowStopsMs, podStopMs } = measured;
    const likely =
      slowStopsMs?.[pod.workload ?? ""] ?? podStopMs ?? guess("pod-stop", guessedStop(startOf(pod)));
    // Only what is certain may stall a dry run.
    const inTime = Math.min(round(likely), IN_TIME * diff.spec.settings.drainTimeoutMs);
    return Math.max(inTime, (pod.preStopSeconds ?? 0) * SECOND);
  };
  return {
    guesses,
    boot: () => round(boots[launches++ % boots.length] ?? guess("boot", boot)),
    terminate: () => round(measured.terminateMs ?? guess("shutdown", Math.min(boot / 4, MINUTE))),
    podStart: (pod) => (isStuck(pod) && !isAtWork(pod) ? Infinity : startOf(pod)),
    podStop: (pod) => (isStuckTerminating(pod, now) ? Infinity : stopOf(pod)),
    podRun: runOf,
    detach: () => round(Math.min(boot / 8, 15 * SECOND)),
    upgrade: () => round(measured.upgradeMs ?? guess("upgrade", guessedUpgrade(boot))),
  };
}
