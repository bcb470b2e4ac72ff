import { qualifiedName } from "../../domain/objects";
import type { Pod } from "../../domain/objects";
import { impliedBudget, isJobPod } from "../../pods/classify";
import { isActive, isHealthy } from "../pods";
import type { PoolDiff } from "../../domain/pool-diff";
import { workloadOf } from "./measurements";
import type { PlannedNode, PlannedWorkload } from "../../report/pool-plan";
import type { DryRun } from "./dry-run";
import { podsToMove } from "./timeline";

/** What its budget, real or implied, lets happen. It stands in for what was not played through. */
function floorOf({ state }: PoolDiff, pod: Pod, replicas: number, ready: number, moving: number): number {
  const [budget] = state.budgetsOf(pod);
  const unpaced = isJobPod(pod) ? moving : impliedBudget(replicas);
  return Math.max(0, ready - Math.min(moving, budget?.disruptionsAllowed ?? unpaced));
}

export function plannedWorkloads(
  diff: PoolDiff,
  nodes: readonly PlannedNode[],
  dryRun: DryRun | undefined,
): PlannedWorkload[] {
  const { state } = diff;
  const moving = new Map<string, { pod: Pod; count: number }>();
  for (const { name } of nodes) {
    for (const pod of podsToMove(diff, name)) {
      const entry = moving.get(workloadOf(pod));
      if (entry) entry.count++;
      else moving.set(workloadOf(pod), { pod, count: 1 });
    }
  }
  const whole = dryRun?.summary && dryRun.seen;
  return [...moving]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([workload, { pod, count }]) => {
      const pods = pod.workload === undefined ? [pod] : state.podsByWorkload.get(workload);
      const replicas = state.workloads.get(workload)?.replicas ?? pods.filter(isActive).length;
      const ready = pods.filter(isHealthy).length;
      const [budget] = state.budgetsOf(pod);
      return {
        workload,
        replicas,
        podsMoved: whole?.moves.get(workload) ?? count,
        fewestReady: whole?.fewestReady.get(workload) ?? floorOf(diff, pod, replicas, ready, count),
        budget: budget && qualifiedName(budget),
      };
    });
}
