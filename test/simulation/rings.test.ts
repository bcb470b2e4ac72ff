import assert from "node:assert/strict";
import { join } from "node:path";
import { diffPool, readJournal, readRollouts, readStatus, runRollout } from "../../engine";
import { PASSING } from "../../engine/controller/following";
import { recordControlPlane, recordQueued } from "../../engine/controller/queue";
import { MANAGED_CONTROL_PLANE } from "../../engine/domain/progress";
import { covers } from "../../engine/domain/version-meaning";
import { obstacleTo } from "../../engine/rings/admission";
import { ringVerdict } from "../../providers/gate/rings";
import { isChange, isWrite, simulate } from "./support";
import { callsOf, cordoned, launches, MINUTE, SECOND } from "./support/expect";

const HOUR = 60 * MINUTE;
const web = { name: "web", replicas: 6, budget: { maxUnavailable: 2 } };
const settings = { follows: [{ cluster: { context: "staging" }, bakeMs: HOUR }] };

async function cluster(scenario = {}) {
  const sim = simulate({ workloads: [web], ...scenario });
  for (const { name } of sim.pools) await sim.converge({ pool: name });
  return sim;
}

const versionOf = (sim, image) => ({ tuple: sim.pool().spec({ image }).tuple });

function obstacle(staging, image = "b", bakeMs: number | null = HOUR) {
  const followed = { name: "staging", id: "s", bakeMs: bakeMs ?? undefined, state: staging.state };
  const wanted = typeof image === "string" ? versionOf(staging, image) : image;
  return obstacleTo(wanted, [followed], "p", staging.clock.now());
}

async function baked(scenario = {}) {
  const staging = await cluster(scenario);
  for (const { name } of staging.pools) await staging.converge({ pool: name, image: "b" });
  await staging.wait(HOUR);
  assert.equal(obstacle(staging), undefined);
  return staging;
}

const asked = (sim, pool, image, wait?) => ({ ...sim.pool(pool).spec({ image }), hold: false, wait });

