import assert from "node:assert/strict";
import { openCloud } from "../../../drivers/machines";
import { selectorOf } from "../../../engine/domain/matching";
import type { Node } from "../../../engine/domain/objects";
import { ClusterState } from "../../../engine/domain/cluster-state";
import type { Cluster } from "../../../engine/ports/cluster";
import type { PoolSpec } from "../../../engine/domain/spec";

const spec = {
  name: "rack",
  role: "worker",
  revision: "r2",
  tuple: { kubelet: "1.34.3", kubeProxy: "1.34.3" },
  nodeSelector: selectorOf({ rack: "a" }),
} as PoolSpec;

function cloudOf(nodes: Partial<Node>[], pool = spec) {
  const state = new ClusterState();
  const usual = { labels: { rack: "a" }, annotations: {}, taints: [], kubeletVersion: "v1.33.4" };
  for (const node of nodes) state.nodes.set({ ...usual, ...node } as Node);
  return openCloud({ kind: "machines" }, { state, sync: async () => {} } as Cluster, pool);
}

describe("machines given by a node selector", () => {
  it("are the matching nodes, current where they already run the tuple", async () => {
    const cloud = cloudOf([
      { name: "old" },
      { name: "new", kubeletVersion: "v1.34.3" },
      { name: "other", labels: {} },
    ]);
    const [group] = await cloud.describe(["machines"]);
    assert.deepEqual(
      group!.instances.map(({ id, revision }) => `${id} ${revision}`),
      ["old undefined", "new r2"],
    );
  });

  it("are never terminated, and never taken to be off", async () => {
    const cloud = cloudOf([{ name: "old" }]);
    await assert.rejects(cloud.terminate("machines", "old", { shrink: true }), /cannot be terminated/);
    assert.equal(await cloud.isOff("gone"), false);
  });

  it("may not include another pool's nodes or the control plane's, or be every node", async () => {
    const codes = async (...extra: object[]) => {
      const cloud = cloudOf(extra.map((labels) => ({ name: "n", labels: { rack: "a", ...labels } })));
      return (await cloud.preflight(spec, [])).map(({ severity, code }) => `${severity} ${code}`);
    };
    assert.deepEqual(await codes({ "noderoll/pool": "rack" }), []);
    assert.deepEqual(await codes({ "noderoll/pool": "web" }), ["blocker selector-overlap"]);
    assert.deepEqual(await codes({ "node-role.kubernetes.io/control-plane": "" }), [
      "blocker selector-control-plane",
    ]);
    assert.deepEqual(await codes(), ["warning selector-matches-nothing"]);
    assert.throws(() => cloudOf([], { ...spec, nodeSelector: [] }), /at least one label/);
  });
});
