import assert from "node:assert/strict";
import type { Refusal } from "../../engine/domain/recreation";
import { TransientError } from "../../engine/domain/errors";
import { sleep } from "../../engine/ports/clock";
import type { Cluster } from "../../engine/ports/cluster";
import { simulate, type Rollouts, type Up } from "./support";
import { assertFails, callsOf, cordoned, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

const ONE_NODE = [{ size: 1 }];
const WEB = "Deployment/default/web";
const GONE: Refusal = { code: "missing-reference", message: 'serviceaccount "web" not found' };
const brief = { drainTimeoutMs: 5 * MINUTE, recoveryTimeoutMs: 2 * MINUTE };

function up(sim: Rollouts, port: Partial<Cluster>, { settings, ...rest }: Up = {}) {
  const run = sim.start({ image: "b", options: NO_PREFLIGHT, settings: { ...brief, ...settings }, ...rest });
  Object.assign(run.env.cluster, port);
  return sim.finish(run.result);
}

/** Answers for `web`, after so long. */
function checks(sim: Rollouts, refusals: () => Refusal[], ms = 30): Partial<Cluster> {
  return {
    async checkRecreation([pod]) {
      await sleep(sim.clock, ms);
      return { refusals: pod!.workload === WEB ? refusals() : [], gaps: [] };
    },
  };
}

const assertNotHeld = async (sim: Rollouts, { error }: { error?: string }) => {
  assert.doesNotMatch(error!, /\bheld\b/);
  assert.notEqual((await sim.up({ options: NO_PREFLIGHT })).summary?.outcome, "held");
};

describe("a pod whose replacement would be refused", () => {
  const scene = () => simulate({ pools: ONE_NODE, workloads: [{ name: "web" }, { name: "api" }] });

  it("stays, and the drain ends with the cause and no hold", async () => {
    const sim = scene();
    const result = await up(
      sim,
      checks(sim, () => [GONE]),
    );
    assertFails(result, /gave up after 5m .*web-0.*missing-reference.*serviceaccount "web" not found/);
    assert.deepEqual([sim.evictions("web"), sim.evictions("api"), cordoned(sim)], [0, 1, []]);
    await assertNotHeld(sim, result);
  });

  it("goes once the cause is mended", async () => {
    const sim = scene();
    const mendedAt = sim.clock.now() + 3 * MINUTE;
    const result = await up(
      sim,
      checks(sim, () => (sim.clock.now() < mendedAt ? [GONE] : [])),
    );
    assert.equal(result.summary?.outcome, "complete");
    const { at } = callsOf(result, "evict").find(({ args }) => args[0].workload === WEB)!;
    assert.ok(at >= mendedAt && at < mendedAt + 15 * SECOND);
  });

  it("is checked again if the cause comes in mid-drain", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web", replicas: 2, startMs: MINUTE }] });
    assertFails(
      await up(
        sim,
        checks(sim, () => (sim.evictions() > 0 ? [GONE] : [])),
      ),
      /not found/,
    );
    assert.equal(sim.evictions(), 1);
  });

  for (const [entry, goes] of [
    [{ ignore: ["missing-reference"] }, true],
    [{ ignoreEntries: [{ code: "missing-reference", reason: "it is retired" }] }, true],
    [{ ignoreEntries: [{ code: "missing-reference", object: "deployment/default/web" }] }, true],
    [{ ignoreEntries: [{ code: "missing-reference", object: "Deployment/default/api" }] }, false],
    [{ ignore: ["pod-security"] }, false],
  ] as const) {
    it(`${goes ? "goes" : "stays"} with ${JSON.stringify(entry)}`, async () => {
      const sim = scene();
      await up(
        sim,
        checks(sim, () => [GONE]),
        { settings: entry },
      );
      assert.equal(sim.evictions("web"), Number(goes));
    });
  }

  it("goes if it is not Ready", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web", unready: 1 }] });
    assert.equal(
      (
        await up(
          sim,
          checks(sim, () => [GONE]),
        )
      ).summary?.outcome,
      "complete",
    );
  });

  it("does not keep a dead node", async () => {
    const sim = simulate({ workloads: [{ name: "web", on: ["workers-a-1"] }] });
    sim.faults.setHealth("workers-a-1", "not-ready");
    await sim.wait(30 * MINUTE);
    const result = await up(
      sim,
      checks(sim, () => [GONE]),
      { image: "a" },
    );
    assert.deepEqual([result.summary?.outcome, sim.cloud.isRunning("workers-a-1")], ["complete", false]);
  });
});