describe("what a followed cluster admits", () => {
  it("is a version that it has finished and run for the bake", async () => {
    const staging = await cluster();
    assert.match(
      obstacle(staging).reason,
      /^cluster staging has not finished 1.34.3 with containerd:\S+ and b$/,
    );
    staging.when(
      () => staging.images().includes("b"),
      () => assert.match(obstacle(staging, "b", 0).reason, /has not finished/),
    );
    await staging.up({ image: "b" });
    const { reason, until } = obstacle(staging);
    assert.match(reason, /must run .* for 1h first/);
    assert.ok(Math.abs(until - staging.clock.now() - HOUR) < SECOND);
    assert.equal(obstacle(staging, "b", 0), undefined);
    await staging.wait(HOUR - SECOND * 2);
    assert.equal(obstacle(staging).until, until);
    await staging.up({ size: 4 });
    assert.equal(obstacle(staging), undefined, "a resize does not begin the bake again");
  });

  it("is nothing while one pool has finished and another is queued, or takes another image", async () => {
    const staging = await cluster({ pools: [{}, { name: "gpu", image: "gpu-a" }] });
    await staging.run(
      async (env) => (await env.cluster.sync(), recordQueued(env, asked(staging, "gpu", "gpu-b"))),
    );
    await staging.converge({ image: "b" });
    assert.match(obstacle(staging, "b", 0).reason, /has not finished .* in pool gpu/);
    assert.equal((await readStatus(staging.cluster, "gpu", 0)).queued.tuple.image, "gpu-b");
    await staging.converge({ pool: "gpu", image: "gpu-b" });
    assert.equal(obstacle(staging, "b", 0), undefined);
    assert.equal(staging.state.records.get("pool-gpu").data.queued, undefined);
  });

  it("is nothing that only a pool with no node has finished", async () => {
    const staging = await cluster({ pools: [{ size: 0 }], workloads: [] });
    await staging.converge({ image: "b" });
    assert.match(obstacle(staging, "b", 0).reason, /has not finished/);
  });

  it("is nothing after a failure there, even once the hold is lifted", async () => {
    const staging = await cluster({ workloads: [{ ...web, failsOn: "b" }] });
    await staging.up({ image: "b" });
    assert.match(obstacle(staging, "b", 0).reason, /holds pool workers: /);
    assert.match(obstacle(staging, "a", 0).reason, /holds pool workers: /);
    await staging.request("resume");
    assert.match(obstacle(staging, "b", 0).reason, /has not finished/);
  });

  it("is not a version that it has been asked to leave, or has gone back from", async () => {
    const staging = await baked();
    await staging.request("rollback");
    assert.match(obstacle(staging).reason, /was asked to rollback pool workers, by operator/);
    assert.match(obstacle(staging, "b", null).reason, /rollback/, "it also stops the rings after the next");
    await staging.up();
    await staging.request("resume");
    assert.match(obstacle(staging).reason, /has not finished/);
    assert.equal(obstacle(staging, "b", null), undefined);
  });

  it("is not a version whose config is being reverted, or has been", async () => {
    const staging = await baked();
    let during;
    staging.when(
      () => staging.images().includes("a"),
      () => (during = obstacle(staging)),
    );
    await staging.converge({ image: "a" });
    assert.match(during.reason, /is taking pool workers back to .* a$/);
    assert.match(obstacle(staging).reason, /has not finished/);
  });

  it("is not a version on which its config holds it", async () => {
    const staging = await baked();
    await staging.up({ settings: { hold: true } });
    assert.match(obstacle(staging).reason, /rollout.hold is set/);
  });

  it("is nothing while its config holds another pool part of the way to it", async () => {
    const staging = await cluster({ pools: [{}, { name: "batch", size: 4 }] });
    await staging.converge({ image: "b" });
    await staging.up({ pool: "batch", settings: { hold: true } });
    assert.equal(obstacle(staging, "b", 0), undefined, "one that has not begun is no part of the change");
    const run = staging.start({ pool: "batch", image: "b", settings: { hold: false } });
    staging.when(
      () => cordoned(staging).length > 0,
      () => run.crash(),
    );
    await staging.finish(run.result);
    await staging.wait(MINUTE);
    await staging.up({ pool: "batch", settings: { hold: true } });
    assert.match(obstacle(staging, "b", 0)?.reason, /has not finished .* in pool batch/);
  });

  it("is a version that it has since replaced, if that had its bake", async () => {
    const staging = await baked();
    await staging.converge({ image: "c" });
    await staging.converge({ image: "d" });
    await staging.wait(2 * HOUR);
    assert.equal(obstacle(staging, "b"), undefined);
    assert.match(obstacle(staging, "c").reason, /left .* before it had run it for 1h/);
  });

  for (const health of ["not-ready", "unreachable"] as const) {
    it(`is nothing while a node is ${health}`, async () => {
      const staging = await baked();
      const [{ name }] = staging.nodes();
      staging.faults.setHealth(name, health);
      assert.match(
        obstacle(staging).reason,
        new RegExp(`is not healthy: in pool workers, ${name} is not Ready`),
      );
    });
  }

  it("is nothing while a workload on its nodes is below its budget", async () => {
    const staging = await baked();
    for (const { uid } of staging.pods("web").slice(0, 3))
      staging.state.pods.set({ ...staging.state.pods.get(uid), ready: false });
    await staging.wait(1);
    assert.match(obstacle(staging).reason, /PodDisruptionBudget default\/web\S* has fewer Ready pods/);
  });

  it("is nothing whose kube-proxy has failed there", async () => {
    const staging = await baked({
      workloads: [{ name: "kube-proxy", namespace: "kube-system", kind: "DaemonSet" }],
    });
    const failOn = (tag) => {
      const own = { labels: {}, annotations: { "noderoll/failed-image": `kube-proxy:${tag}` } };
      staging.state.daemonSets.set({ ...[...staging.state.daemonSets.values()][0], own });
      return obstacle(staging)?.reason;
    };
    assert.equal(failOn("v1.33.4"), undefined);
    assert.match(failOn("v1.34.3"), /its upgrade of kube-proxy to v1.34.3 failed/);
  });

  it("is nothing if it cannot be read, or a record is damaged", async () => {
    const staging = await baked();
    const read = (state) => [
      { name: "dev", bakeMs: 0, state },
      { name: "staging", bakeMs: 0, state: staging.state },
    ];
    const ask = (state) => obstacleTo(versionOf(staging, "b"), read(state), "p", staging.clock.now());
    assert.equal(ask("connection refused").reason, "cluster dev cannot be read: connection refused");
    await staging.cluster.writeRecord("pool-other", { journal: "{" });
    assert.match(obstacle(staging).reason, /cannot be read: .*pool-other/);
  });

  it("is timed by the last run, where an earlier release finished it", async () => {
    const staging = await cluster();
    await staging.converge({ image: "b" });
    const { until } = obstacle(staging);
    const journal = { ...(await readJournal(staging.cluster, "workers")), finished: undefined };
    await staging.cluster.writeRecord("pool-workers", { journal: JSON.stringify(journal) });
    await staging.wait(10 * MINUTE);
    assert.ok(Math.abs(obstacle(staging).until - until) < SECOND);
  });

  it("is a control plane that it has run, or whose kubelet it has", async () => {
    const staging = await baked();
    assert.equal(obstacle(staging, { controlPlane: "1.34" }), undefined);
    assert.match(obstacle(staging, { controlPlane: "1.35" }).reason, /has not finished control plane 1.35/);
    await staging.run(async (env) => (await env.cluster.sync(), recordControlPlane(env, "workers", "1.35")));
    assert.match(obstacle(staging, { controlPlane: "1.35" }).reason, /for 1h first/);
    await staging.wait(HOUR);
    assert.equal(obstacle(staging, { controlPlane: "1.35" }), undefined);
  });

  it("is an error if it waits for the cluster that follows it", async () => {
    const staging = await cluster();
    const wait = { reason: "", clusters: ["x", "p"] };
    await staging.run(
      async (env) => (await env.cluster.sync(), recordQueued(env, asked(staging, "workers", "b", wait))),
    );
    assert.throws(() => obstacle(staging), /follows cluster staging, which waits for this stack's cluster/);
  });
});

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

describe("the meaning of a version", () => {
  const version = (image, name?, kubelet = "1.34.3") => ({
    tuple: { kubelet, kubeProxy: kubelet, image },
    image: name && { name },
  });
  const al2023 = (arch, date = "20261201") => `amazon-eks-node-al2023-${arch}-standard-1.34-v${date}`;

  it("is the same in another region and architecture", () => {
    assert.ok(covers(version("ami-1", al2023("x86_64")), version("ami-2", al2023("arm64"))));
    assert.ok(covers(version("cos-117-18613-0-79"), version("cos-arm64-117-18613-0-79")));
    assert.ok(covers(version("ami-1"), version("ami-1", al2023("arm64"))));
  });

  it("differs with any member", () => {
    assert.ok(!covers(version("ami-1", al2023("arm64")), version("ami-2", al2023("arm64", "20261208"))));
    assert.ok(!covers(version("1.34.3-1", "AL2 1.34.3-1"), version("1.34.3-1", "AL2023 1.34.3-1")));
    assert.ok(!covers(version("ami-1"), version("ami-2")));
    assert.ok(!covers(version(undefined), version("ami-2")));
    assert.ok(!covers(version("a"), version("a", undefined, "1.34.4")));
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
