import assert from "node:assert/strict";
import { ClusterState } from "../../../engine/domain/cluster-state";
import { Collection } from "../../../engine/domain/collection";
import type { PlanInput } from "../../../engine/domain/goal";
import type { Workload } from "../../../engine/domain/objects";
import { withChanges } from "../../../engine/domain/sharded-map";
import type { Machine } from "../../../engine/machines/machine";
import { perWorkload } from "../../../engine/machines/per-workload";
import { EvictionLog } from "../../../engine/observe/evictions";
import { newPod } from "../../../engine/simulation/pods";

const [WEB, API] = ["Deployment/default/web", "Deployment/default/api"];
const podOf = (workload: string, node: string) =>
  newPod({ namespace: "default", name: node, workload }, node, 0, node);
const machineOf = (name: string) => ({ key: name, node: { name } }) as Machine;

/** Web has a pod on node a, and api one on node b. */
function pool() {
  const cluster = new ClusterState();
  cluster.pods.set(podOf(WEB, "a"));
  cluster.pods.set(podOf(API, "b"));
  const machines = Collection.empty<Machine>().with(["a", "b"].map((name) => [name, machineOf(name)]));
  return { cluster, evictions: new EvictionLog(), machines, workloads: {} };
}

const CHANGES: Record<string, (it: ReturnType<typeof pool>) => unknown> = {
  "the workload": ({ cluster }) =>
    cluster.workloads.set({
      kind: "Deployment",
      namespace: "default",
      name: "web",
      annotations: {},
    } as Workload),
  "one of its pods": ({ cluster }) => cluster.pods.delete("a"),
  "its evictions": ({ evictions }) => evictions.sent(podOf(WEB, "a"), 0),
  "its entry in the status": (it) => (it.workloads = withChanges({}, [[WEB, {}]])),
  "a machine with one of its pods": (it) => (it.machines = it.machines.with([["a", machineOf("a")]])),
  "a machine that goes": (it) => (it.machines = it.machines.with([["a", undefined]])),
};

describe("a workload's result, and no other, is dropped after a change of", () => {
  for (const [name, change] of Object.entries(CHANGES)) {
    it(name, () => {
      const facts = pool();
      const results = () => {
        const { cluster, evictions, machines, workloads } = facts;
        const input = { snapshot: { cluster, evictions }, status: { workloads } } as unknown as PlanInput;
        return perWorkload<number>("test", [], machines, input);
      };
      results().set(WEB, 1).set(API, 2);
      change(facts);
      assert.deepEqual([...results()], [[API, 2]]);
    });
  }
});
