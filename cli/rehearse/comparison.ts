// A rehearsal beside its plan, figure by figure.
import { SCHEDULING_CODES } from "../../engine/domain/finding-codes/scheduling";
import { groupBy } from "../../engine/domain/group-by";
import type { History, Outcome } from "../../engine/domain/progress";
import { goesDown, stallOf } from "../../engine/report/plan-text/phrases";
import { summarize } from "../../engine/report/plan-text/summary";
import type { PlannedWorkload, PoolPlan } from "../../engine/report/pool-plan";
import type { Verdict } from "../../sandbox/referee";

export interface PoolRun {
  readonly pool: string;
  readonly result: Outcome | "failed";
  /** Why it is not complete. */
  readonly message?: string;
  readonly nodesReplaced: number;
  /** Absent where no node was touched. */
  readonly history?: History;
}

export interface Observed {
  /** In the order of the plans. The pools that never started have none. */
  readonly runs: readonly PoolRun[];
  readonly verdict: Pick<Verdict, "workloads" | "violations" | "gaps">;
  /** The Ready pods with no controller that are gone, each as `Pod/namespace/name`. */
  readonly lost: readonly string[];
  /** Pods that fit no node at the end, beyond those that fitted none at the start. */
  readonly leftPending: readonly { readonly workload: string; readonly pods: number }[];
}

export interface Figure {
  /** A pool or a workload. */
  readonly subject: string;
  readonly name: string;
  readonly planned: string;
  readonly rehearsed: string;
  /** Absent: the rehearsal kept to the plan. */
  readonly differs?: "worse" | "better";
}

export interface Omission {
  readonly what: string;
  readonly objects: readonly string[];
}

export interface Comparison {
  /** All that was compared: what was worse first, then what was better. */
  readonly figures: readonly Figure[];
  readonly notCompared: readonly Omission[];
  /** The workloads that were left with no Ready replica, whether or not that was planned. */
  readonly wentDown: readonly string[];
  /** The pools that the plan has stop, and that got further here for what may be the sandbox's own reasons. */
  readonly unconfirmedStops: readonly string[];
}

interface Measured {
  readonly fewestReady: number;
  readonly moves: number;
}

/** Best first. */
const ENDINGS = ["complete", "partial", "held", "incomplete", "stops"];

/** A rollout that leaves nodes out on purpose has finished too. */
export function hasFinished({ result }: PoolRun): boolean {
  return result === "complete" || result === "partial";
}

function differsBy(harm: number): Figure["differs"] {
  return harm === 0 ? undefined : harm > 0 ? "worse" : "better";
}

function countFigure(
  subject: string,
  name: string,
  planned: number,
  rehearsed: number,
  harm: number,
): Figure {
  return { subject, name, planned: `${planned}`, rehearsed: `${rehearsed}`, differs: differsBy(harm) };
}

/**
 * Only where the scheduler was to refuse a pod does the sandbox know better. Any other stop may hang on a time
 * that is not in scale with its timeout, or on something that is not reproduced.
 */
function unconfirmedStop(plan: PoolPlan, { result }: PoolRun): string | undefined {
  const { reason, code = "" } = stallOf(plan) ?? {};
  return result === "failed" || code in SCHEDULING_CODES ? undefined : reason;
}

function poolFigures(plan: PoolPlan, run: PoolRun): Figure[] {
  if (unconfirmedStop(plan, run) !== undefined) return [];
  const subject = `pool ${plan.pool}`;
  const stalls = stallOf(plan) !== undefined;
  const planned = stalls ? "stops" : (plan.outcome ?? "complete");
  const rehearsed = run.result === "failed" ? "stops" : run.result;
  const differs = differsBy(ENDINGS.indexOf(rehearsed) - ENDINGS.indexOf(planned));
  const outcome = { subject, name: "outcome", planned, rehearsed, differs };
  if (stalls) return [outcome];

  const [wanted, done] = [plan.nodes.length, run.nodesReplaced];
  return [outcome, countFigure(subject, "nodes replaced", wanted, done, wanted - done)];
}

/** The referee follows Deployments and StatefulSets. The rollout's own record stands in for other controllers. */
function measure({ runs, verdict, lost }: Observed): Map<string, Measured> {
  const histories = runs.flatMap(({ history }) => history?.workloads ?? []);
  const recorded = [...groupBy(histories, ({ workload }) => [workload])].map(([workload, parts]) => ({
    workload,
    fewestReady: Math.min(...parts.map(({ fewestReady }) => fewestReady)),
    moves: parts.reduce((sum, { evicted }) => sum + evicted, 0),
  }));
  const gone = lost.map((workload) => ({ workload, fewestReady: 0, moves: 1 }));
  return new Map([...gone, ...recorded, ...verdict.workloads].map((it) => [it.workload, it]));
}

/** The scheduler breaks ties at random, and so decides whether a pod lands on a node that is drained later. */
function movesByChance(planned: number): number {
  return Math.max(2, planned / 4);
}

