// What a revision that fails leaves behind.
import assert from "node:assert/strict";
import { FAILED_TAINT } from "../../engine/domain/marks";
import { simulate } from "./support";
import { assertFails, callsOf, cordoned, launches, MINUTE } from "./support/expect";
import { Stack } from "./support/soak/stack";

const FIRST = "workers-a-1";
const api = { name: "api", replicas: 3, budget: { maxUnavailable: 1 }, failsOn: "b" };
const brief = { recoveryTimeoutMs: 2 * MINUTE };
const tainted = (sim) =>
  sim
    .nodes()
    .flatMap(({ osImage, taints }) => (taints.some(({ key }) => key === FAILED_TAINT) ? osImage : []));

describe("the node that a workload's only replica has left", () => {
  const db = { name: "db", kind: "StatefulSet", volume: "zonal", on: [FIRST] } as const;
  const web = { name: "web", replicas: 2, on: ["workers-a-2"] };

  it("is kept until that pod is Ready elsewhere", async () => {
    const sim = simulate({ workloads: [web, { ...db, on: ["workers-a-3"], startMs: 10 * MINUTE }] });
    const result = await sim.converge({ image: "b" });
    const ended = callsOf(result, "terminate").find(({ args }) => args[1] === "workers-a-3");
    assert.ok(ended.at >= sim.pod("db-0").readyAt);
  });

  for (const onFailure of ["stop", "rollback"] as const) {
    it(`is kept and uncordoned if it never is, also after the canary (${onFailure})`, async () => {
      const sim = simulate({ workloads: [web, { ...db, on: ["workers-a-3"], failsOn: "b" }] });
      const result = await sim.up({ image: "b", settings: { ...brief, onFailure } });
      assertFails(result, /StatefulSet\/default\/db to recover/);
      assert.ok(sim.evictions("web") > 0);
      assert.deepEqual([sim.cloud.isRunning("workers-a-3"), cordoned(sim)], [true, []]);
    });
  }
});

describe("while a revision is held for a failure", () => {
  async function held() {
    const sim = simulate({ workloads: [api] });
    const result = await sim.up({ image: "b", settings: brief });
    assertFails(result, /revision b is held/);
    return { sim, result };
  }

  it("new pods prefer the nodes that work", async () => {
    const { sim } = await held();
    assert.deepEqual(tainted(sim), ["b"]);
    sim.add({ name: "next", replicas: 6, failsOn: "b" });
    await sim.wait(MINUTE);
    assert.equal(sim.pods("next").filter(({ ready }) => ready).length, 6);
  });

  it("the error offers the rollback before resume", async () => {
    assertFails((await held()).result, /noderoll rollback[^]*noderoll resume/);
  });

  it("the taint stays through further runs, and goes once the revision is resumed", async () => {
    const { sim } = await held();
    assert.equal((await sim.up()).summary.outcome, "held");
    assert.deepEqual(tainted(sim), ["b"]);
    sim.remove("api");
    await sim.request("resume");
    await sim.converge();
    assert.deepEqual(tainted(sim), []);
  });
});

describe("a change that fails", () => {
  it("is rolled back although it also swapped a zone", async () => {
    const sim = simulate({ pools: [{ size: 4, zones: ["a", "b"] }], workloads: [{ ...api, replicas: 8 }] });
    const stack = new Stack(sim, true);
    await sim.finish(stack.up().result);
    sim.pool().configure({
      image: "b",
      zones: ["a", "c"],
      settings: { ...brief, maxSurge: 1, onFailure: "rollback" },
    });
    assertFails(await sim.finish(stack.up().result), /rolled back to revision a/);
    assert.deepEqual(launches(sim), ["a", "a", "a"]);
    assert.deepEqual(
      [sim.images(), sim.pods("api").filter(({ ready }) => ready).length],
      [Array(4).fill("a"), 8],
    );
  });

  it("does not move on to the next pool in the next run", async () => {
    const sim = simulate({ pools: [{}, { name: "later" }], workloads: [{ ...api, on: [FIRST] }] });
    const stack = new Stack(sim, true);
    await sim.finish(stack.up().result);
    sim.faults.neverJoins("b");
    sim.pool().configure({ image: "b" });
    sim.pool("later").configure({ image: "b-arm" });
    assertFails(await sim.finish(stack.up().result), /pool workers/);
    const { summary } = await sim.finish(stack.up().result);
    assert.deepEqual([summary.get("workers"), sim.images("later")], ["held", ["a", "a", "a"]]);
  });
});
