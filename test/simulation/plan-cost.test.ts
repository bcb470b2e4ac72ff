// A plan of many pools costs the cluster's size once, and says what it has left out.
import assert from "node:assert/strict";
import { mock } from "node:test";
import { diffPool } from "../../engine/controller/run";
import { Memo } from "../../engine/domain/memo";
import { preflight } from "../../engine/preflight";
import { SchedulerCache } from "../../engine/scheduling/cache";
import { silentHost } from "../../engine/simulation/host";
import { simulate } from "./support";
import type { Rollouts, WorkloadScenario } from "./support";
import { codesOf, plan } from "./support/stack-plans";

const NAMES = ["a", "b", "c", "d"].map((it) => `pool-${it}`);
const LAST = { tier: "pool-d" };

const start = (size: number, workloads: WorkloadScenario[]) =>
  simulate({ pools: NAMES.map((name) => ({ name, size, labels: { tier: name } })), workloads });
const inTurn = (sim: Rollouts) =>
  NAMES.map((name, index) => ({
    spec: sim.pool(name).spec({ image: "b" }),
    after: index > 0 ? [index - 1] : [],
  }));
const isPartial = (planned) => codesOf(planned, "warning").includes("dry-run-partial");

describe("a plan of many pools", () => {
  const workloads = NAMES.map((tier) => ({ name: tier, replicas: 6, nodeSelector: { tier } }));
  afterEach(() => mock.restoreAll());

  it("times the pools that its work does not reach by the others, and says so", async () => {
    const sim = start(3, workloads);
    const [whole, part] = [await plan(sim, inTurn(sim)), await plan(sim, inTurn(sim), undefined, 1000)];
    assert.deepEqual([whole.some(isPartial), part.every(isPartial)], [false, true]);
    const [played, unplayed] = [whole.at(-1)!, part.at(-1)!];
    assert.equal(unplayed.nodes[0]?.doneSeconds, undefined, "the last pool is not played");
    assert.ok(
      Math.abs(unplayed.seconds! / played.seconds! - 1) < 0.1,
      `${unplayed.seconds} s, not ${played.seconds} s`,
    );
    const gist = ({ verdict, outcome, size, workloads }) => ({ verdict, outcome, size, workloads });
    assert.deepEqual(gist(unplayed), gist(played));
    assert.deepEqual(await plan(sim, inTurn(sim), undefined, 1000), part, "the same each time");
  });

  it("finds a blocker in the last pool, and puts each node into a packing a few times only", async () => {
    const closed = { name: "closed", nodeSelector: LAST, budget: { minAvailable: 1 } };
    const sim = start(6, [...workloads, closed]);
    const added = mock.method(SchedulerCache.prototype, "addNode");
    const plans = await plan(sim, inTurn(sim), undefined, 0);
    assert.deepEqual(
      plans.map((it) => codesOf(it)),
      [[], [], [], ["budget-never-met"]],
    );
    const perNode = added.mock.callCount() / sim.state.nodes.size;
    assert.ok(perNode < 3, `${perNode} times, and once as it is and once as it will be would do`);
  });

  it("finds with a packing that the pools share what each finds with its own", async () => {
    const sim = start(2, [
      { name: "large", replicas: 6, cpu: 2200 },
      { name: "small", replicas: 8, cpu: 700, placement: { priority: -1 } },
    ]);
    const env = { cluster: sim.cluster, cloud: sim.cloud, clock: sim.clock, host: silentHost("") };
    const noSurge = { image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } };
    const changes = [{ size: 1 }, noSurge, { size: 1 }, { ...noSurge, size: 1 }];
    const diffs = await Promise.all(NAMES.map((name, at) => diffPool(sim.pool(name).spec(changes[at]), env)));
    const memo = new Memo();
    const codes = new Set<string>();
    for (const [at, diff] of diffs.entries()) {
      const options = { readOnly: true, earlier: diffs.slice(0, at) };
      const own = await preflight(diff, env, options);
      assert.deepEqual(await preflight(diff, env, { ...options, memo }), own);
      for (const { code } of own) codes.add(code);
    }
    assert.ok(codes.has("pods-fit-nowhere") && codes.has("no-spare-room"), [...codes].join());
  });
});
