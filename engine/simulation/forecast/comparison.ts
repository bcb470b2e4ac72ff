// The stack as it would be with `podMoves: handover` in every pool, for a plan to say what that would save.
import { blockersIn } from "../../domain/findings";
import type { PoolDiff } from "../../domain/pool-diff";
import { inspect } from "../../preflight";
import { placed } from "../../report/plan-text/clusters";
import { CLEAR_SAVING, savingsOf } from "../../report/plan-text/handover";
import { goesDown, stallOf } from "../../report/plan-text/phrases";
import type { PoolPlan } from "../../report/pool-plan";
import type { DryRun } from "./dry-run";
import { verdictOf } from "./pool-plan";
import type { Stage } from "./stage";
import { nameOf, podsToMove } from "./timeline";

function stops(plan: PoolPlan): boolean {
  return plan.verdict === "blocked" || stallOf(plan) !== undefined;
}

/**
 * Whether a second dry run could find a saving. An eviction that is let through at once is quicker than a handover,
 * so handover saves only the time for which drains were held back. Half of a clear saving leaves a margin.
 */
export function mayGain(plan: PoolPlan, dryRun: DryRun | undefined): boolean {
  if (stops(plan)) return true;
  if (plan.verdict !== "ready") return false;
  if (!dryRun || plan.workloads.some(goesDown)) return true;
  const { heldBackMs, elapsedMs } = dryRun.seen;
  // What was played of a run that was cut short may be mostly its canary's soak, which does not come again.
  return heldBackMs > (dryRun.outcome ? (CLEAR_SAVING / 2) * elapsedMs : 0);
}

/** The workloads that would be handed over, and are not now. A removed pool's settings cannot be changed. */
function gainersIn({ diff, ways, removed }: Stage): Set<string> {
  const gainers = new Set<string>();
  if (!ways || removed || diff.held !== undefined) return gainers;
  for (const pod of diff.departures.flatMap((it) => podsToMove(diff, nameOf(it))))
    if (pod.workload && !gainers.has(pod.workload) && ways.gainsByHandover(pod)) gainers.add(pod.workload);
  return gainers;
}

/**
 * Nothing where it could save nothing. Handover adds no blocker to a pool that is ready, so only a blocked
 * one is inspected again, and only if each of its blockers concerns a workload that would be handed over.
 */
export async function stagesWithHandover(stages: readonly Stage[]): Promise<Stage[] | undefined> {
  const gainers = stages.map(gainersIn);
  const mayRoll = ({ findings }: Stage, index: number): boolean =>
    blockersIn(findings).every(({ objects }) => objects.some((it) => gainers[index]?.has(it)));
  if (!gainers.some(({ size }) => size > 0) || !stages.every(mayRoll)) return undefined;
  const changed = new Map<Stage, Stage>();
  for (const stage of stages) {
    const after = new Set([...stage.after].flatMap((it) => changed.get(it) ?? []));
    if (stage.removed) {
      changed.set(stage, { ...stage, after });
      continue;
    }
    const { spec } = stage.diff;
    const diff: PoolDiff = {
      ...stage.diff,
      spec: { ...spec, settings: { ...spec.settings, podMoves: "handover" } },
    };
    const { findings, ways } =
      blockersIn(stage.findings).length > 0
        ? await inspect(diff, stage.env, stage.options)
        : { ...stage, ways: stage.ways?.withHandover() };
    if (blockersIn(findings).length > 0) return undefined;
    changed.set(stage, {
      ...stage,
      diff,
      after,
      findings,
      ways,
      rolls: verdictOf(diff, findings) === "ready",
    });
  }
  return [...changed.values()];
}

/** The plans as they are, where the others, those with handover, are no better. */
export function compared(plans: readonly PoolPlan[], others: readonly PoolPlan[]): PoolPlan[] {
  // Only a dry run shows that a rollout which does not finish would.
  const isUnproven = (plan: PoolPlan, index: number): boolean =>
    stops(plan) && (others[index]?.seconds === undefined || others[index].unplayed === true);
  if (others.some(stops) || plans.some(isUnproven)) return [...plans];
  const all = plans.map((plan, index): PoolPlan => {
    const { verdict, seconds, startSeconds, workloads } = others[index] ?? plan;
    if (verdict !== "ready") return plan;
    const down = new Set(workloads.filter(goesDown).map(({ workload }) => workload));
    const staysUp = plan.workloads
      .filter((it) => goesDown(it) && !down.has(it.workload))
      .map((it) => it.workload);
    const lifts = [...new Set(blockersIn(plan.findings).map(({ code }) => code))];
    return { ...plan, withHandover: { seconds, startSeconds, staysUp, lifts } };
  });
  return savingsOf(placed(all)) ? all : [...plans];
}
