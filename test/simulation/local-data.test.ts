// No path ends a machine that holds local data against the settings. Preflight is left out, so that the rollout must see to it.
import assert from "node:assert/strict";
import { claimGroup, retireGroup } from "../../engine";
import { planPool } from "../../engine/simulation/forecast";
import { simulate } from "./support";
import type { Rollouts, Up } from "./support";
import { annotate, assertFails, MINUTE, NO_PREFLIGHT } from "./support/expect";

const HOME = "workers-a-1";
const web = { name: "web", replicas: 3 };
const db = { name: "db", kind: "StatefulSet", volume: "local", on: [HOME] } as const;

const up = (sim: Rollouts, change: Up = {}) => sim.up({ ...change, options: NO_PREFLIGHT });

async function killKubelet(sim: Rollouts) {
  sim.faults.stopKubelet(HOME);
  await sim.wait(20 * MINUTE);
}

const PATHS: Record<string, (sim: Rollouts) => ReturnType<typeof up>> = {
  "an upgrade": (sim) => up(sim, { image: "b" }),
  "an upgrade without surge": (sim) => up(sim, { image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } }),
  "blue-green": (sim) => up(sim, { image: "b", settings: { strategy: "blue-green" } }),
  "a request to replace it": (sim) => {
    annotate(sim, HOME, { "noderoll/replace": "" });
    return up(sim);
  },
  "a shrink to nothing": (sim) => up(sim, { size: 0 }),
  "the removal of its group": async (sim) => {
    const spec = { ...sim.pool().spec({ settings: { ignore: ["local-volumes"] } }), revision: undefined };
    const guard = { groupId: "workers-a", token: "first" };
    await sim.run((env) => claimGroup(spec, env, guard));
    sim.referee.retiring = true;
    return sim.run((env) => retireGroup(spec, env, guard));
  },
};
const PATHS_WHEN_DEAD: typeof PATHS = {
  "a repair": (sim) => up(sim),
  "an upgrade in place": (sim) =>
    up(sim, { kubelet: "1.34.2", settings: { strategy: "in-place", maxUnavailable: 1 } }),
};

describe("a machine with local data", () => {
  async function deployed(settings = {}) {
    const sim = simulate({ pools: [{ settings }, { name: "other" }], workloads: [web, db] });
    await sim.converge();
    return sim;
  }

  for (const [state, prepare, paths] of [
    ["Ready", () => {}, PATHS],
    ["Dead", killKubelet, { ...PATHS, ...PATHS_WHEN_DEAD }],
  ] as const) {
    for (const [path, take] of Object.entries(paths)) {
      it(`outlasts ${path} while it is ${state}, and goes only by opt-in`, async () => {
        const sim = await deployed();
        await prepare(sim);
        const { error, summary } = await take(sim);
        assert.match(error ?? summary?.reason ?? "it gave no reason", /rollout\.localVolumes: delete/);
        assert.ok(sim.cloud.isRunning(HOME));

        const consenting = await deployed({ localVolumes: "delete" });
        await prepare(consenting);
        // With no pod that needs the volume, nothing but the setting keeps the machine.
        consenting.state.workloads.set({
          ...consenting.state.workloads.get("StatefulSet/default/db"),
          replicas: 0,
        });
        await take(consenting);
        await consenting.wait(MINUTE);
        assert.equal(consenting.cloud.isRunning(HOME), false);
      });
    }
  }

  it("is planned as left alone once its Node has gone", async () => {
    const sim = await deployed();
    sim.faults.stopKubelet(HOME);
    sim.state.nodes.delete(HOME);
    await sim.wait(20 * MINUTE);
    const spec = sim.pool().spec({ image: "b" });
    const { summary: plan } = await sim.run((env) => planPool(spec, env));
    assert.deepEqual([plan.outcome, plan.nodes.length, plan.remaining.length], ["partial", 2, 1]);
  });

  it("outlasts a rollback, where the data came to a new node", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.converge({ image: "b" });
    const [{ name }] = sim.nodes();
    sim.add({ ...db, on: [name] });
    await sim.wait(MINUTE);
    await sim.request("rollback");
    const { summary } = await up(sim);
    assert.match(summary.reason, new RegExp(`rolled back by operator; left ${name} alone: .*localVolumes`));
    assert.deepEqual([sim.images(), sim.evictions("db")], [["a", "a", "b"], 0]);
  });

  it("outlasts an upgrade in place during which its kubelet dies", async () => {
    const sim = simulate({ pools: [{ kubelet: "1.33.4" }], workloads: [web, db] });
    sim.when(
      () => sim.node(HOME).unschedulable,
      () => sim.faults.stopKubelet(HOME),
    );
    const { error, summary } = await up(sim, {
      kubelet: "1.34.3",
      settings: { strategy: "in-place", maxUnavailable: 1 },
    });
    assert.notEqual(error ?? summary.outcome, "complete");
    assert.ok(sim.cloud.isRunning(HOME));
  });

  it("is kept when the data arrives after its drain", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [web] });
    const settings = { soakMs: 5 * MINUTE };
    sim.at(4 * MINUTE, () => sim.add(db));
    assertFails(await sim.up({ image: "b", settings }), /localVolumes/);
    assert.ok(sim.cloud.isRunning(HOME));
  });
});

