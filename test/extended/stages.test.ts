import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Notice } from "../../engine/domain/progress";
import { Referee } from "../../sandbox/referee";
import { runCli } from "../support/cli";
import { Operator, pinPods, startWeb } from "../support/operator";
import { kubeletsOf, nodeNamesOf } from "../support/pool-scenes";
import { NEW, OLD, type RunningPulumi, TestStack, UP } from "../support/pulumi";
import { until, useSandbox } from "../support/sandbox";

describe("a rollout in stages", function () {
  this.timeout(400_000);
  this.bail(true);
  const sandbox = useSandbox();
  const notices: Notice[] = [];
  const webhook = createServer(async (request, response) => {
    notices.push((await json(request)) as Notice);
    response.end();
  });
  let stack: TestStack;
  let operator: Operator;
  let referee: Referee;
  let up: RunningPulumi | undefined;
  let watch: ReturnType<Operator["watch"]>;
  let firstNodes: string[];

  function configure(system: object, workers: object, rollout = {}, more = {}) {
    stack.configure({
      ...more,
      version: OLD,
      rollout: { notify: { urlEnv: "TEST_WEBHOOK" } },
      pools: [
        { name: "system", size: 1, version: system, rollout: { pauseAfter: true } },
        { name: "workers", size: 2, version: workers, rollout },
      ],
    });
  }
  const workers = () => nodeNamesOf(sandbox, "workers");
  const eventsOf = (pool: string) => notices.filter((it) => it.pool === pool).map(({ event }) => event);

  before(async () => {
    await once(webhook.listen(0, "127.0.0.1"), "listening");
    const env = { TEST_WEBHOOK: `http://127.0.0.1:${(webhook.address() as AddressInfo).port}/` };
    stack = await TestStack.create(sandbox, { env });
    operator = Operator.withStack(sandbox, stack);
    configure(OLD, OLD);
    await stack.up();
    const podSpec = { nodeSelector: { "noderoll/pool": "workers" } };
    await startWeb(sandbox, 2, podSpec);
    firstNodes = await workers();
    watch = operator.watch();
  });
  beforeEach(async () => (referee = await Referee.start(sandbox.dir)));
  afterEach(async () => assert.deepEqual((await referee.finish()).violations, []));
  after(async () => {
    up?.process.kill("SIGKILL");
    await watch?.stop();
    webhook.closeAllConnections();
    webhook.close();
  });

  it("plans with rights to read and none to write", async () => {
    const kubectl = async (line: string) => {
      const { code, stdout, stderr } = await sandbox.run("kubectl", line.split(" "));
      assert.equal(code, 0, stderr);
      return stdout.trim();
    };
    await kubectl("create serviceaccount reader");
    await kubectl("create clusterrole reader --verb=get,list,watch --resource=*.*");
    await kubectl("create clusterrolebinding reader --clusterrole=reader --serviceaccount=default:reader");
    const config = JSON.parse(await kubectl("config view --raw --flatten --minify --output=json"));
    config.users[0].user = { token: await kubectl("create token reader") };
    const kubeconfig = join(sandbox.dir, "reader.json");
    writeFileSync(kubeconfig, JSON.stringify(config));

    configure(OLD, NEW, {}, { cluster: { kubeconfig } });
    const { verdict, pools } = await operator.plan();
    assert.deepEqual([verdict, pools[1]!.nodes.length], ["ready", 2]);
    const { code, stderr } = await operator.run("pause", "--kubeconfig", kubeconfig);
    assert.equal(code, 1);
    assert.match(stderr, /^error: .*configmaps/);
  });

  it("stops at a pool that the reviewed plan did not show", async () => {
    configure(OLD, NEW);
    const preview = await stack.preview(["--json"]);
    const reviewed = await runCli(["plan", "--from", "-", "--format", "json"], { input: preview.stdout });
    assert.equal(JSON.parse(reviewed.stdout).pools.at(-1).nodes.length, 2);
    const file = join(sandbox.dir, "reviewed.json");
    writeFileSync(file, reviewed.stdout);
    const before = await sandbox.cloud.listGroups();
    configure(NEW, NEW);
    await stack.fail(UP, /pool system .* the reviewed plan does not show/, { NODEROLL_REVIEWED_PLAN: file });
    assert.deepEqual(await sandbox.cloud.listGroups(), before);
  });

  it("waits after a pool until resume, then rolls only the named node, as reviewed", async () => {
    configure(NEW, NEW, { only: [firstNodes[0]] });
    const plan = await operator.plan();
    assert.deepEqual(
      plan.pools.map(({ pool, remaining }) => [pool, remaining]),
      [
        ["system", []],
        ["workers", [firstNodes[1]]],
      ],
    );
    const file = join(sandbox.dir, "reviewed.json");
    writeFileSync(file, JSON.stringify(plan));
    const groupsOfWorkers = async () =>
      (await sandbox.cloud.listGroups()).filter(({ pool }) => pool === "workers");
    const before = await groupsOfWorkers();

    up = stack.start(UP, { NODEROLL_REVIEWED_PLAN: file });
    await watch.until("the pause", ({ state, run }) => state === "paused" && run);
    assert.deepEqual(await kubeletsOf(sandbox, "system"), [NEW.kubelet]);
    assert.deepEqual(await groupsOfWorkers(), before);

    assert.match(await operator.succeed("resume"), /^cluster .*\npool system: resumed\n$/);
    const { code, output } = await up.finished;
    assert.equal(code, 0, output);
    assert.deepEqual(
      (await workers()).filter((name) => firstNodes.includes(name)),
      [firstNodes[1]],
    );
    assert.equal((await stack.summaries()).workers!.outcome, "partial");
    await watch.until("the rest to show", (_system, { state }) => state === "partial");
  });

  it("has told the webhook, and left Events on the node and its pods", async () => {
    assert.deepEqual(
      [eventsOf("system"), eventsOf("workers")],
      [
        ["start", "completion"],
        ["start", "completion"],
      ],
    );
    const story = await until("the Events", async () => {
      const columns =
        "custom-columns=KIND:.involvedObject.kind,NAME:.involvedObject.name,REASON:.reason,TEXT:.message";
      const { stdout } = await sandbox.run("kubectl", [
        "get",
        "events",
        "--all-namespaces",
        "--output",
        columns,
      ]);
      return stdout.includes("Evicted") && stdout;
    });
    assert.match(story, new RegExp(`Node +${firstNodes[0]} +Draining +noderoll`));
    assert.match(story, new RegExp(`Pod +web-\\S+ +Evicted +noderoll .*${firstNodes[0]}`));
  });

  it("goes forward in blue-green, with the whole new side up first", async () => {
    configure(NEW, { ...NEW, image: "node-green" }, { strategy: "blue-green" });
    const before = await workers();
    const release = await pinPods(sandbox);
    up = stack.start(UP);
    await watch.until("a drain", (_system, { nodes }) => nodes.some(({ step }) => step === "draining"));
    await sandbox.untilNodes(4, "workers");
    await release();
    const { code, output } = await up.finished;
    assert.equal(code, 0, output);
    assert.deepEqual(
      (await workers()).filter((name) => before.includes(name)),
      [],
    );
  });

  it("goes back in blue-green to the very nodes that it kept, and tells the webhook", async () => {
    configure(NEW, { ...NEW, image: "node-blue" }, { strategy: "blue-green", soak: "1h" });
    const before = await workers();
    notices.length = 0;
    up = stack.start(UP);
    await watch.until(
      "the soak",
      (_system, { nodes }) => nodes.filter(({ step }) => step === "standby").length === 2,
    );
    assert.match(
      await operator.succeed("rollback"),
      /^cluster .*\npool workers: goes back: image node-blue -> node-green .*\npool workers: .*(rolling|rolled) back/,
    );
    const { code, output } = await up.finished;
    assert.notEqual(code, 0);
    assert.match(output, /rolled back/);
    assert.deepEqual(await workers(), before);
    assert.deepEqual(eventsOf("workers"), ["start", "failure"]);
    await sandbox.untilReady("web", 2);
  });
});
