import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import path from "node:path";
import { parse } from "yaml";
import { type PoolResult, turnOf, upDocument } from "../../../cli/fleet/results";
import { planDocument } from "../../../cli/plan/document";
import { resolveRollout, rolloutSchema } from "../../../components/config/rollout";
import { MINUTE } from "../../../engine/domain/settings";
import { CLI } from "../../support/cli";
import { needProgram } from "../../support/programs";
import { blockedPlan } from "./samples";

const FILE = path.join(__dirname, "../../../examples/github/noderoll.yml");
const [FLEET, BUMP] = ["fleet", "bump"].map((name) => path.join(FILE, `../noderoll-${name}.yml`));
const jobsOf = (file: string) => parse(readFileSync(file, "utf8")).jobs;
const jobs = { ...jobsOf(FILE), ...jobsOf(BUMP), fleetPlan: jobsOf(FLEET).plan, fleetUp: jobsOf(FLEET).up };

describe("each GitHub workflow", () => {
  let dir: string;
  beforeEach(() => (dir = mkdtempSync(path.join(tmpdir(), "noderoll-workflow-"))));
  afterEach(() => rmSync(dir, { recursive: true }));

  const read = (file: string) => readFileSync(path.join(dir, file), "utf8");

  /** Runs a step's script as GitHub would, with shell functions in place of the programs that it calls. */
  function runStep(job: string, name: string, standIns: string, env: NodeJS.ProcessEnv = {}) {
    const { run } = jobs[job].steps.find((step: { name?: string }) => step.name?.startsWith(name));
    return spawnSync("bash", ["-eo", "pipefail", "-c", `${standIns}\n${run}`], {
      cwd: dir,
      encoding: "utf8",
      env: {
        PATH: process.env.PATH,
        STACK: "prod",
        GITHUB_REPOSITORY: "o/r",
        GITHUB_STEP_SUMMARY: "summary",
        ...env,
      },
    });
  }

  it("passes actionlint", function () {
    const { status, stdout } = spawnSync(needProgram(this, "actionlint"), [FILE, FLEET, BUMP], {
      encoding: "utf8",
    });
    assert.equal(status, 0, stdout);
  });

  it("fails a blocked plan, and still has it to comment with", () => {
    writeFileSync(
      path.join(dir, "made.json"),
      JSON.stringify(planDocument({ pools: [blockedPlan()], removedPools: [] })),
    );
    const npx = `npx() { shift 2; if [ "$2" = --stack ]; then cat made.json; return 2; fi; "$NODE" "$CLI" "$@"; }`;
    assert.equal(runStep("plan", "Plan", npx, { NODE: process.execPath, CLI }).status, 2);
    assert.match(read("plan.md"), /^## \S+ Blocked/);
  });

  it("writes one comment, and then edits it, also when there is no plan", () => {
    const gh = `gh() { if [ "$2" = --method ]; then echo "$3 $4"; else echo "$FOUND"; fi; }`;
    assert.equal(runStep("plan", "Keep", gh, { NUMBER: "7" }).stdout, "POST repos/o/r/issues/7/comments\n");
    assert.equal(runStep("plan", "Keep", gh, { FOUND: "42" }).stdout, "PATCH repos/o/r/issues/comments/42\n");
    assert.match(read("comment.md"), /^<!-- noderoll plan prod -->\n## No plan/);
  });

  it("starts another job only for an incomplete rollout, and not for ever", () => {
    const next = (outcome: string, round: number) =>
      runStep("up", "Continue", `gh() { echo "$@"; }; pulumi() { echo "$OUTPUTS"; }`, {
        OUTPUTS: JSON.stringify({ pools: { a: { outcome: "complete" }, b: { outcome } } }, undefined, 2),
        ROUND: `${round}`,
        MOST_ROUNDS: "3",
        GITHUB_WORKFLOW_REF: "o/r/.github/workflows/nodes.yml@refs/heads/main",
      });
    assert.equal(
      next("incomplete", 1).stdout,
      "workflow run nodes.yml --repo o/r --ref main --field round=2\n",
    );
    assert.deepEqual([next("held", 1).stdout, next("complete", 1).stdout], ["", ""]);
    assert.equal(next("incomplete", 3).status, 1);
  });

  describe("after a rollout that was killed", () => {
    const LOCKS = "bucket/team/.pulumi/locks/organization/nodes/prod";
    const aws = `aws() { if [ "$2" = cp ]; then cp -r "$RUNNER_TEMP/\${3#s3://}." "$4"; else rm "$RUNNER_TEMP/\${3#s3://}"; fi; }`;
    const env = () => ({ RUNNER_TEMP: dir, PULUMI_BACKEND_URL: "s3://bucket/team/?region=eu-west-1" });

    /** As Pulumi's pkg/backend/diy/lock.go writes one. */
    function lock(name: string, pid: number, more: object = {}) {
      mkdirSync(path.join(dir, LOCKS), { recursive: true });
      const content = { pid, username: "runner", hostname: hostname(), timestamp: new Date(), ...more };
      writeFileSync(path.join(dir, LOCKS, `${name}.json`), JSON.stringify(content));
    }

    it("releases that run's lock, and no other", () => {
      writeFileSync(path.join(dir, "pulumi"), "#!/bin/sh\necho $$; kill -9 $$", { mode: 0o755 });
      const pid = Number(runStep("up", "Roll", `PATH=$RUNNER_TEMP:$PATH`, env()).stdout);
      lock("ours", pid);
      lock("other-process", pid + 1);
      lock("other-host", pid, { hostname: "laptop" });
      lock("earlier", pid, { timestamp: "2026-01-02T03:04:05.123456789+01:00" });
      const { status, stderr } = runStep("up", "Release", aws, env());
      assert.equal(status, 0, stderr);
      assert.deepEqual(readdirSync(path.join(dir, LOCKS)), [
        "earlier.json",
        "other-host.json",
        "other-process.json",
      ]);
    });

    it("keeps the lock while that pulumi lives", () => {
      writeFileSync(path.join(dir, "pulumi-run"), `${process.pid} 0\n`);
      lock("ours", process.pid);
      assert.match(runStep("up", "Release", aws, env()).stdout, /pulumi is still running/);
      assert.deepEqual(readdirSync(path.join(dir, LOCKS)), ["ours.json"]);
    });
  });

  it("gives a rollout more time than the example stacks' maxDuration, and the job more still", () => {
    const step = jobs.up.steps.find(({ id }: { id?: string }) => id === "roll")["timeout-minutes"];
    assert.ok(step < jobs.up["timeout-minutes"]);
    for (const cloud of ["aws", "gcp"]) {
      const { config } = parse(readFileSync(path.join(FILE, `../../Pulumi.${cloud}.yaml`), "utf8"));
      const { maxDurationMs = Infinity } = resolveRollout(rolloutSchema.parse(config["noderoll:rollout"]));
      assert.ok(maxDurationMs + 30 * MINUTE <= step * MINUTE, cloud);
    }
  });

  it("fails the fleet's blocked plan, and keeps one comment with it", () => {
    assert.equal(runStep("fleetPlan", "Plan", "npx() { echo '## Blocked'; return 2; }").status, 2);
    const gh = `gh() { if [ "$2" = --method ]; then echo "$3"; else echo "$FOUND"; fi; }`;
    const methods = ["", "42"].map((FOUND) => runStep("fleetPlan", "Keep", gh, { FOUND }).stdout);
    assert.deepEqual(methods, ["POST\n", "PATCH\n"]);
    assert.match(read("comment.md"), /^<!-- noderoll fleet plan -->\n## Blocked/);
  });

  it("keeps the fleet's job red while a failure holds a pool, and not for a wait or a hold by hand", () => {
    const statusAfter = (pool: PoolResult) => {
      const stack = { stack: "dev", ring: 1, follows: [], ...turnOf([pool]) };
      writeFileSync(path.join(dir, "up.json"), JSON.stringify(upDocument([stack], [])));
      return runStep("fleetUp", "Sum up", "").status;
    };
    assert.equal(statusAfter({ pool: "web", outcome: "held", reason: "pods\ncrash", failed: true }), 1);
    assert.equal(read("summary"), "    dev held pool web: pods crash\n");
    assert.equal(statusAfter({ pool: "web", outcome: "held" }), 0);
    assert.equal(statusAfter({ pool: "web", outcome: "waiting" }), 0);
    writeFileSync(path.join(dir, "up.json"), "");
    assert.equal(runStep("fleetUp", "Sum up", "").status, 0);
  });

  describe("for the bump", () => {
    const standIns = `gh() { if [ "$2" = list ]; then echo "$OPEN"; else echo "$2"; fi; }
      git() { case $1 in diff) return "$CHANGED";; push) echo "$4";; esac; }`;
    const calls = (OPEN: string, CHANGED: string, OUTCOME = "success") =>
      runStep("bump", "Open", standIns, { OPEN, CHANGED, OUTCOME, BRANCH: "bump", RUNNER_TEMP: dir }).stdout;

    it("opens the pull request, updates it, and closes it once nothing is left", () => {
      assert.equal(calls("", "1"), "setup-git\nHEAD:refs/heads/bump\ncreate\n");
      assert.equal(calls("7", "1"), "setup-git\nHEAD:refs/heads/bump\nedit\n");
      assert.deepEqual([calls("7", "0"), calls("", "0")], ["close\n", ""]);
    });

    it("proposes the other stacks after an error in one, and closes nothing", () => {
      for (const step of jobs.bump.steps.slice(-2)) assert.match(step.if, /!cancelled\(\)/);
      assert.equal(calls("7", "1", "failure"), "");
      writeFileSync(path.join(dir, "body.md"), "Bumped 1 pool in 1 stack. 1 stack failed.");
      assert.match(calls("", "1", "failure"), /create/);
      assert.equal(calls("7", "0", "failure"), "");
    });
  });

  it("does not roll a commit that has no reviewed plan", () => {
    const { status, stdout } = runStep("up", "Fetch", "gh() { :; }");
    assert.equal(status, 1);
    assert.match(stdout, /did not come from a pull request with a plan/);
  });
});
