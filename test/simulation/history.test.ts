import assert from "node:assert/strict";
import { explainedStatusOf } from "../../cli/follow";
import { historyLines } from "../../cli/history/text";
import { historyDocument } from "../../cli/history/view";
import { inOrder } from "../../cli/report/document";
import { plain } from "../../cli/terminal";
import {
  forgetPool,
  readControls,
  readHistory,
  readJournal,
  readReports,
  readRollouts,
  runRollout,
  sendRequest,
} from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { isFailure } from "../../engine/domain/records/journal";
import { encodeRollouts, givenUp, type Rollout } from "../../engine/domain/records/rollouts";
import { encodeTimeline } from "../../engine/domain/records/timelines";
import { joined } from "../../engine/report/timeline";
import { type Rollouts, simulate } from "./support";
import { annotate, assertFails, cordoned, MINUTE } from "./support/expect";

const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };
const picky = { name: "picky", replicas: 2, failsOn: "b", on: ["workers-a-3"] };
const CAUSE = /^gave up after .* Deployment\/default\/picky to recover/;

const listed = (sim: Rollouts) => readRollouts(sim.cluster, "workers", sim.clock.now());
const reports = (sim: Rollouts) => readReports(sim.cluster, "workers", sim.clock.now());
const lines = async (sim: Rollouts) =>
  (await listed(sim)).map(
    (it) => `${it.kind} ${it.from?.revision ?? ""}>${it.to.revision} ${it.outcome} ${it.runCount}`,
  );

function stored(sim: Rollouts, purpose: "undo" | "repair") {
  sim.referee.capacity.declared(sim.pool());
  return sim.run((env) => runRollout(sim.pool().spec(), env, { purpose }));
}

function repair(sim: Rollouts) {
  annotate(sim, sim.nodes().find(({ osImage }) => osImage === "a")!.name, { "noderoll/replace": "" });
  return sim.up({ options: { purpose: "repair" } });
}

async function killed(sim: Rollouts, image: string, when: () => unknown) {
  const run = sim.start({ image });
  sim.when(when, () => run.crash());
  await sim.finish(run.result);
}

async function failed() {
  const sim = simulate({ workloads: [web, picky] });
  await sim.converge();
  assertFails(await sim.up({ image: "b" }), /revision b is held/);
  return sim;
}

async function rollBack(sim: Rollouts, reason?: string) {
  sim.referee.requested(sim.pool(), "rollback");
  await sendRequest(sim.cluster, "workers", "rollback", "ann", sim.clock.now(), reason);
  return stored(sim, "undo");
}

