// Compares a plan with its run.
import type { PlannedWorkload, PoolPlan } from "../../engine/report/pool-plan";
import type { Fate, Observation } from "./witness";

export interface Run {
  /** Why it did not complete. */
  readonly failure?: string;
  readonly seconds: number;
  readonly log: readonly string[];
}

export interface Disagreement {
  readonly kind: string;
  readonly detail: string;
}

export interface Judgement {
  /** What the plan said. `stalls`: it is ready, and says that the rollout will not complete. */
  readonly verdict: "green" | "blocked" | "stalls";
  /** Why the verdict was false. Empty where it was true. */
  readonly disagreements: readonly Disagreement[];
  /** Of a green plan whose run completed. */
  readonly measures?: Measures;
}

/** Pairs are the plan's figure and the run's. */
export interface Measures {
  readonly seconds: readonly [number, number];
  readonly batchEnded: boolean;
  /** The plan's headline says that it may take less, if run-once pods end early. */
  readonly saysOrLess: boolean;
  /** For each workload that the plan lists or the run touched. */
  readonly fewestReady: readonly (readonly [number, number])[];
  /** For each workload that went down and came back. */
  readonly downSeconds: readonly (readonly [number, number])[];
  readonly pods: number;
  /** Of pools that did not shrink. */
  readonly leftPool: readonly [number, number];
  readonly fullest: Observation["fullest"];
}

/** The warnings that say of a pod that nothing may bring it back. */
const LOSS_CODES = ["unmanaged-pods", "running-jobs", "local-volumes", "headroom-lost"];

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function blockerCodes(plans: readonly PoolPlan[]): string[] {
  const blockers = plans.flatMap(({ findings }) => findings).filter(({ severity }) => severity === "blocker");
  return [...new Set(blockers.map(({ code }) => code))].sort();
}

function verdictOf(plans: readonly PoolPlan[]): Judgement["verdict"] {
  if (plans.some(({ verdict }) => verdict === "blocked")) return "blocked";
  const ignoresBlocker = plans.some(({ findings }) =>
    findings.some((it) => it.ignored?.severity === "blocker"),
  );
  return ignoresBlocker || plans.some(({ stall }) => stall !== undefined) ? "stalls" : "green";
}

function plannedSeconds(plans: readonly PoolPlan[]): number {
  return plans.reduce((end, { startSeconds = end, seconds = 0 }) => Math.max(end, startSeconds + seconds), 0);
}

function entriesOf(plans: readonly PoolPlan[], workload: string): PlannedWorkload[] {
  return plans.flatMap(({ workloads }) => workloads).filter((it) => it.workload === workload);
}

/** A workload that the plan does not list is promised to stay as it is. */
export function promisedReady(plans: readonly PoolPlan[], workload: string, { before }: Fate): number {
  return Math.min(before, ...entriesOf(plans, workload).map(({ fewestReady }) => fewestReady));
}

function namesLoss(plans: readonly PoolPlan[], workload: string, { pods }: Fate): boolean {
  return plans
    .flatMap(({ findings }) => findings)
    .filter(({ code }) => LOSS_CODES.includes(code))
    .some(({ objects }) => objects.some((it) => it === workload || pods.includes(it)));
}

function brokenPromises(plans: readonly PoolPlan[], { failure }: Run, seen: Observation): Disagreement[] {
  if (failure !== undefined) return [{ kind: "the run did not complete", detail: failure }];
  return [...seen.workloads].flatMap(([workload, fate]) => {
    const { before, fewest, after } = fate;
    if (after < before && !namesLoss(plans, workload, fate))
      return { kind: "pods were lost", detail: `${workload} had ${before} Ready and ends with ${after}` };
    const promised = promisedReady(plans, workload, fate);
    if (fewest >= promised) return [];
    const kind =
      entriesOf(plans, workload).length > 0 ? "fewer were Ready" : "an unlisted workload lost pods";
    return { kind, detail: `${workload} fell to ${fewest} of ${before}, and the plan said ${promised}` };
  });
}

function needlessAlarms(plans: readonly PoolPlan[], { failure }: Run, seen: Observation): Disagreement[] {
  // A loss that a mere warning names is no ground for a blocker.
  const leftDown = [...seen.workloads].some(
    ([name, it]) => it.after < it.before && !namesLoss(plans, name, it),
  );
  if (failure !== undefined || seen.brokenBudgets.length > 0 || leftDown) return [];
  const blocker = plans.flatMap(({ findings }) => findings).find(({ severity }) => severity === "blocker");
  const detail = blocker?.message ?? plans.find(({ stall }) => stall)?.stall ?? "";
  return [{ kind: blockerCodes(plans).join(", ") || "stall", detail }];
}

function measuresOf(plans: readonly PoolPlan[], run: Run, seen: Observation): Measures {
  const fates = [...seen.workloads].map(([name, fate]) => ({ name, fate, entries: entriesOf(plans, name) }));
  const kept = plans.filter(({ size }) => size.after >= size.before);
  return {
    seconds: [plannedSeconds(plans), run.seconds],
    batchEnded: seen.batchEnded,
    saysOrLess: plans.some(({ guesses }) => guesses?.some(({ step }) => step === "run-once")),
    fewestReady: fates
      .filter(({ fate, entries }) => entries.length > 0 || fate.fewest < fate.before)
      .map(({ name, fate }) => [promisedReady(plans, name, fate), fate.fewest]),
    downSeconds: fates
      .filter(({ fate }) => fate.downSeconds > 0 && fate.after > 0)
      .map(({ fate, entries }) => [sum(entries.map((it) => it.downSeconds ?? 0)), fate.downSeconds]),
    pods: seen.pods,
    leftPool: [
      sum(kept.flatMap(({ moves = [] }) => moves.map(({ pods }) => pods))),
      sum(kept.map(({ pool }) => seen.leftPool.get(pool) ?? 0)),
    ],
    fullest: seen.fullest,
  };
}

/** Where the plan is blocked, the run is one with its blockers ignored. */
export function judge(plans: readonly PoolPlan[], run: Run, seen: Observation): Judgement {
  const verdict = verdictOf(plans);
  if (verdict !== "green") return { verdict, disagreements: needlessAlarms(plans, run, seen) };
  const measures = run.failure === undefined ? measuresOf(plans, run, seen) : undefined;
  return { verdict, disagreements: brokenPromises(plans, run, seen), measures };
}
