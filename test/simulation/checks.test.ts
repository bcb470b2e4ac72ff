// `rollout.checks`: what passing, failing and unknown readings do to an upgrade, and to nothing else.
import assert from "node:assert/strict";
import { readHistory, readJournal, readStatus } from "../../engine";
import type { Reading } from "../../engine/domain/readings";
import type { RolloutCheck, RolloutSettings } from "../../engine/domain/settings";
import { sparingPlanner } from "../../engine/simulation/checks";
import { planPool } from "../../engine/simulation/forecast";
import { simulate } from "./support";
import type { PoolScenario, Rollouts, Up } from "./support";
import { BAD, ERROR_RATE, GOOD, NO_DATA, rate } from "./support/checks";
import type { Answer } from "./support/checks";
import { SimulatedControlPlane } from "./support/control-plane";
import { assertFails, callsOf, cordoned, cordons, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

const checks = [ERROR_RATE];
const OLD = ["workers-a-1", "workers-a-2", "workers-a-3", "workers-a-4"];

async function pool(settings: Partial<RolloutSettings> = {}, scenario: PoolScenario = {}) {
  const sim = simulate({
    pools: [{ size: 4, ...scenario, settings: { checks, ...settings } }],
    workloads: [{ name: "web", replicas: 8 }],
  });
  await sim.converge();
  return sim;
}

const holdOf = async (sim: Rollouts) => (await readJournal(sim.cluster, "workers"))?.hold;
const oldLeft = (sim: Rollouts) => OLD.filter((name) => sim.cloud.isRunning(name));
const hasMoved = (sim: Rollouts) => sim.evictions() > 0;
const drainedOld = (result) => cordons(result).filter(({ node }) => OLD.includes(node));
const inTurn =
  (...answers: Answer[]) =>
  (_: unknown, count: number) =>
    answers[count % answers.length]!;

describe("an app that is Ready and returns errors on the new image", () => {
  for (const [what, settings] of Object.entries({
    "the default settings": {},
    "a surge as large as the pool": { maxSurge: 4 },
    "blue-green": { strategy: "blue-green" },
    "a soak": { soakMs: 5 * MINUTE },
  })) {
    it(`is rolled back from one node, by a rate that lags, with ${what}`, async () => {
      const sim = await pool({ ...settings, onFailure: "rollback" });
      sim.checks.errorsOn("b");
      const result = await sim.up({ image: "b" });
      assertFails(
        result,
        /check error-rate failed 3 times in a row: 0\.3 \(max 0\.01\)/,
        /rolled back to revision a/,
      );
      assert.equal(drainedOld(result).length, 1);
      assert.deepEqual([oldLeft(sim), sim.images(), cordoned(sim)], [OLD, ["a", "a", "a", "a"], []]);
      assert.equal(sim.peak(), what === "blue-green" ? 8 : 5);
      assert.equal((await holdOf(sim))?.revision, "b");
      assert.match(sim.notices.at(-1)!.message, /check error-rate failed/);
      assert.ok(result.log.includes("workers: check error-rate is failing: 0.3 (max 0.01)"));
    });
  }

  it("stops and holds the revision under onFailure: stop, and goes no further once the hold is lifted", async () => {
    const sim = await pool();
    sim.checks.errorsOn("b");
    assertFails(await sim.up({ image: "b" }), /check error-rate failed/, /stopped with 1 of 5 nodes/);
    await sim.request("resume");
    const again = await sim.up();
    assertFails(again, /it has not passed since this run began/, /`noderoll rollback`/);
    assert.deepEqual([oldLeft(sim), drainedOld(again)], [OLD, []]);
  });

  it("tells how to get to a corrected revision, while its canary keeps the check failing", async () => {
    const sim = await pool();
    sim.checks.errorsOn("b");
    assertFails(
      await sim.up({ image: "b" }),
      /no corrected revision starts .* run `noderoll rollback` first/,
    );
    assertFails(await sim.up({ image: "c" }), /workers-a-5 .* revert the config to revision a/);
    await sim.converge({ image: "a" });
    await sim.wait(2 * MINUTE);
    await sim.converge({ image: "c" });
  });

  it("is caught in place, once pods have come back to an upgraded node", async () => {
    const sim = await pool(
      { strategy: "in-place", maxUnavailable: 1, onFailure: "rollback" },
      { kubelet: "1.34.2" },
    );
    sim.checks.errorsOn("a");
    const result = await sim.up({ kubelet: "1.34.3" });
    assertFails(result, /check error-rate failed/, /rolled back/);
    assert.equal(
      callsOf(result, "startUpgrade").filter(({ args }) => args[1].kubelet === "1.34.3").length,
      2,
    );
  });

  it("is caught after the last node, where only that one has it", async () => {
    const sim = await pool({ onFailure: "rollback" });
    let brokeAt = Infinity;
    sim.when(
      () => oldLeft(sim).length === 0,
      () => (brokeAt = sim.clock.now()),
    );
    sim.checks.answer(() => (sim.clock.now() > brokeAt + 50 * SECOND ? BAD : GOOD));
    assertFails(await sim.up({ image: "b" }), /check error-rate failed/, /rolled back to revision a/);
  });

  it("is caught in a pool of one node with no surge", async () => {
    const settings = { checks, maxSurge: 0, maxUnavailable: 1 };
    const sim = simulate({ pools: [{ size: 1, settings }], workloads: [{ name: "web" }] });
    await sim.converge();
    sim.checks.errorsOn("b");
    const result = await sim.up({ image: "b", options: NO_PREFLIGHT });
    assertFails(result, /check error-rate failed/, /revision b is held/);
  });

  it("keeps all of blue-green's old nodes, if it shows only under the whole load", async () => {
    const sim = await pool({ strategy: "blue-green", onFailure: "rollback" });
    let loadedAt = Infinity;
    sim.when(
      () => sim.evictions() === 8,
      () => (loadedAt = sim.clock.now()),
    );
    sim.checks.answer(() => (sim.clock.now() > loadedAt + 50 * SECOND ? BAD : GOOD));
    assertFails(await sim.up({ image: "b" }), /check error-rate failed/);
    assert.deepEqual(oldLeft(sim), OLD);
  });
});

describe("checks that pass", () => {
  it("let the upgrade complete, in the time that the plan said", async () => {
    const seconds = async (settings: Partial<RolloutSettings>) => {
      const sim = await pool(settings);
      await sim.converge({ image: "b" });
      const { summary: plan } = await sim.run((env) => planPool(sim.pool().spec({ image: "c" }), env));
      return { planned: plan!.seconds!, real: (await sim.converge({ image: "c" })).seconds };
    };
    const [plain, checked] = [await seconds({ checks: undefined }), await seconds({})];
    assert.ok(checked.real - plain.real >= 2 * 80, JSON.stringify({ plain, checked }));
    assert.ok(Math.abs(checked.planned - checked.real) < 60, JSON.stringify(checked));
  });

  it("are hardly read in a forecast's soak, which takes as long all the same", async () => {
    const [usual, sparing] = [await pool({ soakMs: 30 * MINUTE }), await pool({ soakMs: 30 * MINUTE })];
    const { seconds } = await usual.up({ image: "b" });
    const result = await sparing.up({ image: "b", options: { planner: sparingPlanner() } });
    assert.ok(Math.abs(result.seconds - seconds) <= 30, `${result.seconds} s, against ${seconds}`);
    assert.ok(sparing.checks.reads.length < usual.checks.reads.length - 50);
  });

  it("gate a control plane too", async () => {
    const sim = simulate({ pools: [{ role: "control-plane", settings: { checks } }] });
    new SimulatedControlPlane(sim);
    await sim.converge();
    sim.checks.answer(() => (sim.images().filter((it) => it === "a").length === 2 ? NO_DATA : GOOD));
    assertFails(await sim.up({ image: "b" }), /check error-rate, which is unknown/);
    sim.checks.clear();
    await sim.converge();
  });

  it("are shown on the Lease and kept for the report", async () => {
    const sim = await pool();
    sim.checks.answer((_, count) => [GOOD, BAD, NO_DATA][count] ?? rate(0.002));
    let live;
    sim.at(
      100 * SECOND,
      async () => (live = (await readStatus(sim.cluster, "workers", sim.clock.now())).progress?.checks),
    );
    await sim.up({ image: "b" });
    const first = [
      ["pass", 0.001],
      ["fail", 0.3],
      ["unknown", null],
      ["pass", 0.002],
    ];
    const [kept] = (await readHistory(sim.cluster, "workers"))!.checks!;
    for (const { name, max, text, trouble, readings } of [live[0], kept]) {
      assert.deepEqual([name, max, text, trouble], ["error-rate", 0.01, "0.002 (max 0.01)", "no data"]);
      assert.deepEqual(
        readings.slice(0, 4).map(([, ...rest]) => rest),
        first,
      );
    }
    assert.equal(kept!.readings.length, sim.checks.reads.length);
  });
});

describe("a check that fails before anything has moved", () => {
  it("blocks the run, launches nothing and blames no revision", async () => {
    const sim = await pool({ onFailure: "rollback" });
    sim.checks.answer(() => BAD);
    const result = await sim.up({ image: "b" });
    assertFails(
      result,
      /check error-rate failed 3 times in a row: 0\.3 \(max 0\.01\); it began to fail before/,
    );
    assert.deepEqual([cordons(result), callsOf(result, "grow"), await holdOf(sim)], [[], [], undefined]);
    sim.checks.clear();
    await sim.converge();
  });

  it("blames none after a crash either, with the canary's machine up", async () => {
    const sim = await pool();
    const run = sim.start({ image: "b" });
    sim.at(40 * SECOND, () => run.crash());
    await sim.finish(run.result);
    await sim.wait(5 * MINUTE);
    sim.checks.answer(() => BAD);
    assertFails(await sim.up(), /it began to fail before/);
    assert.deepEqual([sim.evictions(), await holdOf(sim)], [0, undefined]);
  });

  it("blames none where the first drain comes before any node is on the revision", async () => {
    const sim = await pool({ maxSurge: 0, maxUnavailable: 1, checks: [{ ...ERROR_RATE, failures: 1 }] });
    sim.checks.answer(() => (hasMoved(sim) ? BAD : GOOD));
    assertFails(await sim.up({ image: "b" }), /check error-rate failed: 0\.3/);
    assert.equal(await holdOf(sim), undefined);
  });

  it("waits for the repair of a dead node, which may be its cause", async () => {
    const sim = await pool();
    sim.faults.stopKubelet("workers-a-2");
    await sim.wait(10 * MINUTE);
    sim.checks.answer(() => (sim.cloud.isRunning("workers-a-2") ? BAD : GOOD));
    await sim.converge({ image: "b" });
  });
});

describe("a check that began to fail between two runs", () => {
  it("blames no revision, even if the second run crashes", async () => {
    const sim = await pool({ onFailure: "rollback" });
    sim.checks.answer(() => (sim.evictions() > 5 ? NO_DATA : { kind: "firing", firing: [] }));
    assertFails(await sim.up({ image: "b" }), /which is unknown/);
    const images = sim.images();
    sim.checks.answer(() => ({ kind: "firing", firing: ["Unrelated"] }));
    const run = sim.start();
    sim.at(40 * SECOND, () => run.crash());
    assert.ok((await sim.finish(run.result)).crashed);
    assertFails(await sim.up(), /newly firing: Unrelated; it has not passed since this run began/);
    assert.deepEqual([sim.images(), await holdOf(sim)], [images, undefined]);
  });
});

describe("an unknown check", () => {
  const causes: [Answer, RegExp][] = [
    [NO_DATA, /no data/],
    [rate(NaN), /NaN/],
    [new Error("connection refused"), /connection refused/],
    ["hangs", /the source gave no answer in 10 s/],
    ["deaf", /no answer in 10s/],
  ];
  for (const [answer, cause] of causes) {
    it(`starts no drain, and ends the run at its deadline with the cause: ${cause.source}`, async () => {
      const sim = await pool({ onFailure: "rollback" });
      sim.checks.answer(() => answer);
      const result = await sim.up({ image: "b" });
      assertFails(result, /gave up after 12m 10s of waiting for check error-rate, which is unknown/, cause);
      assert.deepEqual([cordons(result), await holdOf(sim)], [[], undefined]);
      assert.match(
        sim.notices.find(({ event }) => event === "stall")!.message,
        /check error-rate, which is unknown/,
      );
      assert.ok(
        result.log.some((line) => /nodes done; waiting for check error-rate, which is unknown/.test(line)),
      );
    });
  }

  it("holds nothing in mid-rollout, and the next run carries on", async () => {
    const sim = await pool({ onFailure: "rollback" });
    sim.checks.answer(() => (oldLeft(sim).length <= 2 ? NO_DATA : GOOD));
    assertFails(await sim.up({ image: "b" }), /which is unknown: no data/, /`pulumi up` carries on/);
    assert.deepEqual([oldLeft(sim).length, await holdOf(sim)], [2, undefined]);
    sim.checks.clear();
    await sim.converge();
  });

  it("leaves the last moves for the next run to judge", async () => {
    const sim = await pool();
    sim.checks.answer(() => (oldLeft(sim).length === 0 ? NO_DATA : GOOD));
    assertFails(await sim.up({ image: "b" }), /which is unknown/, /4 of 4 nodes are on the revision/);
    const answers = [GOOD];
    sim.checks.answer(() => answers.shift() ?? BAD);
    assertFails(await sim.up(), /check error-rate failed/, /revision b is held/);
  });

  it("neither adds to a failing streak nor clears it", async () => {
    const sim = await pool();
    const answers = [BAD, NO_DATA, NO_DATA, BAD, NO_DATA, BAD];
    sim.checks.answer(() => (hasMoved(sim) ? (answers.shift() ?? GOOD) : GOOD));
    assertFails(await sim.up({ image: "b" }), /failed 3 times in a row/);
    assert.deepEqual(answers, []);
  });

  it("does not keep dead nodes from being replaced", async () => {
    const sim = await pool();
    sim.faults.stopKubelet("workers-a-2");
    await sim.wait(10 * MINUTE);
    sim.checks.answer(() => NO_DATA);
    assertFails(await sim.up({ image: "b" }), /which is unknown/);
    assert.deepEqual([oldLeft(sim), sim.nodes().length], [OLD.filter((it) => it !== "workers-a-2"), 4]);
  });

  it("does not end a paused run", async () => {
    const sim = await pool();
    sim.at(70 * SECOND, () => (sim.checks.answer(() => NO_DATA), sim.request("pause")));
    sim.at(60 * MINUTE, () => (sim.checks.clear(), sim.request("resume")));
    await sim.converge({ image: "b" });
  });
});

describe("a check that flaps", () => {
  for (const [what, settings, from] of [
    ["after the canary's move", {}, 0],
    ["in the soak", { soakMs: 10 * MINUTE }, 8 * MINUTE],
    ["at the end of the soak", { soakMs: 10 * MINUTE, recoveryTimeoutMs: MINUTE }, 12 * MINUTE],
  ] as const) {
    it(`ends the run and holds nothing, ${what}`, async () => {
      const sim = await pool(settings);
      const since = sim.clock.now() + from;
      sim.checks.answer((_, count) =>
        hasMoved(sim) && sim.clock.now() > since && count % 3 === 0 ? BAD : GOOD,
      );
      assertFails(
        await sim.up({ image: "b" }),
        /gave up after 12m 10s of waiting for check error-rate.*0\.3 \(max 0\.01\)/,
      );
      assert.deepEqual([oldLeft(sim), await holdOf(sim)], [OLD, undefined]);
    });
  }
});

describe("the soak, with checks", () => {
  const SOAK = 20 * MINUTE;

  /** How much later the canary's old node goes than it does with nothing in the way. */
  async function delayBy(disturb: (sim: Rollouts, run) => unknown, settings = {}): Promise<number> {
    const keptFor = async (act: typeof disturb) => {
      const sim = await pool({ soakMs: SOAK, ...settings });
      const start = sim.clock.now();
      let goneAt = 0;
      sim.when(
        () => oldLeft(sim).length < 4,
        () => (goneAt = sim.clock.now()),
      );
      const run = sim.start({ image: "b" });
      sim.at(10 * MINUTE, () => act(sim, run));
      const { crashed, error } = await sim.finish(run.result);
      assert.equal(error, undefined);
      if (crashed) await sim.wait(60 * MINUTE).then(() => sim.converge());
      return goneAt - start;
    };
    return ((await keptFor(disturb)) - (await keptFor(() => undefined))) / MINUTE;
  }
  const assertAbout = (minutes: number, wanted: number) =>
    assert.ok(Math.abs(minutes - wanted) < 1.1, `${minutes} minutes`);

  it("does not count unknown time", async () => {
    const blind = (sim: Rollouts) => (
      sim.checks.answer(() => NO_DATA),
      sim.at(8 * MINUTE, () => sim.checks.clear())
    );
    assertAbout(await delayBy(blind), 8);
  });

  it("does not count an outage, nor time in which the process is frozen", async () => {
    assertAbout(await delayBy((sim) => sim.faults.outage(4 * MINUTE)), 4);
    assertAbout(await delayBy((_, run) => run.freeze(6 * MINUTE), { leaseDurationMs: 60 * MINUTE }), 5.5);
  });

  it("keeps its time through a crash, and counts none while no process runs", async () => {
    assertAbout(await delayBy((_, run) => run.crash()), 60.5);
  });

  it("adds up over runs that are each shorter than it", async () => {
    const sim = await pool({ soakMs: 40 * MINUTE, maxDurationMs: 20 * MINUTE });
    for (let runs = 0; runs < 2; runs++) {
      assert.equal((await sim.up({ image: "b" })).summary?.outcome, "incomplete");
      assert.deepEqual(oldLeft(sim), OLD);
      await sim.wait(60 * MINUTE);
    }
    await sim.converge();
  });

  it("outlasts many short gaps, which together exceed every deadline", async () => {
    const sim = await pool({ soakMs: 120 * MINUTE, recoveryTimeoutMs: MINUTE });
    sim.checks.answer(inTurn(GOOD, GOOD, GOOD, NO_DATA));
    await sim.converge({ image: "b" });
  });

  it("never times out against the revision for unknown time", async () => {
    const sim = await pool({ soakMs: 2 * MINUTE, recoveryTimeoutMs: MINUTE, onFailure: "rollback" });
    sim.at(4 * MINUTE, () => sim.checks.answer(() => NO_DATA));
    assertFails(await sim.up({ image: "b" }), /which is unknown/);
    assert.deepEqual([oldLeft(sim), await holdOf(sim)], [OLD, undefined]);
  });

  it("allows for a check that is slower than the overall clock", async () => {
    const sim = await pool({ checks: [{ ...ERROR_RATE, intervalMs: 90 * MINUTE }] });
    await sim.converge({ image: "b" });
  });
});

describe("no new alerts", () => {
  const firing = (...names: string[]): Reading => ({ kind: "firing", firing: names });

  it("passes on those of the start, and fails on another, also across a crash", async () => {
    const sim = await pool();
    sim.checks.answer(() => firing("Watchdog"));
    const run = sim.start({ image: "b" });
    sim.when(
      () => hasMoved(sim),
      () => run.crash(),
    );
    await sim.finish(run.result);
    sim.checks.answer(() => firing("Watchdog", "CartErrors"));
    assertFails(await sim.up(), /failed 3 times in a row: newly firing: CartErrors\n/, /revision b is held/);
    // Lifting the hold accepts what fires.
    await sim.request("resume");
    await sim.converge();
    assert.equal((await readJournal(sim.cluster, "workers"))?.checks, undefined);
  });

  it("is unknown with more than a baseline holds", async () => {
    const sim = await pool();
    sim.checks.answer(() => firing(...Array.from({ length: 1001 }, (_, index) => `Alert${index}`)));
    assertFails(await sim.up({ image: "b" }), /1001 are firing, and a baseline holds 1000/);
  });
});

describe("a query that names nodes", () => {
  const NEW: RolloutCheck[] = [{ ...ERROR_RATE, needs: ["newNodes"] }];
  const BOTH: RolloutCheck[] = [{ ...ERROR_RATE, needs: ["oldNodes", "newNodes"] }];
  const NO_SURGE = { maxSurge: 0, maxUnavailable: 1 };
  const unjudged = ({ log }) => log.filter((line) => line.includes("has not judged"));
  const runPods = (sim: Rollouts, names: readonly string[]) =>
    sim.pods("web").some(({ node = "", ready }) => ready && names.includes(node));

  async function withoutPods() {
    const sim = simulate({ pools: [{ size: 4, settings: { checks: NEW } }], workloads: [] });
    await sim.converge();
    return sim;
  }

  describe("with fewer replicas than nodes", () => {
    const checks = [{ ...NEW[0]!, max: undefined, min: 1 }];
    const readyOn = (sim: Rollouts, names: readonly string[]) =>
      sim.pods("web").filter(({ node = "", ready }) => ready && names.includes(node)).length;
    async function few(startMs: number) {
      const settings = { checks, onFailure: "rollback" } as const;
      const sim = simulate({ pools: [{ size: 4, settings }], workloads: [{ name: "web", startMs }] });
      await sim.converge();
      return sim;
    }

    it("does not count against a revision that its own drain has emptied the stand-ins", async () => {
      const sim = await few(2 * MINUTE);
      sim.checks.answer(({ newNodes }) => rate(readyOn(sim, newNodes)));
      await sim.converge({ image: "b" });
    });

    it("blames the revision for a failure that goes on once pods run on it", async () => {
      const sim = await few(40 * SECOND);
      sim.checks.answer(({ newNodes }) =>
        rate(
          readyOn(
            sim,
            newNodes.filter((it) => OLD.includes(it)),
          ),
        ),
      );
      assertFails(await sim.up({ image: "b" }), /rolled back/);
    });
  });

  it("is given today's nodes for the new ones, until pods run on those", async () => {
    const sim = await pool({ checks: BOTH });
    sim.checks.answer(({ oldNodes, newNodes }) =>
      runPods(sim, oldNodes) && runPods(sim, newNodes) ? GOOD : NO_DATA,
    );
    const result = await sim.converge({ image: "b" });
    const calls = sim.checks.reads.map(({ call }) => call);
    const call = { pool: "workers", revision: "b", oldNodes: OLD };
    assert.deepEqual(calls[0], { ...call, newNodes: OLD });
    assert.deepEqual(
      calls.find(({ newNodes }) => !OLD.includes(newNodes[0]!)),
      { ...call, newNodes: ["workers-a-5"] },
    );
    assert.deepEqual(unjudged(result), []);
  });

  for (const [answer, message] of [
    [BAD, /it began to fail before/],
    [new Error("refused"), /which is unknown: refused/],
  ] as const) {
    it(`launches nothing and blames no revision: ${message.source}`, async () => {
      const sim = await pool({ checks: NEW, onFailure: "rollback" });
      sim.checks.answer(() => answer);
      const result = await sim.up({ image: "b" });
      assertFails(result, message);
      assert.deepEqual([cordons(result), callsOf(result, "grow"), await holdOf(sim)], [[], [], undefined]);
    });
  }

  it("is excused for no data only until pods run on the new nodes", async () => {
    const sim = await pool({ checks: NEW });
    sim.checks.answer(() => NO_DATA);
    const result = await sim.up({ image: "b" });
    assertFails(result, /which is unknown: no data/);
    assert.deepEqual([drainedOld(result).length, oldLeft(sim)], [1, OLD]);
  });

  for (const [what, size, settings] of [
    ["one node", 1, {}],
    ["two nodes with no surge", 2, NO_SURGE],
    ["two nodes in place", 2, { strategy: "in-place", maxUnavailable: 1 }],
  ] as const) {
    const up = "strategy" in settings ? { kubelet: "1.34.3" } : { image: "b" };
    const small = () =>
      pool({ ...settings, checks: BOTH }, { size, ...(up.kubelet && { kubelet: "1.34.2" }) });

    it(`fails a revision with no old node in service: ${what}`, async () => {
      const sim = await small();
      sim.checks.errorsOn(up.image ? "b" : "a");
      assertFails(await sim.up(up), /check error-rate failed/, /is held/);
    });

    it(`says so if it had nothing to compare with: ${what}`, async () => {
      const sim = await small();
      const answers = inTurn(NO_DATA, rate(NaN), rate(Infinity));
      const serves = (name: string) => sim.nodes().some((it) => it.name === name && !it.unschedulable);
      sim.checks.answer((call, count) => (call.oldNodes.some(serves) ? GOOD : answers(call, count)));
      const [line] = unjudged(await sim.converge(up));
      assert.match(line, /check error-rate has not judged revision .*no old node was in service/);
    });
  }

  for (const [what, settings, evictions] of [
    ["in blue-green's soak", { strategy: "blue-green", soakMs: 10 * MINUTE }, 8],
    ["just after the canary, with a wide surge", { maxSurge: 4 }, 3],
  ] as const) {
    it(`catches errors that begin ${what}`, async () => {
      const sim = await pool({ ...settings, checks: BOTH });
      sim.checks.answer(() => (sim.evictions() >= evictions ? BAD : GOOD));
      assertFails(await sim.up({ image: "b" }), /check error-rate failed/, /is held/);
    });
  }

  it("is not excused in the middle of a failing streak", async () => {
    const sim = await pool({ checks: BOTH });
    const answers = [BAD];
    sim.checks.answer(() => (oldLeft(sim).length === 0 ? (answers.shift() ?? NO_DATA) : GOOD));
    assertFails(await sim.up({ image: "b" }), /which is unknown: no data/);
    await sim.converge();
  });

  it("judges the new nodes of a pool that runs no replicas", async () => {
    const sim = await withoutPods();
    sim.checks.answer(({ newNodes }) => (OLD.includes(newNodes[0]!) ? GOOD : BAD));
    assertFails(await sim.up({ image: "b" }), /check error-rate failed/, /is held/);
    assert.deepEqual(oldLeft(sim), OLD);
  });

  it("says so if such a pool gave it no data", async () => {
    const sim = await withoutPods();
    sim.checks.answer(() => NO_DATA);
    assert.match(unjudged(await sim.converge({ image: "b" }))[0], /no pod ran on a new node/);
  });

  it("still stops the rollout at one node", async () => {
    const sim = await pool({ checks: [{ ...ERROR_RATE, needs: ["newNodes"] }] });
    sim.checks.errorsOn("b");
    const result = await sim.up({ image: "b" });
    assertFails(result, /check error-rate failed/, /is held/);
    assert.equal(drainedOld(result).length, 1);
  });
});

describe("no check is read", () => {
  const stories: Record<string, (sim: Rollouts) => Promise<Up> | Up> = {
    "with nothing to do": () => ({}),
    "to grow": () => ({ size: 6 }),
    "to shrink": () => ({ size: 3 }),
    "to repair": async (sim) => (sim.faults.stopKubelet("workers-a-2"), await sim.wait(10 * MINUTE), {}),
    "to go back to the last revision in the config": async (sim) => {
      sim.checks.errorsOn("b");
      assertFails(await sim.up({ image: "b" }), /is held/);
      return { image: "a" };
    },
  };
  for (const [what, prepare] of Object.entries(stories)) {
    it(what, async () => {
      const sim = await pool();
      const up = await prepare(sim);
      sim.checks.answer(() => BAD);
      assert.deepEqual(callsOf(await sim.converge(up), "readCheck"), []);
    });
  }

  for (const request of ["rollback", "abort"] as const) {
    it(`after a request to ${request}, and one that hangs is called off`, async () => {
      const sim = await pool();
      let askedAt = 0;
      sim.checks.answer(() => {
        if (!hasMoved(sim)) return GOOD;
        sim.at(SECOND, () => ((askedAt = sim.clock.now()), sim.request(request)));
        return "hangs";
      });
      assertFails(await sim.up({ image: "b" }), /by operator/);
      const last = sim.checks.reads.at(-1)!;
      assert.deepEqual(
        [oldLeft(sim), sim.nodes().length, last.cancelled, last.at < askedAt],
        [OLD, 4, true, true],
      );
    });
  }

  it("again once it has been skipped, and none is waited for", async () => {
    const [plain, sim] = [await pool({ checks: undefined }), await pool()];
    sim.checks.answer(() => ({ kind: "skipped" }));
    const [usual, skipping] = [await plain.converge({ image: "b" }), await sim.converge({ image: "b" })];
    assert.equal(sim.checks.reads.length, 1);
    assert.ok(skipping.seconds < usual.seconds + 15, `${skipping.seconds} s, against ${usual.seconds}`);
  });
});