describe("a machine with no Node", () => {
  for (const isResumed of [false, true]) {
    it(`is kept for a local volume that has none, although it was restarted ${isResumed ? "between two runs of a rollout" : "at rest"}`, async () => {
      const sim = simulate({ workloads: [db] });
      await sim.converge();
      if (isResumed) assertFails(await sim.up({ image: "b", options: NO_PREFLIGHT }), /localVolumes/);
      sim.faults.stopKubelet(HOME);
      await sim.wait(MINUTE);
      sim.faults.machines.reportRestart([HOME]);
      await sim.wait(20 * MINUTE);
      sim.state.nodes.delete(HOME);
      const { summary } = await sim.up();
      assert.equal(summary?.outcome, "partial");
      assert.ok(sim.cloud.isRunning(HOME));
    });
  }

  it("is replaced if it was launched after that volume was made", async () => {
    const sim = simulate({ workloads: [{ name: "web", replicas: 3 }] });
    await sim.converge();
    const nodeTerms = [[{ key: "kubernetes.io/hostname", operator: "In", values: ["gone"] }]] as const;
    const createdAt = sim.clock.now();
    sim.state.volumes.set({
      name: "stale",
      local: true,
      retained: true,
      shared: false,
      nodeTerms,
      createdAt,
    });
    sim.faults.neverJoins("b", 1);
    const run = sim.start({ image: "b" });
    sim.at(2 * MINUTE, () => run.crash());
    await sim.finish(run.result);
    await sim.wait(20 * MINUTE);
    await sim.converge();
    assert.deepEqual(sim.images(), ["b", "b", "b"]);
  });
});

describe("a last replica that is bound in the instant of the cordon", () => {
  it("keeps its node until it runs elsewhere", async () => {
    const node = "workers-a-2";
    const sim = simulate({ pools: [{ size: 2 }], workloads: [{ name: "web", replicas: 2 }] });
    await sim.converge();
    sim.faults.intercept("patchNode", ({ args: [{ name }, { unschedulable }] }) => {
      if (unschedulable && name === node && sim.pods("solo").length === 0)
        sim.add({ name: "solo", failsOn: "b", startMs: 1000, on: [node] });
    });
    sim.faults.hook = () => ({ ms: MINUTE / 3 });
    const hooks = { beforeDrain: { command: ["check"], timeoutMs: MINUTE } };
    const { error } = await sim.up({ image: "b", settings: { hooks } });
    assert.match(error ?? "", /solo to recover/);
    assert.ok(sim.cloud.isRunning(node));
  });
});