/**
 * The plan's fewest Ready is a bound, so more is no difference, unless an outage did not come. A rollout that
 * stops has not done all that it would, so there only what is worse than the plan counts.
 */
function workloadFigures(
  planned: PlannedWorkload,
  { fewestReady, moves }: Measured,
  isWhole: boolean,
): Figure[] {
  const { workload: subject, replicas, podsMoved } = planned;
  const isSpared = isWhole && goesDown(planned) && fewestReady > 0;
  const ready = (count: number, bound = ""): string =>
    count === 0 ? `0 of ${replicas}, down` : `${bound}${count} of ${replicas}`;
  const fewest: Figure = {
    subject,
    name: "fewest Ready",
    planned: ready(planned.fewestReady, "at least "),
    rehearsed: ready(fewestReady),
    differs: fewestReady < planned.fewestReady ? "worse" : isSpared ? "better" : undefined,
  };
  const more = Math.abs(moves - podsMoved) > movesByChance(podsMoved) ? moves - podsMoved : 0;
  const moved = countFigure(subject, "pods moved", podsMoved, moves, more);
  return isWhole || moves > podsMoved ? [fewest, moved] : [fewest];
}

/** A plan foresees Pending pods only by a finding about their workload, and gives no number. */
function pendingFigures(plans: readonly PoolPlan[], { leftPending }: Observed): Figure[] {
  const name = "pods left Pending";
  if (leftPending.length === 0) return [countFigure("the cluster", name, 0, 0, 0)];
  const foreseen = plans
    .flatMap(({ findings }) => findings)
    .filter(({ code, ignored }) => code === "headroom-lost" || (ignored && code in SCHEDULING_CODES))
    .flatMap(({ objects }) => objects);
  return leftPending.map(({ workload, pods }) =>
    foreseen.includes(workload)
      ? { subject: workload, name, planned: "some", rehearsed: `${pods}` }
      : countFigure(workload, name, 0, pods, pods),
  );
}

function violationFigures({ violations }: Observed["verdict"]): Figure[] {
  const figure = { subject: "the referee", name: "violations", planned: "none" };
  if (violations.length === 0) return [{ ...figure, rehearsed: "none" }];
  return violations.map((rehearsed) => ({ ...figure, rehearsed, differs: "worse" }));
}

export function compare(allPlans: readonly PoolPlan[], observed: Observed): Comparison {
  const { runs, verdict } = observed;
  const plans = allPlans.slice(0, runs.length);
  const { workloads, stalls } = summarize(plans);
  const isWhole = stalls.length === 0 && runs.every(hasFinished);
  const measured = measure(observed);

  const idle = new Set(workloads.flatMap(({ workload, servesNothing }) => (servesNothing ? workload : [])));
  const planned = new Set(workloads.map(({ workload }) => workload));
  const figures = [
    ...runs.flatMap((run, index) => poolFigures(plans[index] as PoolPlan, run)),
    ...violationFigures(verdict),
    ...pendingFigures(plans, observed),
    ...workloads.flatMap((it) => {
      const seen = measured.get(it.workload);
      return seen && !it.servesNothing ? workloadFigures(it, seen, isWhole) : [];
    }),
    ...[...measured]
      .filter(([workload, { moves }]) => moves > 0 && !planned.has(workload))
      .map(([workload, { moves }]) => countFigure(workload, "pods moved", 0, moves, moves)),
  ];
  const names = (items: readonly { pool: string }[]): string[] => items.map(({ pool }) => `pool ${pool}`);
  const unconfirmed = plans.flatMap((plan, index) => {
    const reason = unconfirmedStop(plan, runs[index] as PoolRun);
    return reason === undefined ? [] : { pool: plan.pool, reason };
  });
  const notCompared: Omission[] = [
    {
      what: "a planned stop that did not come, since its wait may be too short here, or its cause not reproduced",
      objects: unconfirmed.map(({ pool, reason }) => `pool ${pool} (${reason})`),
    },
    { what: "pools that never started", objects: names(allPlans.slice(runs.length)) },
    {
      what: "how far a rollout gets where the plan says that it stops, and why",
      objects: names(stalls.filter(({ pool }) => !unconfirmed.some((it) => it.pool === pool))),
    },
    {
      what: "pods that run once, only hold room, or were not seen to move",
      objects: workloads.flatMap((it) => (it.servesNothing || !measured.has(it.workload) ? it.workload : [])),
    },
    {
      what: "brief dips in Ready replicas while a watch had lost its place",
      objects: verdict.gaps > 0 ? ["every workload"] : [],
    },
  ];
  const rank = ({ differs }: Figure): number => ["worse", "better", undefined].indexOf(differs);
  return {
    figures: figures.sort((a, b) => rank(a) - rank(b)),
    wentDown: [...measured].flatMap(([workload, { fewestReady, moves }]) =>
      moves > 0 && fewestReady === 0 && !idle.has(workload) ? workload : [],
    ),
    unconfirmedStops: unconfirmed.map(({ pool }) => pool),
    notCompared: notCompared.filter(({ objects }) => objects.length > 0),
  };
}