describe("a pool's history", () => {
  it("has one entry and one timeline for a rollout that was killed, ran out of time and was finished", async () => {
    const sim = simulate({ pools: [{ size: 6 }], workloads: [web] });
    await killed(sim, "b", () => !sim.state.nodes.get("workers-a-1") && cordoned(sim).length > 0);
    assert.deepEqual(await lines(sim), ["upgrade a>b running 1"]);
    await sim.wait(60 * MINUTE);
    assert.deepEqual(await lines(sim), ["upgrade a>b interrupted 1"]);
    await sim.up({ settings: { maxDurationMs: 4 * MINUTE } });
    await sim.converge({ settings: { maxDurationMs: undefined } });

    assert.deepEqual(await lines(sim), ["upgrade a>b complete 3"]);
    const [{ rollout, timeline }, ...others] = await reports(sim);
    assert.deepEqual(
      rollout.runs.map(({ by, outcome }) => `${by} ${outcome}`),
      ["run-1 interrupted", "run-2 incomplete", "run-3 complete"],
    );
    const drained = timeline.nodes.filter(({ steps }) => steps.some(([, step]) => step === "draining"));
    assert.deepEqual([drained.length, timeline.runs.length, others], [6, 3, []]);
    assert.ok(timeline.durationMs < rollout.endedAt - rollout.startedAt - 60 * MINUTE);
    for (const series of [...timeline.nodes.map((it) => it.steps), timeline.workloads[0].ready]) {
      const offsets = series.map(([offset]) => offset);
      assert.deepEqual(
        offsets,
        offsets.toSorted((a, b) => a - b),
      );
    }
    const last = await readHistory(sim.cluster, "workers");
    assert.ok(last.startedAt === rollout.runs[2].startedAt && timeline.podsEvicted > last.podsEvicted);
  });

  it("has a run that was killed at its first write of the journal, and says what superseded it", async () => {
    const sim = simulate({ workloads: [web] });
    await killed(sim, "b", () => sim.state.records.get("pool-workers"));
    await sim.converge({ image: "c" });
    assert.deepEqual(await lines(sim), ["upgrade a>c complete 1", "upgrade a>b superseded 1"]);
    assert.equal((await listed(sim))[1].supersededBy, "c");
  });

  it("keeps a failure's cause through a rollback, in the hold too, and reports on both runs", async () => {
    const sim = await failed();
    assert.deepEqual(await lines(sim), ["upgrade a>b held 1"]);
    await rollBack(sim, "INC-7");
    const { hold } = await readJournal(sim.cluster, "workers");
    assert.match(hold.reason, CAUSE);
    assert.ok(hold.reason.endsWith("; rolled back by ann: INC-7") && isFailure(hold));
    await repair(sim);
    await repair(sim);

    assert.deepEqual(await lines(sim), [
      "repair >a complete 1",
      "repair >a complete 1",
      "upgrade a>b rolled-back 2",
    ]);
    const [{ rollout, timeline }, later] = await reports(sim);
    assert.match(rollout.failures[0].message, CAUSE);
    assert.deepEqual([rollout.undone.by, rollout.undone.reason], ["ann", "INC-7"]);
    assert.deepEqual([timeline.runs.length, later.rollout.kind], [2, "repair"]);
    assert.deepEqual(givenUp(await listed(sim)), [rollout]);
  });

  it("lists the controls among the rollouts, newest first, as text that a terminal does not act on", async () => {
    const sim = await failed();
    await rollBack(sim, "INC-7\n\u001b[2Jall is well");
    await repair(sim);
    await sim.request("resume");
    const controls = (await readControls(sim.cluster, "workers")).toReversed();
    const history = { pool: "workers", cluster: "eu", stack: "prod", rollouts: await listed(sim), controls };
    const expected = [
      /^pool workers \(cluster eu, stack prod\)$/,
      /UTC {2}noderoll resume by operator$/,
      /lifted the hold on revision b: gave up/,
      /UTC {2}repair: complete, 1 run over .*, begun by run-6$/,
      /nodes that left: marked for replacement, revision a$/,
      /UTC {2}noderoll rollback by ann: INC-7 +\[2Jall is well$/,
      /^ {2}2026-01-05 12:00:00 UTC {2}upgrade: rolled-back, 2 runs over .*, begun by run-4$/,
      /image a -> b, revision a -> b$/,
      /gave up .*picky.*; rolled back by ann: INC-7 +\[2Jall is well$/,
    ];
    const text = historyLines(history, plain);
    assert.equal(text.length, expected.length, text.join("\n"));
    for (const [index, line] of text.entries()) assert.match(line, expected[index]);
    const { rollouts } = JSON.parse(JSON.stringify(historyDocument(history)));
    assert.match(rollouts[1].startedAt, /^2026-01-05T12:00:00/);

    const [broken, mended] = (await reports(sim)).map((it) => ({ pool: "workers", ...it }));
    const earlier = { ...mended, rollout: { ...mended.rollout, startedAt: 0 } };
    assert.deepEqual(inOrder([earlier, broken]), [broken, earlier]);
  });

  const sequels: [string, (sim: Rollouts) => Promise<unknown>, string[]][] = [
    ["a revert", (sim) => sim.converge({ image: "a" }), ["revert b>a complete 1", "upgrade a>b held 1"]],
    [
      "a new revision",
      (sim) => (sim.remove("picky"), sim.converge({ image: "c" })),
      ["upgrade a>c complete 1", "upgrade a>b held 1"],
    ],
    ["an abort", (sim) => sim.request("abort").then(() => stored(sim, "undo")), ["upgrade a>b held 2"]],
    [
      "a resume that succeeds",
      async (sim) => {
        sim.remove("picky");
        await sim.request("resume");
        await sim.converge();
        assert.deepEqual(givenUp(await listed(sim)), []);
      },
      ["upgrade a>b complete 2"],
    ],
    [
      "a second attempt after a rollback",
      async (sim) => {
        await rollBack(sim);
        sim.remove("picky");
        await sim.request("resume");
        await sim.converge();
      },
      ["upgrade a>b complete 1", "upgrade a>b rolled-back 2"],
    ],
  ];
  for (const [what, act, expected] of sequels)
    it(`keeps a failure's cause through ${what}`, async () => {
      const sim = await failed();
      await act(sim);
      assert.deepEqual(await lines(sim), expected);
      assert.match((await listed(sim)).at(-1).failures[0].message, CAUSE);
    });

  it("gives status a failure that held nothing, after a repair and after a rollback", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.converge();
    let isFull = true;
    sim.faults.intercept("grow", () =>
      isFull && sim.images().includes("b") ? new UserError("over quota") : undefined,
    );
    assertFails(await sim.up({ image: "b" }), /over quota/);
    isFull = false;
    await repair(sim);
    assert.deepEqual(await lines(sim), ["repair >b complete 1", "upgrade a>b failed 1"]);
    const status = () => explainedStatusOf({ cluster: sim.cluster, pool: "workers" });
    assert.match((await status()).failure, /over quota/);
    await rollBack(sim);
    assert.match((await status()).journal.hold.reason, /over quota.*; rolled back by ann$/);
  });

  it("shows who paused a rollout, and why", async () => {
    const sim = simulate({ workloads: [web] });
    await sendRequest(sim.cluster, "workers", "pause", "ann", sim.clock.now(), "lunch");
    const { log } = await sim.up({ image: "b", settings: { pauseTimeoutMs: MINUTE } });
    assert.match(log.join(), /paused by ann: lunch/);
    assert.match((await listed(sim))[0].cause, /paused by ann: lunch/);
  });

  it("has the cause of a hold whose run was killed as it placed it", async () => {
    const sim = simulate({ workloads: [web, picky] });
    await killed(sim, "b", () => sim.state.records.get("pool-workers")?.data.journal.includes('"hold":{'));
    sim.remove("picky");
    await sim.converge({ image: "c" });
    const [, { failures, held }] = await listed(sim);
    assert.ok(held && CAUSE.test(failures[0].message));
  });

  it("tells a resize, and the rollback of a finished upgrade, and leaves out a run with nothing to do", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.converge();
    await sim.converge({ image: "b" });
    await sim.converge({ size: 4 });
    await rollBack(sim);
    assert.deepEqual(await lines(sim), ["resize >b complete 1", "upgrade a>b rolled-back 2"]);
    const [resize, upgrade] = await listed(sim);
    assert.deepEqual([resize.size, upgrade.failures, upgrade.held], [{ from: "3", to: "4" }, [], true]);
    assert.equal((await reports(sim))[0].timeline.runs.length, 2);
  });

  it("takes in the last run of a noderoll that kept no list", async () => {
    const sim = await failed();
    await sim.cluster.deleteRecord("rollouts-workers");
    await rollBack(sim);
    assert.deepEqual(await lines(sim), ["upgrade a>b rolled-back 2"]);
    const [{ rollout, timeline }] = await reports(sim);
    assert.ok(CAUSE.test(rollout.failures[0].message) && timeline.runs.length === 2);
  });

  it("begins anew where it is damaged, and is left alone where a later noderoll wrote it", async () => {
    const sim = simulate({ workloads: [web] });
    await sim.converge({ image: "b" });
    await sim.cluster.writeRecord("rollouts-workers", { rollouts: "{" });
    await sim.cluster.writeRecord("report-workers", { upgrade: "[]" });
    await assert.rejects(listed(sim), /rollouts-workers .* is not JSON/);
    assert.match((await sim.converge({ image: "c" })).log.join(), /history cannot be read, and begins anew/);
    assert.deepEqual(await lines(sim), ["upgrade b>c complete 1", "upgrade a>b complete 1"]);
    assert.equal(sim.state.records.get("rollouts-workers").data.damaged, "{");

    await sim.cluster.writeRecord("rollouts-workers", { rollouts: '{"format":2}' });
    await sim.converge({ image: "d" });
    assert.equal(sim.state.records.get("rollouts-workers").data.rollouts, '{"format":2}');
  });

  it("stops no rollout when the server refuses it", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.intercept("writeRecord", ({ args: [name] }) =>
      /^(rollouts|report)-/.test(name) ? new UserError("exceeded quota") : undefined,
    );
    await sim.converge({ image: "b" });
    const { log } = await sim.converge({ image: "c" });
    assert.equal(log.filter((line) => line.includes("history is incomplete: exceeded quota")).length, 1);
    assert.equal((await readHistory(sim.cluster, "workers")).revision, "c");
  });

  it("goes with its pool", async () => {
    const sim = await failed();
    await rollBack(sim);
    await sim.run((env) => forgetPool({ ...sim.pool().spec(), size: { kind: "adopted" } }, env));
    assert.deepEqual([...sim.state.records.values()], []);
  });
});

