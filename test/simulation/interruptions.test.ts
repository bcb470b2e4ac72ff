import assert from "node:assert/strict";

import { isChange, simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, MINUTE, SECOND, watchCordons } from "./support/expect";

const scenario = { workloads: [{ name: "web", replicas: 6, budget: { maxUnavailable: 1 } }] };
const whenDraining = (sim, action) => sim.when(() => cordoned(sim).length > 0, action);

describe("interruptions", () => {
  it("piles up no cordons over runs that are killed", async () => {
    const sim = simulate(scenario);
    const seen = watchCordons(sim);
    for (let kills = 0; kills < 3; kills++) {
      const run = sim.start({ image: "b" });
      whenDraining(sim, () => run.crash());
      await sim.finish(run.result);
    }
    await sim.converge();
    assert.deepEqual([seen.most, sim.peak()], [1, 4]);
  });

  it("remembers across a crash that a workload was whole before its pod was moved", async () => {
    const sim = simulate({
      workloads: [{ name: "web", replicas: 2, startMs: 10 * MINUTE, on: ["workers-a-1"] }],
    });
    const run = sim.start({ image: "b" });
    sim.when(
      () => sim.evictions() === 1,
      () => run.crash(),
    );
    await sim.finish(run.result);
    await sim.converge();
    assert.equal(sim.fewestReady("web"), 1);
  });

  for (const method of ["evict", "terminate"] as const) {
    it(`waits after a crash at the last call to ${method} for the pod that it had moved`, async () => {
      const on = ["workers-a-2", "other-a-1"];
      const sim = simulate({
        pools: [{ size: 2 }, { name: "other", size: 1 }],
        workloads: [
          { name: "first", on: ["workers-a-1"] },
          { name: "slow", replicas: 2, startMs: 10 * MINUTE, on },
        ],
      });
      let calls = 0;
      sim.faults.intercept(method, (_, run) => ++calls === 2 && run.crash());
      assert.ok((await sim.up({ image: "b" })).crashed);
      assert.equal((await sim.up()).summary.outcome, "complete");
      assert.equal(sim.pods("slow").filter(({ ready }) => ready).length, 2);
    });
  }

  it("refuses a second run while the first holds the Lease", async () => {
    const sim = simulate(scenario);
    const first = sim.start({ image: "b" });
    await sim.wait(10 * SECOND);
    const second = await sim.up();
    assertFails(second, /being driven by another run \(run-1/);
    assert.deepEqual(second.calls.filter(isChange), []);
    assert.equal((await sim.finish(first.result)).summary.outcome, "complete");
  });

  it("stops a run that wakes up to find its Lease taken", async () => {
    const sim = simulate(scenario);
    const first = sim.start({ image: "b" });
    await sim.wait(55 * SECOND);
    first.freeze(MINUTE);
    const second = sim.start();
    assertFails(await sim.finish(first.result), /lost its Lease to run-2/);
    assert.equal((await sim.finish(second.result)).summary.outcome, "complete");
  });

  it("stops at once when the Pulumi engine has died", async () => {
    const sim = simulate(scenario);
    const run = sim.start({ image: "b" });
    whenDraining(sim, () => (run.stopReason = "the Pulumi engine has gone"));
    const result = await sim.finish(run.result);
    assertFails(result, /the Pulumi engine has gone/);
    assert.deepEqual(callsOf(result, "terminate"), []);
    await sim.converge();
  });

  it("stops when somebody points its group at another template", async () => {
    const sim = simulate(scenario);
    const run = sim.start({ image: "b" });
    whenDraining(sim, () => sim.pool().declare({ image: "c" }));
    const result = await sim.finish(run.result);
    assertFails(result, /the target has changed/);
    assert.deepEqual(callsOf(result, "pointAt"), []);
    await sim.converge();
  });

  it("never uncordons a node that is marked as terminating, even when the config is reverted", async () => {
    const sim = simulate(scenario);
    const run = sim.start({ image: "b" });
    sim.when(
      () => sim.nodes().some(({ annotations }) => "noderoll/terminating" in annotations),
      () => run.crash(),
    );
    await sim.finish(run.result);
    const [sealed] = cordoned(sim);
    await sim.converge({ image: "a" });
    assert.equal(sim.state.nodes.get(sealed), undefined);
  });

  for (const port of ["cluster", "cloud"]) {
    for (const seconds of [1, 58, 65, 75, 85]) {
      it(`rides out 40 s without the ${port} from second ${seconds}`, async () => {
        const sim = simulate(scenario);
        sim.at(seconds * SECOND, () => sim.faults.outage(40 * SECOND, port));
        await sim.converge({ image: "b" });
      });
    }
  }

  it("blames no revision for an outage that lasts, and carries on in the next run", async () => {
    const sim = simulate(scenario);
    sim.at(10 * SECOND, () => sim.faults.outage(20 * MINUTE));
    assertFails(
      await sim.up({ image: "b", settings: { joinTimeoutMs: 2 * MINUTE } }),
      /without a connection/,
    );
    await sim.wait(20 * MINUTE);
    await sim.converge();
  });

  it("does not spin on a write that is accepted and has no effect", async () => {
    const sim = simulate({ pools: [{ size: 1 }] });
    sim.cluster.deleteNode = async () => undefined;
    const result = await sim.up({ image: "b" });
    assertFails(result, /delete-node workers-a-1.*has no effect/);
    assert.ok(callsOf(result, "deleteNode").length < 100);
  });

  it("asks the server, not its cache, before it terminates", async () => {
    const sim = simulate({ pools: [{ size: 1 }] });
    sim.faults.staleCache({ pods: 30 * SECOND });
    whenDraining(sim, () => sim.add({ name: "late", on: ["workers-a-1"] }));
    const result = await sim.converge({ image: "b" });
    assert.ok(callsOf(result, "terminate")[0].at - cordons(result)[0].at >= 30 * SECOND);
    assert.equal(sim.evictions("late"), 1);
  });
});
