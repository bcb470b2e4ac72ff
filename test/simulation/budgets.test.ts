import assert from "node:assert/strict";
import { TransientError } from "../../engine/domain/errors";
import { simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

const FIRST = "workers-a-1";

describe("budgets and eviction", () => {
  for (const budget of [{ minAvailable: 1 }, { maxUnavailable: 0 }, { minAvailable: "100%" }]) {
    it(`launches nothing when a budget of ${JSON.stringify(budget)} can never be met`, async () => {
      const sim = simulate({ workloads: [{ name: "web", budget }] });
      const result = await sim.up({ image: "b" });
      assertFails(result, /blocked/, /default\/web/);
      assert.deepEqual(callsOf(result, "grow"), []);
    });
  }

  it("never bypasses such a budget when it gets past preflight, and uncordons when it gives up", async () => {
    const sim = simulate({ workloads: [{ name: "web", budget: { minAvailable: 1 } }] });
    const result = await sim.up({ image: "b", options: NO_PREFLIGHT });
    assertFails(result, /30m of waiting for budget default\/web/, /rollout\.drainTimeout/);
    assert.equal(sim.evictions(), 0);
    assert.deepEqual(cordoned(sim), []);
    assert.deepEqual(
      sim.images(),
      ["a", "b", "b"],
      "the unblocked nodes went first, and the idle surge is given back",
    );
  });

  it("takes two budgets on one pod for a mistake in config, not for an outage", async () => {
    const budget = [{ maxUnavailable: 1 }, { maxUnavailable: 1 }];
    const sim = simulate({ workloads: [{ name: "web", replicas: 3, budget }] });
    const result = await sim.up({ image: "b", options: NO_PREFLIGHT });
    assertFails(result, /default\/web and default\/web-2/);
    assert.ok(result.seconds < 180);
    assert.deepEqual(callsOf(result, "evict"), []);
  });

  describe("unhealthy pods that their budget protects", () => {
    const broken = { name: "web", replicas: 2, budget: { maxUnavailable: 1 }, unready: 2 };

    it("are told apart from a tight budget", async () => {
      const result = await simulate({ workloads: [broken] }).up({ image: "b", options: NO_PREFLIGHT });
      assertFails(result, /the app is unhealthy/, /AlwaysAllow/);
      assert.deepEqual(callsOf(result, "deletePod"), []);
    });

    it("are deleted only by opt-in", async () => {
      const sim = simulate({ workloads: [broken] });
      const result = await sim.converge({ image: "b", settings: { unhealthyPods: "delete" } });
      assert.ok(callsOf(result, "deletePod").length > 0);
    });
  });

  it("leaves alone a StatefulSet pod that came back under the same name", async () => {
    const db = { name: "db", kind: "StatefulSet", replicas: 2, budget: { maxUnavailable: 1 }, on: [FIRST] };
    const sim = simulate({ pools: [{ size: 1 }], workloads: [db] });
    sim.when(
      () => sim.evictions() === 1,
      () => sim.faults.deletePod("db-1"),
    );
    await sim.converge({ image: "b" });
    assert.equal(sim.evictions(), 1);
  });

  it("evicts the moment that a budget has room, with no refused request", async () => {
    const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };
    const sim = simulate({ pools: [{ size: 1 }], workloads: [web] });
    const evictions = callsOf(await sim.converge({ image: "b" }), "evict");
    assert.equal(evictions.length, 6);
    assert.ok(evictions[5].at - evictions[0].at < 5 * (sim.timings.podStartMs + 100));
  });

  it("names a pod that never exits, terminates nothing, and can be resumed", async () => {
    const pod = { gracePeriodSeconds: 3600 };
    const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "slow", stopMs: 20 * MINUTE, pod }] });
    const result = await sim.up({ image: "b", settings: { drainTimeoutMs: 5 * MINUTE } });
    assertFails(result, /pod default\/slow-0 to exit/);
    assert.deepEqual(sim.images(), ["a", "b"]);
    await sim.converge({ settings: { drainTimeoutMs: 30 * MINUTE } });
  });

  it("retries an eviction that fails for a while", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3 }] });
    sim.faults.failCalls("evict", 4, new TransientError("failed calling webhook"));
    await sim.converge({ image: "b" });
    assert.equal(sim.evictions(), 3);
  });

  it("shows a webhook's denial, and goes on when the pod leaves by other means", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "db" }] });
    sim.faults.denyEvictions("db", "the operator is moving it");
    sim.at(4 * MINUTE, () => sim.faults.deletePod("db-0"));
    const { log } = await sim.converge({ image: "b" });
    assert.match(log.join("\n"), /the operator is moving it/);
  });

  it("never takes a denial that lasts for a finished drain", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "db" }] });
    sim.faults.denyEvictions("db", "not today");
    assertFails(await sim.up({ image: "b" }), /default\/db-0.*not today/);
    assert.deepEqual(sim.images(), ["a"]);
  });

  it("names a finalizer, strips nothing, and goes on once the containers have stopped", async () => {
    const pod = { finalizers: ["example.com/keep"] };
    const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "web", pod }] });
    const { log } = await sim.converge({ image: "b" });
    assert.match(log.join("\n"), /finalizer example\.com\/keep/);
    assert.deepEqual(sim.pod("web-0").finalizers, pod.finalizers);
  });

  it("waits for a pod that was already terminating when the run began", async () => {
    const slow = { name: "slow", stopMs: 10 * MINUTE, pod: { gracePeriodSeconds: 900 } };
    const sim = simulate({ pools: [{ size: 1 }], workloads: [slow] });
    sim.faults.deletePod("slow-0");
    const result = await sim.converge({ image: "b" });
    assert.ok(result.seconds > 600);
    assert.ok(!callsOf(result, "evict").some(({ args }) => args[0].name === "slow-0"));
  });

  for (const on of [[FIRST], [FIRST, "workers-a-2"]]) {
    it(`moves replicas with no budget one at a time, from ${on.length} node(s)`, async () => {
      const sim = simulate({ workloads: [{ name: "web", replicas: 2, startMs: 3 * MINUTE, on }] });
      await sim.converge({ image: "b", settings: { maxSurge: 3 } });
      assert.equal(sim.fewestReady("web"), 1);
    });
  }

  it("lets a quarter of a large workload with no budget go at once", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "web", replicas: 12 }] });
    await sim.converge({ image: "b" });
    assert.equal(sim.fewestReady("web"), 9);
  });

  it("drains no further node until the last one's workloads are back", async () => {
    const lone = (n) => ({
      name: `app${n}`,
      startMs: n === 2 ? 10 * MINUTE : SECOND,
      on: [`workers-a-${n}`],
    });
    const sim = simulate({ workloads: [1, 2, 3].map(lone) });
    const [, second, third] = cordons(await sim.converge({ image: "b", settings: { maxSurge: 1 } }));
    assert.ok(third.at - second.at >= 10 * MINUTE);
  });

  it("keeps a node's place in the window after it has gone, until its workloads are back", async () => {
    const app = (n) => ({
      name: `app${n}`,
      replicas: 2,
      startMs: 5 * MINUTE,
      on: [`workers-a-${n}`, "other-a-1"],
    });
    const sim = simulate({ pools: [{}, { name: "other", size: 1 }], workloads: [1, 2, 3].map(app) });
    const result = await sim.converge({ image: "b" });
    const [, second, third] = cordons(result);
    assert.ok(callsOf(result, "terminate")[1].at < second.at + MINUTE);
    assert.ok(third.at >= second.at + 5 * MINUTE);
  });

  it("is not held hostage by a workload that was broken before", async () => {
    const sim = simulate({ workloads: [{ name: "dead", replicas: 3, startMs: Infinity }] });
    assert.ok((await sim.converge({ image: "b" })).seconds < 300);
  });

  describe("singleReplica: scale-up, where no handover is possible", () => {
    const settings = { singleReplica: "scale-up" } as const;
    const replicas = (sim) => sim.state.workloads.get("Deployment/default/lone").replicas;

    it("keeps a lone replica available, even under a budget of one, and restores the count", async () => {
      const sim = simulate({ workloads: [{ name: "lone", maxSurge: 0, budget: { minAvailable: 1 } }] });
      await sim.converge({ image: "b", settings });
      assert.deepEqual([sim.fewestReady("lone"), replicas(sim)], [1, 1]);
    });

    it("restores the count and the autoscaler's floor after a crash", async () => {
      const sim = simulate({
        workloads: [{ name: "lone", maxSurge: 0, autoscaler: { minReplicas: 1, maxReplicas: 5 } }],
      });
      const run = sim.start({ image: "b", settings });
      sim.when(
        () => replicas(sim) === 2,
        () => run.crash(),
      );
      await sim.finish(run.result);
      assert.equal(sim.state.autoscalers.get("default/lone").minReplicas, 2);
      await sim.converge();
      const floor = sim.state.autoscalers.get("default/lone").minReplicas;
      assert.deepEqual([sim.fewestReady("lone"), replicas(sim), floor], [1, 1, 1]);
    });
  });
});
