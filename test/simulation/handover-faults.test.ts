// What can happen while a pod is loose. The referee judges every run: its surge, its evictions and what it leaves.
import assert from "node:assert/strict";
import type { Pod } from "../../engine/domain/objects";
import { START, simulate } from "./support";
import type { Rollouts, Scenario, Up, WorkloadScenario } from "./support";
import { MINUTE, NO_PREFLIGHT, SECOND, assertFails, callsOf, cordoned } from "./support/expect";
import { isActive } from "./support/referee/facts";
import { isLoose } from "./support/referee/handover-facts";

const REPLICAS = 6;

const STRATEGIES: Record<string, Up> = {
  "a surge": { image: "b" },
  "no surge": { image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } },
  "blue-green": { image: "b", settings: { strategy: "blue-green" } },
  "in place": { kubelet: "1.34.2", settings: { strategy: "in-place", maxUnavailable: 1 } },
};

function cluster(web: Partial<WorkloadScenario> = {}, more: Scenario = {}): Rollouts {
  return simulate({
    pools: [{ settings: { podMoves: "handover", leaseDurationMs: MINUTE, recoveryTimeoutMs: 4 * MINUTE } }],
    workloads: [{ name: "web", replicas: REPLICAS, budget: { maxUnavailable: 1 }, ...web }],
    timings: { bootMs: 10 * SECOND },
    ...more,
  });
}

/** Acts a second after the first pod is made loose, while its replacement starts. */
function inMidMove(sim: Rollouts, act: (loose: Pod) => unknown): void {
  const loose = () => sim.pods("web").find(isLoose);
  sim.when(loose, () => {
    const pod = loose()!;
    sim.at(SECOND, () => act(pod));
  });
}

function assertWhole(sim: Rollouts, replicas = REPLICAS): void {
  assert.match(sim.transcript.text(), /hand over web/);
  const pods = sim.pods("web").filter(isActive);
  assert.deepEqual(
    pods.map(({ ready, handover }) => ready && !handover),
    Array.from({ length: replicas }, () => true),
  );
}

interface Event {
  readonly act: (sim: Rollouts, loose: Pod) => unknown;
  /** What the Deployment has in the end, and the fewest that may be Ready on the way. */
  readonly replicas?: number;
  readonly fewest?: number;
}

const EVENTS: Record<string, Event> = {
  // Its own `maxUnavailable` is a quarter.
  "a release": { act: (sim) => sim.faults.deployments.release("web"), fewest: 5 },
  "a release that stalls and is undone": {
    act: (sim) => sim.faults.deployments.release("web", { brokenForMs: 2 * MINUTE }),
    fewest: 5,
  },
  "a scaling up": { act: (sim) => sim.faults.people.scale("web", 9), replicas: 9 },
  "a scaling down": { act: (sim) => sim.faults.people.scale("web", 2), replicas: 2, fewest: 2 },
  "a scaling to 0": { act: (sim) => sim.faults.people.scale("web", 0), replicas: 0, fewest: 0 },
  "a deletion": { act: (sim) => sim.remove("web"), replicas: 0, fewest: 0 },
  "an outage of the API server": { act: (sim) => sim.faults.outage(20 * SECOND) },
  "the deletion of the replacement": { act: (sim) => sim.faults.deletePod(sim.pods("web").at(-1)!.name) },
  "a pause": {
    act: (sim) => {
      sim.at(3 * MINUTE, () => sim.request("resume"));
      return sim.request("pause");
    },
  },
};

