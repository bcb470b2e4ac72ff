// What else goes on in a cluster during a rollout, and must neither be harmed by it nor be laid at its door.
import assert from "node:assert/strict";
import { simulate } from "./support";
import {
  annotate,
  assertFails,
  callsOf,
  cordoned,
  cordons,
  MINUTE,
  NO_PREFLIGHT,
  SECOND,
} from "./support/expect";

const [FIRST, SECOND_NODE, THIRD] = ["workers-a-1", "workers-a-2", "workers-a-3"];

const isUpgrading = (sim) => sim.images().includes("b");

describe("workloads that change by themselves", () => {
  it("lets a replica that was just lost start before it takes the other", async () => {
    const sim = simulate({
      pools: [{ size: 1 }, { name: "other", size: 1 }],
      workloads: [{ name: "web", replicas: 2, startMs: 3 * MINUTE, on: [FIRST, "other-a-1"] }],
    });
    let fewest = 2;
    sim.state.pods.subscribe(() => {
      fewest = Math.min(fewest, sim.pods("web").filter((pod) => pod.ready && !pod.deletionAt).length);
    });
    sim.at(30 * SECOND, () => sim.faults.deletePod("web-1"));
    await sim.converge({ image: "b" });
    assert.equal(fewest, 1);
  });

  it("is not held up by added replicas that fit nowhere", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3, apart: "host" }] });
    sim.when(
      () => sim.images().filter((image) => image === "b").length === 2,
      () => sim.state.workloads.set({ ...sim.state.workloads.get("Deployment/default/web"), replicas: 9 }),
    );
    await sim.converge({ image: "b", settings: { onFailure: "rollback" } });
    assert.deepEqual(sim.images(), ["b", "b", "b"]);
  });

  it("is not held up by a replica that only the surge had room for", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 4, apart: "host" }] });
    await sim.converge({ image: "b", options: NO_PREFLIGHT });
  });

  it("neither waits for nor blames the revision for a pod that breaks on an old node", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3, on: [FIRST, SECOND_NODE, THIRD] }] });
    sim.when(
      () => cordoned(sim).length > 0,
      () => sim.faults.breakPod("web-2"),
    );
    await sim.converge({ image: "b", settings: { onFailure: "rollback" } });
    assert.deepEqual(sim.images(), ["b", "b", "b"]);
    assert.equal(sim.fewestReady("web"), 1);
  });
});

describe("a run neither waits for nor holds its revision for", () => {
  const web = { name: "web", replicas: 6, budget: { maxUnavailable: 2 } };
  const far = { name: "far", replicas: 2, on: ["other-a-1"] };
  const troubles = {
    "a workload in another pool that breaks": (sim) => sim.faults.breakPod("far-0"),
    "a broken release of a workload that it has moved": (sim) =>
      sim.faults.pods.releaseBadly("web", Infinity),
    "a node of another pool that dies": (sim) => sim.faults.stopKubelet("other-a-1"),
  };
  for (const [what, strike] of Object.entries(troubles)) {
    it(what, async () => {
      const sim = simulate({ pools: [{}, { name: "other", size: 1 }], workloads: [web, far] });
      sim.when(
        () => !sim.cloud.isRunning(FIRST) || !sim.cloud.isRunning(SECOND_NODE),
        () => strike(sim),
      );
      const { seconds } = await sim.converge({ image: "b", settings: { onFailure: "rollback" } });
      assert.ok(seconds < 15 * 60, `it took ${seconds} s`);
    });
  }
});

describe("a DaemonSet that somebody installs in mid-rollout, and that works nowhere", () => {
  it("is not laid at the revision's door", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3 }] });
    sim.at(30 * SECOND, () => sim.faults.pods.installBadAgent("scanner", Infinity));
    await sim.converge({ image: "b", settings: { onFailure: "rollback" } });
    assert.deepEqual(sim.images(), ["b", "b", "b"]);
  });
});

