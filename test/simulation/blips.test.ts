// A node is Dead only after repairAfter. Until then its pods keep every protection.
import assert from "node:assert/strict";
import { simulate } from "./support";
import type { Rollouts } from "./support";
import { assertFails, cordoned, cordons, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

const FIRST = "workers-a-1";
const settings = { drainTimeoutMs: 4 * MINUTE };

describe("a short spell of NotReady", () => {
  for (const health of ["not-ready", "unreachable"] as const) {
    for (const [what, workload] of [
      ["is marked do-not-disrupt", { pod: { annotations: { "karpenter.sh/do-not-disrupt": "true" } } }],
      ["its budget protects", { budget: { minAvailable: 1 } }],
    ] as const) {
      it(`(${health}) voids no protection of a pod that ${what}`, async () => {
        const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "training", ...workload }] });
        const { uid } = sim.pod("training-0");
        sim.when(
          () => cordoned(sim).length > 0,
          () => sim.faults.machines.blip(FIRST, health, 90 * SECOND),
        );
        assertFails(await sim.up({ image: "b", settings, options: NO_PREFLIGHT }), /training/);
        assert.deepEqual([sim.pod("training-0").uid, sim.evictions(), cordoned(sim)], [uid, 0, []]);
      });
    }
  }

  it("does not cut a Job's wait short", async () => {
    const sim = simulate({
      pools: [{ size: 1 }],
      workloads: [{ name: "batch", kind: "Job", runMs: 8 * MINUTE }],
    });
    sim.when(
      () => cordoned(sim).length > 0,
      () => sim.faults.machines.blip(FIRST, "not-ready", 5 * SECOND),
    );
    await sim.converge({ image: "b" });
    assert.equal(sim.evictions(), 0);
  });

  it("takes no node past a pod that would be lost", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "bare", kind: "Pod" }] });
    sim.at(50 * SECOND, () => sim.faults.machines.blip(FIRST, "not-ready", MINUTE));
    const result = await sim.up({ image: "b", options: NO_PREFLIGHT });
    assertFails(result, /unmanagedPods/);
    assert.deepEqual([cordons(result).some(({ node }) => node === FIRST), sim.evictions()], [false, 0]);
  });
});

describe("pods that are reported Ready later than their node", () => {
  const cases = [
    ["an implied budget", undefined, {}],
    ["a budget, with unhealthyPods: delete", { maxUnavailable: 1 }, { unhealthyPods: "delete" }],
  ] as const;
  for (const [title, budget, settings] of cases) {
    it(`keep ${title}, blip after blip`, async () => {
      const node = "workers-a-1";
      const sim = simulate({
        workloads: [{ name: "web", replicas: 4, startMs: 6 * MINUTE, on: [node], budget }],
      });
      await sim.converge();
      const report = (ready: boolean) => {
        for (const pod of sim.pods("web"))
          if (pod.node === node && pod.deletionAt === undefined) sim.state.pods.set({ ...pod, ready });
      };
      const evictions: number[] = [];
      const blip = () => {
        sim.faults.setHealth(node, "not-ready");
        report(false);
        sim.at(20 * SECOND, () => sim.faults.setHealth(node, "ready"));
        sim.at(55 * SECOND, () => report(true));
        sim.at(60 * SECOND, () => evictions.push(sim.evictions("web")));
      };
      sim.when(
        () => sim.evictions("web") === 1,
        () => [10, 100, 190].forEach((seconds) => sim.at(seconds * SECOND, blip)),
      );
      await sim.converge({ image: "b", settings });
      assert.deepEqual(evictions, [1, 1, 1]);
    });
  }
});

describe("an upgrade of a pool that is mostly down", () => {
  async function inOutage() {
    const sim = simulate({ pools: [{ size: 10 }], workloads: [{ name: "web", replicas: 10, failsOn: "b" }] });
    await sim.converge();
    for (const { name } of sim.nodes().slice(0, 6)) sim.faults.stopKubelet(name);
    await sim.wait(7 * MINUTE);
    return sim;
  }

  it("replaces no dead node outside its window", async () => {
    const sim = await inOutage();
    const windows = [{ schedule: "0 2 * * 0", durationMs: 60 * MINUTE, timeZone: "UTC" }];
    const { summary } = await sim.up({ image: "b", settings: { windows } });
    assert.equal(summary?.outcome, "incomplete");
    assert.ok(!sim.images().includes("b"));
  });

  it("takes no machine that was restarted between two runs for a new one", async () => {
    const sim = simulate({ pools: [{ size: 6 }], workloads: [{ name: "web", replicas: 6 }] });
    await sim.converge();
    const down = sim
      .nodes()
      .slice(0, 4)
      .map(({ name }) => name);
    const run = sim.start({ image: "b" });
    sim.at(30 * SECOND, () => run.crash());
    await sim.finish(run.result);
    for (const name of down) sim.faults.stopKubelet(name);
    sim.faults.machines.reportRestart(down);
    await sim.wait(20 * MINUTE);
    const windows = [{ schedule: "0 2 * * 0", durationMs: 60 * MINUTE, timeZone: "UTC" }];
    await sim.up({ settings: { windows } });
    assert.deepEqual(
      down.filter((name) => sim.cloud.isRunning(name)),
      down,
    );
  });

  it("gets through its soak", async () => {
    const sim = await inOutage();
    await sim.converge({ image: "c", settings: { soakMs: 10 * MINUTE } });
    assert.deepEqual(new Set(sim.images()), new Set(["c"]));
  });
});

describe("a node that keeps blipping", () => {
  function flap(sim: Rollouts, name: string, everyMs: number) {
    for (let turn = 1; turn < 200; turn++)
      sim.at(
        turn * everyMs,
        () => sim.state.nodes.get(name) && sim.faults.machines.blip(name, "not-ready", 10 * SECOND),
      );
  }

  it("fails as a canary, although each blip starts loadBalancerDelay anew", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3 }] });
    await sim.converge();
    flap(sim, "workers-a-4", 90 * SECOND);
    const result = await sim.up({ image: "b", settings: { loadBalancerDelayMs: 2 * MINUTE } });
    assertFails(result, /new node workers-a-4/);
    assert.ok(result.seconds * SECOND < 30 * MINUTE);
  });

  it("is drained of a pod that is never Ready", async () => {
    const sim = simulate({ workloads: [{ name: "bad", startMs: Infinity, on: [FIRST] }] });
    await sim.converge();
    sim.state.pods.set({ ...sim.pod("bad-0"), phase: "Running", startedAt: sim.clock.now() - MINUTE });
    flap(sim, FIRST, MINUTE);
    const { seconds } = await sim.converge({ image: "b" });
    assert.ok(seconds * SECOND < 15 * MINUTE);
  });
});
