import assert from "node:assert/strict";
import { ZONE_LABEL } from "../../engine/domain/marks";
import { simulate } from "./support";
import { annotate, cordons, MINUTE } from "./support/expect";

/** One group with a node in each of these zones, and on each node a pod that needs a node to itself there. */
function poolIn(layout: string, maxSurge: number) {
  const size = layout.length;
  const zones = [layout.at(-1)!, ...layout.slice(0, -1)];
  return simulate({
    pools: [{ adopted: true, size, zones, settings: { maxSurge } }],
    workloads: [{ name: "db", kind: "StatefulSet", replicas: size, volume: "zonal", apart: "host" }],
  });
}

const layoutOf = (sim) =>
  sim
    .nodes()
    .map(({ labels }) => labels[ZONE_LABEL])
    .sort()
    .join("");

describe("an adopted group in several zones", () => {
  for (const layout of ["aab", "abb", "aaab", "aabc", "aabbc", "aabbcc"]) {
    it(`ends with as many nodes in each zone as it had (${layout})`, async () => {
      for (const maxSurge of [1, 2, 3]) {
        const sim = poolIn(layout, maxSurge);
        assert.equal(layoutOf(sim), layout);
        await sim.converge({ image: "b" });
        assert.equal(layoutOf(sim), layout, `with a surge of ${maxSurge}`);
      }
    });
  }

  const nodesIn = (sim, zone) =>
    sim
      .nodes()
      .filter(({ labels }) => labels[ZONE_LABEL] === zone)
      .map(({ name }) => name);

  for (const zone of "abc") {
    it(`launches last in a zone whose nodes run Jobs (${zone})`, async () => {
      const sim = poolIn("aabbcc", 1);
      const on = nodesIn(sim, zone);
      sim.add({ name: "batch", kind: "Job", replicas: on.length, on });
      await sim.wait(MINUTE);
      const order = cordons(await sim.converge({ image: "b" })).map(({ node }) => node);
      assert.deepEqual([layoutOf(sim), order.slice(0, 4).filter((it) => on.includes(it))], ["aabbcc", []]);
    });

    it(`drains beside the replacement, though the order has changed since its launch (${zone})`, async () => {
      const sim = poolIn("abc", 1);
      const [urgent] = nodesIn(sim, zone);
      sim.when(
        () => sim.cloud.view("workers").instances.length === 4,
        () => annotate(sim, urgent, { "noderoll/replace": "true" }),
      );
      await sim.converge({ image: "b" });
      assert.equal(layoutOf(sim), "abc");
    });
  }

  for (const zones of ["ab", "ba"]) {
    it(`passes preflight again after a crash that left one zone's replacement up (${zones})`, async () => {
      const sim = simulate({
        pools: [{ adopted: true, size: 2, zones: [...zones], settings: { maxSurge: 1 } }],
        workloads: [{ name: "db", kind: "StatefulSet", replicas: 1, volume: "zonal" }],
      });
      const run = sim.start({ image: "b" });
      sim.when(
        () => sim.nodes().some(({ unschedulable }) => unschedulable),
        () => run.crash(),
      );
      await sim.finish(run.result);
      await sim.converge();
      assert.equal(layoutOf(sim), "ab");
    });
  }

  it("remembers through a crash where the replacement has landed", async () => {
    const sim = poolIn("aaab", 1);
    const run = sim.start({ image: "b" });
    sim.when(
      () => sim.cloud.view("workers").instances.length === 5,
      () => run.crash(),
    );
    await sim.finish(run.result);
    const result = await sim.converge();
    assert.deepEqual([cordons(result).length, layoutOf(sim)], [4, "aaab"]);
  });
});
