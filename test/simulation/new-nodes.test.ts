import assert from "node:assert/strict";
import { diffPool } from "../../engine";
import { isChange, simulate } from "./support";
import {
  assertFails,
  callsOf,
  cordons,
  launches,
  MINUTE,
  NO_PREFLIGHT,
  watchCordons,
} from "./support/expect";

const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };

describe("the new node", () => {
  it("costs no pod when the image never joins: the surge goes, the group goes back, the revision is held", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.neverJoins("b");
    const result = await sim.up({ image: "b" });
    assertFails(result, /instance workers-a-4 has not joined the cluster after 15m/, /revision b is held/);
    assert.deepEqual([sim.evictions(), cordons(result), launches(sim)], [0, [], ["a"]]);
    assert.equal(sim.pool().groups[0].instances.size, 3);

    sim.faults.clear();
    const later = await sim.up();
    assert.equal(later.summary.outcome, "held");
    assert.deepEqual([sim.images(), launches(sim)], [["a", "a", "a"], ["a"]]);
    await sim.request("resume");
    await sim.converge();
  });

  it("drains only one node when there is no surge and the image never joins, and brings it back", async () => {
    const sim = simulate({ pools: [{ size: 4 }], workloads: [web] });
    sim.faults.neverJoins("b");
    const result = await sim.up({ image: "b", settings: { maxSurge: 0, maxUnavailable: 3 } });
    assertFails(result, /has not joined/);
    assert.equal(cordons(result).length, 1);
    assert.deepEqual(sim.images(), ["a", "a", "a", "a"]);
  });

  it("replaces a single machine that fails once the revision has worked", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.neverJoins("b", 1);
    await sim.converge({ image: "b", settings: { maxSurge: 2 } });
    assert.equal(sim.peak(), 5);
  });

  it("replaces a single node whose agent never starts, once the revision has worked", async () => {
    const sim = simulate({
      workloads: [
        { name: "web", replicas: 3 },
        { name: "agent", kind: "DaemonSet" },
      ],
    });
    sim.faults.pods.keepsDown = (_, { name }) => name === "workers-a-5";
    await sim.converge({ image: "b" });
    assert.deepEqual([sim.images(), sim.cloud.isRunning("workers-a-5")], [["b", "b", "b"], false]);
  });

  it("stops when machines keep failing although the first one worked", async () => {
    const sim = simulate({ workloads: [web] });
    sim.when(
      () => sim.images().includes("b"),
      () => sim.faults.neverJoins("b"),
    );
    assertFails(await sim.up({ image: "b" }), /as did 2 before it/);
    assert.deepEqual(sim.images(), ["a", "a", "b"]);
  });

  it("fails a canary at once when it runs another kubelet than the tuple names", async () => {
    const sim = simulate({ workloads: [web] });
    const result = await sim.up({ image: "b", spec: { tuple: { kubelet: "1.34.1", kubeProxy: "1.34.1" } } });
    assertFails(result, /runs kubelet v?1\.34\.3, not 1\.34\.1/);
    assert.ok(result.seconds < 120);
    assert.deepEqual(sim.images(), ["a", "a", "a"]);
  });

  it("takes a vendor's suffix for the same version", async () => {
    const sim = simulate();
    await sim.converge();
    ["v1.34.3-eks-abc123", "v1.34.3-gke.100", "v1.34.3+k3s1"].forEach((kubeletVersion, index) =>
      sim.world.nodes.update(`workers-a-${index + 1}`, { kubeletVersion }),
    );
    const { summary: diff } = await sim.run((env) => diffPool(sim.pool().spec(), env));
    assert.deepEqual([diff.departures, diff.needsRun], [[], false]);
  });

  it("counts a node only once its DaemonSet pods are Ready", async () => {
    const sim = simulate({ workloads: [web, { name: "cni", kind: "DaemonSet", startMs: 5 * MINUTE }] });
    const result = await sim.converge({ image: "b" });
    assert.ok(cordons(result)[0].at - callsOf(result, "grow")[0].at >= 6 * MINUTE);
  });

  it("fails a canary on which a DaemonSet never runs, and says which", async () => {
    const sim = simulate({ workloads: [web, { name: "cni", kind: "DaemonSet", failsOn: "b" }] });
    assertFails(await sim.up({ image: "b" }), /no Ready pod of DaemonSet default\/cni/);
    assert.deepEqual([sim.evictions(), sim.images()], [0, ["a", "a", "a"]]);
  });

  it("does not hold a DaemonSet that runs nowhere against a new node", async () => {
    await simulate({ workloads: [{ name: "dead", kind: "DaemonSet", startMs: Infinity }] }).converge({
      image: "b",
    });
  });

  for (const key of ["node.cilium.io/agent-not-ready", "example.com/warming-up"]) {
    it(`waits for the start-up taint ${key} to clear`, async () => {
      const sim = simulate({ workloads: [web] });
      sim.faults.startupTaint({ key, effect: "NoSchedule" }, 5 * MINUTE);
      const result = await sim.converge({ image: "b" });
      assert.ok(cordons(result)[0].at - callsOf(result, "grow")[0].at >= 6 * MINUTE);
    });
  }

  it("refuses a kubelet that is newer than the API server", async () => {
    const result = await simulate({ pools: [{ kubelet: "1.33.4" }], serverVersion: "1.33.4" }).up({
      kubelet: "1.34.3",
    });
    assertFails(result, /version-skew/);
    assert.deepEqual(result.calls.filter(isChange), []);
  });

  it("touches no working node while one that is on the new revision is down", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.up({ image: "b", settings: { only: { names: ["workers-a-1"], selectors: [] } } });
    sim.faults.setHealth("workers-a-4", "not-ready");
    const result = await sim.up({ settings: { only: undefined } });
    assertFails(result, /workers-a-4/);
    assert.deepEqual(cordons(result), []);
  });

  describe("when the cloud cannot launch", () => {
    it("gives the cloud's reason early, drains nothing, takes the order back, and holds nothing", async () => {
      const sim = simulate({ workloads: [web] });
      sim.faults.quota(3);
      const result = await sim.up({ image: "b" });
      assertFails(result, /quota/i, /onNoCapacity/);
      assert.ok(result.seconds < 300);
      assert.deepEqual([sim.evictions(), sim.pool().groups[0].desired, launches(sim)], [0, 3, ["a"]]);
      sim.faults.clear();
      await sim.converge();
    });

    it("goes on with the part of the surge that came", async () => {
      const sim = simulate({ pools: [{ size: 8, zones: ["a", "b"] }], workloads: [web] });
      sim.faults.quota(10);
      const seen = watchCordons(sim);
      await sim.converge({ image: "b", settings: { maxSurge: 5 } });
      assert.equal(seen.most, 2);
    });

    it("drains first by opt-in", async () => {
      const sim = simulate({ workloads: [web] });
      sim.faults.quota(3);
      await sim.converge({ image: "b", settings: { onNoCapacity: "drain-first" } });
      assert.equal(sim.peak(), 3);
    });
  });

  it("fails the creation of a pool whose nodes never join, and succeeds when run again", async () => {
    const sim = simulate({ pools: [{ size: 5, empty: true }] });
    sim.faults.neverJoins("a");
    assertFails(await sim.up({ options: NO_PREFLIGHT }), /has not joined/);
    sim.faults.clear();
    await sim.converge();
  });
});
