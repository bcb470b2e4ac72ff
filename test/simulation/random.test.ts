import assert from "node:assert/strict";
import { messageOf } from "../../engine/domain/errors";
import { checkSeed } from "./support/play";

const SEEDS = 300;
const SEEDS_PER_TEST = 50;

describe("random clusters, settings, faults and crashes", () => {
  for (let from = 1; from <= SEEDS; from += SEEDS_PER_TEST) {
    it(`break no invariant, and converge afterwards (seeds ${from} to ${from + SEEDS_PER_TEST - 1})`, async function () {
      this.timeout(600_000);
      for (let seed = from; seed < from + SEEDS_PER_TEST; seed++) {
        const failure = await checkSeed(seed);
        if (failure) assert.fail(`see \`npm run soak -- --seed ${seed}\`\n${messageOf(failure.error)}`);
      }
    });
  }
});
