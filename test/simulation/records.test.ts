// Records stay within the cluster's limits, and a pool does without those that are deleted.
// The simulated API server refuses a ConfigMap over 1 MiB, and annotations over 256 KiB.
import assert from "node:assert/strict";
import { claimGroup, diffPool, readHistory, readJournal, readStatus } from "../../engine";
import { firstStatus } from "../../engine/controller/first-status";
import { JournalWriter } from "../../engine/controller/journal-writer";
import { UserError } from "../../engine/domain/errors";
import { drainMarkOf } from "../../engine/domain/records/drain-mark";
import { PROGRESS } from "../../engine/domain/records/lease";
import { withChanges } from "../../engine/domain/sharded-map";
import { cordon, mergeEdits } from "../../engine/machines/marks";
import { resolvePool } from "../../engine/observe/pool";
import { writeHistory, writeJournal } from "../../engine/ports/records";
import { planPool } from "../../engine/simulation/forecast";
import { simulate } from "./support";
import { assertFails, callsOf, cordoned, cordons, MINUTE } from "./support/expect";

const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };
const NODES = Array.from(
  { length: 1500 },
  (_, n) => `ip-10-0-${n >> 8}-${n & 255}.eu-central-1.compute.internal`,
);
const WORKLOADS = Array.from(
  { length: 11_250 },
  (_, n) => `Deployment/team-payments-${n % 100}/checkout-api-${n}`,
);
const baseline = { tolerated: 0, pods: 3, newest: 1_767_614_400_000, template: "7d9c5b6f48" };

describe("the records of blue-green with 1,500 machines and 11,250 Deployments", () => {
  it("fit into the journal, with every workload away and the revision held", async () => {
    const sim = simulate();
    sim.pool().declare({ image: "b", settings: { strategy: "blue-green" } });
    const { error } = await sim.run(async (env) => {
      const pool = await resolvePool(sim.pool().spec(), env);
      const displaced = WORKLOADS.map((key, n) => [key, { ...baseline, node: NODES[n % 750] }] as const);
      const hold = { revision: "b", reason: WORKLOADS.join().repeat(3), at: 0, undo: "stop" } as const;
      const status = {
        ...firstStatus(pool, env, { purpose: "declared" }),
        phase: { name: "RollingBack", hold },
        canary: { name: "TakingLoad", trial: { node: NODES[0], workloads: WORKLOADS }, inconclusive: [] },
        workloads: withChanges({}, displaced),
        recovering: WORKLOADS,
      } as const;
      const writer = new JournalWriter(env.cluster, pool.journal, {
        status: () => status,
        ledgers: new Map(),
        fence() {},
        now: () => env.clock.now(),
      });
      await writer.save();
      const { run } = await readJournal(env.cluster, "workers");
      await writer.save({ stopped: { displaced: run.displaced, held: true } });
    });
    assert.equal(error, undefined);
    const { run, hold } = await readJournal(sim.cluster, "workers");
    assert.ok(WORKLOADS[1000] in run.displaced && hold.reason.startsWith(WORKLOADS[0]));
  });

  it("fit into half of the history's ConfigMap, which says how many rows it left out", async () => {
    const { cluster } = simulate();
    const steps = ["queued", "draining", "detaching", "standby", "terminating", "gone"] as const;
    const ready = Array.from({ length: 6 }, (_, n) => [n * 123_456, n] as const);
    await writeHistory(cluster, {
      ...{
        pool: "workers",
        revision: "b",
        startedAt: 0,
        durationMs: 1,
        peakInstances: 1500,
        podsEvicted: 33_750,
      },
      result: "failed",
      message: WORKLOADS.join(),
      nodes: NODES.map((name) => ({
        name,
        zone: "eu-central-1a",
        steps: steps.map((it, n) => [n * 123_456, it]),
      })),
      workloads: WORKLOADS.map((workload) => ({
        workload,
        replicas: 3,
        floor: 2,
        evicted: 3,
        fewestReady: 2,
        ready,
      })),
      waitedMs: {},
      budgetWaitedMs: Object.fromEntries(WORKLOADS.map((key) => [key, 123_456])),
    });
    const { nodes, workloads, omitted } = await readHistory(cluster, "workers");
    assert.deepEqual([nodes.length, workloads.length + omitted.workloads], [1500, 11_250]);
    const { data } = await cluster.readRecord("history-workers");
    assert.ok(Buffer.byteLength(data.history) < 2 ** 19);
  });

  it("fit into a drain mark, however many of them one node has", async () => {
    const sim = simulate();
    const workloads = Object.fromEntries(WORKLOADS.map((key) => [key, baseline]));
    const edit = cordon(sim.node("workers-a-1"), {
      pool: "workers",
      reason: "outdated",
      since: 0,
      workloads,
    });
    const [{ node, change }] = mergeEdits([edit]);
    await sim.cluster.patchNode(node, change);
    assert.deepEqual(drainMarkOf(sim.node(node.name)).workloads[WORKLOADS[109]], baseline);
  });
});

