import assert from "node:assert/strict";
import { claimGroup, retireGroup } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { isChange, simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, MINUTE, SECOND, watchCordons } from "./support/expect";

const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };
const GROUP = "workers-a";
const sizes = (sim) => {
  const { desired, bounds } = sim.cloud.view(sim.pool().groupIds[0]);
  return [bounds.min, desired, bounds.max];
};
const whenDraining = (sim, action) => sim.when(() => cordoned(sim).length > 0, action);

describe("the sliding window", () => {
  for (const [size, settings, peak, atOnce] of [
    [6, { maxSurge: 1 }, 7, 1],
    [6, { maxSurge: 3 }, 9, 3],
    [10, { maxSurge: "25%" }, 13, 3],
    [6, { maxSurge: 0, maxUnavailable: 2 }, 6, 2],
    [10, { maxSurge: 0, maxUnavailable: "25%" }, 10, 2],
    [4, { maxSurge: 0, maxUnavailable: "10%" }, 4, 1],
  ]) {
    it(`with ${JSON.stringify(settings)} on ${size} nodes peaks at ${peak} and drains ${atOnce} at once`, async () => {
      const sim = simulate({
        pools: [{ size, zones: ["a", "b"] }],
        // Drains that outlast a pod's start overlap, wherever the window lets them.
        workloads: [{ name: "web", replicas: 4 * size, stopMs: 25 * SECOND }],
      });
      const seen = watchCordons(sim);
      await sim.converge({ image: "b", settings });
      assert.deepEqual([sim.peak(), seen.most], [peak, atOnce]);
    });
  }

  it("does not wait for its slowest node", async () => {
    const slow = {
      name: "slow",
      stopMs: 20 * MINUTE,
      on: ["workers-a-2"],
      pod: { gracePeriodSeconds: 1500 },
    };
    const sim = simulate({ pools: [{ size: 8 }], workloads: [slow, { name: "web", replicas: 16 }] });
    const terminations = callsOf(await sim.converge({ image: "b", settings: { maxSurge: 2 } }), "terminate");
    assert.equal(terminations.at(-1).args[1], "workers-a-2");
  });

  it("keeps to a surge of one for a one-node group over three zones", async () => {
    const sim = simulate({ pools: [{ size: 1, zones: ["a", "b", "c"], adopted: true }], workloads: [web] });
    await sim.converge({ image: "b", settings: { maxSurge: 1 } });
    assert.equal(sim.peak(), 2);
  });

  it("moves each pod once, also across pools, and leaves no taint on the later pool", async () => {
    const sim = simulate({
      pools: [{ size: 4 }, { name: "later", size: 4 }],
      workloads: [{ name: "web", replicas: 16 }],
    });
    await sim.up({ image: "b", spec: { laterPools: [{ name: "later", revision: "b" }] } });
    assert.deepEqual(
      sim.nodes("later").flatMap(({ taints }) => taints),
      [],
    );
    await sim.converge({ pool: "later", image: "b" });
    assert.equal(sim.evictions(), 16);
  });

  it("keeps a cordon and a load balancer label that are not its own", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [web] });
    const labels = {
      ...sim.node("workers-a-1").labels,
      "node.kubernetes.io/exclude-from-external-load-balancers": "",
    };
    sim.world.nodes.update("workers-a-1", { unschedulable: true, labels });
    sim.faults.denyEvictions("web");
    assertFails(await sim.up({ image: "b" }), /denied/);
    assert.deepEqual([cordoned(sim), sim.node("workers-a-1").labels], [["workers-a-1"], labels]);
  });

  it("drains a node only once its replacement serves, and terminates it only once it does not", async () => {
    const balancer = { admitMs: 3 * MINUTE, drainMs: 2 * MINUTE };
    const sim = simulate({ pools: [{ size: 2, balancer }], workloads: [web] });
    const result = await sim.converge({ image: "b" });
    const [cordon] = cordons(result);
    assert.ok(cordon.at - callsOf(result, "grow")[0].at >= balancer.admitMs);
    assert.ok(callsOf(result, "terminate")[0].at - cordon.at >= balancer.drainMs);
  });

  it("allows a set time for balancers that it cannot see", async () => {
    const result = await simulate().converge({ image: "b", settings: { loadBalancerDelayMs: 2 * MINUTE } });
    const [cordon] = cordons(result);
    assert.ok(cordon.at - callsOf(result, "grow")[0].at >= 3 * MINUTE);
    assert.ok(callsOf(result, "terminate")[0].at - cordon.at >= 2 * MINUTE - SECOND);
  });
});

