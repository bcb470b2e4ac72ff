// A plan of many pools costs the cluster's size once, and says what it has left out.
import assert from "node:assert/strict";
import { mock } from "node:test";
import { diffPool } from "../../engine/controller/run";
import { Memo } from "../../engine/domain/memo";
import { preflight } from "../../engine/preflight";
import { SchedulerCache } from "../../engine/scheduling/cache";
import { compared } from "../../engine/simulation/forecast/comparison";
import { silentHost } from "../../engine/simulation/host";
import { simulate } from "./support";
import type { Rollouts, WorkloadScenario } from "./support";
import { codesOf, CROWDING, plan } from "./support/stack-plans";

const NAMES = ["a", "b", "c", "d"].map((it) => `pool-${it}`);
const LAST = { tier: "pool-d" };

const start = (size: number, workloads: WorkloadScenario[]) =>
  simulate({ pools: NAMES.map((name) => ({ name, size, labels: { tier: name } })), workloads });
const inTurn = (sim: Rollouts) =>
  NAMES.map((name, index) => ({
    spec: sim.pool(name).spec({ image: "b" }),
    after: index > 0 ? [index - 1] : [],
  }));
const partialIn = ({ findings }) => findings.find(({ code }) => code === "dry-run-partial");
const isPartial = (planned) => partialIn(planned) !== undefined;
const isOfPacking = ({ stack }) => /Packing/.test(stack.stack);
const NO_SURGE = { maxSurge: 0, maxUnavailable: 1 };
const nodesOf = (pool: string, count: number, podsEach = 1) =>
  Array.from({ length: count * podsEach }, (_, at) => `${pool}-a-${Math.floor(at / podsEach) + 1}`);

/** No pool is a small one then, and none takes longer to play. */
function withFinishedPods(sim: Rollouts) {
  const done = {
    ...[...sim.state.pods.values()][0]!,
    workload: undefined,
    labels: {},
    ready: false,
    phase: "Succeeded" as const,
  };
  for (const { name: node } of sim.state.nodes.values())
    for (let at = 0; at < 140; at++)
      sim.state.pods.set({ ...done, node, uid: `${node}-${at}`, name: `${node}-${at}` });
  return sim;
}

describe("a plan of many pools", () => {
  const workloads = NAMES.map((tier) => ({ name: tier, replicas: 6, nodeSelector: { tier } }));
  afterEach(() => mock.restoreAll());

  it("times the pools that its work does not reach by the others, and says so", async () => {
    const sim = withFinishedPods(start(3, workloads));
    const [whole, part] = [await plan(sim, inTurn(sim)), await plan(sim, inTurn(sim), undefined, 1000)];
    assert.deepEqual([whole.some(isPartial), part.every(isPartial)], [false, true]);
    const [played, unplayed] = [whole.at(-1)!, part.at(-1)!];
    assert.deepEqual([unplayed.unplayed, unplayed.outcome, played.outcome], [true, undefined, "complete"]);
    assert.match(partialIn(part[0]!).message, /did not reach every node/);
    assert.match(
      partialIn(unplayed).message,
      /did not play this pool: it is timed by the pace of the others/,
    );
    assert.ok(
      Math.abs(unplayed.seconds! / played.seconds! - 1) < 0.1,
      `${unplayed.seconds} s, not ${played.seconds} s`,
    );
    const gist = ({ verdict, size, workloads }) => ({ verdict, size, workloads });
    assert.deepEqual(gist(unplayed), gist(played));
    assert.deepEqual(await plan(sim, inTurn(sim), undefined, 1000), part, "the same each time");
  });

  it("takes a pool that was not played for no proof that handover lifts a blocker", async () => {
    const sim = start(2, [{ name: "closed", nodeSelector: LAST, budget: { minAvailable: 1 } }]);
    const specs = (settings = {}) => [{ spec: sim.pool("pool-d").spec({ image: "b", settings }) }];
    const [own, [other]] = [await plan(sim, specs()), await plan(sim, specs({ podMoves: "handover" }))];
    const plain = own.map((it) => ({ ...it, withHandover: undefined }));
    const lifted = (it) => compared(plain, [it])[0]!.withHandover?.lifts;
    assert.deepEqual(
      [lifted(other), lifted({ ...other, unplayed: true })],
      [["budget-never-met"], undefined],
    );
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
    const perNode = added.mock.calls.filter(isOfPacking).length / sim.state.nodes.size;
    assert.ok(
      perNode > 0 && perNode < 3,
      `${perNode} times, and once as it is and once as it will be would do`,
    );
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
      assert.deepEqual(await preflight(diff, env, { ...options, memo, sharedBy: 4 }), own);
      for (const { code } of own) codes.add(code);
    }
    assert.ok(codes.has("pods-fit-nowhere") && codes.has("no-spare-room"), [...codes].join());
  });
});

