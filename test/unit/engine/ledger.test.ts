import assert from "node:assert/strict";
import { declaredBounds, reconcile } from "../../../engine/domain/ledger";
import type { Ledger } from "../../../engine/domain/records/journal";
import type { PoolSpec } from "../../../engine/domain/spec";

const ANY_SIZE = { min: 0, max: Infinity };
const read = (desired: number, live = desired, readAt = 0, staleMs = 0) => ({
  desired,
  live,
  readAt,
  staleMs,
});
/** Five machines and our surge of two, of which `count` have not launched. */
const surging = (count = 0): Ledger => ({ base: 5, expected: 7, unlaunched: { count, foreign: 0 } });

describe("a group's ledger", () => {
  const rows: [what: string, known: Ledger | undefined, desired: number, live: number, base: number][] = [
    ["takes the first size that it reads for the base", undefined, 5, 5, 5],
    ["keeps our surge out of the base", surging(), 7, 7, 5],
    ["adds to the base what somebody adds", surging(), 10, 7, 8],
    ["takes a small fall from our surge", surging(), 6, 6, 5],
    ["takes the rest of a large fall from the base", surging(), 4, 4, 4],
    ["keeps the base when an autoscaler cancels our launch", surging(2), 5, 5, 5],
    [
      "keeps the base when the launch that it cancels was to replace a node",
      { base: 5, expected: 5, unlaunched: { count: 1, foreign: 0 } },
      4,
      4,
      5,
    ],
    [
      "lowers the base when an autoscaler cancels its own launch",
      { base: 6, expected: 8, unlaunched: { count: 1, foreign: 1 } },
      7,
      7,
      5,
    ],
    [
      "keeps the base when our own write never landed",
      { ...surging(2), doubt: { from: 5, since: 0 } },
      5,
      5,
      5,
    ],
    [
      "keeps the base when only some of our terminations landed",
      { base: 5, expected: 5, doubt: { from: 8, since: 0 } },
      6,
      6,
      5,
    ],
  ];
  for (const [what, known, desired, live, base] of rows) {
    it(what, () => {
      const ledger = reconcile(known, read(desired, live), ANY_SIZE);
      assert.deepEqual([ledger.base, ledger.expected, ledger.doubt], [base, desired, undefined]);
    });
  }

  it("believes a surprise only once it has outlasted stale reads", () => {
    const doubting = reconcile(surging(), read(9, 7, 100, 30), ANY_SIZE);
    assert.deepEqual(doubting, { ...surging(), doubt: { from: 7, since: 100 } });
    assert.deepEqual(reconcile(doubting, read(9, 7, 129, 30), ANY_SIZE), doubting);
    assert.equal(reconcile(doubting, read(9, 7, 130, 30), ANY_SIZE).base, 7);
    assert.deepEqual(reconcile(doubting, read(7, 7, 110, 30), ANY_SIZE), { ...surging(), doubt: undefined });
  });

  it("tells whose the launches are that the cloud owes", () => {
    assert.deepEqual(reconcile(surging(2), read(10, 5), ANY_SIZE).unlaunched, { count: 5, foreign: 3 });
  });

  it("keeps the base within the config's bounds", () => {
    assert.equal(reconcile(surging(), read(20), { min: 3, max: 6 }).base, 6);
    assert.equal(reconcile(surging(), read(1), { min: 3, max: 6 }).base, 3);
  });
});

describe("the bounds that a config gives a group", () => {
  const boundsOf = (size: PoolSpec["size"], id: string, retiring = false) =>
    declaredBounds({ size, groups: [{ id: "a" }, { id: "b" }] } as unknown as PoolSpec, { id, retiring });

  it("are its share of the pool's, with the remainder going to the first", () => {
    const range = { kind: "range", min: 3, max: 8 } as const;
    assert.deepEqual(boundsOf(range, "a"), { min: 2, max: 4 });
    assert.deepEqual(boundsOf(range, "b"), { min: 1, max: 4 });
    assert.deepEqual(boundsOf({ kind: "fixed", size: 5 }, "a"), { min: 3, max: 3 });
  });

  it("are none for an adopted group, and zero for one that has left the config", () => {
    assert.equal(boundsOf({ kind: "adopted" }, "a"), undefined);
    assert.deepEqual(boundsOf({ kind: "fixed", size: 5 }, "c", true), { min: 0, max: 0 });
  });
});
