import assert from "node:assert/strict";
import { TransientError } from "../../engine/domain/errors";
import { simulate } from "./support";
import { callsOf, MINUTE, SECOND } from "./support/expect";

const throttled = new TransientError("describe: Rate exceeded");

/** The gaps between the reads in the 20 s after the first termination, the first `refusals` of which fail. */
async function gapsAfter(refusals: number): Promise<number[]> {
  const sim = simulate({ pollMs: 5 * SECOND, timings: { terminateMs: MINUTE } });
  const isEnding = () =>
    [...sim.pool().groups[0]!.instances.values()].some(({ state }) => state === "terminating");
  let left = refusals;
  sim.faults.intercept("describe", () => (isEnding() && left-- > 0 ? throttled : undefined), Infinity);
  const result = await sim.converge({ image: "b" });
  const since = callsOf(result, "terminate")[0]!.at;
  const reads = callsOf(result, "describe").flatMap(({ at }) =>
    at > since && at < since + 20 * SECOND ? at : [],
  );
  return reads.slice(1).map((at, index) => Math.floor((at - reads[index]!) / SECOND));
}

describe("a polled cloud that refuses reads while a machine shuts down", () => {
  it("is asked again no sooner than after any other failure", async () => {
    assert.deepEqual((await gapsAfter(4)).slice(0, 4), [2, 2, 2, 2]);
  });

  it("is read at its usual rate once it answers again", async () => {
    assert.deepEqual(await gapsAfter(1), [2, 5, 5, 5]);
  });
});

describe("a polled cloud that is slow to terminate a batch", () => {
  it("is read no more than once a second meanwhile", async () => {
    const pools = [{ size: 20, settings: { maxSurge: 20 } }];
    const sim = simulate({ pools, pollMs: 5 * SECOND, timings: { callMs: 400, terminateMs: MINUTE } });
    const result = await sim.converge({ image: "b" });
    const batch = callsOf(result, "terminate").slice(-15);
    const [from, to] = [batch[0]!.at, batch.at(-1)!.at];
    const reads = callsOf(result, "describe").filter(({ at }) => at > from && at < to);
    assert.equal(to - from, 14 * 400);
    assert.ok(reads.length <= 6, `${reads.length} reads`);
  });
});
