// Hooks run only so many at once, and only for as long as the rollout waits for them.
import assert from "node:assert/strict";
import { DEFAULT_CONCURRENT_HOOKS } from "../../engine/domain/settings";
import { simulate } from "./support";
import { assertFails, callsOf, MINUTE, SECOND } from "./support/expect";

const web = { name: "web", replicas: 3 };
const hook = { command: ["check"], timeoutMs: 30 * MINUTE };
const HANGS = { ms: Infinity };

/** The drain of a surge node that is given back runs hooks too, and those pass. */
function hangsOnce() {
  let calls = 0;
  return () => (calls++ === 0 ? HANGS : undefined);
}

describe("a hook", () => {
  for (const [maxConcurrentHooks, most] of [
    [undefined, DEFAULT_CONCURRENT_HOOKS],
    [3, 3],
  ]) {
    it(`is one of ${most} at most, and its time in the queue does not count`, async () => {
      const sim = simulate({ pools: [{ size: 24, empty: true }] });
      let seen = 0;
      sim.faults.hook = () => {
        seen = Math.max(seen, sim.hooks.running.size + 1);
        return { ms: 50 * SECOND };
      };
      const hooks = { afterJoin: { ...hook, timeoutMs: MINUTE } };
      const result = await sim.converge({ settings: { hooks, maxConcurrentHooks } });
      assert.deepEqual([seen, callsOf(result, "runHook").length], [most, 24]);
    });
  }

  it("ends at its timeout", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.hook = hangsOnce();
    const result = await sim.up({ image: "b", settings: { hooks: { beforeDrain: hook } } });
    assertFails(result, /gave up after 30m of waiting for the beforeDrain hook/);
    assert.deepEqual([sim.hooks.running.size, sim.evictions()], [0, 0]);
    assert.ok(result.seconds < 32 * 60);
  });

  it("shows the words of its last whole attempt when the next is cut short", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.hook = () => ({ ms: 20 * MINUTE, error: "replica lag is 40 s" });
    assertFails(
      await sim.up({ image: "b", settings: { hooks: { beforeDrain: hook } } }),
      /replica lag is 40 s/,
    );
  });

  for (const name of ["afterJoin", "beforeDrain", "beforeTerminate"]) {
    it(`ends soon after an abort (${name})`, async () => {
      const sim = simulate({ workloads: [web] });
      sim.faults.hook = hangsOnce();
      sim.at(5 * MINUTE, () => sim.request("abort"));
      const result = await sim.up({ image: "b", settings: { hooks: { [name]: hook } } });
      assertFails(result, /aborted by operator/);
      assert.equal(sim.hooks.running.size, 0);
      assert.ok(result.seconds < 8 * 60);
    });
  }

  it("ends when its node is gone, while the run goes on", async () => {
    const sim = simulate({ workloads: [web] });
    const nodes = () => [...sim.hooks.running].map(({ call }) => call.node);
    const seen = [];
    sim.faults.hook = ({ node }) => (node === "workers-a-4" ? HANGS : undefined);
    sim.at(5 * MINUTE, () => {
      seen.push(nodes());
      sim.faults.reclaim("workers-a-4");
      sim.at(10 * SECOND, () => seen.push(nodes()));
    });
    await sim.converge({ image: "b", settings: { hooks: { afterJoin: hook } } });
    assert.deepEqual(seen, [["workers-a-4"], []]);
  });
});
