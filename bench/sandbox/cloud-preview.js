// Times previews of the aws and gcp stacks. Their fakes belong to the tests and start in mocha's hooks,
// so mocha runs this file. It judges nothing, and prints one line of JSON for each cloud.
/* global describe, it */
"use strict";
const { HOUR } = require("../../engine/domain/settings");
const { awsConfig, useAwsCluster } = require("../../test/support/aws/stack");
const { SERVICE_ACCOUNT, ZONES } = require("../../test/support/gcp");
const { issueToken } = require("../../test/support/gcp/nodes");
const { tupleOf, useGcp } = require("../../test/support/gcp/scenario");
const { TestStack } = require("../../test/support/pulumi");
const { budget, deployment, useSandbox } = require("../../test/support/sandbox");
const { repeated, timed } = require("../processes");

const { nodes, podsPerNode, repeats } = JSON.parse(process.env.NODEROLL_BENCH_JOB);

async function measure(cloud, sandbox, env, configOf) {
  const stack = await TestStack.create(sandbox, { env });
  const cluster = { kubeconfig: sandbox.kubeconfig };
  const pool = { name: "workers", size: nodes };
  const previews = (release) => {
    stack.configure({ cluster, ...configOf(release, pool) });
    return repeated(repeats, async () => (await timed(() => stack.preview())).seconds);
  };
  stack.configure({ cluster, ...configOf("old", pool) });
  await stack.up();
  const apps = Array.from({ length: nodes }, (_, index) => `web${index}`);
  for (const app of apps)
    await sandbox.apply(deployment(app, { replicas: podsPerNode }), budget(app, { maxUnavailable: 2 }));
  for (const app of apps) await sandbox.untilReady(app, podsPerNode);
  console.log(JSON.stringify({ cloud, unchanged: await previews("old"), upgrade: await previews("new") }));
}

describe("aws", () => {
  const cluster = useAwsCluster();
  it("previews", () =>
    measure("aws", cluster.sandbox, cluster.cloud.env, (release, pool) =>
      awsConfig(release, { ...pool, zones: ["eu-west-1a", "eu-west-1b"] }),
    ));
});

describe("gcp", () => {
  const sandbox = useSandbox();
  const { fake, cloud } = useGcp(sandbox);
  const bootstrap = {
    kubeadm: { endpoint: "10.0.0.2:6443", caCertHash: "a".repeat(64), tokenSecret: "join" },
  };
  it("previews", async () => {
    await issueToken(sandbox, fake.compute, "valid1", Date.now() + 24 * HOUR);
    await measure("gcp", sandbox, cloud.env, (release, pool) => ({
      cloud: "gcp",
      version: tupleOf(release),
      gcp: { machineType: "n2-standard-4", serviceAccount: SERVICE_ACCOUNT, bootstrap },
      pools: [{ ...pool, zones: ZONES }],
    }));
  });
});
