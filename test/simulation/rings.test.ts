import assert from "node:assert/strict";
import { join } from "node:path";
import { diffPool, readJournal, readRollouts, readStatus, runRollout } from "../../engine";
import { PASSING } from "../../engine/controller/following";
import { MANAGED_CONTROL_PLANE } from "../../engine/domain/progress";
import { ringVerdict } from "../../providers/gate/rings";
import { isChange, isWrite, simulate } from "./support";
import { callsOf, cordoned, launches, MINUTE, SECOND } from "./support/expect";
import { baked, cluster, settings } from "./support/rings";

describe("an urgent fix, at a pool's gate", () => {
  const follows = [{ cluster: { kubeconfig: join(__dirname, "missing") }, bakeMs: 0 }];
  async function verdict(sim, pool, skip, shared?) {
    const spec = sim.pool(pool).spec({ image: "b", settings: { follows, skipFollowsFor: [skip] } });
    const { summary, error } = await sim.run(async (env) =>
      ringVerdict({ earlier: [], spec } as never, await diffPool(spec, env), env, shared),
    );
    assert.ifError(error);
    return [summary.wait, summary.findings.map(({ code }) => code)];
  }

  it("passes an earlier pool that waits, as no other change does", async () => {
    const [sim, shared] = [await cluster(), { reason: "pool first goes first" }];
    assert.deepEqual(await verdict(sim, "workers", "b", shared), [undefined, ["follows-skipped"]]);
    await sim.converge({ image: "b" });
    assert.deepEqual(await verdict(sim, "workers", "b", shared), [shared, []]);
  });

  it("lets no new pool in by a member that the cluster runs already", async () => {
    const sim = simulate({ pools: [{}, { name: "extra", size: 0 }] });
    await sim.converge();
    assert.deepEqual(await verdict(sim, "extra", "1.34.3"), [undefined, ["follows-new-pool"]]);
    assert.deepEqual(await verdict(sim, "extra", "b"), [undefined, ["follows-skipped"]]);
  });
});

describe("a version that no ring keeps back, at a pool's gate", () => {
  it("waits with a managed control plane that stays behind its kubelet", async () => {
    const sim = await cluster();
    const spec = sim.pool().spec({ image: "b", settings: { follows: [] } });
    const earlier = [{ name: MANAGED_CONTROL_PLANE, outcome: "held" }];
    const { summary } = await sim.run(async (env) =>
      ringVerdict({ earlier, spec, controlPlaneVersion: "1.33" } as never, await diffPool(spec, env), env),
    );
    assert.match(summary.wait?.reason ?? "", /the control plane goes first/);
  });
});

