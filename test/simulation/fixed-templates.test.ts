// Where a group keeps its template, as on EKS and GKE, a zone has an old and a new group during a rollout.
import assert from "node:assert/strict";
import { simulate } from "./support";
import type { WorkloadScenario } from "./support";
import { assertFails, callsOf, cordoned, MINUTE } from "./support/expect";
import { Stack } from "./support/soak/stack";

const web = { name: "web", replicas: 8, budget: { maxUnavailable: 1 } };
const db = { name: "db", kind: "StatefulSet", replicas: 2, volume: "zonal" } as const;
const OLD = { "workers-x-a": 2, "workers-y-a": 2 };
const NEW = { "workers-x-b": 2, "workers-y-b": 2 };

async function deployed(workloads: WorkloadScenario[] = [web, db]) {
  const sim = simulate({ pools: [{ size: 4, zones: ["x", "y"], fixedTemplates: true }], workloads });
  const stack = new Stack(sim, true);
  const up = (change = {}) => {
    sim.pool().configure(change);
    return sim.finish(stack.up().result);
  };
  await up();
  const sizes = () => Object.fromEntries(sim.pool().groups.map(({ id, desired }) => [id, desired]));
  return { sim, stack, up, sizes };
}

describe("an old and a new group in one zone", () => {
  for (const [settings, peak] of [
    [{ maxSurge: 1 }, 5],
    [{ maxSurge: 0, maxUnavailable: 1 }, 4],
    [{ strategy: "blue-green" }, 8],
  ] as const) {
    it(`share one size, and peak at ${peak} machines with ${JSON.stringify(settings)}`, async () => {
      const { sim, up, sizes } = await deployed();
      const { summary, error } = await up({ image: "b", settings });
      assert.equal(error ?? summary.get("workers"), "complete");
      assert.deepEqual([sizes(), sim.peak(), sim.fewestReady("web")], [NEW, peak, 7]);
    });
  }

  it("leave the old one whole when no machine of the new one joins", async () => {
    const { sim, up, sizes } = await deployed();
    sim.faults.neverJoins("b");
    assertFails(await up({ image: "b" }), /has not joined/, /held/);
    assert.deepEqual([sizes(), sim.evictions()], [{ ...OLD, "workers-x-b": 0, "workers-y-b": 0 }, 0]);
  });

  it("go back by growing the old one again", async () => {
    const picky = { name: "picky", replicas: 2, failsOn: "b", on: ["workers-y-a-2"] };
    const { sim, up, sizes } = await deployed([web, picky]);
    const result = await up({
      image: "b",
      settings: { onFailure: "rollback", recoveryTimeoutMs: 5 * MINUTE },
    });
    assertFails(result, /picky/, /rolled back to revision a/);
    assert.ok(callsOf(result, "grow").some(({ args }) => args[0] in OLD));
    assert.deepEqual(sizes(), { ...OLD, "workers-x-b": 0, "workers-y-b": 0 });
    assert.ok(sim.pods("picky").every(({ ready }) => ready));
    assert.equal((await up({ image: "a" })).summary.get("workers"), "complete");
    assert.deepEqual(sizes(), OLD);
  });

  it("are finished by the next run after a crash in mid-drain", async () => {
    const { sim, stack, up, sizes } = await deployed();
    sim.pool().configure({ image: "b" });
    const run = stack.up();
    sim.when(
      () => cordoned(sim).length > 0,
      () => run.crash(),
    );
    assert.ok((await sim.finish(run.result)).crashed);
    assert.equal((await up()).summary.get("workers"), "complete");
    assert.deepEqual([sizes(), sim.peak()], [NEW, 5]);
  });
});
