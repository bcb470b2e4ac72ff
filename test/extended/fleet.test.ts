import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { UpDocument } from "../../cli/fleet/results";
import { kubeconfigFile } from "../../drivers/sandbox/api";
import { SandboxClient } from "../../drivers/sandbox/client";
import { down, variablesOf } from "../../sandbox";
import { Referee } from "../../sandbox/referee";
import { CLI, runCli } from "../support/cli";
import { ROOT, run, until } from "../support/sandbox";

const RINGS = ["dev", "staging", "prod"];
const [DEMO, NEXT] = ["npm start -- --fleet --keep", "noderoll fleet up --wait 10m"];

describe("a fleet of three sandboxes", function () {
  this.timeout(600_000);
  this.bail(true);
  let root: string;
  let options: { cwd: string; env: NodeJS.ProcessEnv };
  const dirOf = (ring: string) => join(root, ".sandbox", ring);
  const cloudOf = (ring: string) => new SandboxClient(dirOf(ring));

  before(() => (root = mkdtempSync(join(tmpdir(), "noderoll-"))));
  after(async () => {
    await Promise.all(RINGS.map((ring) => down(dirOf(ring))));
    rmSync(root, { recursive: true, force: true });
  });

  function edit(from: RegExp, to: string) {
    for (const file of RINGS.map((ring) => join(options.cwd, `Pulumi.${ring}.yaml`)))
      writeFileSync(file, readFileSync(file, "utf8").replace(from, to));
  }

  async function fleetUp(code: number, ...args: string[]) {
    const ran = await runCli([...NEXT.split(" ").slice(1), "--json", ...args], options);
    assert.equal(ran.code, code, ran.stderr + ran.stdout);
    const { stacks }: UpDocument = JSON.parse(ran.stdout);
    return { log: ran.stderr, stacks, results: stacks.map(({ result }) => result) };
  }

  /** Kills a `fleet up` once it has launched an instance in that ring. */
  async function killedIn(ring: string, whom: "alone" | "group") {
    const before = await cloudOf(ring).listInstances();
    const child = spawn(process.execPath, [CLI, ...NEXT.split(" ").slice(1)], { ...options, detached: true });
    const exited = once(child, "exit");
    for (const stream of [child.stdout, child.stderr]) stream.resume();
    const hasLaunched = async () => (await cloudOf(ring).listInstances()).length > before.length;
    try {
      await until(`a launch in ${ring}`, hasLaunched, 180_000);
    } finally {
      process.kill(whom === "group" ? -child.pid! : child.pid!, "SIGKILL");
    }
    await exited;
  }

  /** For each ring: the referee's verdict, the instances that were launched, and whether its cloud is as it was. */
  async function refereed(work: () => Promise<void>) {
    // A stack that is run while it waits makes its next template, which no group may use yet.
    const read = async (ring: string) => {
      const cloud = cloudOf(ring);
      const [templates, groups] = await Promise.all([cloud.listTemplates(), cloud.listGroups()]);
      const launching = groups.map(({ template }) => templates.find(({ id }) => id === template));
      return { groups, launching, instances: await cloud.listInstances() };
    };
    const before = await Promise.all(RINGS.map(read));
    const referees = await Promise.all(RINGS.map((ring) => Referee.start(dirOf(ring))));
    const [ending, launched] = [new AbortController(), RINGS.map(() => new Array<string>())];
    const feeds = RINGS.map(async (ring, at) => {
      for await (const event of cloudOf(ring).events(ending.signal))
        if (event.kind === "starting") launched[at].push(event.instance.revision);
    });
    try {
      await work();
      const verdicts = await Promise.all(referees.map((referee) => referee.finish()));
      assert.deepEqual(
        verdicts.flatMap(({ violations }) => violations),
        [],
      );
      const after = await Promise.all(RINGS.map(read));
      const assertUntouched = (...rings: number[]) => {
        for (const at of rings) assert.deepEqual([after[at], launched[at]], [before[at], []], RINGS[at]);
      };
      return { verdicts, launched, assertUntouched };
    } finally {
      ending.abort();
      await Promise.allSettled(feeds);
      for (const referee of referees) referee.stop();
    }
  }

  it("takes a good image through all, and stops a bad one at one node of the first, by the docs' command", async () => {
    const page = readFileSync(join(ROOT, "docs/fleet.md"), "utf8");
    for (const command of [DEMO, NEXT]) assert.ok(page.includes(command), command);
    const { code, stdout, stderr } = await runCli(["demo", ...DEMO.split(" ").slice(3)], { cwd: root });
    assert.equal(code, 0, stdout + stderr);
    const [, good, bad] = stdout.split(/^[34]\. /m);
    assert.match(good, /^2 +staging +dev +Waits .*cluster dev has not finished/m);
    assert.equal(good.match(/^\w+ +2 +3 +changed +none$/gm)?.length, 3, good);
    assert.match(bad, /^1 +dev +failed .*CrashLoopBackOff[^]*^2 +staging +skipped +dev failed/m);
    assert.match(bad, /^staging +0 +2 +untouched +none\nprod +0 +2 +untouched +none$/m);
    assert.match(bad, /^1 +dev +dev +workers +2\/2 +1.34.3 +node-2026-07 .* held .*CrashLoopBackOff/m);
    assert.ok(stdout.includes(`  ${NEXT}\n`));
    options = {
      cwd: /^ {2}cd '(.*)'$/m.exec(stdout)![1],
      env: { ...process.env, ...variablesOf(dirOf("dev")) },
    };
  });

  it("stops the bad image there too when the whole run is killed, and stays held on the next run", async () => {
    assert.equal((await runCli(["resume", "--stack", "dev"], options)).code, 0);
    const { launched, assertUntouched } = await refereed(async () => {
      await killedIn("dev", "group");
      const { log, results } = await fleetUp(1);
      assert.match(log, /^dev +\| releasing the lock of /m);
      assert.deepEqual(results, ["failed", "skipped", "skipped"]);

      const { stacks, results: later } = await fleetUp(0);
      assert.deepEqual(later, ["held", "waiting", "waiting"]);
      assert.match(stacks[0].reason!, /CrashLoopBackOff/);
      assert.equal(stacks[0].pools[0].failed, true);
    });
    assert.equal(launched[0].filter((revision) => revision === launched[0][0]).length, 1);
    assertUntouched(1, 2);
  });

  it("rolls nothing while the first ring cannot be reached", async () => {
    edit(/node-bad/, "node-2026-08");
    const [kubeconfig, dead] = [kubeconfigFile(dirOf("dev")), createServer((socket) => socket.destroy())];
    const reachable = readFileSync(kubeconfig, "utf8");
    await once(dead.listen(0, "127.0.0.1"), "listening");
    const { assertUntouched } = await refereed(async () => {
      writeFileSync(kubeconfig, reachable.replace(/(?<=127\.0\.0\.1:)\d+/, `${Object(dead.address()).port}`));
      const [all, later, status] = await Promise.all([
        fleetUp(1),
        fleetUp(0, "--stack=staging"),
        runCli(["fleet", "status"], options),
      ]);
      assert.deepEqual([all.results, later.results], [["failed", "skipped", "skipped"], ["waiting"]]);
      assert.match(later.stacks[0].reason!, /cluster dev cannot be read/);
      assert.match(status.stdout, /^1 +dev .* unknown [^]*^3 +prod +prod +workers +2\/2/m);
    }).finally(() => (writeFileSync(kubeconfig, reachable), dead.close()));
    assertUntouched(0, 1, 2);
  });

  it("finishes a good image after `fleet up` alone is killed, with two runs at once", async () => {
    edit(/bake: \S+/, "bake: 1s");
    const selected = () => run("pulumi", ["stack", "--show-name"], options).then(({ stdout }) => stdout);
    await run("pulumi", ["stack", "select", "dev"], options);
    const { verdicts } = await refereed(async () => {
      await killedIn("staging", "alone");
      const runs = await Promise.all([fleetUp(0), fleetUp(0)]);
      assert.ok(
        runs.some(({ results }) => results.at(-1) === "complete"),
        JSON.stringify(runs),
      );
    });
    assert.deepEqual(
      verdicts.map(({ nodesReplaced }) => nodesReplaced),
      [2, 2, 2],
    );
    const { code, stdout } = await runCli(["fleet", "status"], options);
    assert.deepEqual([code, stdout.match(/ 2\/2 +1.34.3 +node-2026-08 .* idle$/gm)?.length], [0, 3], stdout);
    assert.equal(await selected(), "dev\n");
  });
});
