import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Referee } from "../../sandbox/referee";
import { isDraining, Operator, pinPods, startWeb } from "../support/operator";
import { kubeletsOf, nodeNamesOf } from "../support/pool-scenes";
import { NEW, OLD, type RunningPulumi, TestStack, UP } from "../support/pulumi";
import { until, useSandbox } from "../support/sandbox";

describe("on call, with only a kubeconfig", function () {
  this.timeout(400_000);
  this.bail(true);
  const sandbox = useSandbox();
  let stack: TestStack;
  let operator: Operator;
  let referee: Referee | undefined;
  let up: RunningPulumi | undefined;
  let watch: ReturnType<Operator["watch"]> | undefined;

  const configure = (version: object, rollout = {}) =>
    stack.configure({
      version,
      pools: [{ name: "workers", size: 2, rollout: { leaseDuration: "8s", ...rollout } }],
    });
  const names = () => nodeNamesOf(sandbox, "workers");
  const kubelets = () => kubeletsOf(sandbox, "workers");

  async function markForReplacement() {
    const [name] = await names();
    await sandbox.api.patch(`/api/v1/nodes/${name}`, {
      metadata: { annotations: { "noderoll/replace": "yes" } },
    });
    return name!;
  }

  before(async () => {
    stack = await TestStack.create(sandbox);
    operator = Operator.withKubeconfig(sandbox, "workers");
    configure(OLD);
    await stack.up();
    await startWeb(sandbox, 2);
  });
  beforeEach(async () => (referee = await Referee.start(sandbox.dir)));
  afterEach(async () => assert.deepEqual((await referee!.finish()).violations, []));
  after(async () => {
    up?.process.kill("SIGKILL");
    await watch?.stop();
  });

  it("refuses what cannot be done, and leaves no request behind", async () => {
    const [first, misspelt, unnamed] = await Promise.all([
      operator.run("rollback"),
      Operator.withKubeconfig(sandbox, "worker").run("pause"),
      Operator.withKubeconfig(sandbox).run("abort"),
    ]);
    const [status] = JSON.parse(await operator.succeed("status", "--check", "--json")).pools;
    assert.deepEqual([status.state, status.request, status.stack], ["idle", undefined, stack.name]);
    assert.deepEqual(
      [first.stderr, misspelt.stderr, unnamed.stderr],
      [
        "pool workers has no earlier revision to go back to",
        'the cluster has no pool "worker": it has workers',
        "abort needs --stack NAME, or --pool with one of: workers",
      ].map((message) => `error: ${message}\n  in cluster ${status.cluster}, stack ${stack.name}\n`),
    );
  });

  it("sees that a rollout was interrupted, and finishes it with repair", async () => {
    configure(NEW);
    const release = await pinPods(sandbox);
    watch = operator.watch();
    up = stack.start(UP);
    await watch.until("a drain", isDraining);
    assert.match(await operator.succeed("repair"), /left to the run of/);
    const waiting = operator.start("status", "--wait");
    await until("the wait to begin", () => waiting.output.stdout.includes("is draining"));
    up.process.kill("SIGKILL");
    const waited = await waiting.done;
    assert.equal(waited.code, 2);
    assert.match(waited.stdout, /^\d{4}-\S+Z pool workers: interrupted/m);
    assert.match(waited.stderr, /^not at rest: pool workers .* is interrupted\n$/);
    const [, cancel] = /`pulumi (cancel .*)`/.exec(await operator.succeed("status"))!;
    await release();
    assert.match(await Operator.withKubeconfig(sandbox).succeed("repair"), /complete/);
    assert.deepEqual(await kubelets(), [NEW.kubelet, NEW.kubelet]);

    const repaired = await names();
    await stack.succeed(cancel!.split(" "));
    await stack.up();
    assert.deepEqual(await names(), repaired);
  });

  it("rolls back, also after a signal, and the next pulumi up leaves the pool held", async () => {
    const release = await pinPods(sandbox);
    const first = operator.start("rollback", "--reason", "INC-42");
    await watch!.until("a drain back", (pool) => pool.state === "rolling-back" && isDraining(pool));
    first.child.kill("SIGTERM");
    assert.match(
      (await first.done).stderr,
      /^error: pool workers: stopped because noderoll received SIGTERM/,
    );
    await release();
    assert.match(await operator.succeed("rollback"), /pool workers: rolled back/);
    assert.deepEqual(await kubelets(), [OLD.kubelet, OLD.kubelet]);
    const rolledBack = await names();
    await stack.up();
    assert.equal((await stack.summaries()).workers!.outcome, "held");
    assert.deepEqual(await names(), rolledBack);
    const { code, stderr } = await operator.run("status", "--check");
    assert.equal(code, 2);
    assert.match(stderr, /is held: rolled back by \S+@\S+ as \S+.*INC-42/);
  });

  it("runs a stored hook only with --run-hooks, and keeps it on record after --skip-hooks", async () => {
    const trace = join(sandbox.dir, "hook-ran");
    const rolledBack = await names();
    configure(OLD, { hooks: { beforeDrain: { command: `echo "$NODEROLL_NODE" >> ${trace}` } } });
    await stack.up();
    assert.deepEqual(await names(), rolledBack);

    const skipped = await markForReplacement();
    const refused = await operator.run("repair");
    assert.equal(refused.code, 1);
    assert.match(refused.stderr, /--run-hooks.*--skip-hooks/);
    await operator.succeed("repair", "--skip-hooks");
    assert.ok(!(await names()).includes(skipped));
    assert.ok(!existsSync(trace));

    const hooked = await markForReplacement();
    await operator.succeed("repair", "--run-hooks");
    assert.equal(readFileSync(trace, "utf8"), `${hooked}\n`);

    const repaired = await names();
    await stack.up();
    assert.deepEqual(await names(), repaired);
  });
});
