import assert from "node:assert/strict";
import { readInquiry } from "../../../cli/check/question";
import { selectorOf } from "../../../engine/domain/matching";
import { changePhrase } from "../../../engine/report/plan-text/changes";
import type { PoolPlan } from "../../../engine/report/pool-plan";
import { ask, eks, plansOf } from "./clusters";

const codesOf = (plans: PoolPlan[]) =>
  plans.flatMap(({ findings }) => findings.map((it) => `${it.severity} ${it.code}`));
const six = Array.from({ length: 6 }, () => ({}));

describe("what check is asked", () => {
  it("replaces every node, and claims no change of version", async () => {
    const [plan] = await plansOf({ apps: [{}] });
    const { verdict, outcome, change, from, changes, nodes, findings } = plan!;
    assert.deepEqual(
      { verdict, outcome, change, from, changes, nodes: nodes.length, findings },
      {
        verdict: "ready",
        outcome: "complete",
        change: "replace",
        from: undefined,
        changes: [],
        nodes: 3,
        findings: [],
      },
    );
  });

  it("is blocked by a budget that allows nothing, in that pool alone", async () => {
    const nodes = ["a", "a", "b"].map((name) => ({ labels: eks(name) }));
    const given = { nodes, apps: [{ budgets: [{ maxUnavailable: 0 }] }] };
    assert.deepEqual(
      (await plansOf(given)).map((it) => it.verdict),
      ["blocked", "ready"],
    );
    assert.deepEqual(
      (await plansOf(given, { pool: ["b"] })).map((it) => [it.pool, it.verdict]),
      [["b", "ready"]],
    );
  });

  it("goes faster with a larger surge", async () => {
    const [[one], [three]] = await Promise.all(
      ["1", "50%"].map((maxSurge) => plansOf({ nodes: six }, { maxSurge })),
    );
    assert.deepEqual([one!.size.peak, three!.size.peak], [7, 9]);
    assert.ok(three!.seconds! < one!.seconds! / 2);
  });

  it("keeps a lone replica up with --handover", async () => {
    const given = { apps: [{ on: ["n1"], budgets: [] }] };
    const fewest = async (handover: boolean) =>
      (await plansOf(given, { handover }))[0]!.workloads[0]!.fewestReady;
    assert.deepEqual([await fewest(false), await fewest(true)], [0, 1]);
  });

  it("gets past a blocker by the setting that its fix names", async () => {
    const given = { apps: [{ kind: "Pod", on: ["n1"], budgets: [] }] };
    assert.equal((await plansOf(given))[0]!.verdict, "blocked");
    for (const text of ["unmanagedPods=delete", " rollout.unmanagedPods: Delete"])
      assert.equal((await plansOf(given, { set: [text] }))[0]!.outcome, "complete");
  });

  it("replaces each node of a mixed pool by one that can run its pods", async () => {
    const kinds = ["spot", "on-demand"].map((kind) => ({ "karpenter.sh/capacity-type": kind }));
    const nodes = [...kinds, ...kinds].map((labels) => ({
      labels: { ...labels, "karpenter.sh/nodepool": "all" },
    }));
    const apps = kinds.map((labels, index) => ({
      name: `app-${index}`,
      on: [`n${index + 1}`, `n${index + 3}`],
      nodeTerms: [selectorOf(labels)],
    }));
    const plans = await plansOf({ nodes, apps });
    assert.deepEqual([plans[0]!.outcome, codesOf(plans)], ["complete", []]);
  });

  it("trusts a label that the kubelet registered, and doubts one that a person set", async () => {
    const codesWith = async (manager: string) => {
      const node = { labels: { tier: "web" }, labelManagers: { tier: manager } };
      return codesOf(
        await plansOf({ nodes: [node, node], apps: [{ nodeTerms: [selectorOf(node.labels)] }] }),
      );
    };
    assert.deepEqual(await codesWith("kubelet"), []);
    for (const manager of ["kubectl-label", "python-requests"])
      assert.deepEqual(await codesWith(manager), ["warning label-may-be-missing"]);
  });

  it("loses a label that a person set on a part of a pool", async () => {
    const node = { labels: { disk: "ssd" }, labelManagers: { disk: "kubectl-label" } };
    const apps = [{ on: ["n1", "n1"], nodeTerms: [selectorOf(node.labels)] }];
    assert.equal((await plansOf({ nodes: [node, {}], apps }))[0]!.verdict, "blocked");
  });

  it("keeps a taint that only one node of a pool registered with, unless it marks the node's end", async () => {
    const verdictWith = async (key: string, beside = {}, annotations = {}) => {
      const labels = { fits: "yes" };
      const tainted = {
        annotations,
        labels: { ...labels, ...eks("a") },
        taints: [{ key, effect: "NoSchedule" as const }],
      };
      const nodes = [tainted, { labels: eks("a") }, { labels: { ...labels, ...eks("b") } }];
      const apps = [
        { on: ["n3", "n3"], nodeTerms: [selectorOf(labels)] },
        { name: "beside", on: ["n2"], budgets: [], ...beside },
      ];
      return (await plansOf({ nodes, apps }, { maxSurge: "0" }))[1]!.verdict;
    };
    assert.equal(await verdictWith("dedicated"), "blocked");
    const finished = { on: ["n1"], kind: "Job", pod: { phase: "Succeeded", ready: false } };
    assert.equal(await verdictWith("dedicated", finished), "blocked");
    const daemon = { on: ["n1"], kind: "DaemonSet" };
    assert.equal(await verdictWith("gpu", daemon), "ready");
    assert.equal(
      await verdictWith("gpu", daemon, { "nfd.node.kubernetes.io/taints": "gpu:NoSchedule" }),
      "blocked",
    );
    for (const key of ["aws-node-termination-handler/spot-itn", "cni.istio.io/not-ready"])
      assert.equal(await verdictWith(key), "ready");
  });

  it("drops a taint that came to a node after its pods, unless several nodes have it and none lacks it", async () => {
    const labels = { fits: "yes" };
    const tainted = { labels, taints: [{ key: "maintenance", effect: "NoSchedule" as const }] };
    const planned = async (nodes, on: string) =>
      (await plansOf({ nodes, apps: [{ on: [on, on], nodeTerms: [selectorOf(labels)] }] }))[0]!;
    assert.equal((await planned([tainted], "n1")).outcome, "complete");
    for (const on of ["n1", "n2"])
      assert.equal((await planned([tainted, tainted, {}], on)).outcome, "complete");
    assert.equal((await planned([tainted, tainted], "n1")).verdict, "blocked");
  });

  it("keeps a taint that a daemon outlasted on a pool's only node, or that shares a late one's key", async () => {
    const node = (pool: string, fits: string, value?: string) => ({
      labels: { fits, ...eks(pool) },
      taints: value ? [{ key: "dedicated", value, effect: "NoSchedule" as const }] : [],
    });
    const verdictWith = async (others, daemon: string) => {
      const nodes = [node("b", "yes"), node("a", "yes", "gpu"), ...others];
      const apps = [
        { on: ["n1", "n1"], nodeTerms: [selectorOf({ fits: "yes" })] },
        { name: "logs", kind: "DaemonSet", on: [daemon], budgets: [] },
      ];
      return (await plansOf({ nodes, apps }, { maxSurge: "0" }))[1]!.verdict;
    };
    assert.equal(await verdictWith([], "n2"), "blocked");
    assert.equal(await verdictWith([node("a", "no", "db"), node("a", "no")], "n3"), "blocked");
  });

  it("takes a pool's kube-proxy from the DaemonSet, unless it has a static one", async () => {
    const pod = { namespace: "kube-system", image: "k/kube-proxy:v1.33.1" };
    const daemonSet = { name: "kube-proxy", kind: "DaemonSet", on: ["n1"], budgets: [], pod };
    const mirror = {
      name: "kube-proxy-n3",
      kind: "Pod",
      on: ["n3"],
      budgets: [],
      pod: { ...pod, mirror: true },
    };
    const nodes = ["a", "b", "c"].map((name) => ({ labels: eks(name) }));
    const plans = await plansOf({ nodes, apps: [daemonSet, mirror] }, { kubelet: "1.34.3" });
    assert.deepEqual(
      plans.map(({ to }) => to.tuple?.kubeProxy),
      ["1.33.1", "1.33.1", "1.34.3"],
    );
  });

  it("keeps noderoll's own label on new nodes, where --group-by names their pool otherwise", async () => {
    const node = { labels: { "noderoll/pool": "workers", tier: "w" } };
    const apps = [{ nodeTerms: [selectorOf({ "noderoll/pool": "workers" })] }];
    const [plan] = await plansOf({ nodes: [node, node], apps }, { groupBy: "tier" });
    assert.deepEqual([plan!.stall, plan!.outcome], [undefined, "complete"]);
  });

  it("evicts, in place, a pod that fits only on its own node and so cannot be handed over", async () => {
    const labels = { role: "gpu" };
    // The other workload's node goes first.
    const apps = [{}, { name: "gpu", on: ["n3"], budgets: [], nodeTerms: [selectorOf(labels)] }];
    const options = { kubelet: "1.34", handover: true, set: ["strategy=in-place"] };
    const [plan] = await plansOf({ nodes: [{}, {}, { labels }], apps }, options);
    assert.deepEqual([plan!.stall, plan!.outcome], [undefined, "complete"]);
  });

  it("tells of no change where --kubelet is today's version", async () => {
    const [plan] = await plansOf({}, { kubelet: "1.33" });
    assert.deepEqual([changePhrase(plan!), plan!.change], [undefined, "replace"]);
  });

  it("takes a minor version for the newest patch that runs, so that it is no downgrade", async () => {
    const versions = ["1.33", "v1.34", " 1.34.x ", "1.35", "v1.34.1"];
    const asked = await Promise.all(
      versions.map(async (kubelet) => (await ask({}, { kubelet })).question.kubelet),
    );
    assert.deepEqual(asked, ["1.33.4", "1.34.3", "1.34.3", "1.35.0", "1.34.1"]);
  });

  it("reports all mistakes in the flags together, before the cluster is read", async () => {
    const set = ["maxSurg=1", "hooks=x", "waves", "podMoves=evict", "__proto__=1"];
    const options = { kubelet: "latest", maxSurge: "-1", handover: true, set };
    const message = await readInquiry(options, () => assert.fail("it was read")).catch(
      (error) => error.message,
    );
    for (const words of [
      /--kubelet: must be a version/,
      /--max-surge: must be a count/,
      /"maxSurg" is not a known key; did you mean maxSurge/,
      /hooks can be set only in a stack/,
      /KEY=VALUE.*"waves"/,
      /"podMoves" is both "handover" and "evict"/,
    ])
      assert.match(message, words);
    await assert.rejects(
      ask({}, { maxSurge: "0", maxUnavailable: "0" }),
      /--max-unavailable: is 0 and so is/,
    );
    await assert.rejects(ask({}, { helm: true }), /--helm: needs --kubelet/);
    await assert.rejects(ask({}, { set: ["strategy=in-place"] }), /in place needs --kubelet/);
  });
});
