// Checks that compare: alerts with those of the start, and new nodes with old ones.
import assert from "node:assert/strict";
import { readJournal } from "../../engine";
import type { Reading } from "../../engine/domain/readings";
import type { RolloutCheck } from "../../engine/domain/settings";
import { simulate } from "./support";
import type { Rollouts } from "./support";
import { drainedOld, hasMoved, holdOf, inTurn, OLD, oldLeft, pool } from "./support/checked-pool";
import { BAD, ERROR_RATE, GOOD, NO_DATA, rate } from "./support/checks";
import { assertFails, callsOf, cordons, MINUTE, SECOND } from "./support/expect";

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
