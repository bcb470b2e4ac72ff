import assert from "node:assert/strict";
import { slimDaemonSet } from "../../drivers/kubernetes/slim/workloads";
import { diffPool, runRollout } from "../../engine";
import { preflight } from "../../engine/preflight";
import { POD_MOVES, REPLACE, ZONE_LABEL } from "../../engine/domain/marks";
import { selectorOf } from "../../engine/domain/matching";
import { simulate } from "./support";
import type { Rollouts, WorkloadScenario } from "./support";
import { annotate, assertFails, callsOf, cordoned, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

const WEB = "Deployment/default/web";
const settings = { podMoves: "handover" } as const;
const UP = { image: "b", settings, options: NO_PREFLIGHT };

const loose = (sim: Rollouts) => [...sim.state.pods.values()].filter((it) => it.handover && !it.deletionAt);
const live = (sim: Rollouts) => sim.state.podsByWorkload.get(WEB).filter((it) => !it.deletionAt);

function web(workload: Partial<WorkloadScenario>, pool = {}) {
  const sim = simulate({ pools: [pool], workloads: [{ name: "web", ...workload }] });
  const seen = { most: 0, made: 0, written: 0 };
  sim.state.pods.subscribe((before, after) => {
    seen.most = Math.max(seen.most, live(sim).length);
    if (!before && after?.workload === WEB) seen.made++;
  });
  sim.state.workloads.subscribe((before, after) => (seen.written += +(before?.replicas !== after?.replicas)));
  return { sim, seen };
}

describe("handover", () => {
  it("moves each of 36 pods once, with never fewer than 36 Ready nor more than maxSurge extra", async () => {
    const workload = { replicas: 36, budget: { maxUnavailable: 1 } };
    const { sim, seen } = web(workload);
    const fast = await sim.converge({ ...UP, settings: { ...settings, maxSurge: 3 } });
    assert.deepEqual([sim.fewestReady("web"), seen], [36, { most: 45, made: 36, written: 0 }]);
    const slow = await web(workload).sim.converge({ image: "b", settings: { maxSurge: 3 } });
    assert.ok(slow.seconds > 2 * fast.seconds, `${fast.seconds} s against ${slow.seconds} s`);
  });

  for (const budget of [undefined, { minAvailable: 1 }, { maxUnavailable: 0 }, { minAvailable: "100%" }]) {
    it(`keeps a lone replica up under a budget of ${JSON.stringify(budget)}`, async () => {
      const { sim, seen } = web({ budget });
      await sim.converge(UP);
      assert.deepEqual([sim.fewestReady("web"), seen], [1, { most: 2, made: 1, written: 0 }]);
    });
  }

  const ways = {
    "blue-green": { ...UP, settings: { ...settings, strategy: "blue-green" } },
    "no surge": { ...UP, settings: { ...settings, maxSurge: 0, maxUnavailable: 1 } },
    "in place": {
      kubelet: "1.34.4",
      options: NO_PREFLIGHT,
      settings: { ...settings, strategy: "in-place", maxUnavailable: 1 },
    },
    "a shrink": { settings, size: 1, options: NO_PREFLIGHT },
  };
  for (const [name, up] of Object.entries(ways)) {
    it(`serves ${name}`, async () => {
      const { sim, seen } = web({ replicas: 6, maxSurge: 1 });
      await sim.converge(up);
      assert.deepEqual([sim.fewestReady("web"), seen.most], [6, 7]);
    });
  }

  it("serves the replacement of one node", async () => {
    const { sim, seen } = web({ on: ["workers-a-1"] });
    annotate(sim, "workers-a-1", { [REPLACE]: "now" });
    await sim.converge({ settings });
    assert.deepEqual([sim.fewestReady("web"), seen.made], [1, 1]);
  });

  it("waits out minReadySeconds", async () => {
    const { sim } = web({ minReadySeconds: 90 });
    const [eviction] = callsOf(await sim.converge(UP), "evict");
    assert.ok(eviction.at >= live(sim)[0].readyAt + 90 * SECOND);
  });

  for (const onFailure of ["stop", "rollback"] as const) {
    it(`loses no replica to a replacement that never starts, with onFailure: ${onFailure}`, async () => {
      const { sim } = web({ replicas: 3, failsOn: "b" });
      const result = await sim.up({ ...UP, settings: { ...settings, onFailure } });
      assertFails(result, /web to start its replacements \(3\/3 Ready/, /held/);
      assert.deepEqual([sim.fewestReady("web"), live(sim).length, loose(sim), cordoned(sim)], [3, 3, [], []]);
    });
  }

  it("does not evict a pod that the new nodes would never take", async () => {
    const { sim } = web({ nodeSelector: { disk: "ssd" } }, { size: 1, labels: { disk: "ssd" } });
    sim.pool().config.labels = {};
    assertFails(await sim.up(UP), /has no node/);
    assert.deepEqual([sim.fewestReady("web"), loose(sim)], [1, []]);
  });

  it("puts up with a replica that was broken before", async () => {
    const sim = simulate({
      pools: [{ size: 1 }, { name: "other", size: 1 }],
      workloads: [{ name: "web", replicas: 3, unready: 1, on: ["other-a-1", "workers-a-1", "workers-a-1"] }],
    });
    await sim.converge(UP);
    assert.equal(sim.fewestReady("web"), 2);
  });

  it("puts up with a replica of the same age that breaks in mid-move", async () => {
    const { sim } = web({ replicas: 4, on: ["workers-a-1", "workers-a-2"] }, { size: 2 });
    const other = () => live(sim).find(({ node }) => node === "workers-a-2");
    sim.when(
      () => live(sim).length > 4,
      () => sim.state.pods.set({ ...other(), ready: false, problem: "CrashLoopBackOff" }),
    );
    await sim.converge(UP);
  });

  it("lends the room that it makes in a shared budget to no other workload", async () => {
    const pod = { labels: { tier: "x" } };
    const budget = { maxUnavailable: 1, selector: selectorOf(pod.labels) };
    const sim = simulate({
      pools: [{ size: 1 }],
      workloads: [
        { name: "db", kind: "StatefulSet", replicas: 3, pod, startMs: MINUTE },
        { name: "web", replicas: 12, pod, budget, minReadySeconds: 40 },
      ],
    });
    await sim.converge(UP);
    assert.deepEqual([sim.fewestReady("db"), sim.fewestReady("web")], [2, 12]);
  });

  it("names the loose pods of another pool that keep a budget's room", async () => {
    const workloads = [{ name: "web", replicas: 4, budget: { maxUnavailable: 1 }, failsOn: "b" }];
    const sim = simulate({ pools: [{ size: 1 }, { name: "two", size: 1 }], workloads });
    const run = sim.start(UP);
    sim.when(
      () => live(sim).some(({ ready, node }) => !ready && node),
      () => run.crash(),
    );
    await sim.finish(run.result);
    assertFails(
      await sim.up({ pool: "two", image: "c", options: NO_PREFLIGHT }),
      /loose pods with `noderoll repair`/,
    );
  });

  it("warns of a Deployment that may have standbys", async () => {
    const codesOf = async (unready: number) => {
      const { sim } = web({ replicas: 2, unready });
      sim.pool().configure({ image: "b", settings });
      const { summary } = await sim.run(async (env) =>
        preflight(await diffPool(sim.pool().spec(), env), env),
      );
      return summary.map(({ code }) => code);
    };
    assert.ok((await codesOf(1)).includes("handover-standby"));
    assert.ok(!(await codesOf(0)).includes("handover-standby"));
  });

  describe("evicts instead", () => {
    it("where a DaemonSet would adopt the loose pod", async () => {
      const { sim } = web({ pod: { labels: { release: "shop" } } });
      const placement = { ...live(sim)[0].placement, nodeTerms: [selectorOf({ no: "node" })] };
      const { own } = slimDaemonSet({ spec: { selector: { matchLabels: { release: "shop" } } } });
      sim.state.daemonSets.set({ namespace: "default", name: "agent", labels: {}, placement, own });
      assert.deepEqual(callsOf(await sim.converge(UP), "handOver"), []);
    });

    const spread = {
      topologyKey: ZONE_LABEL,
      selector: selectorOf({ app: "web" }),
      maxSkew: 1,
      minDomains: 1,
    };
    const zonal = { spread: [{ ...spread, honoursAffinity: true, honoursTaints: false }] };
    const cases: Record<string, Partial<WorkloadScenario>> = {
      "a StatefulSet": { kind: "StatefulSet" },
      Recreate: { recreates: true },
      "a maxSurge of 0": { maxSurge: 0 },
      "a volume that one node mounts": { volume: "zonal" },
      "a workload that opts out": { annotations: { [POD_MOVES]: "evict" } },
      "a pod that opts out, though its workload opts in": {
        annotations: { [POD_MOVES]: "handover" },
        pod: { annotations: { [POD_MOVES]: " Evict" } },
      },
      "a replica in every zone that wants one to itself": { replicas: 2, apart: "zone" },
      "a hard spread over zones": { replicas: 2, placement: zonal },
    };
    for (const [name, workload] of Object.entries(cases)) {
      it(`for ${name}`, async () => {
        const result = await web(workload, { size: 2, zones: ["a", "b"] }).sim.converge(UP);
        assert.deepEqual(callsOf(result, "handOver"), []);
      });
    }

    it("where a Service selects on the hash", async () => {
      const { sim } = web({});
      const selectors = [{ namespace: "default", selector: selectorOf({ "pod-template-hash": "v1" }) }];
      sim.state.hashUsers.set({ object: "Service/default/web", selectors });
      assert.deepEqual(callsOf(await sim.converge(UP), "handOver"), []);
    });

    it("where the only room is on the pod's own node", async () => {
      const { sim } = web({ replicas: 3, apart: "host", budget: { maxUnavailable: 1 } });
      const result = await sim.converge(ways["in place"]);
      assert.equal(callsOf(result, "takeBack").length, 3);
      assert.equal(sim.fewestReady("web"), 2);
      assert.ok(result.seconds < (5 * MINUTE) / SECOND);
    });

    it("where a quota admits no extra pod, after one try", async () => {
      const { sim } = web({ replicas: 4, budget: { maxUnavailable: 1 } });
      sim.world.controllers.limitExtraPods(WEB, 0);
      assert.equal(callsOf(await sim.converge(UP), "handOver").length, 1);
      assert.equal(sim.fewestReady("web"), 3);
    });
  });

  it("goes at the pace of a quota that admits one extra pod", async () => {
    const { sim, seen } = web({ replicas: 12 });
    sim.world.controllers.limitExtraPods(WEB, 1);
    await sim.converge(UP);
    assert.deepEqual([sim.fewestReady("web"), seen.most], [12, 13]);
  });

  it("serves a workload that opts in, under podMoves: evict", async () => {
    const { sim } = web({ annotations: { [POD_MOVES]: "handover" } });
    await sim.converge({ image: "b" });
    assert.equal(sim.fewestReady("web"), 1);
  });

  describe("singleReplica: scale-up", () => {
    const up = { image: "b", settings: { singleReplica: "scale-up" } } as const;

    it("writes no Deployment where it can hand over", async () => {
      const { sim, seen } = web({ budget: { minAvailable: 1 } });
      await sim.converge(up);
      assert.deepEqual([sim.fewestReady("web"), seen.written], [1, 0]);
    });

    it("raises the count where it may not patch pods", async () => {
      const { sim, seen } = web({});
      sim.faults.forbidPodPatches();
      await sim.converge(up);
      assert.deepEqual([sim.fewestReady("web"), seen.written], [1, 2]);
    });

    it("evicts a replica that it could never raise, once a handover has found no room", async () => {
      const { sim } = web({ autoscaler: { minReplicas: 1, maxReplicas: 1 } });
      sim.world.controllers.limitExtraPods(WEB, 0);
      assert.equal(callsOf(await sim.converge(up), "takeBack").length, 1);
    });

    it("never runs a Recreate Deployment twice", async () => {
      const { sim, seen } = web({ recreates: true });
      await sim.converge(up);
      assert.deepEqual(seen, { most: 1, made: 1, written: 0 });
    });

    it("gives up on a reconciler that keeps putting the count back", async () => {
      const { sim } = web({ maxSurge: 0, budget: { minAvailable: 1 } });
      sim.state.workloads.subscribe((_, after) => {
        const revert = () => sim.state.workloads.set({ ...sim.state.workloads.get(WEB), replicas: 1 });
        if (after?.replicas === 2) sim.clock.after(3 * SECOND, revert);
      });
      assertFails(await sim.up(up), /Deployment\/default\/web/, /sets its replicas back/);
      assert.equal(sim.fewestReady("web"), 1);
    });
  });

  describe("after a crash with a loose pod", () => {
    async function crashed(): Promise<Rollouts> {
      const { sim } = web({ startMs: 5 * MINUTE });
      const run = sim.start(UP);
      sim.when(
        () => loose(sim).length > 0,
        () => run.crash(),
      );
      await sim.finish(run.result);
      assert.equal(loose(sim).length, 1);
      return sim;
    }
    const blocked = {
      preflight: async () => [
        { code: "unmanaged-pod", severity: "blocker", message: "no", fix: "mend it", objects: [] },
      ],
    };
    const runs = {
      "the next run": {},
      "a repair": { options: { purpose: "repair" } },
      "a run with the config reverted": { image: "a" },
      "a run that is blocked": { options: blocked },
    };
    it("a run of a pool that is held takes it back, and changes nothing else", async () => {
      const sim = await crashed();
      const result = await sim.run((env) =>
        runRollout(sim.pool().spec({ settings: { hold: true } }), env, NO_PREFLIGHT),
      );
      assert.deepEqual([loose(sim), callsOf(result, "patchNode")], [[], []]);
    });

    for (const [name, up] of Object.entries(runs)) {
      it(`${name} leaves none, and loses no replica`, async () => {
        const sim = await crashed();
        await sim.up({ options: NO_PREFLIGHT, ...up } as never);
        await sim.wait(SECOND);
        assert.deepEqual([loose(sim), live(sim).length, sim.fewestReady("web")], [[], 1, 1]);
      });
    }
  });
});