for (const [index, [strategy, up]] of Object.entries(STRATEGIES).entries()) {
  describe(`a handover with ${strategy}`, () => {
    // All strategies share the drain, so each takes every other case. The soak mixes them freely.
    let cases = 0;
    const some = (title: string, test: () => Promise<void>) => (index + cases++) % 2 === 0 && it(title, test);

    for (const [what, { act, replicas, fewest = REPLICAS }] of Object.entries(EVENTS)) {
      some(`completes through ${what} in mid-move`, async () => {
        const sim = cluster();
        inMidMove(sim, (loose) => act(sim, loose));
        assert.equal((await sim.up(up)).summary?.outcome, "complete", sim.transcript.text());
        await sim.wait(5 * MINUTE);
        assertWhole(sim, replicas);
        assert.ok(sim.fewestReady("web") >= fewest, sim.transcript.text());
      });
    }

    for (const request of ["abort", "rollback"] as const) {
      some(`loses no replica to a request to ${request} in mid-move`, async () => {
        const sim = cluster();
        inMidMove(sim, () => sim.request(request));
        assertFails(await sim.up(up), /(aborted|rolled back) by operator/);
        assertWhole(sim);
        assert.equal(sim.fewestReady("web"), REPLICAS);
        assert.deepEqual(cordoned(sim), []);
      });
    }

    some("loses no replica to lost answers, failed calls and stale caches", async () => {
      const sim = cluster();
      sim.faults.staleCache({ pods: 4 * SECOND, budgets: 2 * SECOND });
      for (const method of ["handOver", "evict"] as const) {
        sim.faults.loseAnswers(method, 2);
        sim.faults.failCalls(method, 2);
      }
      await sim.converge(up);
      assertWhole(sim);
      assert.equal(sim.fewestReady("web"), REPLICAS);
    });

    some("keeps up with an autoscaler, and never writes to it", async () => {
      const sim = cluster({ autoscaler: { minReplicas: 3, maxReplicas: 9 } });
      inMidMove(sim, () => sim.faults.deployments.autoscale("web", [9, 3, 8, 4, 7]));
      const result = await sim.converge(up);
      await sim.wait(2 * MINUTE);
      assertWhole(sim, 7);
      assert.ok(sim.fewestReady("web") >= 3);
      assert.deepEqual([...callsOf(result, "scaleWorkload"), ...callsOf(result, "setMinReplicas")], []);
    });

    some("evicts under the budget where a quota admits no extra pod", async () => {
      const sim = cluster();
      sim.faults.deployments.quota("web", 0);
      await sim.converge(up);
      assertWhole(sim);
      assert.equal(sim.fewestReady("web"), REPLICAS - 1);
    });

    some("completes when the node of a loose pod dies", async () => {
      const sim = cluster();
      inMidMove(sim, ({ node }) => sim.faults.reclaim(node!));
      await sim.converge(up);
      assertWhole(sim);
    });

    some("gives a reconciler of a lone replica nothing to revert", async () => {
      const settings = { singleReplica: "scale-up" } as const;
      const sim = cluster({ replicas: 1, budget: { minAvailable: 1 } }, { pools: [{ settings }] });
      sim.faults.deployments.reconcile("web");
      await sim.converge(up);
      assertWhole(sim, 1);
      assert.equal(sim.fewestReady("web"), 1);
      assert.doesNotMatch(sim.transcript.text(), /scales? web/);
    });

    for (const apart of ["host", "zone"] as const) {
      some(`completes with one replica in each ${apart}`, async () => {
        const pools = [{ size: 4, zones: ["a", "b"], settings: { podMoves: "handover" as const } }];
        const replicas = apart === "host" ? 4 : 2;
        const sim = cluster({ replicas, apart }, { pools });
        await sim.converge(up);
        assert.equal(sim.pods("web").filter(({ ready }) => ready).length, replicas);
        assert.ok(sim.fewestReady("web") >= replicas - 1);
      });
    }
  });
}

describe("a handover", () => {
  it("loses no replica to a replacement that never starts, though the answers of its undoing are lost", async () => {
    const sim = cluster({ failsOn: "b" });
    sim.faults.loseAnswers("takeBack", 2);
    assertFails(await sim.up({ image: "b" }), /web/);
    assertWhole(sim);
    assert.equal(sim.fewestReady("web"), REPLICAS);
    assert.equal(sim.evictions(), 0);
  });

  it("is undone where a webhook denies the eviction", async () => {
    const sim = cluster();
    sim.faults.denyEvictions("web");
    assertFails(await sim.up({ image: "b", settings: { drainTimeoutMs: MINUTE } }), /guard.example.com/);
    assertWhole(sim);
    assert.equal(sim.fewestReady("web"), REPLICAS);
  });

  it("is undone after a scaling to 0, where the budget refuses the eviction", async () => {
    const sim = cluster({ maxSurge: 2, budget: { minAvailable: REPLICAS - 1 } });
    inMidMove(sim, () => sim.faults.people.scale("web", 0));
    await sim.converge({ image: "b" });
    assertWhole(sim, 0);
  });

  it("is undone as far as a scaling down has shrunk maxSurge, where the budget refuses the eviction", async () => {
    const sim = cluster({ budget: { minAvailable: REPLICAS - 1 } });
    inMidMove(sim, () => {
      sim.faults.people.scale("web", 2);
      sim.at(3 * MINUTE, () => sim.faults.people.scale("web", REPLICAS));
    });
    await sim.converge({ image: "b" });
    assertWhole(sim);
  });

  it("does not count on a loose pod that has not been Ready for its minReadySeconds", async () => {
    const sim = cluster({
      replicas: 2,
      maxSurge: 2,
      minReadySeconds: 120,
      startMs: 100,
      on: ["workers-a-1"],
    });
    sim.state.pods.set({ ...sim.pod("web-1"), readyAt: sim.clock.now() });
    inMidMove(sim, () => sim.faults.people.scale("web", 1));
    const [first] = callsOf(await sim.converge({ image: "b" }), "evict");
    assert.ok(first!.at >= START + 2 * MINUTE);
  });

  it("gives way to eviction where pods may not be patched", async () => {
    const sim = cluster();
    sim.faults.forbidPodPatches();
    const result = await sim.converge({ image: "b", options: NO_PREFLIGHT });
    assert.deepEqual(callsOf(result, "handOver"), []);
    assert.equal(sim.fewestReady("web"), REPLICAS - 1);
  });

  it("costs a rollback no replica", async () => {
    const sim = cluster();
    sim.when(
      () => sim.evictions() === 4,
      () => sim.request("rollback"),
    );
    assertFails(await sim.up({ image: "b" }), /rolled back/);
    assert.deepEqual(sim.images(), ["a", "a", "a"]);
    assert.ok(sim.evictions() >= 8);
    assert.equal(sim.fewestReady("web"), REPLICAS);
  });

  it("costs a repair no replica", async () => {
    const sim = cluster();
    sim.faults.people.annotate("workers-a-1", "noderoll/replace");
    await sim.up({ options: { purpose: "repair" } });
    assertWhole(sim);
    assert.deepEqual([sim.fewestReady("web"), sim.evictions()], [REPLICAS, 2]);
  });

  it("is finished by the next run when the Pulumi engine dies", async () => {
    const sim = cluster();
    const run = sim.start({ image: "b" });
    inMidMove(sim, () => (run.stopReason = "the Pulumi engine has exited"));
    assertFails(await sim.finish(run.result), /has exited/);
    await sim.converge();
    assert.deepEqual([sim.fewestReady("web"), sim.evictions()], [REPLICAS, REPLICAS]);
    assertWhole(sim);
  });
});

