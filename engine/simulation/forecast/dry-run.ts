// The real controller, run against a model: each pool at its turn, in one world for each cluster.
import { runRollout } from "../../controller/run";
import { UserError } from "../../domain/errors";
import type { Finding } from "../../domain/findings";
import { windowOf } from "../../domain/pool-diff";
import type { PoolDiff } from "../../domain/pool-diff";
import type { History, Outcome } from "../../domain/progress";
import { HOUR } from "../../domain/settings";
import { readHistory } from "../../ports/records";
import { spareRoomBlockers } from "../../preflight";
import type { Guess } from "../../report/pool-plan";
import type { Planner } from "../../rollout/plan";
import { StuckError, VirtualClock } from "..";
import { sparingPlanner } from "../checks";
import { silentHost } from "../host";
import { Allowance } from "./allowance";
import type { WorkLimits } from "./allowance";
import { Measurements } from "./measurements";
import type { Observations } from "./measurements";
import { removePool } from "./removal";
import { ModelledCluster } from "./seed";
import type { Stage } from "./stage";

export interface DryRun {
  readonly seen: Observations;
  readonly guesses: readonly Guess[];
  /** The blockers that it will meet at its turn, from the pods that earlier pools have left on its nodes. */
  readonly atItsTurn: readonly Finding[];
  readonly history?: History;
  /** With neither, it was cut short. */
  readonly outcome?: Outcome;
  readonly failure?: string;
  /** It ran without a pool that goes first, since that one was blocked, failed or was cut short. */
  readonly alone: boolean;
}

const LONGEST_MS = 365 * 24 * HOUR;

function hasSeenEnough({ diff }: Stage, seen: Measurements): boolean {
  return seen.nodesDone >= 2 * windowOf(diff);
}

function plannerFor(seen: Measurements): Planner {
  const planner = sparingPlanner();
  return (spec, snapshot, status) => {
    const plan = planner(spec, snapshot, status);
    seen.planned(plan.waits);
    return plan;
  };
}

function failureOf(error: unknown): string {
  if (error instanceof UserError || error instanceof StuckError)
    return error.message.replace(/^pool \S+: |\n[^]*/g, "");
  throw error;
}

/** Plays some stages from the clusters as they are now, until all have ended or one has used up its work. */
class Round {
  readonly results = new Map<Stage, DryRun>();
  private readonly clock: VirtualClock;
  private readonly clusters = new Map<unknown, ModelledCluster>();
  private readonly running = new Map<Stage, Measurements>();
  private readonly turnBlockers = new Map<Stage, Finding[]>();
  private cutShort = (): void => undefined;

  constructor(
    private readonly all: readonly Stage[],
    private readonly stages: readonly Stage[],
    private readonly allowance: Allowance,
  ) {
    this.clock = new VirtualClock(Math.max(...all.map(({ diff }) => diff.now)));
    for (const stage of stages) {
      const { cluster } = stage;
      if (this.clusters.has(cluster)) continue;
      const pools = all.filter((it) => it.cluster === cluster);
      this.clusters.set(cluster, new ModelledCluster(pools, this.clock));
      allowance.copy(stage);
    }
  }

  async play(): Promise<void> {
    const endings = new Map<Stage, Promise<boolean>>();
    for (const stage of this.stages) {
      const earlier = Promise.all([...stage.after].flatMap((it) => endings.get(it) ?? []));
      endings.set(
        stage,
        earlier.then((passed) => passed.every(Boolean) && this.playStage(stage)),
      );
    }
    const cut = new Promise<void>((resolve) => (this.cutShort = resolve));
    try {
      await this.clock.run(Promise.race([Promise.all(endings.values()), cut]), LONGEST_MS);
    } catch (error) {
      const failure = failureOf(error);
      for (const stage of this.running.keys()) this.end(stage, { failure });
    }
    for (const [stage, seen] of this.running) if (hasSeenEnough(stage, seen)) this.end(stage, {});
  }

