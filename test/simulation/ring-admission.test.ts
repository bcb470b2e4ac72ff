import assert from "node:assert/strict";
import { readJournal, readStatus } from "../../engine";
import { recordControlPlane, recordQueued } from "../../engine/controller/queue";
import { covers } from "../../engine/domain/version-meaning";
import { obstacleTo } from "../../engine/rings/admission";
import { cordoned, MINUTE, SECOND } from "./support/expect";
import { asked, baked, cluster, HOUR, obstacle, versionOf, web } from "./support/rings";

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