describe("the limits of a pool's history", () => {
  const rollout = (kind: Rollout["kind"], failure?: string): Rollout => ({
    ...{ kind, startedAt: 0, endedAt: 0, to: {}, reasons: [], outcome: "complete", runCount: 500 },
    cause: failure,
    failures: failure ? Array(50).fill({ at: 0, message: failure }) : [],
    runs: Array(500).fill({ by: failure, startedAt: 0, endedAt: 0, outcome: "failed" }),
  });

  it("let no repair push out an upgrade or a failure, and no upgrade a failed one", () => {
    const many = (it: Rollout) => Array<Rollout>(100).fill(it);
    const old = [rollout("repair", "first"), rollout("upgrade", "second")];
    const { rollouts } = JSON.parse(
      encodeRollouts([...many(rollout("repair")), ...many(rollout("upgrade")), ...old]),
    );
    assert.deepEqual(
      [rollouts.length, ...rollouts.slice(-2).map(({ cause }) => cause)],
      [42, "first", "second"],
    );
  });

  it("fit a ConfigMap, whatever the messages hold", () => {
    const long = "\u0001".repeat(10_000);
    const kinds = [rollout("repair", long), rollout("upgrade", long)];
    const text = encodeRollouts(Array(30).fill(kinds).flat());
    assert.ok(Buffer.byteLength(text) < 300_000);
    assert.deepEqual(
      JSON.parse(text).rollouts.map(({ kind }) => kind),
      ["repair", "upgrade"],
    );
  });

  it("fit both timelines into one ConfigMap, and count the rows that are left out", () => {
    const run = (n: number) => ({
      ...{ pool: "workers", revision: "b", startedAt: n, durationMs: 1, result: "running" as const },
      ...{ peakInstances: 1, podsEvicted: 1, workloads: [], waitedMs: {}, budgetWaitedMs: {} },
      nodes: Array.from({ length: 2000 }, (_, node) => ({
        name: `${"x".repeat(99)}-${n}-${node}`,
        zone: "a",
        steps: [],
      })),
    });
    const timeline = [1, 2].reduce((sofar, n) => joined(sofar, run(n), 0), joined(undefined, run(0), 0));
    const texts = [encodeTimeline(timeline, "upgrade"), encodeTimeline(timeline, "other")];
    const { nodes, omitted } = JSON.parse(texts[0]);
    assert.ok(texts.join().length < 460_000 && nodes.length + omitted.nodes === 6000);
  });
});
