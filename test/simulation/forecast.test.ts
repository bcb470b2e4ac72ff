import assert from "node:assert/strict";
import * as fc from "fast-check";
import { readJournal } from "../../engine";
import { poolFactLines } from "../../engine/report/plan-text/lines";
import { planPool } from "../../engine/simulation/forecast";
import type { PlanOptions } from "../../engine/simulation/forecast";
import { silentHost } from "../../engine/simulation/host";
import type { Host } from "../../engine/ports/environment";
import { MINUTE } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";
import { simulate } from "./support";
import type { Rollouts, Scenario, Up } from "./support";
import { releaseOf, scenarios } from "./support/random-cases";

const SHOP: Scenario = {
  pools: [{ size: 6, zones: ["a", "b"], settings: { maxSurge: 2 } }],
  workloads: [
    { name: "web", replicas: 12, budget: { maxUnavailable: 1 }, startMs: 40_000 },
    { name: "db", kind: "StatefulSet", replicas: 2, volume: "zonal" },
    { name: "agent", kind: "DaemonSet" },
  ],
};

/** As a preview does: before the template exists, and with no write of any kind. */
async function plan(sim: Rollouts, up: Up = {}, options?: PlanOptions) {
  const declared = sim.pool().spec(up);
  const groups = declared.groups.map(({ id, zone }) => ({ id, zone }));
  const spec: PoolSpec = { ...declared, groups, ...up.spec };
  const { cluster, cloud, clock } = sim;
  const host = { ...silentHost("laptop"), runHook: assert.fail, notify: assert.fail } as unknown as Host;
  const refuse = () => assert.fail("a plan wrote something");
  const endings = [sim.state.subscribe(refuse), cloud.watch(refuse), cluster.leases.subscribe(refuse)];
  return planPool(spec, { cluster, cloud, clock, host }, options).finally(() =>
    endings.forEach((end) => end()),
  );
}

function cordonOrder({ runs }: Rollouts) {
  const calls = runs.flatMap((run) => run.calls);
  return [
    ...new Set(
      calls.flatMap(({ method, args }) =>
        method === "patchNode" && args[1].unschedulable ? args[0].name : [],
      ),
    ),
  ];
}

function assertNear(estimate: number | undefined, actual: number, share: number) {
  assert.ok(
    Math.abs((estimate ?? NaN) / actual - 1) <= share,
    `${estimate} is not within ${share} of ${actual}`,
  );
}

