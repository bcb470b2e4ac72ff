// Where a rollout can go more ways than one, the plan covers the worst.
import assert from "node:assert/strict";
import { goesDown } from "../../engine/report/plan-text/phrases";
import { codesOf, deployed, plan } from "./support/stack-plans";

describe("a plan, where the rollout may differ from its dry run,", () => {
  it("lets a budget alone bound a workload whose pods may meet on a node", async () => {
    const web = { name: "web", replicas: 4, budget: { maxUnavailable: 3 } };
    const fewestWith = async (settings: object) => {
      const sim = await deployed({ pools: [{ size: 4 }], workloads: [web] });
      const [{ workloads }] = await plan(sim, [{ spec: sim.pool().spec({ image: "b", settings }) }]);
      return workloads[0]!.fewestReady;
    };
    assert.equal(await fewestWith({ maxSurge: 1 }), 3);
    assert.equal(await fewestWith({ maxSurge: 0, maxUnavailable: 1 }), 1);
  });

  for (const [name, others, isCounted] of [
    ["counts the node that a shrink takes once its Job has ended", 2, true],
    ["does not count a node that a shrink would spare anyway", 0, false],
  ] as const) {
    it(name, async () => {
      const sim = await deployed({
        pools: [{ size: 2 }],
        workloads: [
          { name: "report", kind: "Job", runMs: 4 * 3_600_000, on: ["workers-a-1"] },
          { name: "lone", on: ["workers-a-1"] },
          { name: "web", replicas: others, on: Array(others).fill("workers-a-2") },
        ],
      });
      const [planned] = await plan(sim, [{ spec: sim.pool().spec({ size: 1 }) }]);
      await sim.wait(4 * 3_600_000);
      await sim.converge({ size: 1 });
      assert.deepEqual(
        {
          nodes: planned.nodes.map((it) => it.name),
          planned: planned.workloads.some((it) => it.workload.endsWith("/lone") && goesDown(it)),
          warned: codesOf(planned, "warning").includes("surplus-unchecked"),
          happened: sim.evictions("lone") > 0,
        },
        { nodes: ["workers-a-2"], planned: isCounted, warned: isCounted, happened: isCounted },
      );
    });
  }

  it("says that placeholders are left without room, and only then", async () => {
    const pod = { image: "example.com/pause:3.10" };
    const spare = { name: "spare", replicas: 2, cpu: 2500, placement: { priority: -10 }, pod };
    const sim = await deployed({ pools: [{ size: 2 }], workloads: [spare] });
    const warns = async (change: object) =>
      codesOf((await plan(sim, [{ spec: sim.pool().spec(change) }]))[0], "warning").includes("headroom-lost");
    assert.deepEqual([await warns({ size: 1 }), await warns({ image: "b" })], [true, false]);
  });

  it("has the blocker that a pool meets once an earlier one has filled it", async () => {
    const sim = await deployed({
      pools: [
        { name: "first", size: 1 },
        { size: 2, labels: { tier: "web" } },
      ],
      workloads: [
        {
          name: "guest",
          replicas: 2,
          cpu: 1900,
          on: ["first-a-1", "first-a-1"],
          budget: { maxUnavailable: 2 },
        },
        { name: "web", replicas: 4, cpu: 900, nodeSelector: { tier: "web" }, budget: { maxUnavailable: 1 } },
      ],
    });
    const change = { image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } };
    const [first, second] = await plan(sim, [
      { spec: sim.pool("first").spec(change) },
      { spec: sim.pool("workers").spec(change), after: [0] },
    ]);
    assert.deepEqual(codesOf(first), []);
    assert.match(second.findings[0]!.message, /^once earlier pools have moved their pods, with no surge/);
    assert.deepEqual([second.verdict, codesOf(second)[0]], ["blocked", "no-spare-room"]);
  });
});
