import assert from "node:assert/strict";
import { runRollout, diffPool } from "../../engine";
import { isChange, simulate } from "./support";
import {
  annotate,
  assertFails,
  callsOf,
  cordoned,
  cordons,
  launches,
  MINUTE,
  watchCordons,
} from "./support/expect";

const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };
const ALL_OLD = ["a", "a", "a"];
const lateVictim = { name: "picky", replicas: 2, failsOn: "b", on: ["workers-a-3"] };
function stored(sim, purpose) {
  sim.referee.capacity.declared(sim.pool());
  return sim.run((env) => runRollout(sim.pool().spec(), env, { purpose }));
}

describe("going back", () => {
  it("tries a revision on one node's pods before it drains a second", async () => {
    const lone = (n) => ({ name: `app${n}`, failsOn: "b", on: [`workers-a-${n}`] });
    const sim = simulate({ workloads: [1, 2, 3].map(lone) });
    const result = await sim.up({ image: "b", settings: { maxSurge: 3 } });
    assertFails(result, /Deployment\/default\/app1 to recover/);
    const old = cordons(result).filter(({ node }) => /-[123]$/.test(node));
    assert.deepEqual([sim.evictions(), old.length], [1, 1]);
  });

  it("drains only one node without a surge, when the old image no longer joins", async () => {
    const sim = simulate({ pools: [{ size: 4, settings: { maxSurge: 0, maxUnavailable: 2 } }] });
    await sim.converge({ image: "b" });
    sim.faults.neverJoins("a");
    await sim.request("rollback");
    assertFails(await stored(sim, "undo"), /has not joined/);
    assert.deepEqual(sim.images(), ["b", "b", "b"]);
  });

  for (const pool of [{}, { adopted: true, namesTemplate: true }]) {
    it(`brings ${pool.adopted ? "an adopted" : "a"} pool back unaided when a workload does not recover`, async () => {
      const on = [pool.adopted ? "workers-3" : "workers-a-3"];
      const sim = simulate({ pools: [pool], workloads: [web, { ...lateVictim, on }] });
      const result = await sim.up({ image: "b", settings: { onFailure: "rollback" } });
      assertFails(result, /Deployment\/default\/picky to recover/, /rolled back to revision a/);
      assert.deepEqual([sim.images(), launches(sim), sim.fewestReady("picky")], [ALL_OLD, ["a"], 1]);
      assert.ok(sim.pods("picky").every(({ ready }) => ready));
      assert.equal((await sim.up()).summary.outcome, "held");
      assert.deepEqual([sim.images(), launches(sim)], [ALL_OLD, ["a"]]);
      assert.deepEqual(cordons(await sim.converge({ image: "a" })), []);
    });
  }

  it("names a node that a rollback leaves on a third revision", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.up({ image: "b", settings: { only: { names: ["workers-a-1"], selectors: [] } } });
    sim.faults.neverJoins("c");
    assertFails(
      await sim.up({ image: "c", settings: { only: undefined } }),
      /rolled back to revision \w, except workers-a-/,
    );
  });

  it("replaces only the nodes that had moved when the config is reverted", async () => {
    const sim = simulate({ pools: [{ size: 5 }], workloads: [web, lateVictim] });
    assertFails(await sim.up({ image: "b" }), /picky/, /revision b is held/);
    const moved = sim.nodes().filter(({ osImage }) => osImage === "b");
    assert.ok(moved.length >= 2 && moved.length < 5);
    const drained = cordons(await sim.converge({ image: "a" })).map(({ node }) => node);
    assert.deepEqual(drained.sort(), moved.map(({ name }) => name).sort());
  });

  it("finishes a rollback that was cut short, and does not try the revision again", async () => {
    const sim = simulate({ workloads: [web, lateVictim] });
    const run = sim.start({ image: "b", settings: { onFailure: "rollback" } });
    sim.when(
      () => launches(sim)[0] === "a",
      () => run.crash(),
    );
    await sim.finish(run.result);
    assert.equal((await sim.up()).summary.outcome, "held");
    assert.deepEqual(sim.images(), ALL_OLD);
  });

  it("rolls a finished upgrade back on request, with no config", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.converge({ image: "b" });
    await sim.request("rollback");
    assert.equal((await stored(sim, "undo")).summary.outcome, "held");
    assert.deepEqual([sim.images(), launches(sim)], [ALL_OLD, ["a"]]);
  });

  describe("blue-green", () => {
    const settings = { strategy: "blue-green", soakMs: 20 * MINUTE } as const;

    it("brings the whole new side up first, and keeps the old one through the soak", async () => {
      const sim = simulate({ workloads: [web] });
      sim.when(
        () => cordoned(sim).length > 0,
        () => assert.deepEqual(sim.images(), [...ALL_OLD, "b", "b", "b"]),
      );
      const result = await sim.converge({ image: "b", settings });
      assert.ok(callsOf(result, "terminate")[0].at - callsOf(result, "evict").at(-1).at >= settings.soakMs);
    });

    it("goes back with no boot when a workload fails during the soak", async () => {
      const sim = simulate({ workloads: [web] });
      sim.at(10 * MINUTE, () => sim.faults.breakPod(sim.pods("web")[0].name));
      const result = await sim.up({ image: "b", settings: { ...settings, onFailure: "rollback" } });
      assertFails(result, /default\/web/, /rolled back/);
      assert.deepEqual(
        sim.nodes().map(({ name }) => name),
        ["workers-a-1", "workers-a-2", "workers-a-3"],
      );
    });
  });

  describe("in place", () => {
    const scenario = { pools: [{ size: 4, kubelet: "1.33.4" }], workloads: [web] };
    const up = { kubelet: "1.34.3", settings: { strategy: "in-place", maxUnavailable: 2 } } as const;
    const kubelets = (sim) => sim.nodes().map(({ kubeletVersion }) => kubeletVersion.replace("v", ""));

    it("upgrades the same machines, one first and then within maxUnavailable", async () => {
      const sim = simulate(scenario);
      const seen = watchCordons(sim);
      const result = await sim.converge(up);
      assert.deepEqual([result.summary.upgradedInPlace, seen.most, callsOf(result, "terminate")], [4, 2, []]);
      assert.deepEqual(kubelets(sim), Array(4).fill("1.34.3"));
    });

    it("touches no other node when the new kubelet does not come up", async () => {
      const sim = simulate(scenario);
      sim.faults.badKubelets.add("1.34.3");
      const result = await sim.up(up);
      assertFails(result, /upgrade of node workers-a-\d failed/, /held/);
      assert.deepEqual(
        [cordons(result).length, cordoned(sim), kubelets(sim)],
        [1, [], Array(4).fill("1.33.4")],
      );
    });
  });
});

