import assert from "node:assert/strict";
import { ConflictError } from "../../engine/domain/errors";
import { StuckError, VirtualClock } from "../../engine/simulation";
import { sleep } from "../../engine/ports/clock";
import { MINUTE, SECOND } from "../../engine/domain/settings";
import type { WorkloadScenario } from "./support/scenario";
import { Simulation } from "./support/simulation";

const withWorkloads = (...workloads: WorkloadScenario[]) => new Simulation({ workloads });
const cordon = (sim: Simulation, node: string) => sim.world.nodes.update(node, { unschedulable: true });

describe("the virtual clock", () => {
  it("passes a day without waiting for it", async () => {
    const clock = new VirtualClock(0);
    await clock.run(sleep(clock, 86_400_000));
    assert.equal(clock.now(), 86_400_000);
  });

  it("fails on work that waits for nothing, for ever, or without letting time pass", async () => {
    const clock = new VirtualClock(0);
    const repeat = async (ms: number) => {
      for (;;) await sleep(clock, ms);
    };
    await assert.rejects(clock.run(new Promise(() => {})), /deadlock/);
    await assert.rejects(clock.run(repeat(1000), MINUTE), StuckError);
    await assert.rejects(clock.run(repeat(0)), /livelock/);
  });
});

describe("the model's evictions", () => {
  it("spend a budget, which has room again once the replacement is Ready", async () => {
    const sim = withWorkloads({ name: "web", replicas: 3, budget: { maxUnavailable: 1 } });
    assert.equal((await sim.cluster.evict(sim.pod("web-0"))).kind, "accepted");
    await sim.wait(9 * SECOND);
    assert.equal((await sim.cluster.evict(sim.pod("web-1"))).kind, "budget-exhausted");
    await sim.wait(2 * SECOND);
    assert.equal((await sim.cluster.evict(sim.pod("web-1"))).kind, "accepted");
  });

  it("round a percentage up", () => {
    const sim = withWorkloads({ name: "web", replicas: 7, budget: { minAvailable: "50%" } });
    assert.equal(sim.state.budgets.get("default/web")?.disruptionsAllowed, 3);
  });

  it("refuse a pod that two budgets select", async () => {
    const sim = withWorkloads({
      name: "web",
      replicas: 3,
      budget: [{ maxUnavailable: 1 }, { minAvailable: 1 }],
    });
    assert.equal((await sim.cluster.evict(sim.pod("web-0"))).kind, "refused");
  });

  for (const [unready, evictsUnhealthy, answer] of [
    [1, false, "accepted"],
    [2, false, "budget-exhausted"],
    [2, true, "accepted"],
  ] as const) {
    it(`answer ${answer} with ${unready} of 3 not Ready${evictsUnhealthy ? " under AlwaysAllow" : ""}`, async () => {
      const sim = withWorkloads({
        name: "web",
        replicas: 3,
        unready,
        budget: { maxUnavailable: 1, evictsUnhealthy },
      });
      assert.equal((await sim.cluster.evict(sim.pod("web-0"))).kind, answer);
    });
  }

  it("go by UID, so a StatefulSet's new pod of the same name is safe", async () => {
    const sim = withWorkloads({ name: "db", kind: "StatefulSet" });
    const original = sim.pod("db-0");
    await sim.cluster.evict(original);
    await sim.wait(MINUTE);
    assert.equal((await sim.cluster.evict(original)).kind, "gone");
    assert.ok(sim.pod("db-0").ready);
  });
});

describe("the model's scheduler", () => {
  it("avoids a softly tainted node for as long as another has room", async () => {
    const sim = new Simulation({ pools: [{ size: 2 }] });
    sim.world.nodes.update("workers-a-1", { taints: [{ key: "old", effect: "PreferNoSchedule" }] });
    sim.add({ name: "web", replicas: 5, cpu: 1000 });
    await sim.wait(MINUTE);
    assert.deepEqual(
      sim.pods("web").map(({ node }) => node?.at(-1)),
      ["2", "2", "2", "2", "1"],
    );
  });

  it("leaves a pod Pending until a node that suits it joins", async () => {
    const sim = withWorkloads({ name: "web", replicas: 4, apart: "host" });
    assert.match(sim.pod("web-3").problem ?? "", /no node/);
    sim.faults.resize("workers-a", 1);
    await sim.wait(2 * MINUTE);
    assert.equal(sim.pod("web-3").node, "workers-a-4");
  });

  it("keeps a pod in its volume's zone, and starts it only once the volume has detached", async () => {
    const sim = new Simulation({
      pools: [{ size: 4, zones: ["a", "b"] }],
      workloads: [{ name: "db", kind: "StatefulSet", volume: "zonal", on: ["workers-b-1"] }],
    });
    cordon(sim, "workers-b-1");
    await sim.cluster.evict(sim.pod("db-0"));
    await sim.wait(9 * SECOND);
    assert.deepEqual([sim.pod("db-0").node, sim.pod("db-0").phase], ["workers-b-2", "Pending"]);
    await sim.wait(12 * SECOND);
    assert.ok(sim.pod("db-0").ready);
    assert.deepEqual(sim.node("workers-b-1").volumeHandles, []);
  });
});

describe("the model's nodes and groups", () => {
  it("keep a dead node's pod and volume until it is marked out of service", async () => {
    const sim = withWorkloads({ name: "db", kind: "StatefulSet", volume: "zonal", on: ["workers-a-1"] });
    sim.faults.stopKubelet("workers-a-1");
    await sim.wait(20 * MINUTE);
    assert.equal(sim.node("workers-a-1").health, "unreachable");
    assert.equal(sim.pod("db-0").node, "workers-a-1");
    const node = sim.node("workers-a-1");
    const taint = { key: "node.kubernetes.io/out-of-service", effect: "NoExecute" } as const;
    await sim.cluster.patchNode(node, { taints: [...node.taints, taint] });
    await sim.wait(11 * SECOND);
    assert.ok(sim.pod("db-0").ready);
  });

  it("refuse a write to a node that has changed since it was read", async () => {
    const sim = withWorkloads();
    const read = sim.node("workers-a-1");
    cordon(sim, "workers-a-1");
    await assert.rejects(sim.cluster.patchNode(read, { labels: { a: "b" } }), ConflictError);
  });

  it("replace a terminated instance, and refuse to shrink below the minimum", async () => {
    const sim = withWorkloads();
    await assert.rejects(sim.cloud.terminate("workers-a", "workers-a-1", { shrink: true }), /outside 3 to 3/);
    await sim.cloud.terminate("workers-a", "workers-a-1", { shrink: false });
    await sim.wait(2 * MINUTE);
    assert.deepEqual(
      sim.nodes().map(({ name }) => name),
      ["workers-a-2", "workers-a-3", "workers-a-4"],
    );
  });
});
