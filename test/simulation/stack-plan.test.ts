import assert from "node:assert/strict";
import { readJournal } from "../../engine";
import { headlineOf } from "../../engine/report/plan-text/headline";
import { summarize } from "../../engine/report/plan-text/summary";
import { goesDown } from "../../engine/report/plan-text/phrases";
import type { Rollouts } from "./support";
import { Stack } from "./support/soak/stack";
import { codesOf, deployed, plan } from "./support/stack-plans";

const web = { name: "web", replicas: 4, budget: { maxUnavailable: 1 } };

async function removal(sim: Rollouts, pool: string) {
  return { spec: (await readJournal(sim.cluster, pool))!.spec, removed: true };
}

describe("the plan of a stack", () => {
  const moving = { pools: [{ size: 2 }, { name: "bigger", size: 2, absent: true }], workloads: [web] };

  it("counts on a pool that is added first, and not on one that is added afterwards", async () => {
    const sim = await deployed(moving);
    const [bigger, emptied] = [sim.pool("bigger").spec(), sim.pool().spec({ size: 0 })];
    const [first, second] = await plan(sim, [{ spec: bigger }, { spec: emptied, after: [0] }]);
    assert.deepEqual([first!.verdict, second!.verdict, second!.stall], ["ready", "ready", undefined]);
    assert.deepEqual(second!.moves, [{ to: "bigger", pods: 4 }]);
    assert.equal(second!.startSeconds, first!.seconds);

    const [tooEarly] = await plan(sim, [{ spec: emptied }, { spec: bigger, after: [0] }]);
    assert.deepEqual(codesOf(tooEarly!), ["pods-fit-nowhere"]);
  });

  it("plays a renamed pool's removal through", async () => {
    const sim = await deployed(moving);
    const [, removed] = await plan(sim, [{ spec: sim.pool("bigger").spec() }, await removal(sim, "workers")]);
    const { verdict, nodes, size, seconds, workloads } = removed!;
    assert.deepEqual([removed!.removed, verdict, nodes.length, size.after], [true, "ready", 2, 0]);
    assert.ok(seconds! > 0);
    assert.deepEqual(
      workloads.map((it) => [it.podsMoved, it.fewestReady]),
      [[4, 3]],
    );
  });

  it("blocks a removal whose pods can run only on pools that go too", async () => {
    const data = { size: 1, labels: { tier: "data" } };
    const sim = await deployed({
      pools: [{ size: 1 }, { name: "one", ...data }, { name: "two", ...data }],
      workloads: [{ name: "ledger", replicas: 2, nodeSelector: data.labels }],
    });
    const kept = { spec: sim.pool().spec() };
    const [, alone] = await plan(sim, [kept, await removal(sim, "one")]);
    assert.equal(alone!.verdict, "ready");
    const [, ...both] = await plan(sim, [kept, await removal(sim, "one"), await removal(sim, "two")]);
    assert.deepEqual(
      both.map((it) => codesOf(it)),
      [["pods-fit-nowhere"], ["pods-fit-nowhere"]],
    );
  });

  for (const inOrder of [true, false])
    it(`has the time of pools that roll ${inOrder ? "in order" : "side by side"}`, async () => {
      const sim = await deployed({
        pools: [{ size: 4 }, { name: "other", size: 3 }],
        workloads: [{ ...web, replicas: 14 }],
      });
      const stack = new Stack(sim, inOrder);
      for (const pool of sim.pools) pool.configure({ image: "b" });
      const plans = (await stack.plan())!;
      const planned = Math.max(...plans.map((it) => it.startSeconds! + it.seconds!));
      const { seconds } = await sim.finish(stack.up().result);
      assert.equal(plans[1]!.startSeconds! > 0, inOrder);
      assert.ok(Math.abs(planned - seconds) < 0.2 * seconds, `planned ${planned} s, took ${seconds} s`);
    });

  it("says that an ignored blocker stalls the rollout, and still plans the pool after it", async () => {
    const settings = { ignore: ["budget-never-met"] };
    const sim = await deployed({
      pools: [
        { size: 1, settings },
        { name: "other", size: 2 },
      ],
      workloads: [{ name: "stuck", budget: { minAvailable: 1 }, on: ["workers-a-1"] }],
    });
    const [first, second] = sim.pools.map((pool) => pool.spec({ image: "b" }));
    const [stalled, next] = await plan(sim, [{ spec: first! }, { spec: second!, after: [0] }]);
    assert.deepEqual([stalled!.verdict, stalled!.seconds], ["ready", undefined]);
    assert.match(stalled!.stall!, /gave up after 30m/);
    assert.deepEqual([next!.outcome, next!.nodes.length], ["complete", 2]);
  });

  it("plans the pools after one that is too long to play through", async () => {
    const sim = await deployed({
      pools: [{ size: 20 }, { name: "other", size: 20 }],
      workloads: [{ ...web, replicas: 80 }],
    });
    const pools = sim.pools.map((pool, index) => ({
      spec: pool.spec({ image: "b" }),
      after: index ? [0] : [],
    }));
    const [whole, cut] = [await plan(sim, pools), await plan(sim, pools, 3000)];
    cut.forEach(({ seconds }, index) => assert.ok(Math.abs(seconds! / whole[index]!.seconds! - 1) < 0.3));
    assert.notDeepEqual(cut, whole);
  });

  it("says for how long a lone replica is down", async () => {
    const sim = await deployed({ workloads: [{ name: "lone", startMs: 40_000 }, web] });
    const [{ workloads }] = await plan(sim, [{ spec: sim.pool().spec({ image: "b" }) }]);
    assert.deepEqual(
      workloads.map((it) => it.downSeconds && Math.round(it.downSeconds)),
      [40, undefined],
    );
  });

  it("takes a Job's end for no outage", async () => {
    const sim = await deployed({ workloads: [{ name: "lone" }, { name: "report", kind: "Job" }] });
    const [{ workloads }] = await plan(sim, [{ spec: sim.pool().spec({ image: "b" }) }]);
    assert.deepEqual(workloads.map(goesDown), [true, false]);
  });

  it("paces an operator's members that never restart and have run for days", async () => {
    const members = {
      name: "etcd",
      kind: "Cluster.example.com",
      replicas: 6,
      pod: { runsOnce: true as const },
    };
    const sim = await deployed({ workloads: [members] });
    for (const pod of sim.pods("etcd")) sim.state.pods.set({ ...pod, outlived: true });
    const change = { image: "b", settings: { maxSurge: 3 } };
    const [{ workloads }] = await plan(sim, [{ spec: sim.pool().spec(change) }]);
    assert.ok((await sim.converge(change)).seconds > 600, "they get jobWait first");
    assert.deepEqual(
      [workloads[0]!.fewestReady, workloads[0]!.servesNothing, sim.fewestReady("etcd")],
      [5, undefined, 5],
    );
  });

  it("shows the outage of an operator's only member, beside its run-once pod", async () => {
    const sim = await deployed({ workloads: [{ name: "db", kind: "Cluster.example.com", replicas: 2 }] });
    sim.state.pods.set({ ...sim.pods("db")[0]!, runsOnce: true });
    const [{ workloads }] = await plan(sim, [{ spec: sim.pool().spec({ image: "b" }) }]);
    assert.deepEqual(workloads.map(goesDown), [true]);
  });

  it("shows the preemption of an operator's only member, beside its run-once pod", async () => {
    const db = {
      name: "db",
      kind: "Cluster.example.com",
      replicas: 2,
      cpu: 1500,
      on: ["other-a-1", "third-a-1"],
    };
    const sim = await deployed({
      pools: [{ size: 1 }, { name: "other", size: 1 }, { name: "third", size: 1 }],
      workloads: [
        db,
        { name: "filler", cpu: 2000, on: ["third-a-1"], placement: { priority: 1000 } },
        { name: "big", cpu: 3000, on: ["workers-a-1"], placement: { priority: 1000 } },
      ],
    });
    sim.state.pods.set({ ...sim.pods("db").find(({ node }) => node === "third-a-1")!, runsOnce: true });
    const spec = sim.pool().spec({ image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } });
    const [{ workloads }] = await plan(sim, [{ spec }]);
    const planned = workloads.find(({ workload }) => workload.endsWith("/db"));
    assert.deepEqual([planned?.podsMoved, planned?.fewestReady], [0, 0]);
  });

  it("shows no outage where only an operator's run-once pod moves", async () => {
    const sim = await deployed({
      pools: [{ size: 1 }, { name: "other", size: 1 }],
      workloads: [{ name: "db", kind: "Cluster.example.com", replicas: 2, on: ["workers-a-1", "other-a-1"] }],
    });
    sim.state.pods.set({ ...sim.pods("db").find(({ node }) => node === "workers-a-1")!, runsOnce: true });
    const [{ workloads }] = await plan(sim, [{ spec: sim.pool().spec({ image: "b" }) }]);
    assert.deepEqual(workloads.map(goesDown), [false]);
  });

  it("takes the times that a pool has not measured from another pool", async () => {
    const sim = await deployed({
      pools: [{ size: 2 }, { name: "other", size: 2 }],
      timings: { terminateMs: 200_000 },
    });
    await sim.converge({ image: "b" });
    const [, { seconds, guesses }] = await plan(sim, [
      { spec: sim.pool().spec({ image: "b" }) },
      { spec: sim.pool("other").spec({ image: "b" }) },
    ]);
    assert.ok(seconds! > 400, `${seconds}`);
    assert.equal(guesses, undefined);
  });

  const marked = { annotations: { "karpenter.sh/do-not-disrupt": "true" } };
  for (const [name, job, expected] of [
    ["a Job", { on: ["workers-a-1"] }, true],
    ["a Job that must not be disrupted", { on: ["workers-a-1"], pod: marked }, true],
    [
      "a Job that may be evicted at once",
      {
        on: ["workers-a-1"],
        pod: { annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" } },
      },
      false,
    ],
    ["a Job in another pool", { on: ["other-a-1"] }, false],
  ] as const) {
    it(`${expected ? "may" : "does not"} take less time with ${name}`, async () => {
      const sim = await deployed({
        pools: [{ size: 2 }, { name: "other", size: 1 }],
        workloads: [{ name: "report", kind: "Job", runMs: 86_400_000, ...job, on: [...job.on] }],
      });
      const plans = await plan(sim, [{ spec: sim.pool().spec({ image: "b" }) }]);
      assert.equal(/or less if run-once pods/.test(headlineOf(summarize(plans)).gist), expected);
    });
  }

  for (const [name, pod, jobWaitMs, seconds] of [
    ["a Job all of jobWait", {}, 300_000, 300],
    ["a Job no time where jobWait is 0", {}, 0, undefined],
    ["a Job that must not be disrupted most of drainTimeout", marked, 300_000, 1080],
  ] as const) {
    it(`gives ${name}, and says so`, async () => {
      const sim = await deployed({ workloads: [{ name: "report", kind: "Job", runMs: 86_400_000, pod }] });
      const spec = sim.pool().spec({ image: "b", settings: { jobWaitMs, drainTimeoutMs: 1_200_000 } });
      const [planned] = await plan(sim, [{ spec }]);
      assert.equal(planned!.guesses?.find(({ step }) => step === "run-once")?.seconds, seconds);
      assert.ok(planned!.seconds! > (seconds ?? 0));
    });
  }

  it("tells how to change a setting of a pool that has left the config", async () => {
    const pod = { annotations: { "karpenter.sh/do-not-disrupt": "true" } };
    const sim = await deployed({
      pools: [{ size: 1 }, { name: "other" }],
      workloads: [{ name: "pin", on: ["workers-a-1"], pod }],
    });
    const [{ findings }] = await plan(sim, [await removal(sim, "workers")]);
    assert.match(findings[0]!.fix, /put pool workers back/);
    assert.doesNotMatch(findings[0]!.fix, /rollout\.only/);
  });

  it("warns of a pile-up", async () => {
    const sim = await deployed({ pools: [{ size: 4 }], workloads: [{ ...web, replicas: 32, cpu: 10 }] });
    const warnings = async (size: number) =>
      codesOf((await plan(sim, [{ spec: sim.pool().spec({ size }) }]))[0]!, "warning");
    assert.deepEqual([await warnings(3), await warnings(1)], [[], ["pods-pile-up"]]);
  });
});