describe("repair", () => {
  async function poolWithDown(names, scenario = {}) {
    const sim = simulate({ pools: [{ size: 6 }], workloads: [web], ...scenario });
    await sim.converge();
    for (const name of names) sim.faults.stopKubelet(name);
    await sim.wait(10 * MINUTE);
    return sim;
  }
  const names = (sim) => sim.nodes().map(({ name }) => name);

  it("waits out its threshold, then shows the node in the preview and replaces it", async () => {
    const sim = await poolWithDown([]);
    sim.faults.stopKubelet("workers-a-2");
    await sim.wait(2 * MINUTE);
    await sim.assertAtRest();
    await sim.wait(5 * MINUTE);
    const { summary: diff } = await sim.run((env) => diffPool(sim.pool().spec(), env));
    assert.deepEqual(
      diff.departures.map(({ node, reason }) => [node.name, reason]),
      [["workers-a-2", "unhealthy"]],
    );
    await sim.converge();
    assert.ok(!names(sim).includes("workers-a-2"));
  });

  it("replaces a node that is annotated for it, and no other", async () => {
    const sim = await poolWithDown([]);
    annotate(sim, "workers-a-4", { "noderoll/replace": "" });
    assert.deepEqual(
      cordons(await stored(sim, "repair")).map(({ node }) => node),
      ["workers-a-4"],
    );
  });

  it("replaces an instance that never joined", async () => {
    const sim = await poolWithDown([]);
    sim.faults.neverJoins("a", 1);
    sim.faults.reclaim("workers-a-1");
    await sim.wait(20 * MINUTE);
    await sim.converge();
    assert.ok(names(sim).includes("workers-a-8"));
  });

  it("is not blocked by what would block an upgrade", async () => {
    const workloads = [{ name: "bare", kind: "Pod", on: ["workers-a-1", "workers-a-2"], replicas: 2 }];
    const sim = await poolWithDown(["workers-a-1"], { workloads });
    await sim.converge();
    assert.ok(!names(sim).includes("workers-a-1"));
  });

  for (const [what, down, settings, workloads, outcome, reason] of [
    ["too much of the pool is down", [1, 2, 3], {}, [], "partial", /3 of 6 nodes are down/],
    [
      "the node holds local data",
      [1],
      {},
      [{ name: "db", kind: "StatefulSet", volume: "local", on: ["workers-a-1"] }],
      "partial",
      /node-local volume/,
    ],
    ["it is turned off", [1], { repair: false }, [], "complete", /^$/],
    ["the pool is held in config", [1], { hold: true }, [], "held", /rollout\.hold/],
  ]) {
    it(`does nothing when ${what}`, async () => {
      const sim = await poolWithDown(
        down.map((n) => `workers-a-${n}`),
        { workloads },
      );
      const { summary, calls } = await sim.up({ settings });
      assert.deepEqual([summary.outcome, calls.filter(isChange)], [outcome, []]);
      assert.match(summary.reason ?? "", reason);
    });
  }

  it("finishes an upgrade that was cut short, but starts none", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.up({ image: "b", settings: { only: { names: ["workers-a-1"], selectors: [] } } });
    sim.pool().declare({ settings: { only: undefined } });
    assert.deepEqual((await stored(sim, "repair")).calls.filter(isChange), []);
    const run = sim.start();
    sim.when(
      () => cordoned(sim).length > 0,
      () => run.crash(),
    );
    await sim.finish(run.result);
    assert.equal((await stored(sim, "repair")).summary.outcome, "complete");
    assert.deepEqual(sim.images(), ["b", "b", "b"]);
  });
});
