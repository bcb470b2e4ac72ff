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
import { inspect } from "../../engine/preflight";
import type { Timings } from "../../engine/simulation";
import { observedTimings } from "../../engine/simulation/forecast/timings";
import { Omissions } from "./omissions";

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
}

/** A pool's name goes into a label, and into the names of its record and its Lease. */
function withUsableName(pool: FoundPool): FoundPool {
  if (/^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$/.test(pool.name)) return pool;
  const words = pool.name.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return { ...pool, name: [...words, contentHash(pool.name)].join("-").slice(-40).replace(/^-/, "") };
}

export async function readSource(capture: Capture, question: Question, timeScale: number): Promise<Source> {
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
  return {
    state: first.state,
    takenAt: capture.takenAt,
    diffs,
    timings: observedTimings(first, { grainMs: 50 }),
    behindOperators,
    omissions: new Omissions(capture),
    seconds: (ms) => Math.round(ms / timeScale) / SECOND,
  };
}
