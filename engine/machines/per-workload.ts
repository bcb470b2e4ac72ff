// Keeps a result for each workload from pass to pass, and drops those that may have changed.
import type { Collection } from "../domain/collection";
import type { PlanInput } from "../domain/goal";
import { changedKeys } from "../domain/sharded-map";
import type { Status } from "../domain/status";
import type { Machine } from "./machine";
import { namesIn } from "./per-machine";

interface Kept<R> {
  readonly results: Map<string, R>;
  readonly machines: Collection<Machine>;
  readonly recorded: Status["workloads"];
  /** In each of the change logs. */
  readonly positions: readonly number[];
}

/**
 * The results that still hold, by workload; the caller adds those that it lacks. Apart from the goal and `inputs`, one
 * may rest on the workload, its entry in the status, its evictions, its pods and the machines that those are on.
 */
export function perWorkload<R>(
  name: string,
  inputs: readonly unknown[],
  machines: Collection<Machine>,
  { snapshot: { cluster, evictions }, status, goal }: PlanInput,
): Map<string, R> {
  const logs = [cluster.workloads.changes, cluster.podsByWorkload.changes, evictions.changes];
  const dropChanged = ({ results, ...last }: Kept<R>): Map<string, R> => {
    for (const [index, log] of logs.entries())
      for (const workload of log.since(last.positions[index]) ?? results.keys()) results.delete(workload);
    for (const workload of changedKeys(last.recorded, status.workloads)) results.delete(workload);
    for (const node of namesIn(machines.changesSince(last.machines)))
      for (const { workload = "" } of cluster.podsByNode.get(node)) results.delete(workload);
    return results;
  };
  const update = (last: Kept<R> | undefined): Kept<R> => ({
    results: last ? dropChanged(last) : new Map<string, R>(),
    machines,
    recorded: status.workloads,
    positions: logs.map(({ position }) => position),
  });
  return cluster.memo.update(name, machines.lineage, [goal, evictions, ...inputs], update).results;
}