describe("nodes that die by themselves", () => {
  // As many as a run may have canaries.
  const three = [FIRST, SECOND_NODE, THIRD];
  const lone = [4, 5, 6, 7, 8, 9].map((n) => ({ name: `lone${n}`, on: [`workers-a-${n}`], failsOn: "b" }));

  for (const downMs of [MINUTE, 10 * MINUTE]) {
    it(`does not take a dead node's drain for a trial of the revision (down for ${downMs / MINUTE} min)`, async () => {
      const lost = three.map((name, index) => ({ name: `lost${index}`, on: [name] }));
      const sim = simulate({ pools: [{ size: 9 }], workloads: [...lost, ...lone] });
      for (const name of three) sim.faults.stopKubelet(name);
      await sim.wait(downMs);
      assertFails(await sim.up({ image: "b", settings: { maxSurge: 9 } }), /to recover/);
      assert.equal(lone.filter(({ name }) => sim.evictions(name) > 0).length, 1);
    });
  }

  it("does not take an empty, cordoned node's drain for one either", async () => {
    const sim = simulate({ pools: [{ size: 9 }], workloads: lone });
    for (const name of three) {
      sim.referee.excuseNode(name);
      sim.world.nodes.update(name, { unschedulable: true });
    }
    assertFails(await sim.up({ image: "b", settings: { maxSurge: 9 } }), /to recover/);
    assert.equal(sim.evictions(), 1);
  });

  it("keeps no dead node through a blue-green soak, since its pods wait for it to be off", async () => {
    const db = { name: "db", kind: "StatefulSet", volume: "zonal", replicas: 3 } as const;
    const sim = simulate({ workloads: [{ ...db, on: [FIRST, SECOND_NODE, THIRD] }] });
    sim.when(
      () => isUpgrading(sim),
      () => sim.faults.stopKubelet(THIRD),
    );
    const settings = { strategy: "blue-green", soakMs: 10 * MINUTE, repair: false } as const;
    await sim.converge({ image: "b", settings });
  });

  it("does not fail an earlier run's node for an agent that is restarting", async () => {
    const sim = simulate({ workloads: [{ name: "agent", kind: "DaemonSet", startMs: 3 * MINUTE }] });
    const first = sim.start({ image: "b" });
    sim.when(
      () => cordoned(sim).length > 0,
      () => first.crash(),
    );
    await sim.wait(60 * MINUTE);
    const upgraded = sim.nodes().find(({ osImage }) => osImage === "b");
    sim.faults.deletePod(sim.pods("agent").find(({ node }) => node === upgraded.name).name);
    await sim.wait(5 * SECOND);
    const result = await sim.converge({ settings: { maxSurge: 3 } });
    assert.ok(!cordons(result).some(({ node }) => node === upgraded.name));
  });

  it("gives a termination its time, however short the drain's", async () => {
    const sim = simulate({ timings: { terminateMs: 3 * MINUTE } });
    await sim.converge({ image: "b", settings: { drainTimeoutMs: MINUTE } });
  });
});

