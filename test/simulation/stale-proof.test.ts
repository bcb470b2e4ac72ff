// A node counts only for as long as it passes its checks, and a hook's pass counts only for its own occasion.
import assert from "node:assert/strict";
import { simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, MINUTE, SECOND } from "./support/expect";

const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };
const hook = { command: ["check"], timeoutMs: 3 * MINUTE };
const hooked = (result, name) =>
  callsOf(result, "runHook").flatMap(({ args }) => (args[1].hook === name ? args[1].node : []));

describe("a node that has failed its afterJoin hook", () => {
  it("must still pass it in the next run, although it has pods", async () => {
    const sim = simulate({ workloads: [web] });
    const bad = "workers-a-5";
    sim.faults.hook = ({ node }) => (node === bad ? { error: "exit 1" } : undefined);
    sim.when(
      () => sim.state.nodes.get(bad),
      () => sim.add({ name: "early", on: [bad] }),
    );
    const failure = /afterJoin hook to pass for workers-a-5/;
    assertFails(await sim.up({ image: "b", settings: { maxSurge: 2, hooks: { afterJoin: hook } } }), failure);
    await sim.request("resume");
    assertFails(await sim.up(), failure);
    sim.faults.clear();
    await sim.request("resume");
    assert.deepEqual(
      hooked(await sim.converge(), "afterJoin").filter((node) => node === bad),
      [bad],
    );
  });

  it("keeps a new pool from being complete in later runs, even without its records", async () => {
    const sim = simulate({ pools: [{ size: 2, empty: true, settings: { hooks: { afterJoin: hook } } }] });
    sim.faults.hook = () => ({ error: "exit 1" });
    assertFails(await sim.up(), /afterJoin hook/);
    assertFails(await sim.up(), /afterJoin hook/);
    sim.faults.people.deleteRecords(sim.pool(), { all: true });
    assertFails(await sim.up(), /afterJoin hook/);
    sim.faults.clear();
    assert.deepEqual(
      hooked(await sim.converge(), "afterJoin").sort(),
      sim
        .nodes()
        .map(({ name }) => name)
        .sort(),
    );
  });
});

describe("a new node that has been in service", () => {
  it("fails the soak when its DaemonSet starts to crash", async () => {
    const sim = simulate({ workloads: [web, { name: "cni", kind: "DaemonSet" }] });
    sim.faults.pods.crashLateOn("cni", "b", 3 * MINUTE);
    const result = await sim.up({ image: "b", settings: { soakMs: 10 * MINUTE } });
    assertFails(result, /cni/, /revision b is held/);
    assert.deepEqual([cordons(result).length, sim.images().filter((it) => it === "a").length], [1, 3]);
  });

  it("is no capacity while somebody has it cordoned", async () => {
    const sim = simulate({ workloads: [web] });
    let liftedAt;
    sim.when(
      () => sim.node("workers-a-3") && !sim.cloud.isRunning("workers-a-1"),
      () => {
        liftedAt = sim.clock.now() + 5 * MINUTE;
        sim.faults.people.cordon("workers-a-4", 5 * MINUTE);
      },
    );
    const [, second] = cordons(await sim.converge({ image: "b" }));
    assert.ok(second.at >= liftedAt);
  });
});

describe("a rollback in place within the same run", () => {
  it("runs beforeDrain again for the node's second drain", async () => {
    const sim = simulate({ pools: [{ kubelet: "1.33.4" }], workloads: [web] });
    sim.when(
      () => sim.nodes().some((it) => it.kubeletVersion === "v1.34.3" && !it.unschedulable),
      () => sim.at(SECOND, () => sim.request("rollback")),
    );
    const result = await sim.up({
      kubelet: "1.34.3",
      settings: { strategy: "in-place", maxUnavailable: 1, hooks: { beforeDrain: hook } },
    });
    assertFails(result, /rolled back/);
    const upgraded = callsOf(result, "startUpgrade").map(({ args }) => args[0].name);
    const [first] = upgraded;
    assert.deepEqual(
      [upgraded, hooked(result, "beforeDrain")].map((all) => all.filter((it) => it === first).length),
      [2, 2],
    );
    assert.deepEqual(
      [cordoned(sim), new Set(sim.nodes().map((it) => it.kubeletVersion))],
      [[], new Set(["v1.33.4"])],
    );
  });
});

describe("a machine that was made long ago, and started for a rollout that was then killed", () => {
  it("must still pass its checks", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3 }] });
    await sim.converge();
    await sim.wait(60 * MINUTE);
    sim.faults.machines.reportAs(
      ({ revision, launchedAt }) =>
        revision === "b" && { bootedAt: launchedAt, launchedAt: launchedAt - 30 * MINUTE },
    );
    sim.faults.startupTaint({ key: "example.com/warming-up", effect: "NoSchedule" }, 600 * MINUTE);
    const run = sim.start({ image: "b" });
    sim.at(MINUTE / 3, () => run.crash());
    await sim.finish(run.result);
    await sim.wait(5 * MINUTE);
    assertFails(await sim.up(), /warming-up/);
    assert.equal(sim.evictions(), 0);
  });
});
