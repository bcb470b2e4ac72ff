import type { ClusterState } from "../domain/cluster-state";
import { impliedBudget } from "./classify";

/**
 * How many pods a budget lets go at once: with all of them Ready, and now. `key` is one of `budgetsOn`.
 * This only orders the nodes. `DisruptionBudgets` decides each eviction.
 */
export function roomOf(key: string, cluster: ClusterState): { whole: number; now: number } {
  const budget = cluster.budgets.get(key);
  if (budget)
    return {
      whole: Math.max(1, budget.expectedPods - budget.desiredHealthy),
      now: budget.disruptionsAllowed,
    };
  const whole = impliedBudget(cluster.workloads.get(key)?.replicas ?? cluster.podsByWorkload.get(key).length);
  return { whole, now: Math.max(0, whole - cluster.unreadyPodsByWorkload.get(key).length) };
}