describe("other people's marks", () => {
  it("takes no place under maxClusterDrains for the drain of another pool's run that has died", async () => {
    const settings = { maxClusterDrains: 1 };
    const sim = simulate({
      pools: [{ settings }, { name: "other", settings }],
      workloads: [{ name: "web", replicas: 6 }],
    });
    const run = sim.start({ pool: "other", image: "b" });
    sim.when(
      () => cordoned(sim).length > 0,
      () => run.crash(),
    );
    await sim.finish(run.result);
    const abandoned = cordoned(sim);
    await sim.converge({ image: "b" });
    assert.deepEqual([abandoned.length, cordoned(sim)], [1, abandoned]);
  });

  for (const name of [FIRST, SECOND_NODE]) {
    it(`upgrades every node in place beside a cordon on ${name}, and leaves that cordon`, async () => {
      const sim = simulate({
        pools: [{ size: 4, kubelet: "1.33.4" }],
        workloads: [{ name: "web", replicas: 8, budget: { maxUnavailable: 1 } }],
      });
      sim.faults.people.cordon(name, Infinity);
      const settings = { strategy: "in-place", maxSurge: 0, maxUnavailable: 1 };
      const { summary } = await sim.converge({ kubelet: "1.34.3", settings });
      assert.deepEqual([summary.upgradedInPlace, cordoned(sim)], [4, [name]]);
    });
  }

  it("undoes the cordon that it put back after somebody lifted their own", async () => {
    const sim = simulate({ workloads: [{ name: "slow", on: [FIRST], stopMs: 20 * SECOND }] });
    sim.faults.denyEvictions("slow");
    sim.referee.excuseNode(FIRST);
    sim.world.nodes.update(FIRST, { unschedulable: true });
    sim.at(5 * MINUTE, () => sim.world.nodes.update(FIRST, { unschedulable: false }));
    assertFails(await sim.up({ image: "b" }), /denied/);
    assert.deepEqual(cordoned(sim), []);
  });

  it("leaves the taints of another pool's rollout alone in a repair", async () => {
    const sim = simulate();
    await sim.converge();
    const taint = { key: "noderoll/outdated", value: "earlier", effect: "PreferNoSchedule" } as const;
    sim.world.nodes.update(FIRST, { taints: [taint] });
    const result = await sim.up({ options: { purpose: "repair" } });
    assert.deepEqual(callsOf(result, "patchNode"), []);
  });

  it("shrinks by other nodes than those marked do-not-disrupt", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 2, on: [SECOND_NODE, THIRD] }] });
    annotate(sim, FIRST, { "karpenter.sh/do-not-disrupt": "true" });
    assert.notEqual(cordons(await sim.converge({ size: 2 }))[0].node, FIRST);
  });

  it("does not shrink by a node that is down and holds a local volume", async () => {
    const sim = simulate({ workloads: [{ name: "db", kind: "StatefulSet", volume: "local", on: [FIRST] }] });
    await sim.converge();
    sim.faults.stopKubelet(FIRST);
    await sim.wait(10 * MINUTE);
    const result = await sim.up({ size: 2 });
    assert.equal(result.summary?.outcome, "partial", result.error);
    assert.match(result.summary.reason, /workers-a-1 alone: it holds a node-local volume/);
    assert.deepEqual([sim.nodes().length, cordons(result)], [3, []]);
    await sim.converge({ settings: { localVolumes: "delete" } });
    assert.deepEqual(
      sim.nodes().map(({ name }) => name),
      [SECOND_NODE, THIRD],
    );
  });
});

describe("pods that a cordon does not keep off", () => {
  it("stops at a workload whose pods name their node", async () => {
    const sim = simulate({ workloads: [{ name: "pinned", on: [FIRST] }], pools: [{ size: 1 }] });
    const create = sim.world.controllers.create.bind(sim.world.controllers);
    sim.world.controllers.create = (template) => create(template, FIRST);
    const result = await sim.up({ image: "b" });
    assertFails(result, /Deployment\/default\/pinned keeps coming back/, /nodeName/);
    assert.equal(sim.evictions(), 4);
    assert.deepEqual(cordoned(sim), []);
  });

  it("evicts each first, whatever the server's clock, and stops where more come back than their budget can lose", async () => {
    const sim = simulate({
      pools: [{ size: 1 }],
      workloads: [{ name: "hardy", replicas: 6, toleratesAll: true }],
    });
    const first = sim.pods("hardy");
    for (const pod of first) sim.state.pods.set({ ...pod, createdAt: sim.clock.now() + 60 * MINUTE });
    const result = await sim.up({ image: "b" });
    assertFails(result, /hardy keeps coming back/, /tolerating node.kubernetes.io\/unschedulable/);
    const evicted = callsOf(result, "evict").map(({ args }) => args[0].uid);
    assert.ok(first.every(({ uid }) => evicted.includes(uid)));
  });
});
