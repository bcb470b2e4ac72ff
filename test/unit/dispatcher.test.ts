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

describe("the evictions of one pass", () => {
  it("go one at a time under each budget, and side by side otherwise", async () => {
    const log = [];
    async function carryOut({ pod }) {
      log.push(`+${pod.uid}`);
      await new Promise(setImmediate);
      log.push(`-${pod.uid}`);
    }
    const evict = (uid, name) => ({ kind: "evict", pod: { uid }, budget: name && { namespace: "n", name } });
    const dispatcher = new Dispatcher(
      { clock: { now: () => 0 }, cloud: {} },
      { prepare() {}, carryOut },
      () => {},
    );
    await dispatcher.dispatch([
      evict("a1", "a"),
      evict("a2", "a"),
      evict("b1", "b"),
      evict("c1"),
      evict("c2"),
    ]);
    assert.deepEqual(log.slice(0, 5), ["+a1", "+b1", "+c1", "+c2", "-a1"]);
    assert.equal(log.at(-1), "-a2");
  });
});