describe("the check before an eviction", () => {
  const scene = () => simulate({ workloads: [{ name: "web", replicas: 6, budget: { maxUnavailable: 1 } }] });

  it("adds next to no time", async () => {
    const sim = scene();
    const [plain, checked] = [
      await up(scene(), {}),
      await up(
        sim,
        checks(sim, () => []),
      ),
    ];
    assert.ok(checked.seconds - plain.seconds < 2, `${checked.seconds}s against ${plain.seconds}s`);
  });

  it("holds nothing up if it fails", async () => {
    const result = await up(scene(), { checkRecreation: () => Promise.reject(new TransientError("down")) });
    assert.equal(result.summary?.outcome, "complete");
  });

  it("does not act on room that was lost while it ran", async () => {
    const web = { name: "web", replicas: 2, on: ["workers-a-1", "others-a-1"], startMs: MINUTE };
    const sim = simulate({ pools: [{ size: 1 }, { name: "others", size: 1 }], workloads: [web] });
    sim.when(
      () => cordoned(sim).length > 0,
      () => sim.clock.after(10 * SECOND, () => sim.faults.deletePod("web-1")),
    );
    await up(
      sim,
      checks(sim, () => [], 15 * SECOND),
    );
    assert.deepEqual([sim.evictions(), sim.fewestReady("web")], [1, 1]);
  });

  it("is not made for an eviction that got no answer, which may have happened", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web", replicas: 3, startMs: MINUTE }] });
    sim.faults.staleCache({ pods: 25 * SECOND });
    sim.faults.loseAnswers("evict", 12);
    const result = await up(
      sim,
      checks(sim, () => (sim.evictions() === 1 && sim.pods("web").some((it) => !it.ready) ? [GONE] : [])),
    );
    assert.equal(sim.fewestReady("web"), 2);
    const repeats = callsOf(result, "evict").filter(({ args }) => args[0].name === "web-0");
    assert.ok(repeats.at(-1)!.at - repeats[0]!.at > 15 * SECOND, "it is repeated until the cache shows it");
  });
});

describe("a replacement that fails after the eviction", () => {
  it("names a ReplicaSet's refusal", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web" }] });
    sim.world.controllers.create = ((pod) => {
      sim.state.workloads.set({ ...sim.state.workloads.get(WEB)!, refusal: GONE.message });
      return pod;
    }) as never;
    const result = await up(sim, {});
    assertFails(result, /web to recover .*cannot be created: serviceaccount "web" not found/);
    assert.doesNotMatch(result.error!, /\bheld\b/);
  });

  it("names the refusal of a second replica", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web", maxSurge: 0 }] });
    sim.world.controllers.create = ((pod) => {
      sim.state.workloads.set({ ...sim.state.workloads.get(WEB)!, refusal: "exceeded quota: q" });
      return pod;
    }) as never;
    const result = await up(sim, {}, { settings: { singleReplica: "scale-up" } });
    assertFails(result, /second replica of .*web cannot be created: exceeded quota: q/);
    assert.deepEqual([sim.evictions(), sim.state.workloads.get(WEB)!.replicas], [0, 1]);
  });

  it("names a StatefulSet's refusal", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "db", kind: "StatefulSet" }] });
    sim.world.controllers.create = ((pod) => pod) as never;
    const result = await up(sim, { explainRecreation: async (workload) => `${workload} is denied` });
    assertFails(result, /cannot be created: StatefulSet\/default\/db is denied/);
    assert.doesNotMatch(result.error!, /\bheld\b/);
  });

  it("names a DaemonSet's refusal", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "agent", kind: "DaemonSet" }] });
    const set = sim.state.pods.set.bind(sim.state.pods);
    sim.state.pods.set = (pod) => (pod.node === "workers-a-1" ? set(pod) : undefined) as never;
    const result = await up(sim, { explainRecreation: async () => GONE.message });
    assertFails(result, /DaemonSet default\/agent cannot start a pod: serviceaccount "web" not found/);
    assert.doesNotMatch(result.error!, /\bheld\b/);
  });

  /** Its pods stay Pending on the new nodes. */
  function stuck(problem?: string) {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web", failsOn: "b" }] });
    sim.faults.every(SECOND, () => {
      for (const pod of sim.pods("web"))
        if (pod.phase === "Running" && !pod.ready && sim.state.nodes.get(pod.node!)?.osImage === "b")
          sim.state.pods.set({ ...pod, phase: "Pending", containersRunning: false, problem });
    });
    return sim;
  }

  for (const problem of ['configmap "settings" not found', "couldn't find key url in Secret default/db"]) {
    it(`does not blame the revision for: ${problem}`, async () => {
      const result = await up(stuck(`CreateContainerConfigError: ${problem}`), {});
      assertFails(result, new RegExp(problem));
      assert.doesNotMatch(result.error!, /\bheld\b/);
    });
  }

  it("does not blame it for the mount of a Secret that is gone", async () => {
    const cause = 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found';
    const result = await up(stuck(), { explainRecreation: async (_, pod) => pod && cause });
    assertFails(result, /secret "tls" not found/);
    assert.doesNotMatch(result.error!, /\bheld\b/);
  });

  for (const problem of [undefined, "CreateContainerConfigError: failed to prepare subPath"]) {
    it(`still blames it for: ${problem ?? "a pod that says nothing"}`, async () => {
      assertFails(await up(stuck(problem), { explainRecreation: async () => undefined }), /\bheld\b/);
    });
  }
});
