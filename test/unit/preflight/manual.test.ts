import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const ROOT = join(__dirname, "..", "..", "..");

describe("the preflight page", () => {
  it("explains every code that preflight can give", () => {
    const folder = join(ROOT, "engine", "preflight");
    const source = readdirSync(folder).map((file) => readFileSync(join(folder, file), "utf8"));
    const given = /(?:code: |(?:finding|refuse|report|warn)\(\s*(?:context,\s*)?)"([a-z-]+)"/g;
    const codes = [...source.join().matchAll(given)].map(([, code]) => code);
    assert.ok(codes.length > 30);
    const page = ["preflight.md", "control-plane.md"]
      .map((it) => readFileSync(join(ROOT, "docs", it), "utf8"))
      .join();
    assert.deepEqual(
      codes.filter((code) => !page.includes(`| \`${code}\``)),
      [],
    );
  });
});
