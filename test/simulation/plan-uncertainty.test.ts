// Where a rollout can go more ways than one, the plan covers the worst.
import assert from "node:assert/strict";
import { headlineOf } from "../../engine/report/plan-text/headline";
import { summarize } from "../../engine/report/plan-text/summary";
import { codesOf, CROWDING, deployed, plan } from "./support/stack-plans";

const NO_SURGE = { maxSurge: 0, maxUnavailable: 1 };

function busy(name: string, node: string, replicas: number) {
  return { name, replicas, startMs: 60_000, on: Array(replicas).fill(node), budget: { maxUnavailable: 1 } };
}

function firstLine(planned) {
  const { words, gist } = headlineOf(summarize([planned]));
  return `${words}. ${gist}`;
}

describe("a plan, where the rollout may differ from its dry run,", () => {
  it("lets a budget alone bound a workload whose pods may meet on a node", async () => {
    const web = { name: "web", replicas: 4, budget: { maxUnavailable: 3 } };
    const fewestWith = async (settings: object, apart?: "host") => {
      const sim = await deployed({ pools: [{ size: 4 }], workloads: [{ ...web, apart }] });
      const [{ workloads }] = await plan(sim, [{ spec: sim.pool().spec({ image: "b", settings }) }]);
      return workloads[0]!.fewestReady;
    };
    assert.equal(await fewestWith({ maxSurge: 1 }), 3);
    assert.equal(await fewestWith(NO_SURGE), 1);
    assert.equal(await fewestWith(NO_SURGE, "host"), 3);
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
          planned: /^May roll with downtime.* 1 workload may go down/.test(firstLine(planned)),
          warned: codesOf(planned, "warning").includes("surplus-unchecked"),
          happened: sim.evictions("lone") > 0,
        },
        { nodes: ["workers-a-2"], planned: isCounted, warned: isCounted, happened: isCounted },
      );
    });
  }

  it("is kept to by a shrink, where a Job ends on another node in mid-run", async () => {
    const sim = await deployed({
      workloads: [
        { name: "report", kind: "Job", runMs: 4 * 3_600_000, on: ["workers-a-1"] },
        { name: "lone", on: ["workers-a-1"], budget: { maxUnavailable: 0 } },
        busy("two", "workers-a-2", 3),
        busy("three", "workers-a-3", 5),
      ],
    });
    sim.clock.after(30_000, () =>
      sim.state.pods.set({ ...sim.pods("report")[0]!, phase: "Succeeded", ready: false }),
    );
    await sim.converge({ size: 1 });
    assert.deepEqual([...sim.state.nodes.keys()], ["workers-a-1"]);
  });

  it("is kept to by a shrink, where another node's timed protection ends in mid-run", async () => {
    const sim = await deployed({
      workloads: [
        busy("one", "workers-a-1", 6),
        busy("two", "workers-a-2", 3),
        busy("three", "workers-a-3", 4),
      ],
    });
    for (const [name, seconds] of [
      ["one", 60],
      ["three", 200],
    ] as const) {
      const annotations = { "karpenter.sh/do-not-disrupt": `${seconds}s` };
      sim.state.pods.set({ ...sim.pods(name)[0]!, startedAt: sim.clock.now(), annotations });
    }
    await sim.converge({ size: 1 });
    assert.deepEqual([...sim.state.nodes.keys()], ["workers-a-1"]);
  });

  it("is given up by a shrink, for a node whose pod asks in mid-run to be left alone", async () => {
    const sim = await deployed({
      workloads: [
        busy("one", "workers-a-1", 5),
        busy("two", "workers-a-2", 3),
        busy("three", "workers-a-3", 4),
      ],
    });
    const annotations = { "karpenter.sh/do-not-disrupt": "true" };
    sim.clock.after(30_000, () => sim.state.pods.set({ ...sim.pods("three")[0]!, annotations }));
    await sim.converge({ size: 1 });
    assert.deepEqual([...sim.state.nodes.keys()], ["workers-a-3"]);
  });

  it("is not sure of the downtime of a broken workload on a node that a shrink may take", async () => {
    const report = { name: "report", kind: "Job", runMs: 4 * 3_600_000, on: ["workers-a-1"] };
    const sim = await deployed({
      pools: [{ size: 2 }],
      workloads: [report, { name: "broken", on: ["workers-a-1"] }, busy("two", "workers-a-2", 2)],
    });
    sim.state.pods.set({ ...sim.pods("broken")[0]!, ready: false });
    const [planned] = await plan(sim, [{ spec: sim.pool().spec({ size: 1 }) }]);
    assert.match(firstLine(planned), /^May roll with downtime/);
  });

  it("counts no more nodes at once than a shrink takes", async () => {
    const sim = await deployed({
      workloads: [
        { name: "report", kind: "Job", runMs: 4 * 3_600_000, on: ["workers-a-1"] },
        { name: "pair", replicas: 2, on: ["workers-a-1", "workers-a-2"], budget: { maxUnavailable: 2 } },
        busy("two", "workers-a-2", 2),
        busy("three", "workers-a-3", 5),
      ],
    });
    const [planned] = await plan(sim, [{ spec: sim.pool().spec({ size: 2, settings: { maxSurge: 2 } }) }]);
    assert.ok(codesOf(planned, "warning").includes("surplus-unchecked"));
    assert.match(firstLine(planned), /^Ready to roll/);
  });

  it("says that placeholders are left without room, and only then", async () => {
    const pod = { image: "example.com/pause:3.10" };
    const spare = { name: "spare", replicas: 2, cpu: 2500, placement: { priority: -10 }, pod };
    const sim = await deployed({ pools: [{ size: 2 }], workloads: [spare] });
    const warns = async (change: object) =>
      codesOf((await plan(sim, [{ spec: sim.pool().spec(change) }]))[0], "warning").includes("headroom-lost");
    assert.deepEqual([await warns({ size: 1 }), await warns({ image: "b" })], [true, false]);
    await sim.up({ size: 1 });
    assert.equal(await warns({ size: 1, image: "b" }), false, "one is Pending already");
  });

  describe("for a pool with no surge that an earlier one fills,", () => {
    async function planned(settings = {}, workLimit?: number) {
      const sim = await deployed({
        pools: [
          { name: "first", size: 1 },
          { size: 6, labels: { tier: "web" } },
        ],
        workloads: CROWDING,
      });
      const plans = await plan(
        sim,
        [
          { spec: sim.pool("first").spec({ image: "b", settings: NO_SURGE }) },
          {
            spec: sim.pool("workers").spec({ image: "b", settings: { ...NO_SURGE, ...settings } }),
            after: [0],
          },
        ],
        workLimit,
      );
      return plans[1]!;
    }

    for (const [name, workLimit] of [
      ["whole", undefined],
      ["cut short", 100],
    ] as const) {
      it(`has the blocker of its turn, from a dry run that is ${name}`, async () => {
        const second = await planned({}, workLimit);
        assert.match(second.findings[0]!.message, /^once earlier pools have moved their pods, with no surge/);
        assert.deepEqual([second.verdict, codesOf(second)[0]], ["blocked", "no-spare-room"]);
      });
    }

    it("shows that blocker as ignored where an entry names the pool", async () => {
      const second = await planned({ ignoreEntries: [{ code: "no-spare-room", object: "Pool/workers" }] });
      assert.ok(
        second.findings.some(
          ({ code, ignored }) => code === "no-spare-room" && ignored?.severity === "blocker",
        ),
      );
      assert.ok(!codesOf(second, "warning").includes("unused-ignore"));
    });

    it("says that it could not look, where the earlier one is cut short", async () => {
      assert.ok(codesOf(await planned({}, 0), "warning").includes("scheduling-unchecked"));
    });
  });
});
