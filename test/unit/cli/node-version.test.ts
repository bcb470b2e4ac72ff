import assert from "node:assert/strict";
import { oldNodeWarning } from "../../../cli/node-version";

describe("the warning of an old Node.js", () => {
  it("names both versions, below the one that noderoll needs", () => {
    for (const old of ["20.20.2", "22.9.0", "22.18.1"])
      assert.match(oldNodeWarning(old, ">=22.19") ?? "", new RegExp(`${old}.*22\\.19 or later`));
  });

  it("is absent from that version on", () => {
    for (const fine of ["22.19.0", "22.100.0", "24.0.0"])
      assert.equal(oldNodeWarning(fine, ">=22.19"), undefined);
  });
});
