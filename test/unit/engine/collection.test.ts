import assert from "node:assert/strict";
import * as fc from "fast-check";
import { ChangeLog } from "../../../engine/domain/change-log";
import { Collection } from "../../../engine/domain/collection";
import { changedKeys, withChanges } from "../../../engine/domain/sharded-map";

type Row = { key: string; value: number };

const isAbove = ({ value }: Row, least: number) => value > least;
const remainderOf = ({ value }: Row) => String(value % 3);
const valueThenKey = ({ key, value }: Row) => `${value} ${key}`;
const sortedBy = (rows: Row[], keyOf: (row: Row) => string) =>
  rows.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);

/** Each step edits any earlier version, as the planner does when it is given an earlier status. */
const steps = fc.array(
  fc.record({
    from: fc.nat(3),
    edits: fc.uniqueArray(
      fc.tuple(fc.nat(300).map(String), fc.option(fc.nat(9), { nil: undefined, freq: 3 })),
      {
        selector: ([key]) => key,
        maxLength: 150,
        size: "max",
      },
    ),
    least: fc.constantFrom(4, 4, 4, 7),
    isRead: fc.boolean(),
  }),
  { minLength: 4, maxLength: 20, size: "max" },
);

describe("a collection", () => {
  it("filters, groups, sorts and compares as an array does, whichever version was read last", () => {
    const property = fc.property(steps, (all) => {
      const versions = [{ collection: Collection.empty<Row>(), model: new Map<string, Row>() }];
      for (const { from, edits, least, isRead } of all) {
        const base = versions[Math.min(from, versions.length - 1)];
        const rows = edits.map(
          ([key, value]) => [key, value === undefined ? value : { key, value }] as const,
        );
        const model = new Map([...new Map([...base.model, ...rows])].filter(([, row]) => row));
        const collection = base.collection.with(rows);
        versions.unshift({ collection, model });
        if (!isRead) continue;
        const expected = sortedBy([...model.values()], ({ key }) => key);
        const above = expected.filter((row) => isAbove(row, least));
        assert.deepEqual(
          [[...collection], collection.size, collection.first],
          [expected, model.size, expected[0]],
        );
        assert.deepEqual([...collection.keyedBy(valueThenKey)], sortedBy(expected, valueThenKey));
        assert.deepEqual(
          [...collection.where(isAbove, least).groupBy(remainderOf)].map((group) => group.toArray()),
          ["0", "1", "2"]
            .map((it) => above.filter((row) => remainderOf(row) === it))
            .filter((it) => it.length),
        );
        for (const earlier of versions) {
          const differences = [...new Set([...model.keys(), ...earlier.model.keys()])]
            .map((key) => ({ key, before: earlier.model.get(key), after: model.get(key) }))
            .filter(({ before, after }) => before !== after);
          const byKey = (changes) => sortedBy(changes, ({ key }) => key);
          assert.deepEqual(byKey(collection.changesSince(earlier.collection)), byKey(differences));
        }
      }
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("tests again only the values that have changed", () => {
    const tested: number[] = [];
    const isEven = (value: number) => tested.push(value) > 0 && value % 2 === 0;
    const many = Collection.empty<number>().with(upTo(5000).map((it) => [String(it), it]));
    assert.equal(many.where(isEven).size, 2500);
    tested.length = 0;
    const edited = many.with([["7", 8]]).with([["4000", undefined]]);
    assert.deepEqual([edited.where(isEven).size, tested], [2500, [8]]);
  });
});

describe("a change log", () => {
  it("gives each reader the keys since its own position", () => {
    const log = new ChangeLog();
    for (const key of ["a", "b", "c", "b"]) log.note(key);
    assert.deepEqual([log.since(1), log.since(log.position)], [new Set(["b", "c"]), new Set()]);
  });

  it("says so when it does not go back far enough", () => {
    const log = new ChangeLog();
    for (const index of upTo(100_000)) log.note(String(index));
    assert.deepEqual([log.since(undefined), log.since(0)], [undefined, undefined]);
    assert.deepEqual(log.since(99_998), new Set(["99998", "99999"]));
  });
});

describe("a sharded map", () => {
  it("tells which keys were added, changed and removed", () => {
    const before = withChanges(
      {},
      upTo(2000).map((it) => [`key-${it}`, it]),
    );
    const after = withChanges(before, [
      ["key-1", -1],
      ["key-2", undefined],
      ["key-3", 3],
      ["new", 0],
    ]);
    assert.deepEqual(changedKeys(before, after).sort(), ["key-1", "key-2", "new"]);
  });
});