describe("the Lease", () => {
  it("is renewed, and shows progress, while 210 hooks fail with long output", async () => {
    const sim = simulate({ pools: [{ size: 210, empty: true }] });
    sim.faults.hook = () => ({ ms: 20_000, error: "#".repeat(8000) });
    const hooks = { afterJoin: { command: ["check"], timeoutMs: MINUTE } };
    let seen;
    sim.at(1.8 * MINUTE, async () => (seen = await readStatus(sim.cluster, "workers", sim.clock.now())));
    assertFails(await sim.up({ settings: { hooks, maxConcurrentHooks: 210 } }), /afterJoin hook/);
    assert.ok(seen.holder);
    assert.match(seen.progress.waits[0].what, /afterJoin.*###/);
  });

  it("is renewed although the server refuses the progress on it", async () => {
    const sim = simulate({ workloads: [web] });
    let refused = 0;
    sim.faults.intercept("writeLease", ({ args: [{ annotations }] }) =>
      PROGRESS in annotations && ++refused ? new UserError("annotations: Too long") : undefined,
    );
    await sim.converge({ image: "b" });
    assert.ok(refused > 0);
  });
});

describe("a zone that the journal no longer names", () => {
  it("is planned with its own group when it comes back into the config", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.converge();
    const spec = sim.pool().spec();
    const { summary: diff } = await sim.run(async (env) => {
      await claimGroup(spec, env, { groupId: spec.groups[0].id, token: "first" });
      const journal = await readJournal(env.cluster, spec.name);
      const groups = [{ zone: "b", id: "workers-b" }];
      await writeJournal(env.cluster, { ...journal, spec: { ...journal.spec, groups } });
      return diffPool({ ...spec, groups: [{ zone: "a" }] }, env);
    });
    assert.deepEqual([diff.spec.groups[0].id, diff.departures], ["workers-a", []]);
  });
});

describe("a pool whose records are deleted", () => {
  async function forgotten() {
    const sim = simulate({ workloads: [web] });
    await sim.converge();
    sim.faults.people.deleteRecords(sim.pool(), { all: true });
    return sim;
  }

  it("rolls no node while it is as declared", async () => {
    assert.deepEqual(cordons(await (await forgotten()).converge()), []);
  });

  it("is planned from its nodes, although the preview does not know its groups", async () => {
    const sim = await forgotten();
    const spec = { ...sim.pool().spec({ image: "b" }), groups: [{ zone: "a" }] };
    const { summary: plan } = await sim.run((env) => planPool(spec, env));
    assert.deepEqual([plan.size.before, plan.nodes.length, plan.from.revision], [3, 3, "a"]);
  });

  it("is planned with the nodes of a zone that has left the config", async () => {
    const sim = simulate({ pools: [{ size: 4, zones: ["a", "b"] }], workloads: [web] });
    await sim.converge();
    sim.faults.people.deleteRecords(sim.pool(), { all: true });
    const spec = { ...sim.pool().spec({ size: 2 }), groups: [{ zone: "a" }] };
    const { summary: plan } = await sim.run((env) => planPool(spec, env));
    assert.deepEqual(
      [plan.size.before, plan.size.after, plan.nodes.map(({ zone }) => zone)],
      [4, 2, ["b", "b"]],
    );
  });

  it("still knows the revision to go back to", async () => {
    const sim = await forgotten();
    sim.faults.neverJoins("b");
    assertFails(await sim.up({ image: "b" }), /rolled back to revision a/);
  });

  it("finishes a rollout that was killed in mid-drain, with no node replaced twice", async () => {
    const sim = simulate({ workloads: [web] });
    const run = sim.start({ image: "b" });
    sim.when(
      () => cordoned(sim).length > 0,
      () => run.crash(),
    );
    await sim.finish(run.result);
    sim.faults.people.deleteRecords(sim.pool(), { all: true });
    assert.equal(callsOf(await sim.converge(), "terminate").length, 3);
  });
});
