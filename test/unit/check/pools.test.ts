import assert from "node:assert/strict";
import type { QuestionOptions } from "../../../cli/check/question";
import type { NodeCase } from "../preflight/support";
import { ask, CONTROL_PLANE, eks } from "./clusters";

async function poolsOf(nodes: NodeCase[], options?: QuestionOptions) {
  const { question } = await ask({ nodes }, options);
  return question.pools.map(({ name, manager, nodes }) => `${name} ${manager} ${nodes.map((it) => it.name)}`);
}

describe("the pools that check finds", () => {
  const cases: [string, NodeCase][] = [
    ["eks", { labels: { ...eks("web"), "alpha.eksctl.io/nodegroup-name": "web" } }],
    ["eksctl", { labels: { "alpha.eksctl.io/nodegroup-name": "web" } }],
    ["gke", { labels: { "cloud.google.com/gke-nodepool": "web" } }],
    ["aks", { labels: { "kubernetes.azure.com/agentpool": "web", agentpool: "web" } }],
    ["aks", { labels: { agentpool: "web" } }],
    ["karpenter", { labels: { "karpenter.sh/nodepool": "web", "kubernetes.azure.com/agentpool": "" } }],
    ["karpenter", { labels: { "karpenter.sh/provisioner-name": "web" } }],
    ["kops", { labels: { "kops.k8s.io/instancegroup": "web" } }],
    [
      "cluster-api",
      { labels: { "cluster.x-k8s.io/deployment-name": "web", "cluster.x-k8s.io/set-name": "web-x" } },
    ],
    ["cluster-api", { annotations: { "cluster.x-k8s.io/owner-name": "web" } }],
    ["noderoll", { labels: { "noderoll/pool": "web", "kops.k8s.io/instancegroup": "other" } }],
  ];
  for (const [manager, node] of cases) {
    it(`knows ${manager} by ${Object.keys({ ...node.labels, ...node.annotations })[0]}`, async () =>
      assert.deepEqual(await poolsOf([node, {}, node]), ["unlabelled undefined n2", `web ${manager} n1,n3`]));
  }

  it("keeps apart two managers' pools of one name", async () =>
    assert.deepEqual(
      await poolsOf([{ labels: eks("default") }, { labels: { "karpenter.sh/nodepool": "default" } }]),
      ["default eks n1", "default-2 karpenter n2"],
    ));

  it("leaves out virtual nodes, and the control plane unless it is named or alone", async () => {
    const nodes = [CONTROL_PLANE, { labels: { "eks.amazonaws.com/compute-type": "fargate" } }, {}];
    assert.deepEqual(await poolsOf(nodes), ["unlabelled undefined n3"]);
    assert.deepEqual(await poolsOf(nodes, { pool: ["control-plane"] }), ["control-plane undefined n1"]);
    assert.deepEqual(await poolsOf(nodes.slice(0, 2)), ["control-plane undefined n1"]);
    await assert.rejects(poolsOf(nodes.slice(1, 2)), /only virtual ones/);
  });

  it("groups by any label, also one with no value", async () => {
    const nodes = [
      { labels: { ...eks("a"), rack: "1" } },
      { labels: { rack: "1", "example.com/gpu": "" } },
      {},
    ];
    assert.deepEqual(await poolsOf(nodes, { groupBy: " rack " }), [
      "1 undefined n1,n2",
      "unlabelled undefined n3",
    ]);
    assert.equal((await poolsOf(nodes, { groupBy: "example.com/gpu" }))[0], "gpu undefined n2");
  });

  it("takes --pool in the order given, repeated or with commas", async () => {
    const nodes = ["a", "b", "c"].map((name) => ({ labels: eks(name) }));
    assert.deepEqual(await poolsOf(nodes, { pool: ["c, a", "c"] }), ["c eks n3", "a eks n1"]);
  });

  it("names the cause for a label or a pool that is not there, and for too many pools", async () => {
    const nodes = [{ labels: { ...eks("workers"), rack: "1" } }];
    await assert.rejects(
      poolsOf(nodes, { groupBy: "rak" }),
      /no node has the label "rak"; did you mean rack\?/,
    );
    await assert.rejects(poolsOf(nodes, { groupBy: "constructor" }), /no node has the label/);
    await assert.rejects(poolsOf(nodes, { pool: ["worker"] }), /no pool "worker"; did you mean workers\?/);
    const many = Array.from({ length: 201 }, () => ({}));
    await assert.rejects(
      poolsOf(many, { groupBy: "kubernetes.io/hostname" }),
      /201 pools, and the limit is \d+/,
    );
  });
});
