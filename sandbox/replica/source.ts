// The cluster to copy, as its plan sees it.
import type { Capture } from "../../engine/capture/capture";
import { stackOf } from "../../engine/capture/plan";
import type { Question } from "../../engine/capture/plan";
import type { FoundPool } from "../../engine/capture/pools";
import { diffPool } from "../../engine/controller/run";
import type { ClusterState } from "../../engine/domain/cluster-state";
import type { PoolDiff } from "../../engine/domain/pool-diff";
import { contentHash } from "../../engine/domain/revision";
import { SECOND } from "../../engine/domain/settings";
import type { RolloutSettings } from "../../engine/domain/settings";
import { inspect } from "../../engine/preflight";
import type { Timings } from "../../engine/simulation";
import { observedTimings } from "../../engine/simulation/forecast/timings";
import { Omissions } from "./omissions";

export interface Pace {
  /** How many times faster than in the forecast nodes boot, and pods start, run and stop. */
  readonly timeScale: number;
  /** Those that the replica will be rolled with. @default the question's */
  readonly settings?: RolloutSettings;
}

type TimeoutOf = (settings: RolloutSettings) => number;

export interface Source {
  readonly state: ClusterState;
  readonly takenAt: number;
  /** One for each pool that is replaced. */
  readonly diffs: readonly PoolDiff[];
  /** The forecast's. A captured pool has measured nothing, so they are the same for all. */
  readonly timings: Timings;
  /** As `PodDisruptionBudget/ns/name`, among other objects: those that the plan expects an operator to open. */
  readonly behindOperators: ReadonlySet<string>;
  readonly omissions: Omissions;
  /** A time in the source, as seconds in the sandbox. */
  seconds(ms: number): number;
  /** The same for a wait that has a timeout. If it outlasts that in the source, it does in the sandbox. */
  waitSeconds(ms: number, timeoutOf: TimeoutOf): number;
}

/** A timeout counts from when the rollout sees the wait, which on a busy machine is later than it began. */
const PAST_TIMEOUT = 15 * SECOND;

/** A pool's name goes into a label, and into the names of its record and its Lease. */
function withUsableName(pool: FoundPool): FoundPool {
  if (/^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$/.test(pool.name)) return pool;
  const words = pool.name.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return { ...pool, name: [...words, contentHash(pool.name)].join("-").slice(-40).replace(/^-/, "") };
}

export async function readSource(
  capture: Capture,
  question: Question,
  { timeScale, settings = question.settings }: Pace,
): Promise<Source> {
  const stack = stackOf(capture, {
    ...question,
    pools: question.pools.map(withUsableName),
    otherPools: question.otherPools?.map(withUsableName),
  });
  const diffs: PoolDiff[] = [];
  const behindOperators = new Set<string>();
  for (const { spec, env } of stack) {
    const diff = await diffPool(spec, env);
    diffs.push(diff);
    for (const { code, objects } of (await inspect(diff, env, { readOnly: true })).findings)
      if (code === "operator-budget") for (const object of objects) behindOperators.add(object);
  }
  const [first] = diffs;
  if (!first) throw new Error("a replica needs a pool to replace");
  const seconds = (ms: number): number => Math.round(ms / timeScale) / SECOND;
  return {
    state: first.state,
    takenAt: capture.takenAt,
    diffs,
    timings: observedTimings(first, { grainMs: 50 }),
    behindOperators,
    omissions: new Omissions(capture),
    seconds,
    waitSeconds: (ms, timeoutOf) =>
      ms > timeoutOf(question.settings)
        ? Math.max(seconds(ms), (timeoutOf(settings) + PAST_TIMEOUT) / SECOND)
        : seconds(ms),
  };
}
