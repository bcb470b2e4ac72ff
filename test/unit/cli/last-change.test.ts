import assert from "node:assert/strict";
import { reachedByLastChange } from "../../../cli/rollback/last-change";
import { describeMove } from "../../../cli/rollback/text";
import { readJournal } from "../../../engine";
import { simulate } from "../../simulation/support";

describe("the pools that the last change reached", () => {
  const NAMES = ["a", "b", "c"];

  /** A stack of three pools, after a run for each entry. An entry gives the change's id and the images that its run reaches. */
  async function after(...runs: [change: string, images: Record<string, string>][]) {
    const sim = simulate({ pools: NAMES.map((name) => ({ name, size: 1, image: "1" })) });
    sim.faults.neverJoins("bad");
    for (const [change, images] of runs)
      for (const [pool, image] of Object.entries(images)) await sim.up({ pool, image, options: { change } });
    const pools = await Promise.all(
      NAMES.map(async (name) => ({ name, journal: await readJournal(sim.cluster, name) })),
    );
    return reachedByLastChange(pools.filter(({ journal }) => journal))?.map(({ name }) => name);
  }
  const first: [string, Record<string, string>] = ["first", { a: "2", b: "2", c: "2" }];

  it("are all that it finished in", async () => assert.deepEqual(await after(first), NAMES));

  it("end at the pool in which it failed", async () =>
    assert.deepEqual(await after(first, ["second", { a: "3", b: "bad" }]), ["a", "b"]));

  it("include those of its earlier runs", async () =>
    assert.deepEqual(await after(first, ["second", { a: "3" }], ["second", { a: "3", b: "3", c: "2" }]), [
      "a",
      "b",
    ]));

  it("leave out a pool that made the same upgrade in an earlier change", async () =>
    assert.deepEqual(await after(first, ["second", { a: "3" }], ["third", { a: "3", b: "3" }]), ["b"]));

  it("leave out a pool that a reverted config reached the first time", async () =>
    assert.deepEqual(await after(first, ["second", { b: "3" }], ["first", { a: "2", b: "2" }]), ["b"]));

  it("are none of an earlier change, once a deleted journal is stored again", async () => {
    const sim = simulate({ pools: [{ name: "a" }, { name: "b" }] });
    await sim.converge({ pool: "a", image: "2", options: { change: "first" } });
    await sim.converge({ pool: "b", image: "2", options: { change: "second" } });
    sim.faults.people.deleteRecords(sim.pool("b"));
    await sim.converge({ pool: "b", options: { change: "second" } });
    const pools = await Promise.all(
      ["a", "b"].map(async (name) => ({ name, journal: await readJournal(sim.cluster, name) })),
    );
    assert.deepEqual(
      reachedByLastChange(pools)?.map(({ name }) => name),
      ["b"],
    );
  });

  const release = (kubelet: string) => ({ revision: kubelet, tuple: { kubelet, kubeProxy: kubelet } });
  const pool = (name: string, from: string, to: string, date: number, rest = {}) => ({
    name,
    date,
    journal: { previous: release(from), release: release(to), completed: to, ...rest },
  });
  const namesOf = (...pools: object[]) => reachedByLastChange(pools as never)?.map(({ name }) => name);
  const rolling = { completed: "1.33.0", run: { revision: "1.34.0" } };

  it("are those of a change that is being tried again, although another came since", () => {
    const retried = pool("a", "1.33.0", "1.34.0", 1, { ...rolling, change: { id: "old", at: 1 } });
    assert.deepEqual(namesOf(retried, pool("b", "1.32.0", "1.33.0", 2, { change: { id: "new", at: 2 } })), [
      "a",
    ]);
  });

  describe("by the journals of release 0.1.0", () => {
    const failed = pool("a", "1.33.0", "1.34.0", 9, { completed: "1.33.0", hold: { revision: "1.34.0" } });

    it("are those that are rolling", () =>
      assert.deepEqual(namesOf(pool("a", "1.33.0", "1.34.0", 1), pool("b", "1.33.0", "1.34.0", 2, rolling)), [
        "b",
      ]));

    it("leave out a pool that still runs what the failed one has left", () =>
      assert.deepEqual(namesOf(failed, pool("b", "1.32.0", "1.33.0", 1)), ["a"]));

    it("are not guessed where another pool made the same upgrade, or has rolled since", () => {
      assert.equal(namesOf(failed, pool("b", "1.33.0", "1.34.0", 1)), undefined);
      assert.equal(namesOf(failed, pool("b", "1.32.0", "1.33.0", 10)), undefined);
    });
  });
});

describe("a rollback's description", () => {
  const release = (revision: string, tuple?: object) => ({ revision, tuple, templates: {} }) as never;
  const tuple = { kubelet: "1.34.3", kubeProxy: "1.34.3" };

  it("names each version that changes, also one that only one side has", () =>
    assert.equal(
      describeMove(release("b", { ...tuple, image: "new" }), release("a", { ...tuple, kubelet: "1.33.4" })),
      "kubelet 1.34.3 -> 1.33.4, image new -> unspecified (revision b -> a)",
    ));

  it("says so where no version changes", () =>
    assert.match(describeMove(release("b", tuple), release("a", tuple)), /^kubelet 1.34.3 as before/));
});
