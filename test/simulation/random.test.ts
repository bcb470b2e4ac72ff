import assert from "node:assert/strict";
import { messageOf } from "../../engine/domain/errors";
import { playSeed } from "./support/soak/play";

const SEEDS = 100;
const SEEDS_PER_TEST = 25;

describe("random stacks, settings, faults and crashes", () => {
  for (let from = 1; from <= SEEDS; from += SEEDS_PER_TEST) {
    it(`break no guarantee, and converge afterwards (seeds ${from} to ${from + SEEDS_PER_TEST - 1})`, async function () {
      this.timeout(600_000);
      for (let seed = from; seed < from + SEEDS_PER_TEST; seed++) {
        const { failure } = await playSeed(seed);
        if (failure) assert.fail(`see \`npm run soak -- --seed ${seed}\`\n${messageOf(failure.error)}`);
      }
    });
  }

  it("play the same way each time", async () => {
    const [first, second] = [await playSeed(2), await playSeed(2)];
    assert.match(first.sim.transcript.text(), /evict /);
    assert.equal(second.sim.transcript.text(), first.sim.transcript.text());
  });
});
