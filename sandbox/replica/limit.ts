import type { Capture } from "../../engine/capture/capture";
import { UserError } from "../../engine/domain/errors";
import { groupBy } from "../../engine/domain/group-by";
import { matchesNode, repellingTaint } from "../../engine/domain/matching";
import { workloadKey } from "../../engine/domain/objects";

/** What two cores can roll. With three times as much, a drain times out on the busy control plane. */
export const REPLICA_LIMIT = { nodes: 100, pods: 2000 };

function requireAtMost(most: number, what: string, count: number): void {
  if (count <= most) return;
  throw new UserError(
    `the cluster has ${count} ${what}, and a rehearsal holds at most ${most} ${what}; \`noderoll check\` has no such limit`,
  );
}

/** With those that the source lacks, which the controllers will make. */
function podCountOf({ nodes, pods, workloads, daemonSets }: Capture["tables"]): number {
  const live = pods.filter(({ phase }) => phase !== "Succeeded" && phase !== "Failed");
  const byWorkload = groupBy(live, ({ workload = "" }) => [workload]);
  let count = live.length;
  for (const { kind, namespace, name, replicas } of workloads)
    count += Math.max(0, replicas - (byWorkload.get(workloadKey(kind, namespace, name))?.length ?? replicas));
  for (const { namespace, name, placement } of daemonSets) {
    const wanted = nodes.filter(
      (node) => matchesNode(placement.nodeTerms, node) && !repellingTaint(placement.tolerations, node.taints),
    );
    count += Math.max(
      0,
      wanted.length - (byWorkload.get(workloadKey("DaemonSet", namespace, name))?.length ?? 0),
    );
  }
  return count;
}

/** Throws if the sandbox should not be asked to hold this cluster. */
export function checkSize({ tables }: Capture): void {
  requireAtMost(REPLICA_LIMIT.nodes, "nodes", tables.nodes.length);
  for (const name of ["daemonSets", "budgets", "autoscalers", "claims", "volumes", "hashUsers"] as const)
    requireAtMost(REPLICA_LIMIT.pods, name, tables[name].length);
  requireAtMost(REPLICA_LIMIT.pods, "pods", podCountOf(tables));
}
