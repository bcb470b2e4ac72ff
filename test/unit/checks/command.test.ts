import assert from "node:assert/strict";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { secretVariablesIn } from "../../../drivers/checks";
import { manyNodes, readerOf } from "./support";

describe("a check that is a command", () => {
  const { judged, probe } = readerOf();

  const rows: [command: string | string[], expected: RegExp][] = [
    ["true", /^pass: passed$/],
    [["echo", "$HOME; fine"], /^pass: \$HOME; fine$/],
    ["echo 12 errors; exit 1", /^fail: sh exited with 1: 12 errors$/],
    ["echo no route >&2; exit 2", /^unknown: sh exited with 2: no route$/],
    ["true; no-such-program", /^unknown: sh exited with 127/],
    ["kill -9 $$", /^unknown: sh was ended by SIGKILL$/],
    [["no-such-program"], /^unknown: no-such-program is not on the PATH$/],
  ];
  for (const [command, expected] of rows)
    it(`judges ${JSON.stringify(command)}`, async () => assert.match(await judged({ command }), expected));

  it("is unknown at its timeout, whatever it then exits with", async () => {
    const command = "trap 'exit 1' TERM; sleep 3600 & wait";
    assert.equal(await judged({ command, timeout: "300ms" }), "unknown: no answer within 0.3s");
  });

  it("is told of the rollout", async () => {
    const command =
      'echo "$NODEROLL_CHECK $NODEROLL_POOL $NODEROLL_REVISION [$NODEROLL_OLD_NODES] [$NODEROLL_NEW_NODES]"';
    assert.equal(await judged({ command }, { oldNodes: ["a", "b"] }), "pass: it workers r2 [a b] []");
  });

  it("gets both lists as files when they are long, which go afterwards", async () => {
    const command =
      'for it in "$NODEROLL_OLD_NODES" "$NODEROLL_NEW_NODES"; do wc -l <"${it#@}"; done; echo "$it"';
    const result = await judged({ command }, { oldNodes: manyNodes(5000), newNodes: ["new"] });
    const [, file] = /^pass: 5000 1 @(.+)$/.exec(result) ?? assert.fail(result);
    assert.equal(existsSync(file!), false);
  });

  it("has its tokens masked", async () => {
    process.env.NODEROLL_TEST_API_TOKEN = "0123456789abcdef".repeat(20);
    try {
      const result = await judged({ command: 'set -x; test "$NODEROLL_TEST_API_TOKEN" = x' });
      assert.equal(result, "fail: sh exited with 1: + test *** = x");
    } finally {
      delete process.env.NODEROLL_TEST_API_TOKEN;
    }
  });

  it("has a variable masked that the pool's settings name, whatever it is called", async () => {
    process.env.NODEROLL_TEST_PROM = "0123456789abcdef";
    try {
      const settings = { checks: [{ source: { config: { tokenEnv: "NODEROLL_TEST_PROM" } } }] };
      const reader = readerOf({ secretVariables: secretVariablesIn(settings) });
      assert.equal(await reader.judged({ command: "echo $NODEROLL_TEST_PROM" }), "pass: ***");
    } finally {
      delete process.env.NODEROLL_TEST_PROM;
    }
  });

  it("is only looked for by preflight", async () => {
    const dir = mkdtempSync(join(tmpdir(), "noderoll-check-test-"));
    try {
      assert.deepEqual(await probe({ command: ["touch", join(dir, "ran")] }), { kind: "not-run" });
      assert.equal(existsSync(join(dir, "ran")), false);
      assert.equal((await probe({ command: [join(dir, "gone.sh")] })).kind, "cannot-run");
    } finally {
      rmSync(dir, { recursive: true });
    }
  });
});
