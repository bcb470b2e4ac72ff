import assert from "node:assert/strict";
import { judge } from "../../bench/truth/judge";
import { modelTestbed } from "../../bench/truth/model/testbed";
import { reportOf } from "../../bench/truth/report";
import { wholeCorpus } from "../../bench/truth/scenario";
import type { Scenario } from "../../bench/truth/scenario";
import { install, tryOut } from "../../bench/truth/trial";
import type { Trial } from "../../bench/truth/trial";
import { Witness } from "../../bench/truth/witness";
import { HAZARDS } from "../../bench/corpus";
import { Random } from "../../bench/corpus/random";
import type { PoolPlan } from "../../engine/report/pool-plan";

type Doctor = (plan: PoolPlan) => PoolPlan;

const BLOCKER = { code: "budget-overlap", severity: "blocker", message: "", fix: "", objects: [] } as const;
const blocked: Doctor = (plan) => ({ ...plan, verdict: "blocked", findings: [BLOCKER] });
const green: Doctor = (plan) => ({ ...plan, verdict: "ready", stall: undefined, findings: [] });

function scenarioWith(...names: string[]): Scenario {
  const whole = wholeCorpus();
  const site = {
    random: new Random("test"),
    platform: {},
    apps: {},
    pool: "compute",
    nodes: 3,
    poolLabel: "pool",
  };
  const all = [...whole.systems, ["overlap", HAZARDS.overlappingBudgets(site)] as const];
  return { ...whole, systems: new Map(all.filter(([name]) => names.includes(name))) };
}

async function trialOf(scenario: Scenario, doctor: Doctor = (plan) => plan): Promise<Trial> {
  const testbed = await modelTestbed(scenario);
  return tryOut({ ...testbed, plan: async () => (await testbed.plan()).map(doctor) }, scenario);
}

describe("the judge of plans", () => {
  const plain = scenarioWith("dns", "certificates");
  let honest: Trial;
  before(async () => (honest = await trialOf(plain)));

  const rejudged = (doctor: Doctor) => judge(honest.plans.map(doctor), honest.run, honest.seen);
  const kindsOf = ({ disagreements }: Trial["judgement"]) => [
    ...new Set(disagreements.map(({ kind }) => kind)),
  ];
  const missedBy = (judgement: Trial["judgement"]) => reportOf("", [{ seed: 1, judgement }]).missed;

  it("finds nothing wrong with a true plan", () => {
    assert.equal(honest.judgement.verdict, "green");
    assert.deepEqual(honest.judgement.disagreements, []);
  });

  it("reports a plan that promises more Ready pods than there were", () => {
    const judgement = rejudged((plan) => ({
      ...plan,
      workloads: plan.workloads.map((it) => ({ ...it, fewestReady: it.replicas })),
    }));
    assert.deepEqual(kindsOf(judgement), ["fewer were Ready"]);
    assert.ok(missedBy(judgement).includes("no false green"));
  });

  it("reports a plan that leaves a workload out", () => {
    assert.deepEqual(kindsOf(rejudged((plan) => ({ ...plan, workloads: [] }))), [
      "an unlisted workload lost pods",
    ]);
  });

  it("reports a time that is far off", () => {
    const judgement = rejudged((plan) => ({ ...plan, startSeconds: 0, seconds: 2 * honest.run.seconds }));
    assert.deepEqual(missedBy(judgement), ["nine times in ten within 20%"]);
  });

  it("lets a run with batch work be shorter only where the plan said so, and never longer", () => {
    const missedAt = (share: number, guesses?: PoolPlan["guesses"]) => {
      const seconds = share * honest.run.seconds;
      const plans = honest.plans.map((plan) => ({ ...plan, startSeconds: 0, seconds, guesses }));
      return missedBy(judge(plans, honest.run, { ...honest.seen, batchEnded: true })).length;
    };
    const orLess = [{ step: "run-once" }] as const;
    assert.deepEqual([missedAt(2, orLess), missedAt(2), missedAt(0.5, orLess)], [0, 1, 1]);
  });

  it("reports a green plan whose run does not complete", async () => {
    const { judgement } = await trialOf(scenarioWith("overlap"), green);
    assert.deepEqual(kindsOf(judgement), ["the run did not complete"]);
  });

  it("reports a needless blocker", async () => {
    const { judgement } = await trialOf(plain, blocked);
    assert.deepEqual(kindsOf(judgement), ["budget-overlap"]);
    assert.deepEqual(missedBy(judgement), ["under 2% false blockers"]);
  });

  it("upholds a blocker past which the run stalls", async () => {
    const { judgement, run } = await trialOf(scenarioWith("overlap"));
    assert.deepEqual(judgement, { verdict: "blocked", disagreements: [] });
    assert.doesNotMatch(run.failure!, /is blocked/);
  });

  it("sees a broken budget and pods that do not come back", async () => {
    const testbed = await modelTestbed(plain);
    await install(testbed, plain);
    const { state } = testbed.api;
    const witness = new Witness(state, testbed.now);
    for (const pod of state.podsByWorkload.get("Deployment/dns/resolver"))
      state.pods.set({ ...pod, ready: false });
    await testbed.settle(() => witness.isRecovered);
    const seen = witness.conclude();
    assert.deepEqual(seen.brokenBudgets, ["dns/resolver"]);
    assert.deepEqual(kindsOf(judge(honest.plans, honest.run, seen)), ["pods were lost"]);
    assert.deepEqual(kindsOf(judge(honest.plans.map(blocked), honest.run, seen)), []);
  });
});
