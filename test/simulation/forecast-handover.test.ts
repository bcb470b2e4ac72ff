import assert from "node:assert/strict";
import { mock } from "node:test";
import { planDocument } from "../../cli/plan/document";
import { planMarkdown } from "../../cli/plan/markdown";
import { POD_MOVES, POOL_LABEL } from "../../engine/domain/marks";
import { HOUR } from "../../engine/domain/settings";
import type { RolloutSettings } from "../../engine/domain/settings";
import { previewLines } from "../../engine/report/plan-text";
import type { PoolPlan } from "../../engine/report/pool-plan";
import { ModelledCluster } from "../../engine/simulation/forecast/seed";
import { simulate } from "./support";
import type { Rollouts, Scenario, WorkloadScenario } from "./support";
import { codesOf, plan } from "./support/stack-plans";

const HANDOVER = { podMoves: "handover" } as const;
const IN_PLACE = { strategy: "in-place", maxSurge: 0, maxUnavailable: 1 } as const;
const WEB: WorkloadScenario = { name: "web", replicas: 12, budget: { maxUnavailable: 1 }, startMs: 40_000 };
const CART: WorkloadScenario = { name: "cart", startMs: 20_000 };
const DB: WorkloadScenario = { name: "db", kind: "StatefulSet", replicas: 2, volume: "zonal" };
const SHOP: Scenario = { pools: [{ size: 3, settings: { maxSurge: 3 } }], workloads: [WEB, CART, DB] };

/** As a first plan guesses them. */
const timings = { bootMs: 90_000, terminateMs: 22_500, podStopMs: 8000 };

type Settings = Partial<RolloutSettings>;

const change = (settings: Settings) => ({
  ...(settings.strategy ? { kubelet: "1.34.4" } : { image: "b" }),
  settings,
});
const start = (scenario: Scenario) => simulate({ serverVersion: "1.34.5", timings, ...scenario });
const textOf = (...plans: PoolPlan[]) => previewLines(plans).join("\n");
const documentOf = (...pools: PoolPlan[]) => planDocument({ pools, removedPools: [] });
const waysOf = ({ workloads }: PoolPlan) =>
  workloads.map(({ workload, fewestReady, movesBy, noHandover }) =>
    [workload.split("/")[2], fewestReady, movesBy, noHandover?.code]
      .filter((it) => it !== undefined)
      .join(" "),
  );

async function planOf(sim: Rollouts, settings: Settings = {}, workLimit?: number) {
  return (await plan(sim, [{ spec: sim.pool().spec(change(settings)) }], workLimit))[0]!;
}

async function planCountingDryRuns(sim: Rollouts) {
  const seeded = mock.method(ModelledCluster.prototype, "seed");
  const planned = await planOf(sim).finally(() => seeded.mock.restore());
  return { planned, played: seeded.mock.callCount() };
}

function assertNear(estimate: number | undefined, actual: number) {
  assert.ok(Math.abs((estimate ?? NaN) / actual - 1) <= 0.05, `${estimate} s is not near ${actual} s`);
}

/** Plans, rolls, and holds the rollout to the plan. */
async function planAndRoll(sim: Rollouts, settings: Settings) {
  const planned = await planOf(sim, settings);
  assert.deepEqual([planned.verdict, planned.stall], ["ready", undefined], textOf(planned));
  const { seconds } = await sim.converge(change(settings));
  for (const { workload, fewestReady } of planned.workloads)
    assert.ok(sim.fewestReady(workload.split("/")[2]!) >= fewestReady, `${workload} fared worse`);
  return { planned, seconds };
}

function fillQuota(sim: Rollouts, name: string) {
  const workload = `Deployment/default/${name}`;
  sim.world.controllers.limitExtraPods(workload, 0);
  const ofExtraPod = { code: "quota-refuses", message: "exceeded quota" } as const;
  Object.assign(sim.cluster, {
    checkRecreation: async ([pod]) => ({
      refusals: [],
      gaps: [],
      ...(pod.workload === workload && { ofExtraPod }),
    }),
  });
}

