// The scheduler levels the load over all nodes, so without steering a pool's pods would spread over the others.
import type { ClusterState } from "../domain/cluster-state";
import { OUTDATED_TAINT } from "../domain/marks";
import { isSurplus } from "../machines/machine";
import type { PlanContext } from "./context";

/** Each node costs two writes, and a pool this many times larger hardly notices the pods. */
const LARGEST_RATIO = 20;

/** Its own rollout is steering pods to its new nodes, which a taint of ours would undo. */
function isRolling(pool: string, cluster: ClusterState): boolean {
  const nodes = cluster.nodesByPool.get(pool);
  return cluster.memo.get("pool is rolling", nodes, [], () =>
    nodes.some(({ taints }) => taints.some(({ key, value }) => key === OUTDATED_TAINT && value === pool)),
  );
}

/** None where only a few nodes are replaced, nor where this pool shrinks and so will not have room for all its pods. */
export function poolsToAvoid({
  spec,
  goal,
  status,
  inventory,
  snapshot: { cluster },
}: PlanContext): string[] {
  const { otherPools = [] } = spec;
  const isNewRevision = goal.replaces === "all" && status.completed !== goal.release.revision;
  if (otherPools.length === 0 || !isNewRevision || inventory.queued.where(isSurplus).size > 0) return [];
  return otherPools.filter(
    (pool) =>
      cluster.nodesByPool.get(pool).length <= LARGEST_RATIO * inventory.size && !isRolling(pool, cluster),
  );
}
