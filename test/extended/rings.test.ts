import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Operator, pinPods, startWeb } from "../support/operator";
import { kubeletsOf, launchImagesOf, refereed } from "../support/pool-scenes";
import { NEW, OLD, TestStack, UP } from "../support/pulumi";
import { until, useSandbox } from "../support/sandbox";

describe("a stack that follows another cluster", function () {
  this.timeout(400_000);
  this.bail(true);
  const [first, second] = [useSandbox(), useSandbox()];
  let staging: TestStack;
  let production: TestStack;
  let reader: string;

  function configure(bake: string, size = 2, more: object[] = []) {
    production.configure({
      version: NEW,
      follows: [{ cluster: { kubeconfig: reader }, bake }],
      pools: [{ name: "workers", size }, { name: "batch", size: 1 }, ...more],
    });
  }

  async function readOnlyKubeconfig() {
    const kubectl = async (line: string) => (await first.run("kubectl", line.split(" "))).stdout.trim();
    await kubectl("create serviceaccount reader");
    await kubectl("create clusterrole reader --verb=get,list,watch --resource=*.*");
    await kubectl("create clusterrolebinding reader --clusterrole=reader --serviceaccount=default:reader");
    const config = JSON.parse(await kubectl("config view --raw --flatten --minify --output=json"));
    config.users[0].user = { token: await kubectl("create token reader") };
    writeFileSync(join(first.dir, "reader.json"), JSON.stringify(config));
    return join(first.dir, "reader.json");
  }

  before(async () => {
    const pools = (...sizes: number[]) => sizes.map((size, at) => ({ name: ["workers", "batch"][at], size }));
    reader = await readOnlyKubeconfig();
    const follows = [{ cluster: { kubeconfig: reader }, bake: "1h" }];
    staging = await TestStack.create(first, { config: { version: NEW, pools: pools(1) } });
    production = await TestStack.create(second, { config: { version: OLD, follows, pools: pools(2, 1) } });
    await Promise.all([staging.up(), production.up()]);
    await startWeb(second, 2, { nodeSelector: { "noderoll/pool": "workers" } });
  });

  it("plans the wait, and refuses a new pool on the version that waits", async () => {
    configure("1h", 3, [{ name: "extra", size: 1 }]);
    const { code, stdout } = await Operator.withStack(second, production).run("plan", "--format", "json");
    const [workers, batch, extra] = JSON.parse(stdout).pools;
    assert.deepEqual([code, extra.findings[0].code], [2, "follows-new-pool"]);
    assert.deepEqual([workers.change, workers.verdict, batch.verdict], ["resize", "ready", "held"]);
    for (const { waiting, outcome } of [workers, batch]) {
      assert.deepEqual([waiting.tuple.image, outcome], [NEW.image, "incomplete"]);
      assert.match(waiting.reason, /must run .*node-new for 1h first/);
      assert.ok(Date.parse(waiting.until) > Date.now());
    }
  });

  it("is resized on its old template while it waits, and then has nothing to do", async () => {
    configure("1h", 3);
    await production.up();
    assert.deepEqual(await kubeletsOf(second), Array(4).fill(OLD.kubelet));
    for (const pool of ["workers", "batch"])
      assert.deepEqual(await launchImagesOf(second, pool), [OLD.image]);
    const outcomes = Object.values(await production.summaries()).map(({ outcome }) => outcome);
    assert.deepEqual(outcomes, ["incomplete", "incomplete"]);
    const { output } = await production.preview(["--expect-no-changes"]);
    assert.match(output, /Waits for an earlier ring/);
  });

  it("stops in mid-rollout when that cluster is paused, and finishes after it is resumed", async () => {
    const [there, here] = [Operator.withKubeconfig(first, "workers"), Operator.withKubeconfig(second)];
    configure("1s", 3);
    await refereed(second, async () => {
      const letGo = await pinPods(second);
      const up = production.start(UP);
      await until("a pod's eviction", async () =>
        (await second.pods("web")).some(({ metadata }) => metadata.deletionTimestamp),
      );
      assert.equal((await here.status()).find(({ pool }) => pool === "batch")?.state, "queued");
      await there.succeed("pause");
      await until("the old template", async () => (await launchImagesOf(second, "workers"))[0] === OLD.image);
      await letGo();
      const { code, output } = await up.finished;
      assert.equal(code, 0, output);
    });
    assert.ok((await kubeletsOf(second, "workers")).includes(OLD.kubelet));
    assert.deepEqual(await kubeletsOf(second, "batch"), [OLD.kubelet]);
    for (const pool of ["workers", "batch"])
      assert.deepEqual(await launchImagesOf(second, pool), [OLD.image]);

    await there.succeed("resume");
    await refereed(second, () => production.up());
    assert.deepEqual(await kubeletsOf(second), Array(4).fill(NEW.kubelet));
    assert.deepEqual(
      (await here.status()).map(({ state }) => state),
      ["idle", "idle"],
    );
  });
});
