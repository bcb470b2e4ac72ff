import assert from "node:assert/strict";
import { Referee } from "../../sandbox/referee";
import { runCli } from "../support/cli";
import { isDraining, Operator, pinPods, startWeb } from "../support/operator";
import { kubeletsOf, nodeNamesOf } from "../support/pool-scenes";
import { NEW, OLD, type RunningPulumi, TestStack, UP } from "../support/pulumi";
import { barePod, useSandbox } from "../support/sandbox";

describe("planning and operating a literal pulumi up", function () {
  this.timeout(400_000);
  this.bail(true);
  const sandbox = useSandbox();
  let stack: TestStack;
  let operator: Operator;
  let referee: Referee | undefined;
  let up: RunningPulumi | undefined;
  let watch: ReturnType<Operator["watch"]> | undefined;

  const configure = (version: object, maxSurge: number) =>
    stack.configure({ version, pools: [{ name: "workers", size: 4, rollout: { maxSurge } }] });

  before(async () => {
    stack = await TestStack.create(sandbox);
    operator = Operator.withStack(sandbox, stack);
    configure(OLD, 2);
    await stack.up();
    await startWeb(sandbox, 4);
  });

  after(async () => {
    referee?.stop();
    up?.process.kill("SIGKILL");
    await watch?.stop();
  });

  it("exits with 1 on an error, and gives Pulumi's reason", async () => {
    stack.configure({ version: NEW, pools: [{ name: "workers", sise: 4 }] });
    const { code, stdout, stderr } = await operator.run("plan");
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /sise/);
    assert.doesNotMatch(stderr, /^\s+at /m);
  });

  it("exits with 2 where the rollout is blocked, and names the cause", async () => {
    configure(NEW, 2);
    await sandbox.apply(barePod("stray"));
    await sandbox.untilReady("stray", 1);
    const { code, stdout, stderr } = await operator.run("plan");
    assert.equal(code, 2, stderr);
    assert.match(stdout, /^Blocked\.[^]*blocker .*default\/stray.*\n +fix: .*unmanagedPods/);
    const preview = await stack.fail(["preview", "--json"], /blocked/);
    const piped = await runCli(["plan", "--from", "-"], { input: preview.stdout });
    assert.equal(piped.code, 2, piped.stderr);
    const checked = await operator.run("status", "--check");
    assert.equal(checked.code, 2);
    assert.match(checked.stderr, /not deployed: kubelet/);
    await sandbox.delete(barePod("stray"));
    await sandbox.untilReady("stray", 0);
  });

  it("plans the nodes, the peak size and the fewest replicas that the rollout then has", async () => {
    const before = await nodeNamesOf(sandbox, "workers");
    const { verdict, pools } = await operator.plan();
    const plan = pools[0]!;
    assert.equal(verdict, "ready");
    assert.deepEqual(await nodeNamesOf(sandbox, "workers"), before);

    referee = await Referee.start(sandbox.dir);
    await stack.up();
    const seen = await referee.finish();
    const after = await nodeNamesOf(sandbox, "workers");
    assert.deepEqual(seen.violations, []);
    assert.equal(seen.nodesReplaced, 4);
    assert.deepEqual(
      plan.nodes.map(({ name }) => name).sort(),
      before.filter((name) => !after.includes(name)),
    );
    assert.equal(plan.size.peak, seen.peakInstances);
    assert.equal(plan.workloads[0]!.fewestReady, seen.workloads[0]!.fewestReady);
  });

  it("reports that rollout", async () => {
    const page = await operator.succeed("report", "--output", "-");
    assert.match(
      page,
      RegExp(
        `complete[^]*kubelet ${OLD.kubelet} → ${NEW.kubelet}[^]*Deployment/default/web[^]*fewest 3 of 4 Ready, floor 3`,
      ),
    );
    assert.equal(page.match(/class="lane node"/g)?.length, 8);
  });

  let release: () => Promise<void>;

  it("shows which pod a drain waits for, while pulumi up holds the stack's lock", async () => {
    configure(OLD, 1);
    release = await pinPods(sandbox);
    referee = await Referee.start(sandbox.dir);
    watch = operator.watch();
    up = stack.start(UP);
    await watch.until("a wait for a pod", ({ waits }) => waits.some(({ on }) => on === "pod"));
    const text = await operator.succeed("status");
    assert.match(text, /^pool workers: rolling \(cluster .+, stack .+\)\n {2}\[-+\] 0 of 4 nodes/);
    assert.match(text, RegExp(`Ready,cordoned +v${NEW.kubelet} +draining[^]*default/web-`));
  });

  it("pauses: the drain in flight finishes, and no other starts", async () => {
    assert.match(await operator.succeed("pause", "--reason", "a look"), /pool workers: paused/);
    await release();
    await watch!.until(
      "the drain to end",
      ({ run, nodes }) => run?.done === 1 && !nodes.some(({ step }) => step),
    );
    const [status] = await operator.status();
    assert.deepEqual([status!.state, status!.run?.done, isDraining(status!)], ["paused", 1, false]);
    assert.equal(status!.requested?.reason, "a look");
    assert.equal((await kubeletsOf(sandbox, "workers")).filter((it) => it === NEW.kubelet).length, 3);
    assert.equal(up!.process.exitCode, null);
  });

  it("resumes", async () => {
    await sandbox.untilReady("web", 4);
    release = await pinPods(sandbox);
    assert.match(await operator.succeed("resume"), /pool workers: resumed/);
    await watch!.until("the next drain", isDraining);
  });

  it("aborts: the drain finishes, the surge and the marks go, and the revision is held", async () => {
    assert.match(await operator.succeed("abort"), /is aborting/);
    await release();
    const { code, output } = await up!.finished;
    assert.notEqual(code, 0);
    assert.match(output, /aborted by/);
    assert.deepEqual((await referee!.finish()).violations, []);
    assert.deepEqual(await kubeletsOf(sandbox, "workers"), [
      OLD.kubelet,
      OLD.kubelet,
      NEW.kubelet,
      NEW.kubelet,
    ]);
    assert.equal((await sandbox.cloud.listInstances()).length, 4);
    await watch!.until("the hold", ({ state }) => state === "held");
    assert.equal((await watch!.stop()).code, 0);
    assert.match(await operator.succeed("status"), /held .*\n.*aborted by[^]*2 nodes[^]*2 nodes/);
  });

  it("plans nothing for the held pool, until resume lifts the hold", async () => {
    assert.equal((await operator.plan()).verdict, "held");
    const [{ result, hold }] = JSON.parse(await operator.succeed("resume", "--json")).pools;
    assert.deepEqual([result, hold.reason.split(" ")[0]], ["lifted", "aborted"]);
    assert.equal((await operator.plan()).pools[0]!.nodes.length, 2);
  });
});
