import assert from "node:assert/strict";
import { sandboxCommand } from "../../../cli/sandbox-command";

describe("the sandbox command in a hint", () => {
  it("is written the way that noderoll was started", () => {
    assert.deepEqual(
      ["start", "sandbox", "npx", undefined].map((event) => sandboxCommand({ npm_lifecycle_event: event })),
      ["npm run -s sandbox --", "npm run -s sandbox --", "npx noderoll sandbox", "noderoll sandbox"],
    );
  });
});
