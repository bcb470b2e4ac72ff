import assert from "node:assert/strict";
import { ConflictError, TransientError } from "../../engine/domain/errors";
import { Dispatcher } from "../../engine/executor/dispatcher";

/** What the user is told after each of four attempts to mark a node. */
async function waitsAfter(error: Error) {
  let now = 0;
  const env = { clock: { now: () => now }, cluster: { patchNode: () => Promise.reject(error) } };
  const dispatcher = new Dispatcher({ env, lease: { fence() {} } }, () => {});
  const actions = [{ kind: "mark", node: { name: "a" }, change: {}, why: "" }];
  const told = [];
  for (; told.length < 4; now += 60_000) {
    await dispatcher.dispatch(actions);
    const [wait] = dispatcher.explain(actions, []);
    told.push(wait?.limit && wait.what);
  }
  return told;
}

describe("a write that fails", () => {
  const wait = "a call to go through (mark a): refused";

  it("is named at once, with a deadline", async () => {
    assert.deepEqual(await waitsAfter(new TransientError("refused")), [wait, wait, wait, wait]);
  });

  it("is named only from the third race that it loses", async () => {
    assert.deepEqual(await waitsAfter(new ConflictError("refused")), [undefined, undefined, wait, wait]);
  });
});
