// What `pulumi up` would do. It only reads: the rollouts run against a model, with no hook or notice.
import type { Finding } from "../../domain/findings";
import { Memo } from "../../domain/memo";
import type { PoolDiff } from "../../domain/pool-diff";
import type { PoolSpec } from "../../domain/spec";
import type { Environment } from "../../ports/environment";
import { inspect } from "../../preflight";
import { withUnusedEntries } from "../../preflight/policy";
import { inSeconds } from "../../report/pool-plan";
import type { PoolPlan } from "../../report/pool-plan";
import type { WorkLimits } from "./allowance";
import { compared, mayGain, stagesWithHandover } from "./comparison";
import { runDry } from "./dry-run";
import type { DryRun } from "./dry-run";
import { forecastFindings, pauseWarnings } from "./findings";
import { currentDiff } from "./outline";
import type { Outline } from "./outline";
import { poolPlanOf, verdictOf } from "./pool-plan";
import { diffRemoval, forRemovedPool } from "./removal";
import type { Stage } from "./stage";
import { usualTurn } from "./timeline";

export interface PlanOptions extends WorkLimits {
  readonly readOnly?: boolean;
  readonly serverVersion?: string;
  /** As in `StackPool`. */
  readonly outline?: Outline;
  /** A pool that only these codes block stays blocked, and has a dry run all the same. */
  readonly playsPast?: readonly string[];
}

export interface StackPool {
  /** For a pool that is removed: as its last run stored it. */
  readonly spec: PoolSpec;
  readonly env: Environment;
  /** The indexes of the pools that roll before it. Each is lower than its own. */
  readonly after?: readonly number[];
  /** It leaves the stack, once every pool that is listed before it is done. */
  readonly removed?: boolean;
  readonly serverVersion?: string;
  /** Of this spec. It saves a second diff, unless the cluster has changed since. */
  readonly outline?: Outline;
}

type StackOptions = Omit<PlanOptions, "serverVersion" | "outline">;

function clusterOf({ env }: StackPool): unknown {
  return env.clusterId ?? env.cluster.state;
}

function changesNodes({ needsRun, held }: PoolDiff): boolean {
  return needsRun && held === undefined;
}

/** Diffs and checks each pool, against the cluster as the pools before it will leave it. */
async function checkStages(
  pools: readonly StackPool[],
  { readOnly, playsPast = [], totalWorkLimit = Infinity }: StackOptions,
): Promise<Stage[]> {
  const diffOf = ({ spec, env, removed, outline }: StackPool): Promise<PoolDiff> =>
    removed ? diffRemoval(spec, env) : currentDiff(spec, env, outline);
  const stages: Stage[] = [];
  const memo = new Memo();
  for (const pool of pools) {
    const { env, removed = false, serverVersion } = pool;
    const cluster = clusterOf(pool);
    const direct = removed ? [...stages] : (pool.after ?? []).flatMap((index) => stages[index] ?? []);
    const awaited = new Set(direct.flatMap((it) => [it, ...it.after]));
    const after = stages.filter((it) => awaited.has(it));
    // No pod may count on a pool that goes next.
    const next = removed
      ? pools.slice(stages.length + 1).filter((it) => it.removed && clusterOf(it) === cluster)
      : [];
    const earlier = [
      ...after.filter((it) => it.cluster === cluster).map(({ diff }) => diff),
      ...(await Promise.all(next.map(diffOf))),
    ].filter(changesNodes);
    const diff = await diffOf(pool);
    // To judge each pool afresh costs the cluster's size each time.
    const sharedBy = pools.length * diff.state.pods.size > totalWorkLimit ? pools.length : 1;
    const options = { readOnly, serverVersion, earlier, memo, sharedBy };
    const { findings: checked, ways } = await inspect(diff, env, options);
    const findings = [...checked, ...(removed ? [] : pauseWarnings(diff))];
    stages.push({
      env,
      cluster,
      diff,
      after: new Set(after),
      removed,
      options,
      findings,
      ways,
      rolls:
        verdictOf(
          diff,
          findings.filter(({ code }) => !playsPast.includes(code)),
        ) === "ready",
    });
  }
  return stages;
}

function plansOf(stages: readonly Stage[], dryRuns: ReadonlyMap<Stage, DryRun>): PoolPlan[] {
  const ends = new Map<Stage, number>();
  const turnMs = usualTurn(dryRuns);
  return stages.map((stage) => {
    const dryRun = dryRuns.get(stage);
    const found = [...stage.findings, ...forecastFindings(stage, dryRun)];
    const findings = stage.removed ? found.map((it) => forRemovedPool(stage.diff.spec.name, it)) : found;
    const plan = poolPlanOf(stage, findings, dryRun, stages, turnMs);
    const start = Math.max(0, ...[...stage.after].map((it) => ends.get(it) ?? 0));
    ends.set(stage, start + (plan.seconds ?? 0));
    return plan.seconds === undefined ? plan : { ...plan, startSeconds: inSeconds(start * 1000) };
  });
}

/** One plan for each pool, in the same order. */
export async function planStack(
  pools: readonly StackPool[],
  { otherFindings, ...options }: StackOptions & { readonly otherFindings?: readonly Finding[] } = {},
): Promise<PoolPlan[]> {
  const stages = await checkStages(pools, options);
  const { results, allowsReplay } = await runDry(stages, options);
  const own = plansOf(stages, results);
  const isWorthComparing = stages.some((it, index) => mayGain(own[index] as PoolPlan, results.get(it)));
  const others = isWorthComparing ? await stagesWithHandover(stages) : undefined;
  const replayed = await runDry(others && allowsReplay ? others : [], options);
  const plans = others ? compared(own, plansOf(others, replayed.results)) : own;
  return withUnusedEntries(
    pools.map(({ spec }, index) => ({ spec, plan: plans[index] as PoolPlan })),
    otherFindings,
  );
}

/** For a pool whose turn has come. */
export async function planPool(
  spec: PoolSpec,
  env: Environment,
  { serverVersion, outline, ...options }: PlanOptions = {},
): Promise<PoolPlan> {
  const stages = await checkStages([{ spec, env, serverVersion, outline }], options);
  const [plan] = plansOf(stages, (await runDry(stages, options)).results);
  return plan as PoolPlan;
}