describe("pods with no selector", () => {
  const scenario = {
    pools: [{ name: "system", size: 2 }, { size: 4 }],
    workloads: Array.from({ length: 6 }, (_, index) => ({ ...web, name: `app-${index}`, replicas: 6 })),
  };
  const podsIn = (sim: Rollouts, pool: string) =>
    sim.nodes(pool).flatMap(({ name }) => sim.state.podsByNode.get(name)).length;

  for (const inOrder of [true, false])
    it(`stay in their pool while it rolls, ${inOrder ? "after another" : "alone"}, and no taint is left`, async () => {
      const sim = await deployed(scenario);
      const before = podsIn(sim, "system");
      for (const pool of sim.pools.slice(inOrder ? 0 : 1)) pool.configure({ image: "b" });
      const { error } = await sim.finish(new Stack(sim, inOrder).up().result);
      assert.deepEqual([error, podsIn(sim, "system")], [undefined, before]);
      assert.deepEqual(
        [...sim.state.nodes.values()].flatMap(({ taints }) => taints),
        [],
      );
    });

  it("are not kept off a pool by one that crashed and is then held", async () => {
    const sim = await deployed(scenario);
    const taints = () => sim.nodes("system").flatMap((it) => it.taints.map(({ key }) => key));
    const run = sim.start({ pool: "workers", image: "b", spec: { otherPools: ["system"] } });
    sim.when(
      () => taints().length === 2,
      () => run.crash(),
    );
    await sim.finish(run.result);
    await sim.up({ pool: "system", spec: { otherPools: ["workers"] } });
    assert.deepEqual(taints(), ["noderoll/other-pool", "noderoll/other-pool"]);
    await sim.up({ pool: "system", spec: { otherPools: [] } });
    assert.deepEqual(taints(), []);
  });

  it("are free to go elsewhere where their pool shrinks", async () => {
    const sim = await deployed(scenario);
    const before = podsIn(sim, "system");
    sim.pool("workers").configure({ size: 1 });
    await sim.finish(new Stack(sim, true).up().result);
    assert.ok(podsIn(sim, "system") > before);
  });
});
