// What a rehearsal came to, in the words that the terminal and the page share.
import { blockersIn } from "../../engine/domain/findings";
import { counted, firstFew } from "../../engine/domain/words";
import { summarize } from "../../engine/report/plan-text/summary";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { hasFinished } from "./comparison";
import type { Comparison, Figure, Omission, PoolRun } from "./comparison";

export interface Trial extends Comparison {
  readonly runs: readonly PoolRun[];
  readonly notReproduced: readonly Omission[];
  /** How time was scaled. */
  readonly time: string;
}

export interface Rehearsal {
  /** The cluster that was copied. */
  readonly cluster?: string;
  readonly plans: readonly PoolPlan[];
  /** What was taken for granted that is not so in the cluster. */
  readonly premise?: string;
  /** Absent where the plan is blocked. */
  readonly trial?: Trial;
}

/** Here, and with no word from the plan against it that still stands. */
export function isFinished({ trial }: Rehearsal): boolean {
  return trial !== undefined && trial.runs.every(hasFinished) && trial.unconfirmedStops.length === 0;
}

export function differencesIn({ figures }: Comparison): Figure[] {
  return figures.filter(({ differs }) => differs);
}

export function headline(rehearsal: Rehearsal): string {
  if (!rehearsal.trial) return "the plan is blocked, so a rollout would refuse to start";
  const { runs, unconfirmedStops } = rehearsal.trial;
  if (runs.every(hasFinished) && unconfirmedStops.length > 0)
    return `the plan says that the rollout stops in pool ${firstFew(unconfirmedStops)}; it finished here, which does not show that it would in the cluster`;
  const count = differencesIn(rehearsal.trial).length;
  const ending = isFinished(rehearsal) ? "finished" : "did not finish";
  return `the rollout ${ending}, with ${count > 0 ? counted(count, "difference") : "no difference"} from the plan in what was compared`;
}

function describeRun({ pool, result, message, nodesReplaced, history }: PoolRun): string {
  const counts = `${counted(nodesReplaced, "node")} replaced, ${counted(history?.podsEvicted ?? 0, "pod")} moved`;
  return `pool ${pool}: ${result === "failed" ? "stopped" : result}, ${counts}${message ? `: ${message}` : ""}`;
}

/** What happened, the gravest first. */
export function outcomeLines({ runs, wentDown }: Trial, shown?: number): string[] {
  return [
    ...runs.filter((run) => !hasFinished(run)).map(describeRun),
    ...(wentDown.length > 0 ? [`went down: ${firstFew(wentDown, shown)}`] : []),
    ...runs.filter(hasFinished).map(describeRun),
  ];
}

export function describeOmission({ what, objects }: Omission, shown?: number): string {
  return objects.length > 0 ? `${what}: ${firstFew(objects, shown)}` : what;
}

export function pastBlockers(plans: readonly PoolPlan[]): string {
  const codes = new Set(blockersIn(summarize(plans).findings).map(({ code }) => code));
  return (
    "nothing was built or compared. To see what would happen, give the setting that a fix names " +
    `with --set, or go past the blockers with --set ignore=${[...codes].join(",")}`
  );
}
