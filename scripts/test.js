// Runs the checks side by side, each test file in a process of its own, and ends with the totals.
// Arguments after the suite's name keep only the checks whose name contains one of them.
"use strict";
const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { default: pLimit } = require("p-limit");
const { filesIn } = require("./build");

const DEADLINE_MINUTES = 20;
const root = process.cwd();
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "noderoll-test-"));
const bin = (name) => path.join(path.dirname(__dirname), "node_modules", ".bin", name);

const linters = [
  { name: "tsc", args: [bin("tsc"), "--noEmit"] },
  { name: "eslint", args: [bin("eslint"), "--max-warnings=0", "."] },
  { name: "prettier", args: [bin("prettier"), "--check", "."] },
];

function testsIn(folder) {
  return filesIn(root, folder)
    .filter((name) => name.endsWith(".test.ts"))
    .map((name) => {
      const counts = path.join(scratch, encodeURIComponent(name));
      const reporter = ["--reporter", path.join(__dirname, "test-reporter.js"), "-O", `counts=${counts}`];
      return { name, counts, args: [bin("mocha"), "--exit", "--forbid-only", ...reporter, name] };
    });
}

const LONGEST = [
  "aws-adoption",
  "package",
  "compatibility-states",
  "fleet",
  "control-plane",
  "crash-matrix",
  "rehearse",
  "pulumi-reshaping",
  "stack-controls",
  "simulated-crashes",
  "stages",
];
const isLong = ({ name }) => LONGEST.includes(path.basename(name, ".test.ts"));

// The slow ones start first, so that the quick ones fill the gaps at the end.
const suites = {
  standard: () => [
    ...testsIn("test/sandbox"),
    ...linters,
    ...testsIn("test/simulation"),
    ...testsIn("test/unit"),
  ],
  extended: () => testsIn("test/extended").sort((a, b) => isLong(b) - isLong(a)),
};

// These take minutes to run real kubelets, so they start at once, and go one after the other.
const hasRealNodes = ({ name }) => /\breal-(nodes|systemd)\.test\.ts$/.test(name);

const env = {
  // Pulumi's commands are short, and Go would collect its garbage many times in each.
  GOGC: "400",
  NODEROLL_TEST_COMPILE_CACHE: path.join(scratch, "compile-cache"),
  ...process.env,
  NODE_OPTIONS: [
    "--max-semi-space-size=32",
    `--require ${JSON.stringify(path.join(__dirname, "test-tuning.js"))}`,
    process.env.NODE_OPTIONS ?? "",
  ].join(" "),
};

/** A linter that passes is no test, but whatever fails is a failure, even if it counted none itself. */
function totalsOf(check, succeeded) {
  const counted = check.counts && fs.existsSync(check.counts);
  const report = counted ? JSON.parse(fs.readFileSync(check.counts)) : {};
  const { passes = 0, failures = 0, pending = 0, causes = [] } = report;
  const finished = succeeded && (counted || !check.counts);
  return { passed: passes, failed: Math.max(failures, finished ? 0 : 1), skipped: pending, causes };
}

const running = new Set();

async function run(check) {
  const startedAt = Date.now();
  // A file, not a pipe: a process that a test leaves behind would hold a pipe open.
  const log = path.join(scratch, `${encodeURIComponent(check.name)}.log`);
  const output = fs.openSync(log, "a");
  const child = spawn(process.execPath, check.args, {
    env,
    stdio: ["ignore", output, output],
    timeout: DEADLINE_MINUTES * 60_000,
  });
  running.add(child);
  const [code, signal] = await new Promise((resolve) => child.on("exit", (...ending) => resolve(ending)));
  running.delete(child);
  fs.closeSync(output);

  const totals = totalsOf(check, code === 0);
  const seconds = ((Date.now() - startedAt) / 1000).toFixed(1);
  const verdict = totals.failed ? `FAILED${signal ? ` (${signal})` : ""}` : "ok";
  console.log(`== ${check.name}: ${verdict} in ${seconds} s\n${fs.readFileSync(log, "utf8").trimEnd()}\n`);
  return { name: check.name, ...totals };
}

async function runInTurn(checks) {
  const results = [];
  for (const check of checks) results.push(await run(check));
  return results;
}

async function main([suite, ...filters]) {
  const checks = suites[suite]().filter(
    ({ name }) => filters.length === 0 || filters.some((filter) => name.includes(filter)),
  );
  if (checks.length === 0 && filters.length > 0) {
    console.error(`error: no check's name contains ${filters.join(" or ")}`);
    return 1;
  }
  // One more than there are cores, since at most times some test is waiting for its cluster.
  const limit = pLimit(Math.min(os.availableParallelism() + 1, 6));
  console.log(`running ${checks.length} checks, ${limit.concurrency} at a time\n`);
  const jobs = [checks.filter(hasRealNodes), ...checks.filter((it) => !hasRealNodes(it)).map((it) => [it])];
  const results = (await limit.map(jobs, runInTurn)).flat();

  // Said again here, because the end of a long log is often all that is read.
  for (const { name, causes } of results.filter((result) => result.failed)) {
    if (causes.length === 0) console.log(`FAILED: ${name}`);
    for (const cause of causes) console.log(`FAILED: ${name}: ${cause}`);
  }
  const [passed, failed, skipped] = ["passed", "failed", "skipped"].map((key) =>
    results.reduce((sum, result) => sum + result[key], 0),
  );
  console.log(`${passed} passed, ${failed} failed${skipped ? `, ${skipped} skipped` : ""}`);
  return failed ? 1 : 0;
}

process.on("exit", () => {
  for (const child of running) child.kill();
  fs.rmSync(scratch, { recursive: true, force: true });
});
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => process.exit(128 + os.constants.signals[signal]));
}
main(process.argv.slice(2)).then((code) => (process.exitCode = code));
