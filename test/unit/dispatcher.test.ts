import assert from "node:assert/strict";
import { Dispatcher } from "../../engine/actuate/dispatcher";
import { ConflictError, TransientError } from "../../engine/domain/errors";

/** What the planner is told after each of four attempts to patch a node. */
async function messagesAfter(error: Error) {
  let now = 0;
  const writer = { prepare() {}, carryOut: () => Promise.reject(error) };
  const dispatcher = new Dispatcher({ clock: { now: () => now } }, writer, () => {});
  const told = [];
  for (; told.length < 4; now += 60_000) {
    await dispatcher.dispatch([{ kind: "patch-node", node: { name: "a" }, change: {} }]);
    told.push(dispatcher.failingCalls.get("patch-node a"));
  }
  return told;
}

describe("a write that fails", () => {
  it("is named at once", async () => {
    assert.deepEqual(await messagesAfter(new TransientError("no")), ["no", "no", "no", "no"]);
  });

  it("is named only from the third race that it loses", async () => {
    assert.deepEqual(await messagesAfter(new ConflictError("no")), [undefined, undefined, "no", "no"]);
  });
});

describe("the evictions of loose pods in one pass", () => {
  /** A pod's budget is the first letter of its UID, unless that is `x`. */
  async function logOf(uids: string[], error?: Error) {
    const log = [];
    async function carryOut({ pod }) {
      log.push(`+${pod.uid}`);
      await new Promise(setImmediate);
      log.push(`-${pod.uid}`);
      if (error) throw error;
    }
    const budgetOf = ([name]: string) => (name === "x" ? undefined : { namespace: "n", name });
    const env = { clock: { now: () => 0 }, cloud: {} };
    await new Dispatcher(env, { prepare() {}, carryOut }, () => {}).dispatch(
      uids.map((uid) => ({ kind: "evict", pod: { uid, handover: {} }, budget: budgetOf(uid) })),
    );
    return log;
  }

  it("go one at a time under each budget, and side by side otherwise", async () => {
    const log = await logOf(["a1", "a2", "b1", "x1", "x2"]);
    assert.deepEqual([log.slice(0, 5), log.at(-1)], [["+a1", "+b1", "+x1", "+x2", "-a1"], "-a2"]);
  });

  it("go together once one has failed", async () => {
    const log = await logOf(["a1", "a2", "a3"], new TransientError("timeout"));
    assert.deepEqual(log, ["+a1", "-a1", "+a2", "+a3", "-a2", "-a3"]);
  });
});

describe("the evictions under one budget", () => {
  /** Each call of what it returns is one pass. */
  function evictor(now, carryOut) {
    const dispatcher = new Dispatcher({ clock: { now }, cloud: {} }, { prepare() {}, carryOut }, () => {});
    const budget = { namespace: "n", name: "a" };
    return (uids) => dispatcher.dispatch(uids.map((uid) => ({ kind: "evict", pod: { uid }, budget })));
  }

  it("keep their order where one is asked for again and again, and does not fail", async () => {
    let [now, turns] = [0, 0];
    const carryOut = async ({ pod }) => void (turns += Number(pod.uid === 0));
    const evict = evictor(() => now, carryOut);
    for (let pass = 0; pass < 10; pass++, now += 60_000) {
      const uids = [0, ...Array.from({ length: 8 }, (_, at) => `${pass}-${at}`)];
      await evict(uids);
    }
    assert.equal(turns, 10);
  });

  for (const refused of [0, 9])
    it(`all get their turn while new ones keep coming and ${refused} are refused slowly`, async () => {
      let now = 0;
      const left = new Set(Array.from({ length: 20 }, (_, at) => at));
      const tried = new Set();
      async function carryOut({ pod: { uid } }) {
        now += 6000;
        const failsOnce = uid === 10 && !tried.has(uid);
        tried.add(uid);
        if (uid < refused || failsOnce) throw new TransientError("no");
        left.delete(uid);
      }
      const evict = evictor(() => now, carryOut);
      for (let pass = 0; pass < 30; pass++, now += 6000) {
        for (let at = 0; at < 8; at++) left.add(20 + 8 * pass + at);
        await evict([...left]);
      }
      assert.equal([...left].filter((uid) => uid < 20).length, refused);
    });
});
