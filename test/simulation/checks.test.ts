// `rollout.checks`: what passing, failing and unknown readings do to an upgrade, and to nothing else.
import assert from "node:assert/strict";
import { readHistory, readStatus } from "../../engine";
import type { RolloutSettings } from "../../engine/domain/settings";
import { sparingPlanner } from "../../engine/simulation/checks";
import { planPool } from "../../engine/simulation/forecast";
import { simulate } from "./support";
import type { Rollouts, Up } from "./support";
import { checks, drainedOld, hasMoved, holdOf, inTurn, OLD, oldLeft, pool } from "./support/checked-pool";
import { BAD, ERROR_RATE, GOOD, NO_DATA, rate } from "./support/checks";
import type { Answer } from "./support/checks";
import { SimulatedControlPlane } from "./support/control-plane";
import { assertFails, callsOf, cordoned, cordons, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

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
