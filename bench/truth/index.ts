// Whether plans come true. docs/benchmarks.md has the method.
import { fork } from "node:child_process";
import { availableParallelism } from "node:os";
import { planDocument } from "../../cli/plan/document";
import { planMarkdown } from "../../cli/plan/markdown";
import { planText } from "../../cli/plan/text";
import { plain } from "../../cli/terminal";
import type { PlanDocument } from "../../cli/plan/document";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { table } from "../tables";
import { promisedReady } from "./judge";
import { modelTestbed } from "./model/testbed";
import { reportOf } from "./report";
import type { Report, Result } from "./report";
import { describeScenario, movingBy, scenarioOf, wholeCorpus } from "./scenario";
import type { PodMoves } from "./scenario";
import { install, tryOut } from "./trial";
import { PLATFORMS } from "./trials";
import type { PlatformName, Trials } from "./trials";

export interface TruthOptions {
  readonly on: PlatformName;
  readonly podMoves: PodMoves;
  readonly count?: number;
  readonly from: number;
  readonly jobs?: number;
  readonly replay?: number;
}

function documentOf(pools: readonly PoolPlan[]): PlanDocument {
  const removedPools = pools.filter(({ removed }) => removed).map(({ pool }) => pool);
  return planDocument({ stack: "corpus", pools, removedPools });
}

function inProcess(trials: Trials): Promise<Result[]> {
  return new Promise((resolve, reject) => {
    const child = fork(require.resolve("./trials-process"), [JSON.stringify(trials)]);
    child.once("message", (results) => resolve(results as Result[]));
    child.once("close", (code) =>
      reject(new Error(`the trials from seed ${trials.seeds[0]} ended with code ${code}`)),
    );
  });
}

async function replay({ on, podMoves }: TruthOptions, seed: number): Promise<Report> {
  const { title, scale, open } = PLATFORMS[on];
  const scenario = movingBy(podMoves, scenarioOf(seed, scale));
  const { plans, run, seen, judgement } = await open((withTestbed) =>
    withTestbed(scenario, (testbed) => tryOut(testbed, scenario)),
  );
  const workloads = [...seen.workloads].map(([name, fate]) => ({
    Workload: name,
    Before: `${fate.before}`,
    "Fewest, planned": `${promisedReady(plans, name, fate)}`,
    Fewest: `${fate.fewest}`,
    After: `${fate.after}`,
    "Down, s": fate.downSeconds.toFixed(0),
  }));
  const { text, missed } = reportOf(title, [{ seed, judgement }]);
  const parts = [
    describeScenario(scenario),
    planText(documentOf(plans), plain),
    run.log.join("\n"),
    `The run ended after ${run.seconds.toFixed(0)} s: ${run.failure ?? "complete"}`,
    ...seen.brokenBudgets.map((name) => `Budget ${name} was broken.`),
    table("Workloads", workloads),
    ...judgement.disagreements.map(({ kind, detail }) => `${kind}: ${detail}`),
    text,
  ];
  return { text: parts.join("\n\n"), missed };
}

export async function truth(options: TruthOptions): Promise<Report> {
  const { on, podMoves, from, replay: seed } = options;
  if (seed !== undefined) return replay(options, seed);
  const { count = on === "model" ? 2000 : 30, jobs = on === "model" ? availableParallelism() : 1 } = options;
  const seeds = Array.from({ length: count }, (_, index) => from + index);
  const shares = Array.from({ length: Math.min(jobs, count) }, (_, job) =>
    seeds.filter((_, index) => index % jobs === job),
  );
  const results = await Promise.all(shares.map((share) => inProcess({ on, podMoves, seeds: share })));
  return reportOf(
    PLATFORMS[on].title,
    results.flat().sort((a, b) => a.seed - b.seed),
  );
}

/** The pull request's comment for a new version under the whole corpus. */
export async function corpusComment(): Promise<string> {
  const scenario = wholeCorpus();
  const testbed = await modelTestbed(scenario);
  await install(testbed, scenario);
  return planMarkdown(documentOf(await testbed.plan()));
}