describe("the group's size", () => {
  const autoscaled = { pools: [{ size: 3, range: { min: 1, max: 10 } }], workloads: [web] };

  it("grows with no drain, and shrinks with one, by naming the instances", async () => {
    const sim = simulate({ workloads: [web] });
    assert.deepEqual(cordons(await sim.converge({ size: 8 })), []);
    assert.deepEqual(sizes(sim), [8, 8, 8]);
    const result = await sim.converge({ size: 2 });
    assert.deepEqual([cordons(result).length, sizes(sim), sim.fewestReady("web")], [6, [2, 2, 2], 5]);
  });

  it("shrinks and upgrades in one run, the canary first", async () => {
    const sim = simulate({ pools: [{ size: 6 }], workloads: [web] });
    await sim.converge({ image: "b", size: 2 });
    assert.deepEqual(sim.images(), ["b", "b"]);
  });

  it("restores an adopted group's maximum, also after a crash", async () => {
    const sim = simulate({ pools: [{ adopted: true }], workloads: [web] });
    const run = sim.start({ image: "b" });
    whenDraining(sim, () => run.crash());
    await sim.finish(run.result);
    assert.deepEqual(sizes(sim), [3, 4, 4]);
    await sim.converge();
    assert.deepEqual(sizes(sim), [3, 3, 3]);
  });

  it("keeps what an autoscaler adds in mid-rollout", async () => {
    const sim = simulate(autoscaled);
    whenDraining(sim, () => sim.faults.resize(GROUP, 2));
    await sim.converge({ image: "b" });
    assert.deepEqual(sizes(sim), [1, 5, 10]);
  });

  it("keeps what was added by hand after a crash, when the target has changed too", async () => {
    const sim = simulate(autoscaled);
    const run = sim.start({ image: "b" });
    whenDraining(sim, () => run.crash());
    await sim.finish(run.result);
    sim.faults.resize(GROUP, 1);
    await sim.converge({ image: "c" });
    assert.deepEqual(sim.images(), ["c", "c", "c", "c"]);
  });

  it("shields the surge node, and surges again if it is removed all the same", async () => {
    const agent = { name: "agent", kind: "DaemonSet", startMs: MINUTE };
    const sim = simulate({ pools: [{ size: 1, range: { min: 0, max: 5 } }], workloads: [web, agent] });
    const shielded = () =>
      sim.state.nodes.get("workers-a-2")?.annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"];
    sim.when(shielded, () => sim.faults.scaleDown("workers-a-2"));
    await sim.converge({ image: "b" });
    assert.deepEqual(
      sim.nodes().map(({ name }) => name),
      ["workers-a-3"],
    );
  });

  it("finishes at its size when somebody takes the surge back during a drain", async () => {
    const sim = simulate({ pools: [{ size: 3, range: { min: 3, max: 10 } }], workloads: [web] });
    whenDraining(sim, () => sim.faults.resize(GROUP, -1));
    await sim.converge({ image: "b" });
    assert.deepEqual(sizes(sim), [3, 3, 10]);
  });

  for (const pools of [[{ size: 3 }], autoscaled.pools]) {
    const kind = pools[0].range ? "an autoscaled" : "a fixed";

    it(`finishes ${kind} pool at its size when the node being drained is reclaimed`, async () => {
      const sim = simulate({ pools, workloads: [web] });
      whenDraining(sim, () => sim.faults.reclaim(cordoned(sim)[0]));
      await sim.converge({ image: "b" });
      assert.deepEqual([sim.images(), sim.state.nodes.size], [["b", "b", "b"], 3]);
    });

    it(`repeats no call to ${kind} pool whose answer was lost, under stale reads`, async () => {
      const sim = simulate({ pools, workloads: [web], pollMs: 5 * SECOND });
      sim.faults.staleCloud(8 * SECOND, { flicker: true });
      sim.faults.loseAnswers("grow", 2);
      sim.faults.loseAnswers("terminate", 2);
      const result = await sim.up({ image: "b" });
      assert.equal(result.summary.outcome, "complete");
      assert.deepEqual([callsOf(result, "terminate").length, sim.peak(), sizes(sim)[1]], [3, 4, 3]);
    });
  }

  it("names the lifecycle hook that holds a termination, and terminates nothing twice", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.slowTermination(5 * MINUTE);
    const result = await sim.converge({ image: "b" });
    assert.match(result.log.join("\n"), /flush-logs/);
    assert.equal(callsOf(result, "terminate").length, 3);
  });

  it("stops at a call that fails for good, with its marks removed", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.failCalls("grow", Infinity, new UserError("not authorized to perform SetDesiredCapacity"));
    const result = await sim.up({ image: "b" });
    assertFails(result, /not authorized/);
    assert.equal(callsOf(result, "grow").length, 1);
  });

  it("deletes a Node that was sealed for an earlier machine of the same name", async () => {
    const sim = simulate();
    await sim.converge();
    const { annotations } = sim.node("workers-a-1");
    const mark = JSON.stringify({
      format: 1,
      pool: "workers",
      reason: "outdated",
      since: 0,
      cordoned: true,
      excluded: false,
    });
    const sealed = {
      ...annotations,
      "noderoll/draining": mark,
      "noderoll/terminating": "workers-a-1#earlier",
    };
    sim.world.nodes.update("workers-a-1", { annotations: sealed, unschedulable: true });
    const { uid } = sim.node("workers-a-1");
    const result = await sim.converge();
    assert.equal(callsOf(result, "deleteNode")[0].args[0].uid, uid);
  });
});

