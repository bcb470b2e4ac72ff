import assert from "node:assert/strict";
import { UserError } from "../../engine/domain/errors";
import { simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, launches, MINUTE, SECOND } from "./support/expect";

const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };
const [FIRST, LAST, SURGE] = ["workers-a-1", "workers-a-3", "workers-a-4"];
const ALL_NEW = ["b", "b", "b"];
const whenDraining = (sim, action) => sim.when(() => cordoned(sim).length > 0, action);
const terminated = (result) => callsOf(result, "terminate").map(({ args }) => args[1]);
const desired = (sim) => sim.pool().groups.map((group) => group.desired);

describe("old machines that change under a rollout", () => {
  it("terminates the very nodes that it drained, and never has fewer in service", async () => {
    const sim = simulate({ workloads: [web] });
    let fewest = Infinity;
    sim.state.nodes.subscribe(() => {
      const serving = sim.nodes().filter(({ health, unschedulable }) => health === "ready" && !unschedulable);
      fewest = Math.min(fewest, serving.length);
    });
    const result = await sim.converge({ image: "b", settings: { maxSurge: 1 } });
    assert.deepEqual([terminated(result), fewest], [cordons(result).map(({ node }) => node), 3]);
  });

  for (const [minutes, repair] of [
    [1, true],
    [30, true],
    [30, false],
  ] as const) {
    it(`takes first one that has been NotReady for ${minutes} min, with repair ${repair}`, async () => {
      const sim = simulate({ workloads: [web] });
      sim.faults.setHealth(LAST, "not-ready");
      await sim.wait(minutes * MINUTE);
      const result = await sim.converge({ image: "b", settings: { repair } });
      assert.equal(cordons(result)[0].node, LAST);
    });
  }

  /** Changes the target while the surge boots, with boot times that let it join at each moment of its removal. */
  async function retargetDuringBoot(size, watch = (sim) => sim) {
    for (let bootMs = 15 * SECOND; bootMs < 30 * SECOND; bootMs += 200) {
      const sim = simulate({
        pools: [{ size, settings: { maxSurge: size - 1 } }],
        timings: { bootMs, callMs: 400 },
      });
      const run = sim.start({ image: "b" });
      sim.when(
        () => sim.cloud.view("workers-a").instances.length > size,
        () => run.crash(),
      );
      await sim.finish(run.result);
      watch(sim);
      await sim.converge({ image: "c" });
      assert.deepEqual(sim.images(), Array(size).fill("c"));
    }
  }

  it("does not count on an outdated machine that joins while it is being terminated", async () => {
    await retargetDuringBoot(2);
  });

  it("drains an outdated machine that joins while others are being terminated", async () => {
    const undrained = [];
    await retargetDuringBoot(4, (sim) =>
      sim.faults.intercept("terminate", ({ args: [, name] }) => {
        const node = sim.state.nodes.get(name);
        if (node && !node.unschedulable && node.createdAt < sim.clock.now() - 400) undrained.push(name);
      }),
    );
    assert.deepEqual(undrained, []);
  });

  it("counts one that has vanished with its Node as done", async () => {
    const sim = simulate({ pools: [{ adopted: true }], workloads: [web] });
    whenDraining(sim, () => {
      sim.faults.reclaim("workers-3");
      sim.state.nodes.delete("workers-3");
    });
    const result = await sim.converge({ image: "b" });
    assert.deepEqual([cordons(result).length, sim.images()], [2, ALL_NEW]);
    assert.deepEqual(sim.pool().groups[0].bounds, { min: 3, max: 3 });
  });

  it("takes one that somebody else is terminating for neither capacity nor work", async () => {
    const sim = simulate({ workloads: [{ ...web, on: [FIRST, "workers-a-2"] }] });
    sim.faults.slowTermination(5 * MINUTE);
    sim.referee.excuseNode(LAST);
    sim.pool().declare({ image: "b" });
    await sim.cloud.terminate("workers-a", LAST, { shrink: false });
    const result = await sim.converge({ image: "b" });
    assert.deepEqual([terminated(result).sort(), sim.images()], [[FIRST, "workers-a-2"], ALL_NEW]);
  });

  it("deletes the old Node by its UID, and so not a new one of the same name", async () => {
    const sim = simulate({ pools: [{ size: 1 }] });
    const old = sim.node(FIRST);
    const shape = { ...old, labels: {}, taints: [] };
    sim.faults.intercept("deleteNode", () => sim.world.nodes.register(FIRST, undefined, shape), 1);
    const result = await sim.converge({ image: "b" });
    assert.deepEqual(
      callsOf(result, "deleteNode").map(({ args }) => args[0].uid),
      [old.uid],
    );
    assert.equal(sim.node(FIRST).unschedulable, false);
  });

  it("terminates nothing while it cannot list a node's pods", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [web] });
    sim.faults.failCalls("listPodsOn", Infinity);
    const result = await sim.up({ image: "b" });
    assertFails(result, /500/);
    assert.deepEqual(terminated(result), []);
    sim.faults.clear();
    await sim.converge();
  });
});

