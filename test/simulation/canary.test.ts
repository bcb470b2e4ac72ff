import assert from "node:assert/strict";
import { TransientError } from "../../engine/domain/errors";
import { DO_NOT_DISRUPT } from "../../engine/domain/marks";
import { type Scenario, simulate } from "./support";
import { assertFails, callsOf, cordons, MINUTE, SECOND, watchCordons } from "./support/expect";

/** Each node has a workload of its own, so only the canary keeps a second drain from starting. */
const fragile = (more: Scenario = {}) =>
  simulate({
    pools: [{ size: 4, settings: { maxSurge: 3 } }],
    workloads: [1, 2, 3, 4].map((n) => ({ name: `app${n}`, on: [`workers-a-${n}`], failsOn: "b" })),
    ...more,
  });

describe("the canary", () => {
  function assertKeepsOldNodes(sim) {
    assert.equal(sim.images().filter((image) => image === "a").length, 4, sim.transcript.text());
  }

  async function assertCostsOnePod(sim) {
    const result = await sim.up({ image: "b" });
    assertFails(result, /revision b is held/);
    assert.equal(callsOf(result, "evict").length, 1, sim.transcript.text());
    assertKeepsOldNodes(sim);
    return result;
  }

  it("is the only node drained where the cloud is read again before its cordon", async () => {
    await assertCostsOnePod(fragile({ pollMs: 5 * SECOND }));
  });

  it("is the only node drained where its first cordons are refused", async () => {
    const sim = fragile();
    let refusals = 3;
    sim.faults.intercept("patchNode", ({ args }) =>
      args[1].unschedulable && refusals-- > 0 ? new TransientError("refused") : undefined,
    );
    await assertCostsOnePod(sim);
  });

  for (const strategy of ["surge", "blue-green", "in-place"]) {
    it(`is a node with a workload, even after empty ones (${strategy})`, async () => {
      const sim = simulate({
        pools: [
          {
            size: 12,
            kubelet: "1.33.4",
            settings: { strategy, maxSurge: 3, maxUnavailable: strategy === "in-place" ? 3 : 0 },
          },
        ],
        workloads: [7, 8, 9].map((n) => ({ name: `app${n}`, on: [`workers-a-${n}`] })),
      });
      const result = await sim.converge({ kubelet: "1.34.3" });
      const [first, second] = callsOf(result, "evict");
      assert.ok(second.at - first.at >= sim.timings.podStartMs, sim.transcript.text());
    });
  }

  it("keeps the window shut while one of its workloads runs on the revision and another does not", async () => {
    const workloads = [1, 2, 3, 4].flatMap((n) => [
      { name: `sound${n}`, on: [`workers-a-${n}`] },
      { name: `app${n}`, on: [`workers-a-${n}`], failsOn: "b" },
    ]);
    const sim = fragile({ workloads });
    const result = await sim.up({ image: "b" });
    assertFails(result, /revision b is held/);
    assert.equal(callsOf(result, "evict").length, 2);
    assertKeepsOldNodes(sim);
  });

  it("comes before nodes that only run Jobs, wherever its name falls", async () => {
    const on = Array.from({ length: 12 }, (_, index) => `workers-a-${index + 1}`);
    const sim = simulate({
      pools: [{ size: 12, settings: { maxSurge: 4 } }],
      workloads: [
        { name: "ci", kind: "Job", replicas: 12, on },
        { name: "web", on: ["workers-a-9"] },
      ],
    });
    assert.equal(cordons(await sim.converge({ image: "b" }))[0].node, "workers-a-9");
  });

  describe("whose pods do not land on the new revision is followed by another", () => {
    const six = [1, 2, 3, 4, 5, 6].map((n) => ({ name: `app${n}`, on: [`workers-a-${n}`], failsOn: "b" }));
    const surging = { size: 6, settings: { maxSurge: 3 } };

    async function assertStopsAtSecond(sim) {
      const result = await sim.up({ image: "b" });
      assertFails(result, /revision b is held/);
      const drained = cordons(result).filter(({ node }) => six.some(({ on }) => on.includes(node)));
      assert.equal(drained.length, 2, sim.transcript.text());
    }

    it("where they find room in another pool", async () => {
      await assertStopsAtSecond(simulate({ pools: [surging, { name: "other", size: 1 }], workloads: six }));
    });

    for (const soakMs of [0, 10 * MINUTE]) {
      it(`where there is no surge, with a soak of ${soakMs} ms`, async () => {
        const settings = { maxSurge: 0, maxUnavailable: 3, soakMs };
        await assertStopsAtSecond(simulate({ pools: [{ size: 6, settings }], workloads: six }));
      });
    }

    it("where their workload is scaled to zero", async () => {
      const sim = simulate({ pools: [surging], workloads: six });
      sim.when(
        () => sim.node("workers-a-1").unschedulable,
        () => {
          const { workloads } = sim.state;
          workloads.set({ ...workloads.get("Deployment/default/app1"), replicas: 0 });
          for (const { name } of sim.pods("app1")) sim.faults.deletePod(name);
        },
      );
      await assertStopsAtSecond(sim);
    });

    it("twice at most, where every pod goes elsewhere", async () => {
      const sim = simulate({ pools: [surging, { name: "other", size: 6 }], workloads: six });
      const seen = watchCordons(sim);
      const times = cordons(await sim.converge({ image: "b" })).map(({ at }) => at);
      const waited = times.slice(1).map((at, index) => at - times[index] >= sim.timings.podStartMs);
      assert.deepEqual(
        [waited.slice(0, 3), seen.most > 1],
        [[true, true, true], true],
        sim.transcript.text(),
      );
    });
  });

  it("leaves the first turn to an empty node that somebody has cordoned", async () => {
    const sim = simulate({
      pools: [{ size: 4, settings: { maxSurge: 0, maxUnavailable: 1 } }],
      workloads: [{ name: "web", replicas: 3, on: ["workers-a-1", "workers-a-2", "workers-a-3"] }],
    });
    sim.referee.excuseNode("workers-a-4");
    sim.world.nodes.update("workers-a-4", { unschedulable: true });
    const [first] = callsOf(await sim.converge({ image: "b" }), "terminate");
    assert.match(JSON.stringify(first.args), /workers-a-4/);
  });

  it("gives its place to another node if it is marked do-not-disrupt before its cordon", async () => {
    const sim = fragile();
    let marked: string | undefined;
    sim.faults.intercept("patchNode", ({ args: [{ name, annotations }, change] }) => {
      if (!change.unschedulable || marked) return;
      marked = name;
      sim.world.nodes.update(name, { annotations: { ...annotations, [DO_NOT_DISRUPT]: "true" } });
    });
    const result = await assertCostsOnePod(sim);
    assert.notEqual(cordons(result).at(-1).node, marked);
  });
});