describe("a group's guard", () => {
  async function guarded(scenario) {
    const sim = simulate(scenario);
    await sim.converge();
    const spec = { ...sim.pool().spec(), revision: undefined };
    const claim = (token) =>
      sim.finish(claimGroup(spec, { cluster: sim.cluster, clock: sim.clock }, { groupId: GROUP, token }));
    await claim("first");
    sim.referee.retiring = true;
    return {
      sim,
      claim,
      retire: () => sim.run((env) => retireGroup(spec, env, { groupId: GROUP, token: "first" })),
    };
  }

  it("drains it within the budgets before it goes", async () => {
    const { sim, retire } = await guarded({
      pools: [{}, { name: "other" }],
      workloads: [{ ...web, on: ["workers-a-1", "workers-a-2"] }],
    });
    assert.equal((await retire()).error, undefined);
    assert.deepEqual([sim.images(), sizes(sim), sim.fewestReady("web")], [[], [0, 0, 0], 5]);
  });

  it("fails at once, naming the override, where pods have nowhere to go", async () => {
    const { retire } = await guarded({ workloads: [web] });
    const result = await retire();
    assertFails(result, /NODEROLL_ABANDON=workers/);
    assert.deepEqual(result.calls.filter(isChange), []);
  });

  it("spares a node that is down with local data, even where preflight's finding is ignored", async () => {
    const { sim, retire } = await guarded({
      pools: [{ settings: { ignore: ["local-volumes"] } }, { name: "other" }],
      workloads: [{ name: "db", kind: "StatefulSet", replicas: 1, volume: "local", on: ["workers-a-1"] }],
    });
    sim.faults.setHealth("workers-a-1", "not-ready");
    const result = await retire();
    assertFails(result, /workers-a-1/, /localVolumes/, /NODEROLL_ABANDON=workers/);
    assert.ok(sim.state.nodes.get("workers-a-1"));
    assert.ok(!cordons(result).some(({ node }) => node === "workers-a-1"));
  });

  it("keeps the group of a machine that has lost its Node, and may hold local data", async () => {
    const { sim, retire } = await guarded({
      pools: [{}, { name: "other" }],
      workloads: [{ name: "db", kind: "StatefulSet", replicas: 1, volume: "local", on: ["workers-a-1"] }],
    });
    sim.faults.stopKubelet("workers-a-1");
    sim.state.nodes.delete("workers-a-1");
    await sim.wait(20 * MINUTE);
    assertFails(await retire(), /workers-a is kept.* 1 machine/, /localVolumes/, /NODEROLL_ABANDON=workers/);
    assert.ok(sim.cloud.isRunning("workers-a-1"));
  });

  it("does nothing once a newer guard has claimed the group", async () => {
    const { claim, retire } = await guarded({});
    await claim("second");
    const result = await retire();
    assert.deepEqual([result.error, result.calls.filter(isChange)], [undefined, []]);
  });
});