describe("new machines that do not last", () => {
  it("gives up on a first machine that never joins, and does not gamble on a second", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.neverJoins("b", 1);
    const result = await sim.up({ image: "b", settings: { maxSurge: 1 } });
    assertFails(result, /instance workers-a-4 has not joined/);
    assert.deepEqual([cordons(result), desired(sim), launches(sim)], [[], [3], ["a"]]);
  });

  const lapses = {
    "turns NotReady": [{ health: "not-ready" }, { health: "ready" }],
    "is cordoned": [{ unschedulable: true }, { unschedulable: false }],
  } as const;
  for (const [what, [lapse, recovery]] of Object.entries(lapses)) {
    it(`drains nothing for one that ${what} while its agents start`, async () => {
      const sim = simulate({ workloads: [web, { name: "cni", kind: "DaemonSet", startMs: 30 * SECOND }] });
      sim.at(70 * SECOND, () => sim.world.nodes.update(SURGE, lapse));
      sim.at(4 * MINUTE, () => sim.world.nodes.update(SURGE, recovery));
      const start = sim.clock.now();
      const result = await sim.converge({ image: "b" });
      assert.ok(callsOf(result, "evict")[0].at - start >= 4 * MINUTE);
    });
  }

  it("keeps the old node while its replacement, Ready for a moment, is down again", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [web] });
    whenDraining(sim, () => sim.faults.setHealth("workers-a-2", "not-ready"));
    sim.at(4 * MINUTE, () => sim.faults.setHealth("workers-a-2", "ready"));
    const start = sim.clock.now();
    const result = await sim.converge({ image: "b" });
    assert.ok(callsOf(result, "terminate")[0].at - start >= 4 * MINUTE);
    assert.equal(sim.fewestReady("web"), 5);
  });

  it("fails a canary whose start-up taint stays, and names the taint", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.startupTaint({ key: "example.com/warming-up", effect: "NoSchedule" }, 600 * MINUTE);
    assertFails(await sim.up({ image: "b" }), /still has taint example\.com\/warming-up/);
    assert.deepEqual([sim.evictions(), sim.images()], [0, ["a", "a", "a"]]);
  });

  it("surges again when an autoscaler removes the surge node during a pause", async () => {
    const sim = simulate({ pools: [{ size: 1, range: { min: 0, max: 5 } }], workloads: [web] });
    sim.at(10 * SECOND, () => sim.request("pause"));
    sim.at(5 * MINUTE, () => sim.faults.scaleDown("workers-a-2"));
    sim.at(10 * MINUTE, () => sim.request("resume"));
    await sim.converge({ image: "b" });
    assert.deepEqual([sim.nodes().map(({ name }) => name), sim.fewestReady("web")], [["workers-a-3"], 5]);
  });

  it("ends at the minimum when the surge node is scaled down in mid-drain", async () => {
    const sim = simulate({ pools: [{ size: 3, range: { min: 3, max: 10 } }], workloads: [web] });
    whenDraining(sim, () => sim.faults.scaleDown(SURGE));
    await sim.converge({ image: "b" });
    assert.deepEqual([sim.images(), desired(sim)], [ALL_NEW, [3]]);
  });
});

describe("a pool's groups", () => {
  it("are left alone after a call for the first has failed for good", async () => {
    const sim = simulate({ pools: [{ size: 4, zones: ["a", "b"] }], workloads: [web] });
    sim.faults.failCalls("terminate", 1, new UserError("not authorized to terminate"));
    const result = await sim.up({ image: "b", settings: { maxSurge: 1 } });
    assertFails(result, /not authorized/);
    assert.deepEqual([cordons(result).length, callsOf(result, "grow").length], [1, 1]);
  });

  it("keep the size that an autoscaler gave them through an upgrade", async () => {
    const sim = simulate({ pools: [{ size: 3, range: { min: 3, max: 10 } }], workloads: [web] });
    await sim.converge();
    sim.faults.resize("workers-a", 3);
    await sim.wait(2 * MINUTE);
    await sim.converge({ image: "b" });
    assert.deepEqual(desired(sim), [6]);
  });

  it("are drained down to a maximum that is below their size", async () => {
    const sim = simulate({ pools: [{ size: 6, range: { min: 1, max: 10 } }], workloads: [web] });
    const result = await sim.converge({ range: { min: 1, max: 4 } });
    assert.deepEqual([cordons(result).length, desired(sim), sim.fewestReady("web")], [2, [4], 5]);
  });

  it("are filled by the next run when the one that creates them is killed", async () => {
    const scenario = { pools: [{ size: 4, zones: ["a", "b"], empty: true }] };
    const { calls } = await simulate(scenario).converge();
    const grows = calls.flatMap(({ method }, index) => (method === "grow" ? index + 1 : []));
    assert.equal(grows.length, 2);
    for (const call of grows) {
      const sim = simulate(scenario);
      assert.ok((await sim.up({ crashAt: { call, when: "after" } })).crashed);
      await sim.converge();
      assert.deepEqual([desired(sim), sim.peak()], [[2, 2], 4]);
    }
  });
});
