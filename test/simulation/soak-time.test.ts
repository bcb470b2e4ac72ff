// Which nodes count against `rollout.soak` when they go down, and which do not.
import assert from "node:assert/strict";
import { simulate } from "./support";
import { assertFails, MINUTE, SECOND } from "./support/expect";

const web = { name: "web", replicas: 3 };

describe("new nodes that die in the soak, and are kept for their data", () => {
  async function upgrade(size: number, dying: string[], losesNodes = false, soakMs = 20 * MINUTE) {
    const sim = simulate({ pools: [{ size }], workloads: [{ name: "web", replicas: size }] });
    await sim.converge();
    const old = sim.nodes().map(({ name }) => name);
    for (const node of dying) {
      sim.at(8 * MINUTE, () =>
        sim.add({ name: `cache-${node}`, kind: "StatefulSet", volume: "local", on: [node] }),
      );
      sim.at(9 * MINUTE, () => sim.faults.stopKubelet(node));
      if (losesNodes) sim.at(11 * MINUTE, () => sim.state.nodes.delete(node));
    }
    const result = await sim.up({ image: "b", settings: { strategy: "blue-green", soakMs } });
    return { result, oldLeft: old.filter((name) => sim.cloud.isRunning(name)).length };
  }

  it("leave the run partial, if they are few", async () => {
    const { result, oldLeft } = await upgrade(4, ["workers-a-6"]);
    assert.deepEqual([result.summary?.outcome, oldLeft], ["partial", 0]);
  });

  for (const [what, size, dying, losesNodes] of [
    ["most of them", 3, ["workers-a-4", "workers-a-5"], false],
    ["most of them, and their Nodes are deleted", 3, ["workers-a-4", "workers-a-5"], true],
    ["the only one", 1, ["workers-a-2"], false],
  ] as const) {
    it(`keep the old nodes, if they are ${what}`, async () => {
      const { result, oldLeft } = await upgrade(size, [...dying], losesNodes, 10 * MINUTE);
      assertFails(result, /gave up/);
      assert.equal(oldLeft, size);
    });
  }
});

describe("nodes that an earlier run upgraded", () => {
  const UPGRADED = ["workers-a-6", "workers-a-7", "workers-a-8"];
  const settings = { ignore: ["new-node-not-ready"], soakMs: 10 * MINUTE, only: undefined };

  async function partlyUpgraded() {
    const sim = simulate({ pools: [{ size: 5 }], workloads: [web] });
    await sim.converge();
    const only = { names: ["workers-a-1", "workers-a-2", "workers-a-3"], selectors: [] };
    await sim.up({ image: "b", settings: { only } });
    await sim.wait(5 * MINUTE);
    return sim;
  }

  for (const isResumed of [false, true]) {
    it(`do not fail the soak of the rest if they were down before it${isResumed ? ", nor after a crash" : ""}`, async () => {
      const sim = await partlyUpgraded();
      const down = UPGRADED.slice(0, 2);
      for (const node of down)
        sim.add({ name: `cache-${node}`, kind: "StatefulSet", volume: "local", on: [node] });
      await sim.wait(2 * MINUTE);
      for (const node of down) sim.faults.stopKubelet(node);
      await sim.wait(20 * MINUTE);
      if (isResumed) {
        const run = sim.start({ settings });
        sim.at(5 * MINUTE, () => run.crash());
        await sim.finish(run.result);
      }
      const { summary } = await sim.up({ settings });
      assert.deepEqual([summary?.outcome, new Set(sim.images())], ["partial", new Set(["b"])]);
    });
  }

  it("do not fail it if only one dies, and nothing repairs it", async () => {
    const sim = await partlyUpgraded();
    sim.at(6 * MINUTE, () => sim.faults.stopKubelet(UPGRADED[0]));
    const { summary } = await sim.up({ settings: { ...settings, repair: false } });
    assert.equal(summary?.outcome, "complete");
  });

  it("fail it if they die during it, and their Nodes are deleted", async () => {
    const sim = await partlyUpgraded();
    for (const node of UPGRADED.slice(0, 2)) {
      sim.add({ name: `cache-${node}`, kind: "StatefulSet", volume: "local", on: [node] });
      sim.at(5 * MINUTE, () => sim.faults.stopKubelet(node));
      sim.at(7 * MINUTE, () => sim.state.nodes.delete(node));
    }
    assertFails(await sim.up({ settings }), /gave up/);
    assert.ok(sim.cloud.isRunning("workers-a-4") && sim.cloud.isRunning("workers-a-5"));
  });

  it("fail it if they die during it", async () => {
    const sim = await partlyUpgraded();
    for (const node of UPGRADED) sim.at(6 * MINUTE, () => sim.faults.stopKubelet(node));
    assertFails(await sim.up({ settings }), /gave up/);
    assert.ok(sim.cloud.isRunning("workers-a-4") && sim.cloud.isRunning("workers-a-5"));
  });
});

describe("a node that an autoscaler adds and removes", () => {
  for (const strategy of ["surge", "blue-green"]) {
    it(`does not start the soak again (${strategy})`, async () => {
      const sim = simulate({ pools: [{ size: 3, range: { min: 1, max: 30 } }], workloads: [web] });
      await sim.converge();
      sim.at(13 * MINUTE, () => sim.faults.resize("workers-a", 1));
      sim.at(25 * MINUTE, () => sim.faults.scaleDown(sim.nodes().at(-1).name));
      const { seconds } = await sim.converge({ image: "b", settings: { strategy, soakMs: 30 * MINUTE } });
      assert.ok(seconds * SECOND < 40 * MINUTE, `${seconds} s`);
    });
  }
});

describe("new nodes that die between a crash and the next run", () => {
  it("start the soak again", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 1 }] });
    await sim.converge();
    const old = sim.nodes().map(({ name }) => name);
    const run = sim.start({ image: "b", settings: { strategy: "blue-green", soakMs: 30 * MINUTE } });
    sim.at(19 * MINUTE, () => run.crash());
    await sim.finish(run.result);
    for (const { name } of sim.nodes())
      if (!old.includes(name) && name !== sim.pods("web")[0].node) sim.faults.stopKubelet(name);
    await sim.wait(13 * MINUTE);
    let oldLeft;
    sim.at(25 * MINUTE, () => (oldLeft = old.filter((name) => sim.cloud.isRunning(name))));
    await sim.converge();
    assert.deepEqual(oldLeft, old);
  });
});
