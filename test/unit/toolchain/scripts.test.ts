import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { buildIfStale } from "../../../scripts/build";
import { installDependencies } from "../../../scripts/dependencies";

describe("the scripts behind npm's commands", () => {
  let dir: string;
  beforeEach(() => (dir = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "noderoll-scripts-")))));
  afterEach(() => fs.rmSync(dir, { recursive: true, force: true }));

  function write(files: Record<string, string>) {
    for (const [name, text] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
      fs.writeFileSync(path.join(dir, name), text);
    }
  }

  function runChecks(...args: string[]) {
    const script = path.resolve(__dirname, "../../../scripts/test.js");
    const { status, stdout } = spawnSync(process.execPath, [script, ...args], { cwd: dir, encoding: "utf8" });
    return { status, lines: stdout.trimEnd().split("\n") };
  }

  function check(...args: string[]) {
    const { status, lines } = runChecks(...args);
    return [status, lines.at(-1)];
  }

  it("counts failed tests, and files that end before their tests do, as failures", () => {
    write({
      "test/extended/mixed.test.ts": "it('a', () => {}); it.skip('b'); it('c', () => { throw new Error() });",
      "test/extended/quits.test.ts": "it('d', () => process.reallyExit(0));",
    });
    assert.deepEqual(check("extended"), [1, "1 passed, 2 failed, 1 skipped"]);
  });

  it("ends with each failed test and its cause, in one short line", () => {
    const message = "'it began\\n' + 'x'.repeat(5000) + '\\nit ended'";
    write({ "test/extended/loud.test.ts": `\nit('drains', () => { throw new Error(${message}) });` });
    assert.match(
      runChecks("extended").lines.at(-2)!,
      /^FAILED: test\/extended\/loud.test.ts: drains: line 2: it began x{291} \.\.\. x{291} it ended$/,
    );
  });

  it("counts a failed lint as a failure", () => {
    write({ "ugly.js": "let   a=1" });
    assert.deepEqual(check("standard", "prettier"), [1, "0 passed, 1 failed"]);
  });

  it("rebuilds what changed, and drops the output of a deleted source", () => {
    write({ "tsconfig.json": '{"include":["src"]}', "src/a.ts": "export const a = 1", "src/b.ts": "" });
    buildIfStale(dir);
    write({ "src/a.ts": "export const a: number = 1234" });
    fs.rmSync(path.join(dir, "src/b.ts"));
    buildIfStale(dir);
    assert.deepEqual(fs.readdirSync(path.join(dir, "dist/src")), ["a.js"]);
    assert.match(fs.readFileSync(path.join(dir, "dist/src/a.js"), "utf8"), /a = 1234/);
  });

  it("rebuilds when the build script has changed", () => {
    write({ "tsconfig.json": '{"include":["src"]}', "src/a.ts": "export const a = 1" });
    buildIfStale(dir);
    write({ "dist/src/a.js": "", "scripts/build.js": "// changed" });
    buildIfStale(dir);
    assert.match(fs.readFileSync(path.join(dir, "dist/src/a.js"), "utf8"), /a = 1/);
  });

  it("leaves a linked node_modules alone", async () => {
    write({ "shared/keep": "" });
    fs.symlinkSync("shared", path.join(dir, "node_modules"));
    await installDependencies(dir);
    assert.deepEqual(fs.readdirSync(path.join(dir, "node_modules")), ["keep"]);
  });
});