for (const managed of [undefined, "eks", "gke"] as const) {
  describe(`a pool that follows, on ${managed ?? "plain groups"}`, () => {
    const wait = { reason: "cluster staging has not finished b" };
    const production = (pool = {}) => cluster({ managed, pools: [{ size: 6, settings, ...pool }] });
    /** The referee is told of the revision that the pool must keep, and the engine of the one that waits. */
    const upWaiting = (sim, change = {}) => {
      const template = sim.pool().template({ ...sim.pool().config, image: "b" });
      sim.cloud.templates.set(template.id, template);
      return sim.up({ ...change, spec: sim.pool().spec({ ...change, image: "b" }), options: { wait } });
    };
    const following = (read) => ({
      follow: async () => ({ read: () => [{ name: "staging", bakeMs: 0, state: read() }] }),
    });
    const launching = (sim) => (managed ? undefined : assert.deepEqual([...new Set(launches(sim))], ["a"]));

    it("keeps its revision while it waits, and says why", async () => {
      const sim = await production();
      const { summary, calls } = await upWaiting(sim);
      assert.deepEqual([summary.outcome, summary.reason, summary.revision], ["incomplete", wait.reason, "a"]);
      assert.deepEqual(calls.filter(isChange), []);
      const { journal, queued } = await readStatus(sim.cluster, "workers", 0);
      assert.deepEqual([journal.release.revision, queued.revision, queued.wait], ["a", "b", wait]);
      assert.deepEqual((await upWaiting(sim)).calls.filter(isWrite), []);
      await sim.converge();
      assert.equal((await readStatus(sim.cluster, "workers", 0)).queued, undefined, "a revert ends the wait");
    });

    it("is resized, given a zone and repaired on that revision, and rolls later", async () => {
      const sim = await production();
      const [{ name }] = sim.nodes();
      sim.faults.setHealth(name, "unreachable");
      await sim.wait(10 * MINUTE);
      const result = await upWaiting(sim, { size: 8, zones: ["a", "b"] });
      assert.equal(result.summary?.outcome, "incomplete", result.error);
      assert.match(result.log.at(-1), /^workers: incomplete: 8\/8 nodes /);
      assert.ok(result.log.at(-1).endsWith(`; ${result.summary.reason}`), result.log.at(-1));
      assert.deepEqual(sim.images(), Array(8).fill("a"));
      assert.ok(!sim.nodes().some((node) => node.name === name));
      assert.deepEqual(callsOf(result, "pruneTemplates"), [], "the template that waits must stay");
      await upWaiting(sim, { size: 4 });
      assert.deepEqual(sim.images(), Array(4).fill("a"));
      await sim.converge({ image: "b" });
      assert.equal((await readStatus(sim.cluster, "workers", 0)).queued, undefined);
    });

    it("stops in mid-rollout for a rollback there, and carries on once that is over", async () => {
      const [staging, sim] = [await baked(), await production()];
      sim.when(
        () => sim.images().filter((it) => it === "b").length >= 3,
        () => staging.request("rollback"),
      );
      const result = await sim.up({ image: "b", options: following(() => staging.state) });
      assert.equal(result.summary?.outcome, "incomplete", result.error);
      assert.match(result.summary.reason, /cluster staging was asked to rollback/);
      assert.deepEqual(sim.images(), ["a", "a", "a", "a", "b", "b"]);
      assert.deepEqual(cordoned(sim), []);
      launching(sim);
      const { journal, queued } = await readStatus(sim.cluster, "workers", 0);
      assert.deepEqual([journal.hold, queued.wait.reason], [undefined, result.summary.reason]);
      const [{ kind, outcome, cause, runCount }] = await readRollouts(sim.cluster, "workers", 0);
      assert.deepEqual([kind, outcome, cause, runCount], ["upgrade", "incomplete", result.summary.reason, 2]);

      const before = sim.images();
      await sim.up({ spec: journal.spec, options: { purpose: "repair" } });
      assert.deepEqual(sim.images(), before);
      await staging.request("resume");
      await sim.converge({ options: following(() => staging.state) });
    });

    it("returns the old side of a blue-green rollout to service", async () => {
      const staging = await baked();
      const sim = await production({ settings: { ...settings, strategy: "blue-green" } });
      sim.when(
        () => cordoned(sim).length > 0,
        () => staging.request("abort"),
      );
      const result = await sim.up({ image: "b", options: following(() => staging.state) });
      assert.equal(result.summary?.outcome, "incomplete", result.error);
      assert.deepEqual([sim.images(), cordoned(sim)], [Array(6).fill("a"), []]);
    });

    it("goes on past a blip of the followed cluster, and not past an outage", async () => {
      const staging = await baked();
      for (const [outageMs, outcome] of [
        [PASSING / 2, "complete"],
        [Infinity, "incomplete"],
      ] as const) {
        const sim = await production();
        const from = sim.clock.now() + 30 * SECOND;
        const isOut = () => sim.clock.now() > from && sim.clock.now() < from + outageMs;
        const result = await sim.up({
          image: "b",
          options: following(() => (isOut() ? "timed out" : staging.state)),
        });
        assert.equal(result.summary?.outcome, outcome, result.error);
        if (outcome === "incomplete") assert.deepEqual(sim.images(), Array(6).fill("a"));
      }
    });

    it("is not upgraded by a repair after its run was killed", async () => {
      const [staging, sim] = [await baked(), await production()];
      const run = sim.start({ image: "b", options: following(() => staging.state) });
      sim.when(
        () => sim.images().filter((it) => it === "b").length >= 3 && cordoned(sim).length > 0,
        () => run.crash(),
      );
      await sim.finish(run.result);
      await sim.wait(MINUTE);
      const { spec } = await readJournal(sim.cluster, "workers");
      const repair = sim.spawn((env) => runRollout(spec, env, { purpose: "repair" }));
      const operation = sim.referee.begin(repair, sim.pool(), spec, "repair");
      const result = await sim.finish(repair.result.then((it) => (sim.referee.end(operation, it), it)));
      assert.equal(result.summary?.outcome, "partial", result.error);
      assert.deepEqual([sim.images().length, cordoned(sim)], [6, []]);
    });

    it("goes back, and takes an urgent fix, without asking", async () => {
      const sim = await production();
      const options = following(() => "connection refused");
      assert.equal((await sim.up({ image: "b", options })).summary?.outcome, "incomplete");
      launching(sim);
      await sim.converge({ image: "b", options, settings: { skipFollowsFor: ["b"] } });
      await sim.converge({ image: "a", options, settings: { skipFollowsFor: ["1.34.3"] } });
      const again = await sim.up({ image: "b", options });
      assert.equal(
        again.summary?.outcome,
        "incomplete",
        "neither what it left nor an old member skips the wait",
      );
    });
  });
}