describe("the plan", () => {
  it("names the nodes, the peak and the workloads that the rollout then has", async () => {
    const sim = simulate(SHOP);
    const planned = await plan(sim, { image: "b" });
    assert.equal(sim.pool().groups[0]?.template.revision, "a");
    const { seconds } = await sim.converge({ image: "b" });
    assert.deepEqual(planned.nodes.map(({ name }) => name).sort(), cordonOrder(sim).sort());
    assert.deepEqual(planned.size, { before: 6, after: 6, peak: sim.peak() });
    assert.deepEqual(planned.workloads, [
      {
        workload: "Deployment/default/web",
        replicas: 12,
        podsMoved: sim.evictions("web"),
        fewestReady: sim.fewestReady("web"),
        budget: "default/web",
      },
      {
        workload: "StatefulSet/default/db",
        replicas: 2,
        podsMoved: sim.evictions("db"),
        fewestReady: sim.fewestReady("db"),
        budget: undefined,
      },
    ]);
    assert.deepEqual([planned.verdict, planned.outcome], ["ready", "complete"]);
    assert.deepEqual(planned.pace, { kind: "budget", name: "default/web" });
    assertNear(planned.seconds, seconds, 0.1);
  });

  it("has the nodes and the peak of the rollout on random clusters", async function () {
    this.timeout(600_000);
    const property = fc.property(scenarios, async (scenario) => {
      const sim = simulate({ serverVersion: "1.34.5", ...scenario });
      const up = releaseOf(sim.pool().config, 1);
      // An adopted group's template has changed by the time that its rollout is planned.
      if (sim.pool().config.adopted) sim.pool().declare(up);
      const planned = await plan(sim, up);
      await sim.up(up);
      assert.deepEqual(planned.nodes.map(({ name }) => name).sort(), cordonOrder(sim).sort());
      // How far waves get to widen depends on times that a first plan has to guess.
      if (!sim.pool().config.settings?.waves) assert.equal(planned.size.peak, sim.peak());
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it("begins with a node whose pod may be slow to stop, once the canary is through", async () => {
    const slow = { name: "slow", on: ["workers-a-4"], pod: { gracePeriodSeconds: 300 } };
    const sim = simulate({ pools: [{ size: 4 }], workloads: [{ name: "web", replicas: 8 }, slow] });
    const { nodes } = await plan(sim, { image: "b" });
    assert.equal(nodes[1]?.name, "workers-a-4");
  });

  it("is of what follows a pause, and warns of the pause", async () => {
    const sim = simulate(SHOP);
    const unpaused = await plan(sim, { image: "b" });
    await sim.request("pause");
    const paused = await plan(sim, { image: "b" });
    assert.deepEqual({ ...paused, findings: [] }, { ...unpaused, findings: [] });
    assert.deepEqual(paused.findings.slice(0, -1), unpaused.findings);
    assert.match(paused.findings.at(-1)!.message, /^operator has paused this pool/);
  });

  it("says why a pool is held", async () => {
    const { verdict, reason } = await plan(simulate(SHOP), { image: "b", settings: { hold: true } });
    assert.deepEqual([verdict, reason], ["held", "rollout.hold is set"]);
  });

  it("has the order of a rollout that takes one node at a time", async () => {
    const sim = simulate(SHOP);
    const up = { image: "b", settings: { maxSurge: 1 } };
    const { nodes } = await plan(sim, up);
    await sim.up(up);
    assert.deepEqual(
      nodes.map(({ name }) => name),
      cordonOrder(sim),
    );
  });

  it("learns from an earlier rollout how long pods and machines take to stop", async () => {
    const sim = simulate({
      workloads: [
        { name: "web", replicas: 6, stopMs: 28_000 },
        { name: "slow", stopMs: 200_000, pod: { gracePeriodSeconds: 300 } },
      ],
      timings: { terminateMs: 100_000 },
    });
    await sim.converge({ image: "b" });
    const { seconds } = await plan(sim, { image: "c" });
    assertNear(seconds, (await sim.up({ image: "c" })).seconds, 0.1);
  });

  it("learns how long an upgrade in place takes", async () => {
    const sim = simulate({
      pools: [{ kubelet: "1.34.1", settings: { strategy: "in-place" } }],
      timings: { upgradeMs: 200_000 },
    });
    await sim.converge({ kubelet: "1.34.2" });
    const { seconds } = await plan(sim, { kubelet: "1.34.3" });
    assertNear(seconds, (await sim.up({ kubelet: "1.34.3" })).seconds, 0.1);
  });

  it("names its guesses, until a rollout has measured them", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 6 }] });
    const first = await plan(sim, { image: "b" });
    assert.deepEqual(first.guesses, [{ step: "pod-stop" }, { step: "shutdown", seconds: 15 }]);
    assert.match(
      poolFactLines(first).join("\n"),
      /guessed +a few seconds for a pod to stop, 15s for a shutdown/,
    );
    await sim.converge({ image: "b" });
    assert.equal((await plan(sim, { image: "c" })).guesses, undefined);
  });

  it("says how to speed up an upgrade in place, and what it takes one to last", async () => {
    const sim = simulate({ pools: [{ kubelet: "1.34.1", settings: { strategy: "in-place" } }] });
    const facts = poolFactLines(await plan(sim, { kubelet: "1.34.2" })).join("\n");
    assert.match(facts, /a larger maxUnavailable is faster\n +guessed .*45s for each node's upgrade/);
  });

  it("waits for the slowest boot of those that go together", async () => {
    const secondsWith = async (...laterMs: number[]) => {
      const sim = simulate({ pools: [{ size: 3, settings: { strategy: "blue-green" } }] });
      [...sim.state.nodes.values()].forEach((node, index) =>
        sim.state.nodes.set({ ...node, healthSince: node.healthSince + laterMs[index]! }),
      );
      return (await plan(sim, { image: "b" })).seconds!;
    };
    assertNear((await secondsWith(-20_000, 0, 20_000)) - (await secondsWith(0, 0, 0)), 20, 0.1);
  });

  it("learns nothing of pods from the repair of a dead node", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 6 }], timings: { terminateMs: 100_000 } });
    await sim.converge({ image: "b" });
    const podStopMs = async () => (await readJournal(sim.cluster, "workers")).timings.podStopMs;
    const measured = await podStopMs();
    sim.faults.stopKubelet(sim.pods("web")[0].node);
    await sim.wait(2 * MINUTE);
    assert.ok((await sim.up({ settings: { repairAfterMs: MINUTE } })).summary.podsEvicted > 0);
    assert.equal(await podStopMs(), measured);
  });

  it("extrapolates a rollout that is too long to rehearse", async () => {
    const sim = simulate({
      pools: [{ size: 40, settings: { maxSurge: 2 } }],
      workloads: [{ name: "web", replicas: 80 }],
    });
    const [part, whole] = [
      await plan(sim, { image: "b" }, { workLimit: 10_000 }),
      await plan(sim, { image: "b" }),
    ];
    assert.deepEqual(
      whole.findings.filter(({ code }) => code === "may-stall"),
      [],
    );
    assert.notDeepEqual(part.nodes, whole.nodes);
    assert.deepEqual([part.nodes.length, part.size, part.outcome], [40, whole.size, "complete"]);
    assertNear(part.seconds, whole.seconds ?? 0, 0.1);
    assertNear(part.extraInstanceHours, whole.extraInstanceHours ?? 0, 0.1);
  });

  it("plans a pool whose groups do not exist yet", async () => {
    const sim = simulate();
    const planned = await plan(sim, { spec: { name: "new", groups: [{ zone: "a" }, { zone: "b" }] } });
    assert.deepEqual(
      [planned.verdict, planned.change, planned.size],
      ["ready", "create", { before: 0, after: 3, peak: 3 }],
    );
    assert.ok(planned.seconds);
  });

  it("still names the nodes and workloads of a blocked rollout, with no times", async () => {
    const sim = simulate({ workloads: [{ name: "web", budget: { minAvailable: 1 } }] });
    const { verdict, nodes, workloads, seconds } = await plan(sim, { image: "b" });
    assert.deepEqual([verdict, nodes.length, workloads.length, seconds], ["blocked", 3, 1, undefined]);
  });

  it("blocks where the rollout depends on a long-running pod ending by itself", async () => {
    const annotations = { "karpenter.sh/do-not-disrupt": "true" };
    const { findings } = await plan(simulate({ workloads: [{ name: "batch", pod: { annotations } }] }), {
      image: "b",
    });
    assert.match(findings.find(({ code }) => code === "do-not-disrupt")?.message ?? "", /batch-0/);
  });

  it("foresees that an upgrade in place takes a static kube-proxy along", async () => {
    const pod = { mirror: true, image: "mirror.example:5000/kube-proxy:v1.33.4" };
    const sim = simulate({
      pools: [{ size: 3, kubelet: "1.33.4", settings: { strategy: "in-place" } }],
      workloads: [{ name: "kube-proxy", kind: "Pod", replicas: 3, apart: "host", pod }],
    });
    const { findings, outcome, seconds } = await plan(sim, { kubelet: "1.34.3" });
    assert.deepEqual([findings.filter(({ code }) => code === "may-stall"), outcome], [[], "complete"]);
    assertNear(seconds, (await sim.converge({ kubelet: "1.34.3" })).seconds, 0.5);
  });

  it("runs no hook and sends no notice", async () => {
    const sim = simulate();
    const hooks = { beforeDrain: { command: ["false"], timeoutMs: MINUTE } };
    const { outcome } = await plan(sim, {
      image: "b",
      settings: { hooks, notify: { urlEnv: "URL", format: "json" } },
    });
    assert.equal(outcome, "complete");
  });

  const changes: [string, Up, object][] = [
    ["nothing", {}, { verdict: "no-change", change: "none", nodes: 0 }],
    ["a new image", { image: "b" }, { change: "upgrade", nodes: 3 }],
    ["an older kubelet", { kubelet: "1.33.4" }, { change: "downgrade" }],
    ["growth", { size: 5 }, { change: "resize", nodes: 0, size: { before: 3, after: 5, peak: 5 } }],
    ["shrinking", { size: 2 }, { change: "resize", nodes: 1 }],
    ["a held pool", { image: "b", settings: { hold: true } }, { verdict: "held" }],
    [
      "too little time",
      { image: "b", settings: { maxDurationMs: MINUTE } },
      { outcome: "incomplete", nodes: 3 },
    ],
    [
      "one chosen node",
      { image: "b", settings: { only: { names: ["workers-a-2"], selectors: [] } } },
      { outcome: "partial", nodes: 1, remaining: ["workers-a-1", "workers-a-3"] },
    ],
  ];
  for (const [name, up, expected] of changes) {
    it(`tells what comes of ${name}`, async () => {
      const sim = simulate();
      await sim.up();
      const planned = await plan(sim, up);
      assert.partialDeepStrictEqual({ ...planned, nodes: planned.nodes.length }, expected);
    });
  }

  it("shows a repair, and the rest of an interrupted rollout", async () => {
    const sim = simulate();
    await sim.up();
    sim.faults.stopKubelet("workers-a-2");
    await sim.wait(10 * MINUTE);
    assert.partialDeepStrictEqual(await plan(sim), {
      change: "repair",
      nodes: [{ name: "workers-a-2", reason: "unhealthy" }],
    });
    const run = sim.start({ image: "b" });
    sim.when(
      () => !sim.state.nodes.get("workers-a-2"),
      () => run.crash(),
    );
    await sim.finish(run.result);
    const rest = await plan(sim);
    assert.deepEqual([rest.change, rest.nodes.length, rest.outcome], ["resume", 2, "complete"]);
  });
});
