import assert from "node:assert/strict";
import { awsConfig, useAwsCluster } from "../support/aws/stack";
import { runCli } from "../support/cli";
import { TestStack, UP } from "../support/pulumi";

const SECRET = "hush-4711";

describe("a secret in the stack config, under pulumi", function () {
  this.timeout(600_000);
  this.bail(true);
  const parts = useAwsCluster();
  let stack: TestStack;

  const setSecret = (path: string, value: string) =>
    stack.succeed(["config", "set", "--secret", "--path", `noderoll:pools[0].${path}`, value]);

  async function assertHidden(output: string) {
    const state = (await stack.succeed(["stack", "export"])).stdout;
    const records = await parts.sandbox.api.get("/api/v1/configmaps");
    for (const text of [output, state, JSON.stringify(records)]) assert.ok(!text.includes(SECRET));
    for (const { inputs } of await stack.resources("LaunchTemplate")) assert.ok(inputs.userData.ciphertext);
  }

  it("stays one in a bootstrap, replaces no node, and leaves the pool to the commands", async () => {
    const bootstrap = { type: "nodeadm", settings: { containerd: { config: SECRET } } };
    const pool = { name: "workers", size: 1, zones: ["eu-west-1a"], bootstrap };
    stack = await TestStack.create(parts.sandbox, {
      env: parts.cloud.env,
      config: { cluster: { kubeconfig: parts.sandbox.kubeconfig }, ...awsConfig("new", pool) },
    });
    await stack.up();
    const [instances, { workers }] = [parts.cloud.instances(), await stack.summaries()];

    await setSecret("bootstrap.settings.containerd.config", SECRET);
    await assertHidden((await stack.up(["--diff"])).output);
    assert.deepEqual(parts.cloud.instances(), instances);
    assert.equal((await stack.summaries()).workers.revision, workers.revision);
    const status = await runCli(["status", "--stack", stack.name], {
      cwd: stack.dir,
      env: parts.sandbox.env,
    });
    assert.match(status.stdout, /pool workers: idle/);
  });

  it("is refused in a hook", async () => {
    await setSecret("rollout.hooks.afterJoin.command", `KEY=${SECRET} true`);
    const { output } = await stack.fail(
      UP,
      /pools\[0\]\.rollout\.hooks\.afterJoin\.command: is a Pulumi secret/,
    );
    await assertHidden(output);
  });
});
