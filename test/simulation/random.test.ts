import assert from "node:assert/strict";
import { messageOf } from "../../engine/domain/errors";
import found from "../fixtures/soak-cases.json";
import type { Case } from "./support/soak/cases";
import { playCase, playSeed } from "./support/soak/play";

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

// Whole cases, since a seed gives another case once the generator changes.
describe("cases that the soak has found", () => {
  for (const [title, each] of Object.entries(found)) {
    it(title, async () => {
      const { failure } = await playCase(each as Case);
      if (failure) assert.fail(messageOf(failure.error));
    });
  }
});