describe("a pod that a killed run has left loose", () => {
  async function afterCrash(web: Partial<WorkloadScenario> = {}): Promise<Rollouts> {
    const sim = cluster(web);
    const run = sim.start({ image: "b" });
    inMidMove(sim, () => run.crash());
    await sim.finish(run.result);
    assert.equal(sim.pods("web").filter(isLoose).length, 2);
    return sim;
  }

  const NEXT_RUNS: Record<string, Up> = {
    "that evicts": { settings: { podMoves: "evict" } },
    "whose config is reverted": { image: "a" },
    "with another image": { image: "c" },
  };
  for (const [what, up] of Object.entries(NEXT_RUNS)) {
    it(`is not left so by a run ${what}`, async () => {
      const sim = await afterCrash();
      await sim.converge(up);
      assertWhole(sim);
    });
  }

  it("does not keep the Deployment's maxSurge from another pool", async () => {
    const settings = { podMoves: "handover" } as const;
    const sim = cluster(
      { maxSurge: 1 },
      {
        pools: [
          { size: 1, settings },
          { name: "other", size: 1, settings },
        ],
      },
    );
    const run = sim.start({ image: "b" });
    inMidMove(sim, () => run.crash());
    await sim.finish(run.result);
    const { summary, error } = await sim.up({ pool: "other", image: "c" });
    assert.equal(summary?.outcome ?? error, "complete");
    assert.equal(sim.fewestReady("web"), REPLICAS);
  });

  it("does not outlive a release that has come and gone since", async () => {
    const sim = await afterCrash();
    sim.faults.deployments.release("web");
    await sim.wait(5 * MINUTE);
    await sim.converge();
    assertWhole(sim);
    assert.deepEqual(
      new Set(sim.pods("web").map(({ labels }) => labels["pod-template-hash"])),
      new Set(["v2"]),
    );
  });

  it("is evicted by a run that may not patch pods, once its replacement is available", async () => {
    const sim = await afterCrash();
    sim.faults.forbidPodPatches();
    await sim.converge({ options: NO_PREFLIGHT });
    assertWhole(sim);
  });

  it("is named by a run that must take it back and may not patch pods", async () => {
    const sim = await afterCrash({ failsOn: "b" });
    sim.faults.forbidPodPatches();
    assertFails(await sim.up({ options: NO_PREFLIGHT }), /web-0/);
    assert.equal(sim.fewestReady("web"), REPLICAS);
    sim.faults.clear();
    await sim.up({ options: { purpose: "repair" } });
    await sim.wait(MINUTE);
    assertWhole(sim);
  });
});

describe("singleReplica: scale-up", () => {
  const pools = [{ settings: { singleReplica: "scale-up" as const } }];

  it("never runs a Recreate Deployment twice", async () => {
    const sim = cluster({ replicas: 1, recreates: true }, { pools });
    await sim.converge({ image: "b" });
    assert.doesNotMatch(sim.transcript.text(), /(scale|hand over) web/);
  });

  it("does not fight a reconciler for ever over a replica that cannot be handed over", async () => {
    const sim = cluster({ replicas: 1, maxSurge: 0 }, { pools });
    sim.faults.deployments.reconcile("web");
    assertFails(await sim.up({ image: "b", settings: { drainTimeoutMs: MINUTE } }), /web.*GitOps/);
    assert.equal(sim.fewestReady("web"), 1);
  });
});
