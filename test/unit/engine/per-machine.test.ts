import assert from "node:assert/strict";
import { mock } from "node:test";
import TinyQueue from "tinyqueue";
import { Collection } from "../../../engine/domain/collection";
import type { PlanInput } from "../../../engine/domain/goal";
import { Memo } from "../../../engine/domain/memo";
import type { ObservedMachine } from "../../../engine/domain/snapshot";
import { NEXT_PASS, perMachine } from "../../../engine/machines/per-machine";

/** Each call is a pass over one machine, whose result is its own expiry. `changed`: since the last pass. */
function passes() {
  const [cluster, status] = [{ memo: new Memo() }, { machines: {} }];
  let machines = Collection.empty<ObservedMachine>();
  return (compute: () => number, { changed = false, now = 0 } = {}) => {
    if (changed) machines = machines.with([["a", { key: "a" } as ObservedMachine]]);
    const input = { snapshot: { cluster, now }, status } as PlanInput;
    return perMachine(machines, { name: "test", inputs: [], compute, changesAt: (at) => at }, input).first;
  };
}

describe("a result for each machine", () => {
  afterEach(() => mock.restoreAll());

  it("is queued once for its expiry, however often its machine changes", () => {
    const push = mock.method(TinyQueue.prototype, "push");
    const pass = passes();
    for (let count = 0; count < 10; count++) pass(() => 1000, { changed: true });
    assert.equal(push.mock.callCount(), 1);
  });

  it("is worked out again at an expiry that has moved, and no sooner", () => {
    const pass = passes();
    pass(() => 2000, { changed: true });
    pass(() => 1000, { changed: true });
    const results = [999, 1000].map((now) => pass(() => Infinity, { now }));
    assert.deepEqual(results, [1000, Infinity]);
  });

  it("is worked out again after a pass that threw", () => {
    const pass = passes();
    pass(() => NEXT_PASS, { changed: true });
    assert.throws(() => pass(() => assert.fail("broken")), /broken/);
    const result = pass(() => 3);
    assert.equal(result, 3);
  });
});
