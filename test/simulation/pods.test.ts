import assert from "node:assert/strict";
import { selectorOf } from "../../engine/domain/matching";
import { TransientError } from "../../engine/domain/errors";
import { simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, MINUTE, NO_PREFLIGHT } from "./support/expect";

const FIRST = "workers-a-1";

describe("kinds of pod", () => {
  const losses = [
    { what: "a bare pod", workload: { kind: "Pod" }, blocks: {}, allows: { unmanagedPods: "delete" } },
    {
      what: "an emptyDir",
      workload: { pod: { emptyDirs: ["cache"] } },
      blocks: { emptyDir: "block" },
      allows: { emptyDir: "delete" },
    },
  ];
  for (const { what, workload, blocks, allows } of losses) {
    it(`refuses to lose ${what} without consent, before the rollout and during it`, async () => {
      const sim = simulate({ workloads: [{ name: "odd", on: [FIRST], ...workload }] });
      const [setting] = Object.keys(allows);
      assertFails(await sim.up({ image: "b", settings: blocks }), /blocked/, /odd/, new RegExp(setting));
      assert.deepEqual(sim.images(), ["a", "a", "a"]);
      const during = await sim.up({ options: NO_PREFLIGHT });
      assertFails(during, /default\/odd-0/, new RegExp(`rollout.${setting}: delete`));
      assert.ok(!cordons(during).some(({ node }) => node === FIRST));
      await sim.converge({ settings: allows });
    });
  }

  it("counts a controller of any kind as an owner", async () => {
    const sim = simulate({ workloads: [{ name: "custom", kind: "Widget.example.com", replicas: 3 }] });
    await sim.converge({ image: "b", settings: { maxSurge: 3 } });
    assert.equal(sim.fewestReady("custom"), 2);
  });

  it("neither evicts nor waits for mirror pods and DaemonSet pods", async () => {
    const mirror = { name: "static", kind: "Pod", on: [FIRST], pod: { mirror: true } };
    const sim = simulate({ workloads: [mirror, { name: "agent", kind: "DaemonSet" }] });
    assert.deepEqual(callsOf(await sim.converge({ image: "b" }), "evict"), []);
  });

  it("lets a Job finish, and takes the other nodes first", async () => {
    const sim = simulate({ workloads: [{ name: "batch", kind: "Job", runMs: 10 * MINUTE, on: [FIRST] }] });
    const result = await sim.converge({ image: "b" });
    assert.equal(cordons(result).at(-1).node, FIRST);
    assert.equal(sim.evictions(), 0);
  });

  it("evicts a Job that outlasts jobWait", async () => {
    const sim = simulate({ workloads: [{ name: "batch", kind: "Job", on: [FIRST] }] });
    const result = await sim.converge({ image: "b", settings: { jobWaitMs: 2 * MINUTE } });
    const waited = callsOf(result, "evict")[0].at - cordons(result).at(-1).at;
    assert.equal(Math.round(waited / MINUTE), 2);
  });

  for (const pod of [
    { annotations: { "karpenter.sh/do-not-disrupt": "true" } },
    { annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" } },
    { labels: { "cluster.x-k8s.io/drain": "wait-completed" } },
  ]) {
    it(`never evicts a pod marked ${JSON.stringify(Object.values(pod)[0])}`, async () => {
      const sim = simulate({ workloads: [{ name: "precious", on: [FIRST], pod }] });
      assertFails(await sim.up({ image: "b" }), /blocker do-not-disrupt.*default\/precious-0/);
      assertFails(await sim.up({ options: NO_PREFLIGHT }), /default\/precious-0 to end by itself/);
      assert.equal(sim.evictions(), 0);
      assert.deepEqual(sim.images(), ["a", "b", "b"]);
    });
  }

  it("evicts a pod once its do-not-disrupt duration has passed", async () => {
    const pod = { annotations: { "karpenter.sh/do-not-disrupt": "75m" } };
    const sim = simulate({ workloads: [{ name: "timed", on: [FIRST], pod }] });
    const { seconds } = await sim.converge({ image: "b" });
    assert.ok(seconds > 14 * 60 && seconds < 17 * 60, "it had run for an hour");
  });

  it("gives up on a pod that keeps coming back to a cordoned node", async () => {
    const sticky = { name: "sticky", toleratesAll: true, nodeSelector: { "kubernetes.io/hostname": FIRST } };
    const sim = simulate({ workloads: [sticky] });
    const result = await sim.up({
      image: "b",
      options: NO_PREFLIGHT,
      settings: { recoveryTimeoutMs: MINUTE },
    });
    assert.equal(callsOf(result, "evict").length, 4);
    assert.deepEqual(cordoned(sim), []);
  });

  it("drains the node that it runs on last", async () => {
    const sim = simulate({ workloads: [{ name: "runner", on: [FIRST] }] });
    const up = { image: "b", hostname: "runner-0", settings: { maxSurge: 3 } };
    assertFails(await sim.up(up), /evicts-itself/);
    assert.equal(cordons(await sim.up({ ...up, options: NO_PREFLIGHT })).at(-1).node, FIRST);
  });

  it("moves a fail-closed webhook's one pod last, and nothing else until it is back", async () => {
    const hook = { name: "hook", startMs: 5 * MINUTE, on: [FIRST] };
    const sim = simulate({ workloads: [hook, { name: "web", replicas: 12 }] });
    sim.cluster.failClosedWebhooks = async () => [
      { name: "policy", namespace: "default", backends: selectorOf({ app: "hook" }) },
    ];
    const evictions = callsOf(await sim.converge({ image: "b", settings: { maxSurge: 3 } }), "evict");
    const at = evictions.findIndex(({ args }) => args[0].name === "hook-0");
    assert.ok(!evictions.slice(at + 1).some(({ args }) => args[0].node === FIRST));
    assert.ok(evictions.slice(at + 1).every((it) => it.at >= evictions[at].at + 5 * MINUTE));
  });
});

describe("storage", () => {
  const db = { name: "db", kind: "StatefulSet", volume: "zonal", on: [FIRST] } as const;

  it("terminates only after the evicted pods' volumes have detached", async () => {
    // Two nodes, since the first is kept anyway until its pods run again.
    const workloads = [{ ...db, replicas: 2, on: [FIRST, "workers-a-2"] }];
    const sim = simulate({ workloads, pools: [{ size: 2 }], timings: { detachMs: 4 * MINUTE } });
    const result = await sim.converge({ image: "b" });
    assert.ok(callsOf(result, "terminate")[1].at - callsOf(result, "evict")[1].at >= 4 * MINUTE);
  });

  it("names a volume that never detaches, and keeps its machine", async () => {
    const sim = simulate({ workloads: [db], pools: [{ size: 1 }], timings: { detachMs: Infinity } });
    assertFails(await sim.up({ image: "b" }), /volume pv-data-db-0 to detach/, /rollout\.volumeTimeout/);
    assert.ok(sim.images().includes("a"));
  });

  it("does not wait for the volume of a pod that stays", async () => {
    const stays = { ...db, kind: "Pod", pod: { mirror: true } };
    const sim = simulate({ workloads: [stays], pools: [{ size: 1 }], timings: { detachMs: Infinity } });
    assert.equal(sim.state.attachments.size, 1);
    await sim.converge({ image: "b" });
  });

  it("replaces each node in its own zone, so that volumes can follow", async () => {
    const sim = simulate({
      pools: [{ size: 3, zones: ["a", "b", "c"] }],
      workloads: [{ ...db, replicas: 3, on: undefined }],
    });
    await sim.converge({ image: "b", settings: { maxSurge: 1 } });
    assert.deepEqual([sim.peak(), sim.evictions(), sim.fewestReady("db")], [4, 3, 2]);
  });

  it("does not count another zone's replacement for a node", async () => {
    const job = { name: "batch", kind: "Job", on: [FIRST] };
    const sim = simulate({
      pools: [{ size: 4, zones: ["a", "b"] }],
      workloads: [job, { name: "web", replicas: 8 }],
    });
    sim.faults.intercept(
      "grow",
      ({ args }) => (args[0] === "workers-b" ? new TransientError("busy") : undefined),
      40,
    );
    const result = await sim.converge({ image: "b", settings: { maxSurge: 4 } });
    const firstInB = cordons(result).find(({ node }) => node.startsWith("workers-b"));
    const launchedInB = callsOf(result, "grow").filter(
      ({ args, at }) => args[0] === "workers-b" && at < firstInB.at,
    );
    assert.ok(firstInB.at - launchedInB.at(-1).at >= sim.timings.bootMs);
  });

  it("does not evict a pod whose volume has no other node in its zone", async () => {
    const sim = simulate({ pools: [{ size: 2, zones: ["a", "b"] }], workloads: [db] });
    sim.when(
      () => cordoned(sim).includes(FIRST),
      () => sim.world.nodes.update("workers-a-2", { taints: [{ key: "busy", effect: "NoSchedule" }] }),
    );
    assertFails(
      await sim.up({ image: "b" }),
      /db-0 to have a Ready node that can attach volume pv-data-db-0/,
    );
    assert.equal(sim.evictions(), 0);
  });

  it("blocks on a node-local volume, naming the claim", async () => {
    const sim = simulate({ workloads: [{ ...db, volume: "local" }] });
    assertFails(await sim.up({ image: "b" }), /data-db-0/, /localVolumes/);
    assertFails(await sim.up({ options: NO_PREFLIGHT }), /localVolumes/);
    assert.equal(sim.evictions(), 0);
  });

  it("waits once for a marked node whose machine runs on outside the groups, and then names it", async () => {
    const name = "workers-a-1";
    const sim = simulate({ workloads: [{ name: "web", replicas: 2, on: ["workers-a-2", "workers-a-3"] }] });
    const mark = {
      format: 1,
      pool: "workers",
      reason: "outdated",
      since: sim.clock.now(),
      cordoned: true,
      excluded: false,
    };
    const annotations = { "noderoll/terminating": "true", "noderoll/draining": JSON.stringify(mark) };
    sim.referee.excuseNode(name);
    sim.world.nodes.update(name, { unschedulable: true, annotations });
    sim.cloud.groups.get("workers-a")!.instances.delete(name);
    sim.cloud.setDesired("workers-a", 3);
    await sim.wait(600_000);
    const [first, second] = [await sim.up(), await sim.up()];
    assert.deepEqual([Math.round(first.seconds / 60), Math.round(second.seconds / 60)], [5, 0]);
    assert.match(sim.transcript.text(), /node workers-a-1 is drained and stays cordoned/);
    const { summary } = await sim.up({ image: "b", settings: { maxClusterDrains: 1 } });
    assert.deepEqual([summary?.outcome, sim.state.nodes.get(name)?.unschedulable], ["complete", true]);
    sim.faults.stopKubelet(name);
    await sim.wait(600_000);
    assert.ok((await sim.up({ image: "b" })).seconds < 30, "one that is down is only asked about");
    sim.cloud.powerOff(sim.cloud.groups.get("workers-a")!, name);
    await sim.wait(600_000);
    await sim.up({ image: "b" });
    assert.equal(sim.state.nodes.get(name), undefined, "its Node goes once the machine is off");
  });

  it("leaves an unreachable Node and its volume alone, whose machine runs on outside the group", async () => {
    const name = "workers-a-1";
    const sim = simulate({ workloads: [{ name: "db", kind: "StatefulSet", volume: "zonal", on: [name] }] });
    await sim.converge();
    sim.faults.stopKubelet(name);
    sim.cloud.groups.get("workers-a").instances.delete(name);
    sim.cloud.setDesired("workers-a", 3);
    await sim.wait(10 * MINUTE);
    await sim.up({ image: "b" });
    assert.deepEqual(sim.images(), ["b", "b", "b"]);
    assert.ok(!sim.node(name).taints.some(({ key }) => key.endsWith("/out-of-service")));
    assert.equal(sim.state.attachmentsByNode.get(name).length, 1);
  });

  it("frees an unreachable node's volume only once its machine is confirmed off", async () => {
    const sim = simulate({ workloads: [db] });
    sim.faults.stopKubelet(FIRST);
    sim.faults.slowTermination(3 * MINUTE);
    await sim.wait(MINUTE);
    const result = await sim.converge({ image: "b" });
    const fencing = callsOf(result, "patchNode").find(({ args }) =>
      args[1].taints?.some(({ key }) => key.endsWith("out-of-service")),
    );
    assert.equal(cordons(result)[0].node, FIRST, "the broken node goes first");
    assert.ok(fencing.at - callsOf(result, "terminate")[0].at >= 3 * MINUTE);
    assert.ok(sim.pod("db-0").ready);
  });
});
