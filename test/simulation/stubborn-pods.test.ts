import assert from "node:assert/strict";
import { selectorOf } from "../../engine/domain/matching";
import { TransientError } from "../../engine/domain/errors";
import { simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

const FIRST = "workers-a-1";
const ONE_NODE = [{ size: 1 }];
const whenDraining = (sim, action) => sim.when(() => cordoned(sim).length > 0, action);

describe("an eviction that does not go as planned", () => {
  it("leaves alone a pod that took the name while the request was on its way", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "db", kind: "StatefulSet", stopMs: 0 }] });
    const { uid } = sim.pod("db-0");
    const replaceIt = () => {
      sim.faults.deletePod("db-0");
      return new TransientError("429 Too Many Requests");
    };
    sim.faults.intercept("evict", replaceIt, 1);
    sim.faults.staleCache({ pods: 20 * SECOND });
    const evicted = callsOf(await sim.converge({ image: "b" }), "evict").map(({ args }) => args[0].uid);
    assert.ok(evicted.length > 1, "it was tried again");
    assert.deepEqual([[...new Set(evicted)], sim.evictions()], [[uid], 0]);
  });

  it("backs off from one that keeps failing, and never takes it for done", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web" }] });
    sim.faults.failCalls("evict", Infinity, new TransientError("failed calling webhook"));
    const result = await sim.up({ image: "b", settings: { drainTimeoutMs: 10 * MINUTE } });
    assertFails(result, /default\/web-0.*failed calling webhook/);
    assert.ok(callsOf(result, "evict").length < 150);
    assert.deepEqual([sim.pod("web-0").node, cordoned(sim)], [FIRST, []]);
  });

  it("moves no second replica when the answer to the first is lost", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web", replicas: 3, startMs: MINUTE }] });
    sim.faults.loseAnswers("evict", 3);
    await sim.converge({ image: "b" });
    assert.equal(sim.fewestReady("web"), 2);
  });

  it("names a second budget that appears in mid-drain, without waiting out the drain", async () => {
    const sim = simulate({
      pools: ONE_NODE,
      workloads: [{ name: "web", replicas: 3, budget: { maxUnavailable: 1 } }],
    });
    sim.when(
      () => sim.evictions() === 1,
      () => sim.state.budgets.set({ ...sim.state.budgets.get("default/web"), name: "late" }),
    );
    const result = await sim.up({ image: "b" });
    assertFails(result, /to have one budget, not default\/web and default\/late/);
    assert.ok(result.seconds < 300);
  });

  it("waits for an operator that moves a pod which its budget never lets go", async () => {
    const primary = { name: "pg", kind: "Cluster.example.com", budget: { minAvailable: 1 } };
    const sim = simulate({ pools: ONE_NODE, workloads: [primary] });
    whenDraining(sim, () => sim.at(30 * SECOND, () => sim.faults.deletePod("pg-0")));
    await sim.converge({ image: "b", options: NO_PREFLIGHT });
    assert.equal(sim.evictions(), 0);
  });

  it("evicts unhealthy pods, and deletes none, under AlwaysAllow", async () => {
    const budget = { maxUnavailable: 1, evictsUnhealthy: true };
    const sim = simulate({ workloads: [{ name: "web", replicas: 2, unready: 2, budget }] });
    assert.deepEqual(callsOf(await sim.converge({ image: "b" }), "deletePod"), []);
    assert.equal(sim.evictions(), 2);
  });
});

