import assert from "node:assert/strict";
import { Collection } from "../../../engine/domain/collection";
import type { PlanInput } from "../../../engine/domain/goal";
import { Memo } from "../../../engine/domain/memo";
import type { ObservedMachine } from "../../../engine/domain/snapshot";
import { NEXT_PASS, perMachine } from "../../../engine/machines/per-machine";
import { mock } from "node:test";
import TinyQueue from "tinyqueue";

/** Each call is a pass over one machine. `changed`: it is not as it was in the last one. */
function passes(changesAt: number) {
  const [cluster, status] = [{ memo: new Memo() }, { machines: {} }];
  let machines = Collection.empty<ObservedMachine>();
  return (compute: () => number, changed = false) => {
    if (changed) machines = machines.with([["a", { key: "a" } as ObservedMachine]]);
    const input = { snapshot: { cluster, now: 0 }, status } as PlanInput;
    return perMachine(machines, { name: "test", inputs: [], compute, changesAt: () => changesAt }, input)
      .first;
  };
}

describe("a result for each machine", () => {
  afterEach(() => mock.restoreAll());

  it("is queued once for its expiry, however often its machine changes", () => {
    const push = mock.method(TinyQueue.prototype, "push");
    const pass = passes(1000);
    for (let count = 0; count < 10; count++)
      assert.equal(
        pass(() => count, true),
        count,
      );
    assert.equal(push.mock.callCount(), 1);
  });

  it("is worked out again after a pass that threw", () => {
    const pass = passes(NEXT_PASS);
    pass(() => 1, true);
    assert.throws(() => pass(() => assert.fail("broken")), /broken/);
    assert.equal(
      pass(() => 3),
      3,
    );
  });
});
