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