describe("a pod that is slow to leave", () => {
  function neverStops({ world: { kubelets } }, { uid }) {
    const resume = kubelets.resume.bind(kubelets);
    kubelets.resume = (pod) => pod.uid === uid || resume(pod);
  }

  it("keeps its machine for the whole of its grace period", async () => {
    const slow = { name: "slow", stopMs: 2 * MINUTE, pod: { gracePeriodSeconds: 120 } };
    const result = await simulate({ pools: ONE_NODE, workloads: [slow] }).converge({ image: "b" });
    assert.ok(callsOf(result, "terminate")[0].at - callsOf(result, "evict")[0].at >= 2 * MINUTE);
  });

  it("is named when it never started and never ends, and the next run carries on", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "stuck", startMs: Infinity }] });
    const pod = { ...sim.pod("stuck-0"), phase: "Pending", containersRunning: false } as const;
    sim.state.pods.set(pod);
    neverStops(sim, pod);
    const result = await sim.up({ image: "b" });
    assertFails(result, /pod default\/stuck-0 to exit/, /rollout\.drainTimeout/);
    assert.match(result.log.join("\n"), /waiting for pod default\/stuck-0 to exit/);
    assert.deepEqual([sim.images(), cordoned(sim)], [["a", "b"], []]);
    sim.state.pods.delete(pod.uid);
    await sim.converge();
  });

  it("keeps its machine, and names its finalizer, while its containers still run", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web" }] });
    const held = { finalizers: ["example.com/keep"], deletionAt: sim.clock.now() };
    neverStops(sim, sim.pod("web-0"));
    sim.referee.excusePod(sim.pod("web-0"));
    sim.state.pods.set({ ...sim.pod("web-0"), ...held });
    assertFails(await sim.up({ image: "b" }), /web-0 to exit, held by finalizer example\.com\/keep/);
    assert.ok(sim.images().includes("a"));
  });
});

describe("a pod on a node that is down", () => {
  const apps = {
    "no budget": { name: "web" },
    "a budget with room": { name: "web", replicas: 3, budget: { maxUnavailable: 1 } },
    "a budget that it has broken": { name: "web", budget: { minAvailable: 1 } },
    "a finalizer": { name: "web", pod: { finalizers: ["example.com/keep"] } },
    "a do-not-disrupt mark": { name: "web", pod: { annotations: { "karpenter.sh/do-not-disrupt": "true" } } },
  };
  for (const [what, app] of Object.entries(apps)) {
    it(`holds nothing up with ${what}, and its Node goes only once the machine is off`, async () => {
      const sim = simulate({ workloads: [{ ...app, on: [FIRST, "workers-a-2", "workers-a-3"] }] });
      sim.faults.stopKubelet(FIRST);
      sim.faults.slowTermination(MINUTE);
      await sim.wait(MINUTE);
      const result = await sim.converge({ image: "b" });
      const [termination] = callsOf(result, "terminate");
      assert.equal(termination.args[1], FIRST);
      assert.ok(termination.at - cordons(result)[0].at < 5 * MINUTE);
      assert.ok(callsOf(result, "deleteNode")[0].at - termination.at >= MINUTE);
    });
  }
});

describe("pods that belong to their node", () => {
  it("does not wait for a DaemonSet pod's volume", async () => {
    const db = { name: "db", kind: "StatefulSet", volume: "zonal" } as const;
    const sim = simulate({ pools: ONE_NODE, workloads: [db, { name: "agent", kind: "DaemonSet" }] });
    const pod = { ...sim.pods("agent")[0], claims: ["logs"] };
    sim.state.volumes.set({ name: "pv-logs", handle: "csi^logs", local: false, shared: true });
    sim.state.claims.set({ namespace: "default", name: "logs", volume: "pv-logs" });
    sim.state.pods.set(pod);
    sim.world.volumes.attach(pod, FIRST);
    sim.faults.intercept("terminate", () =>
      assert.deepEqual(
        sim.state.attachmentsByNode.get(FIRST).map(({ volume }) => volume),
        ["pv-logs"],
      ),
    );
    const result = await sim.converge({ image: "b" });
    assert.deepEqual([callsOf(result, "terminate").length, sim.evictions("agent")], [1, 0]);
  });

  it("gets past the pods of another project's DaemonSet, with no blocker", async () => {
    const agents = [1, 2, 3].map((n) => ({
      name: "agent",
      kind: "DaemonSet.apps.kruise.io",
      on: [`workers-a-${n}`],
      placement: { nodeTerms: [selectorOf({ "metadata.name": `workers-a-${n}` })] },
    }));
    const { seconds } = await simulate({ workloads: agents }).converge({ image: "b" });
    assert.ok(seconds < 300, `${seconds} s`);
  });

  it("stops for a bare pod that arrives in mid-drain", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [{ name: "web", replicas: 3 }] });
    whenDraining(sim, () => sim.add({ name: "debug", kind: "Pod", on: [FIRST] }));
    assertFails(await sim.up({ image: "b" }), /default\/debug-0/, /unmanagedPods/);
    assert.equal(sim.pod("debug-0").node, FIRST);
  });
});