describe("the plan, with handover", () => {
  it("has the rollout's time, moves and fewest Ready, and says who is evicted and why", async () => {
    const sim = start({ ...SHOP, workloads: [WEB, CART, DB, { name: "old", recreates: true }] });
    const { planned, seconds } = await planAndRoll(sim, HANDOVER);
    assert.deepEqual(waysOf(planned), [
      "cart 1 handover",
      "old 0 recreate",
      "web 12 handover",
      "db 1 controller",
    ]);
    assert.equal(planned.workloads[2]!.podsMoved, sim.evictions("web"));
    assertNear(planned.seconds, seconds);
    assert.match(
      textOf(planned),
      /\ndown: default\/old .*\nhanded over: 2 workloads.*\nevicted: default\/old \(its strategy is Recreate\)\n {2}StatefulSet\/default\/db \(/s,
    );
    const document = documentOf(planned);
    assert.deepEqual(
      document.evicted.map(({ code }) => code),
      ["recreate", "controller"],
    );
    assert.equal(document.withHandover, undefined);
    assert.match(
      planMarkdown(document),
      /\*\*Evicted:\*\* default\/old.*default\/old` .*\| evicted: its strategy is Recreate \|/s,
    );
  });

  it("is ready under budgets that allow nothing, also where the dry run is cut short", async () => {
    const workloads = [
      { ...WEB, budget: { maxUnavailable: 0 } },
      { ...CART, budget: { minAvailable: 1 } },
    ];
    const sim = start({ pools: [{ size: 6 }], workloads });
    assert.deepEqual(waysOf(await planOf(sim, HANDOVER, 1)), ["cart 1 handover", "web 12 handover"]);
    assert.match(textOf((await planAndRoll(sim, HANDOVER)).planned), /^Ready to roll/);
  });

  it("foresees the evictions under a full quota", async () => {
    const sim = start(SHOP);
    fillQuota(sim, "web");
    const { planned, seconds } = await planAndRoll(sim, HANDOVER);
    assert.deepEqual(waysOf(planned), ["cart 1 handover", "web 11 quota", "db 1 controller"]);
    assert.equal(sim.fewestReady("web"), 11);
    assertNear(planned.seconds, seconds);
  });

  it("foresees them in place, where a replacement has no node", async () => {
    const sim = start({ workloads: [{ name: "apart", replicas: 3, apart: "host" }, CART] });
    const { planned } = await planAndRoll(sim, { ...HANDOVER, ...IN_PLACE });
    assert.deepEqual(waysOf(planned), ["apart 2 room", "cart 1 handover"]);
    assert.equal(sim.fewestReady("apart"), 2);
  });

  it("takes the dry run's word that a replacement has no room", async () => {
    const sim = start({
      pools: [{ size: 1 }, { name: "other", size: 1, zones: ["b"], allocatable: { cpu: 500, pods: 110 } }],
      workloads: [{ name: "apart", apart: "zone", cpu: 1000 }],
    });
    assert.deepEqual(waysOf((await planAndRoll(sim, HANDOVER)).planned), ["apart 0 room"]);
    assert.equal(sim.fewestReady("apart"), 0);
  });

  it("promises nothing of a pod that may land in a later pool that evicts", async () => {
    const pools = [{ size: 1 }, { name: "later", size: 1 }, { name: "idle", size: 3 }];
    const sim = start({ pools, workloads: [{ ...CART, on: ["workers-a-1"] }] });
    const waysBefore = async (settings: Settings) => {
      const first = { spec: sim.pool().spec({ size: 0, settings: HANDOVER }) };
      return waysOf(
        (await plan(sim, [first, { spec: sim.pool("later").spec(change(settings)), after: [0] }]))[0]!,
      );
    };
    assert.deepEqual(await waysBefore({}), ["cart 0 other-pool"]);
    assert.deepEqual(await waysBefore(HANDOVER), ["cart 1 handover"]);
  });

  it("is of what happens without the permission to patch pods", async () => {
    const annotated = { ...WEB, annotations: { [POD_MOVES]: "handover" } };
    const sim = start({ ...SHOP, workloads: [annotated, CART] });
    sim.faults.forbidPodPatches();
    const { planned, seconds } = await planAndRoll(sim, { singleReplica: "scale-up" });
    assert.deepEqual(waysOf(planned), ["cart 1 scale-up permission", "web 11 permission"]);
    assertNear(planned.seconds, seconds);
  });

  it("is ready, and promises no more than the replicas, after a crash that left pods loose", async () => {
    const sim = start({
      ...SHOP,
      workloads: [
        { ...WEB, budget: { maxUnavailable: 0 } },
        { ...CART, budget: { minAvailable: 1 } },
      ],
    });
    const run = sim.start(change(HANDOVER));
    sim.when(
      () => sim.pods("cart").some(({ handover }) => handover),
      () => run.crash(),
    );
    await sim.finish(run.result);
    await sim.wait(120_000);
    assert.equal(sim.pods("cart").filter(({ ready }) => ready).length, 2);
    const blocked = await planOf(sim, { ...HANDOVER, blockOn: ["loose-pods"] });
    assert.deepEqual([blocked.verdict, waysOf(blocked)[0]], ["blocked", "cart 1 handover"]);
    const { planned } = await planAndRoll(sim, HANDOVER);
    assert.deepEqual(
      [waysOf(planned), codesOf(planned, "warning")],
      [["cart 1 handover", "web 12 handover"], ["loose-pods"]],
    );
  });

  it("lists thousands of evicted workloads in a few lines, and all of them in JSON", async () => {
    const planned = await planOf(start(SHOP), HANDOVER);
    const workloads = Array.from({ length: 3000 }, (_, at) => ({
      ...{ workload: `Deployment/shop/app-${at}`, replicas: 2, podsMoved: 2, fewestReady: 1 },
      noHandover: { code: `code-${at % 12}`, reason: `only one node can mount its claim data-${at}` },
    }));
    const large = { ...planned, workloads };
    assert.ok(previewLines([large]).length <= 25 && textOf(large).length < 3000);
    assert.match(
      textOf(large),
      /\nevicted: shop\/app-0 \(only one.* and 24\d more\n.*more for other reasons\n/s,
    );
    assert.equal(documentOf(large).evicted.length, 3000);
  });

  it("counts the replacements that land in another pool", async () => {
    const workloads = [{ name: "web", replicas: 4, on: ["workers-a-1"] }];
    const sim = start({ pools: [{ size: 1 }, { name: "other", size: 1 }], workloads });
    const [planned] = await plan(sim, [{ spec: sim.pool().spec({ size: 0, settings: HANDOVER }) }]);
    assert.deepEqual(planned!.moves, [{ to: sim.nodes("other")[0]!.labels[POOL_LABEL], pods: 4 }]);
  });
});

describe("the plan, with eviction", () => {
  it("says what handover would save, and that comes true", async () => {
    const sim = start(SHOP);
    const planned = await planOf(sim);
    const saved = documentOf(planned).withHandover!;
    assert.deepEqual(
      saved.downtime,
      documentOf(planned).downtime.map(({ workload, seconds }) => ({ workload, seconds })),
    );
    assert.match(
      textOf(planned),
      /\nwith handover: default\/cart would stay up, which saves 2\ds of downtime; it would take about .*, which saves \dm/,
    );
    const { seconds } = await sim.converge(change(HANDOVER));
    assertNear(saved.seconds, seconds);
    assert.equal(sim.fewestReady("cart"), 1);
    assertNear(saved.savedSeconds, (await start(SHOP).converge(change({}))).seconds - seconds);
  });

  for (const [where, maxUnavailable, dryRuns] of [
    ["again with handover where a budget holds the drains back", 1, 2],
    ["only once where none does, since handover could save nothing", 11, 1],
  ] as const) {
    it(`plays the rollout ${where}`, async () => {
      const sim = start({ ...SHOP, workloads: [{ ...WEB, budget: { maxUnavailable } }] });
      const { planned, played } = await planCountingDryRuns(sim);
      assert.deepEqual([played, !!planned.withHandover], [dryRuns, dryRuns === 2]);
    });
  }

  for (const [what, node, dryRuns] of [
    ["again where a budget holds back the canary's drain", "workers-a-1", 2],
    ["only once where a budget holds back one drain of many", "workers-a-12", 1],
  ] as const)
    it(`plays the rollout ${what}`, async () => {
      const others = { name: "api", replicas: 40, cpu: 1, budget: { maxUnavailable: 39 } };
      const sim = start({
        pools: [{ size: 20, settings: { maxSurge: 10 } }],
        workloads: [others, { ...WEB, replicas: 2, on: [node, node] }],
      });
      assert.equal((await planCountingDryRuns(sim)).played, dryRuns);
    });

  it("says what handover would save where a long soak is most of what was played", async () => {
    const sim = simulate({
      pools: [{ size: 100, settings: { maxSurge: 2, soakMs: 3 * HOUR } }],
      workloads: [{ ...WEB, replicas: 300 }],
    });
    const planned = await planOf(sim, {}, 20_000);
    assert.ok((documentOf(planned).withHandover?.savedSeconds ?? 0) > 0.1 * planned.seconds!);
  });

  it("says that handover would lift its blockers", async () => {
    const sim = start({ workloads: [{ ...CART, budget: { minAvailable: 1 } }] });
    const planned = await planOf(sim);
    assert.deepEqual(codesOf(planned), ["budget-never-met"]);
    assert.match(textOf(planned), /\nwith handover: nothing would block it; /);
    assertNear(planned.withHandover?.seconds, (await sim.converge(change(HANDOVER))).seconds);
  });

  it("does not claim to lift a blocker that the pool's gate adds", async () => {
    const planned = await planOf(start(SHOP));
    const held = { code: "held-version", severity: "blocker", message: "", fix: "", objects: [] } as const;
    assert.equal(documentOf({ ...planned, verdict: "blocked", findings: [held] }).withHandover, undefined);
  });

  it("gives the downtime that is saved, and no time, on a cluster too large to play twice", async () => {
    const sim = start(SHOP);
    const finished = {
      ...sim.pod("cart-0"),
      workload: undefined,
      node: undefined,
      labels: {},
      ready: false,
      phase: "Succeeded",
    } as const;
    for (let at = 0; at < 20_000; at++)
      sim.state.pods.set({ ...finished, uid: `done-${at}`, name: `done-${at}` });
    assert.match(
      textOf(await planOf(sim)),
      /\nwith handover: default\/cart would stay up, which saves 2\ds of downtime \(/,
    );
  });

  it("counts a workload as saved only if it stays up in every pool", async () => {
    const planned = await planOf(start(SHOP));
    const other = { ...planned, pool: "other", withHandover: { ...planned.withHandover!, staysUp: [] } };
    assert.deepEqual(documentOf(planned, other).withHandover?.downtime, []);
  });

  for (const [name, workloads] of Object.entries<WorkloadScenario[]>({
    "nothing could be handed over": [DB, { ...CART, recreates: true }],
    "the nodes' boot sets the pace": [{ name: "web", replicas: 3, startMs: 1000 }],
    "a blocker would remain": [
      { ...CART, budget: { minAvailable: 1 } },
      { name: "bare", kind: "Pod" },
    ],
    "the budget would block a handover too": [{ ...CART, budget: { minAvailable: 2 } }],
  })) {
    it(`says nothing of handover where ${name}`, async () => {
      const planned = await planOf(start({ workloads }));
      assert.equal(planned.withHandover, undefined);
      assert.doesNotMatch(textOf(planned), /with handover|\nevicted:|handed over/);
    });
  }
});