  private modelOf({ cluster }: Stage): ModelledCluster {
    return this.clusters.get(cluster) as ModelledCluster;
  }

  /** Returns whether the pools after it may start. */
  private async playStage(stage: Stage): Promise<boolean> {
    const { clock, allowance } = this;
    const { diff, removed } = stage;
    if (!allowance.admits(stage)) return false;
    const model = this.modelOf(stage).seed(stage);
    const { spec, cluster, cloud } = model;
    const seen = new Measurements(model, diff);
    this.running.set(stage, seen);
    const firstTurn = clock.turns;
    const isOver = allowance.start(stage);
    const unsubscribe = model.world.state.subscribe(() => {
      const progress = { turns: clock.turns - firstTurn, podsMoved: seen.podsMoved };
      if (!isOver(progress, hasSeenEnough(stage, seen)) || seen.podsMoved + seen.nodesDone === 0) return;
      this.end(stage, {});
      this.cutShort();
    });
    const env = { cluster, cloud, clock, host: silentHost(stage.env.host.hostname) };
    const preflight = async (then: PoolDiff): Promise<Finding[]> => {
      if ([...stage.after].some((it) => this.results.get(it)?.seen.podsMoved))
        this.turnBlockers.set(stage, await spareRoomBlockers(then));
      return [];
    };
    try {
      const summary = await (removed
        ? removePool(diff, spec, env)
        : runRollout(spec, env, { preflight, planner: plannerFor(seen) }));
      const history = removed ? undefined : await readHistory(cluster, spec.name);
      this.end(stage, { outcome: summary?.outcome ?? "complete", history });
      return true;
    } catch (error) {
      this.end(stage, { failure: failureOf(error) });
      return false;
    } finally {
      unsubscribe();
    }
  }

  private end(stage: Stage, ending: Pick<DryRun, "outcome" | "history" | "failure">): void {
    const seen = this.running.get(stage);
    if (!seen) return;
    this.running.delete(stage);
    const isMissing = (it: Stage): boolean =>
      it.cluster === stage.cluster &&
      it.diff.needsRun &&
      it.diff.held === undefined &&
      !this.stages.includes(it);
    this.results.set(stage, {
      ...ending,
      seen: seen.stop(),
      guesses: this.modelOf(stage).timings.guessesOf(stage),
      atItsTurn: this.turnBlockers.get(stage) ?? [],
      alone: [...stage.after].some(isMissing),
    });
  }
}

export interface DryRuns {
  /** A pool that rolls has none where the work was spent before its turn. */
  readonly results: ReadonlyMap<Stage, DryRun>;
  readonly allowsReplay: boolean;
}

/** A pool that fails or is cut short leaves its world half done, so those after it are played in a fresh one, without it. */
export async function runDry(stages: readonly Stage[], limits: WorkLimits): Promise<DryRuns> {
  const results = new Map<Stage, DryRun>();
  let left = stages.filter(({ rolls }) => rolls);
  const allowance = new Allowance(left, limits);
  for (; left.length > 0; left = left.filter((it) => !results.has(it) && allowance.admits(it))) {
    // Once work is short, none goes into playing a large pool again for the sake of those after it.
    const isShort = [...results.values()].some(({ outcome, failure }) => !outcome && failure === undefined);
    const mayRepeat = (stage: Stage): boolean =>
      results.get(stage)?.outcome !== undefined &&
      allowance.admits(stage) &&
      !(isShort && allowance.binds(stage));
    const isNeeded = (stage: Stage): boolean =>
      left.includes(stage) || (mayRepeat(stage) && left.some(({ after }) => after.has(stage)));
    const round = new Round(stages, stages.filter(isNeeded), allowance);
    await round.play();
    // One that is played again may now end otherwise. It must then be left out, or no round would get past it.
    for (const [stage, result] of round.results)
      if (!results.has(stage) || result.outcome === undefined) results.set(stage, result);
  }
  return { results, allowsReplay: allowance.allowsReplay };
}