describe("fail-closed webhooks with one pod each", () => {
  for (const [where, second] of [
    ["one node", "workers-a-2"],
    ["two nodes", "workers-a-3"],
  ]) {
    it(`are never both away from ${where}, since each must admit the other's pod`, async () => {
      const hooks = [
        { name: "policy", startMs: MINUTE, on: ["workers-a-2"] },
        { name: "mesh", startMs: MINUTE, on: [second] },
      ];
      const sim = simulate({ workloads: [{ name: "web", on: [FIRST] }, ...hooks] });
      sim.cluster.webhooks = hooks.map(({ name }) => ({
        name,
        namespace: "default",
        backends: selectorOf({ app: name }),
      }));
      const result = await sim.converge({ image: "b", settings: { maxSurge: 3 } });
      const [first, next] = callsOf(result, "evict").filter(({ args }) => args[0].name !== "web-0");
      assert.ok(next.at - first.at >= MINUTE);
    });
  }
});

describe("volumes that cannot follow", () => {
  const db = { name: "db", kind: "StatefulSet", volume: "zonal" } as const;

  it("keeps a pod whose zone has no other node, where one group spans the zones", async () => {
    const sim = simulate({
      pools: [{ size: 2, zones: ["a", "b"], adopted: true }],
      workloads: [{ ...db, on: ["workers-2"] }],
    });
    sim.pool().groups[0].zones = ["b"];
    assertFails(await sim.up({ image: "b" }), /volume pv-data-db-0/);
    assert.deepEqual([sim.evictions(), sim.pod("db-0").ready, cordoned(sim)], [0, true, []]);
  });

  it("reports no success while a moved pod is Pending", async () => {
    const sim = simulate({ pools: ONE_NODE, workloads: [db] });
    sim.when(
      () => sim.evictions() === 1,
      () => sim.world.nodes.update("workers-a-2", { allocatable: { cpu: 1, pods: 110 } }),
    );
    assertFails(await sim.up({ image: "b" }), /StatefulSet\/default\/db to recover.*has no node/);
  });

  it("keeps a node for a local volume that no pod uses, before the rollout and during it", async () => {
    const sim = simulate();
    const nodeTerms = [selectorOf({ "kubernetes.io/hostname": FIRST })];
    sim.state.volumes.set({ name: "pv-archive", nodeTerms, local: true, shared: false });
    sim.state.claims.set({ namespace: "default", name: "archive", volume: "pv-archive" });
    assertFails(await sim.up({ image: "b" }), /blocked/, /default\/archive/, /localVolumes/);
    assertFails(await sim.up({ options: NO_PREFLIGHT }), /pv-archive/, /rollout\.localVolumes: delete/);
    assert.equal(sim.node(FIRST).unschedulable, false);
    await sim.converge({ settings: { localVolumes: "delete" } });
  });

  it("moves a pod whose local volume is made anew for each pod", async () => {
    const sim = simulate({ workloads: [{ name: "build", volume: "local" }] });
    sim.state.claims.set({ ...sim.state.claims.get("default/data-build-0"), ephemeral: true });
    await sim.converge({ image: "b" });
    assert.equal(sim.evictions(), 1);
  });
});
