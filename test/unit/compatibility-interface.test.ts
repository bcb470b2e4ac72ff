import assert from "node:assert/strict";
import { lost, readFixture, releases } from "../support/compatibility/fixtures";
import { INTERFACE } from "../support/compatibility/interface";

for (const [part, read] of Object.entries(INTERFACE)) {
  describe(`today's ${part}`, function () {
    this.timeout(180_000);
    let today: string[];
    before(async () => (today = await read()));

    for (const release of releases()) {
      const released: string[] | undefined = JSON.parse(readFixture(release, "interface"))[part];
      if (released)
        it(`include those of release ${release}`, () => assert.deepEqual(lost(released, today), []));
    }
  });
}