describe("a plan of pools of unequal size", () => {
  /** The first pool's pods leave `workers` no room to roll. */
  async function planned(workLimit?: number, totalWorkLimit?: number) {
    const apart = (tier: string) => ({
      labels: { tier },
      taints: [{ key: tier, effect: "NoSchedule" as const }],
    });
    const on = (tier: string) => ({
      nodeSelector: { tier },
      placement: { tolerations: [{ key: tier, operator: "Exists" as const }] },
    });
    const sim = simulate({
      pools: [
        { name: "first", size: 1 },
        { name: "sys", size: 6, ...apart("sys") },
        { size: 6, labels: { tier: "web" } },
        { name: "large", size: 200, ...apart("large") },
      ],
      workloads: [
        { name: "dns", replicas: 6, ...on("sys") },
        ...CROWDING,
        { name: "bulk", replicas: 5000, on: nodesOf("large", 200, 25), ...on("large") },
      ],
    });
    const settings = { first: NO_SURGE, sys: {}, workers: NO_SURGE, large: {} };
    const pools = Object.entries(settings).map(([name, it], at) => ({
      spec: sim.pool(name).spec({ image: "b", settings: it }),
      after: at > 0 ? [at - 1] : [],
    }));
    return plan(sim, pools, workLimit, totalWorkLimit);
  }

  for (const [name, ...limits] of [
    ["a preview", 10_000, undefined],
    ["a check", undefined, 10_000],
  ] as const)
    it(`plays the small ones whole in ${name}, and so finds a blocker at its turn`, async () => {
      const plans = await planned(...limits);
      assert.deepEqual(plans.map(isPartial), [false, false, false, true]);
      assert.deepEqual(
        plans.map((it) => codesOf(it)),
        [[], [], ["no-spare-room"], []],
      );
      assert.equal(plans[3]!.unplayed, undefined, "one large pool is played in any case");
    });

  describe("with no surge in the last,", () => {
    const earlierNames = Array.from({ length: 19 }, (_, at) => `early-${at}`);
    const nodeSelector = { tier: "last" };

    /** Only the pod of the last node, which is the emptiest, preempts past a budget. */
    async function findingsOf(sharedBy?: number, podMoves?: "handover") {
      const sim = simulate({
        pools: [
          ...earlierNames.map((name) => ({ name, size: 1 })),
          { name: "rest", size: 480 },
          { name: "last", size: 20, labels: nodeSelector },
        ],
        workloads: [
          {
            name: "low",
            replicas: 80,
            cpu: 400,
            on: nodesOf("last", 20, 4),
            nodeSelector,
            budget: { maxUnavailable: 1 },
          },
          {
            name: "high",
            replicas: 57,
            cpu: 500,
            on: nodesOf("last", 19, 3),
            nodeSelector,
            placement: { priority: 10 },
          },
          { name: "fat", cpu: 1400, on: ["last-a-20"], nodeSelector, placement: { priority: 10 } },
          { name: "free", replicas: 2, cpu: 0, on: nodesOf("last", 2) },
        ],
      });
      const env = { cluster: sim.cluster, cloud: sim.cloud, clock: sim.clock, host: silentHost("") };
      const earlier = await Promise.all(
        earlierNames.map((it) => diffPool(sim.pool(it).spec({ image: "b" }), env)),
      );
      const settings = { ...NO_SURGE, ...(podMoves && { podMoves }) };
      const diff = await diffPool(sim.pool("last").spec({ image: "b", settings }), env);
      const findings = await preflight(diff, env, { readOnly: true, earlier, sharedBy });
      const untried = findings.filter(({ code }) => code === "scheduling-unchecked").map((it) => it.message);
      return { blockers: codesOf({ findings }), untried };
    }

    it("tries every node, however many pools go first", async () => {
      for (const sharedBy of [undefined, 20])
        assert.deepEqual(await findingsOf(sharedBy), { blockers: ["preempts-past-budget"], untried: [] });
    });

    it("names the nodes that the trials leave out", async () => {
      const { blockers, untried } = await findingsOf(210, "handover");
      assert.deepEqual(blockers, []);
      assert.match(
        untried.join("\n"),
        /preempts others .* not for node last-a-20\n.*handover finds room .* not for node last-a-20$/,
      );
    });
  });
});
