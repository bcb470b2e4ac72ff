// One scenario, planned and then run.
import type { PoolPlan } from "../../engine/report/pool-plan";
import type { Api } from "../corpus/system";
import { blockerCodes, judge } from "./judge";
import type { Judgement, Run } from "./judge";
import type { Scenario } from "./scenario";
import { Witness } from "./witness";
import type { Observation } from "./witness";

/** A cluster for one scenario, with its pools as they are before the change. */
export interface Testbed {
  readonly api: Api;
  now(): number;
  /** Lets the cluster work until the condition holds, or for as long as a recovery can take. */
  settle(condition: () => boolean): Promise<void>;
  plan(): Promise<PoolPlan[]>;
  /** Makes the change, with these codes in every pool's `ignore`. */
  run(ignore: readonly string[]): Promise<Run>;
}

export interface Trial {
  readonly plans: readonly PoolPlan[];
  readonly run: Run;
  readonly seen: Observation;
  readonly judgement: Judgement;
}

/** The workloads that lack some of their pods, be those Ready or not. */
function shortWorkloads({ state: { workloads, podsByWorkload } }: Api): string[] {
  const short = [...workloads.values()].filter(
    (it) => podsByWorkload.get(workloads.keyOf(it)).length < it.replicas,
  );
  return short.map((it) => workloads.keyOf(it));
}

function isAtRest(api: Api): boolean {
  const pods = [...api.state.pods.values()];
  return shortWorkloads(api).length === 0 && pods.every(({ ready, phase }) => ready || phase === "Succeeded");
}

export async function install(
  testbed: Pick<Testbed, "api" | "settle">,
  { systems }: Pick<Scenario, "systems">,
): Promise<void> {
  const { api } = testbed;
  for (const { prepare, manifests } of systems.values()) {
    await prepare?.(api);
    for (const manifest of manifests) await api.apply(manifest);
  }
  await testbed.settle(() => isAtRest(api));
  const short = shortWorkloads(api);
  if (short.length > 0) throw new Error(`the pods of ${short.join(", ")} were not created`);
  for (const { operate } of systems.values()) await operate?.(api);
  await testbed.settle(() =>
    [...api.state.budgets.values()].every((it) => it.observed && it.currentHealthy > 0),
  );
}

/** A run checks each pool again at its turn, and may find a blocker that the ignored ones hid. */
async function runPast(testbed: Testbed, codes: readonly string[]): Promise<Run> {
  const run = await testbed.run(codes);
  const found = [...(run.failure ?? "").matchAll(/blocker ([a-z-]+):/g)].flatMap(([, code]) => code ?? []);
  const more = found.filter((code) => !codes.includes(code));
  return codes.length > 0 && more.length > 0 ? runPast(testbed, [...new Set([...codes, ...more])]) : run;
}

export async function tryOut(testbed: Testbed, scenario: Scenario): Promise<Trial> {
  await install(testbed, scenario);
  const plans = await testbed.plan();
  const witness = new Witness(testbed.api.state, () => testbed.now());
  const run = await runPast(testbed, blockerCodes(plans));
  if (run.failure === undefined) await testbed.settle(() => witness.isRecovered);
  const seen = witness.conclude();
  return { plans, run, seen, judgement: judge(plans, run, seen) };
}
