import type { Capture } from "../../engine/capture/capture";
import { UserError } from "../../engine/domain/errors";
import { groupBy } from "../../engine/domain/group-by";
import { workloadKey } from "../../engine/domain/objects";
import { isLive } from "../../engine/preflight/budget-terms";

/** What builds in about two minutes on two cores. */
export const REPLICA_LIMIT = { nodes: 300, pods: 6000 };

/** Throws if the sandbox should not be asked to hold this cluster. */
export function checkSize({ tables }: Capture): void {
  const { nodes, pods, workloads, ...others } = tables;
  const live = pods.filter(isLive);
  const byWorkload = groupBy(live, ({ workload = "" }) => [workload]);
  // The controllers will make the replicas that the source lacks.
  const missing = workloads.reduce((sum, { kind, namespace, name, replicas }) => {
    const own = byWorkload.get(workloadKey(kind, namespace, name));
    return sum + (own ? Math.max(0, replicas - own.length) : 0);
  }, 0);
  const sizes: [what: string, count: number, most: number][] = [
    ["nodes", nodes.length, REPLICA_LIMIT.nodes],
    ["pods", live.length + missing, REPLICA_LIMIT.pods],
    ...Object.entries(others).map(([what, rows]): [string, number, number] => [
      what,
      rows.length,
      REPLICA_LIMIT.pods,
    ]),
  ];
  const excess = sizes.filter(([, count, most]) => count > most);
  if (excess.length === 0) return;
  const has = excess.map(([what, count]) => `${count} ${what}`).join(" and ");
  throw new UserError(
    `the cluster has ${has}, and a rehearsal holds at most ${REPLICA_LIMIT.nodes} nodes and ${REPLICA_LIMIT.pods} pods; \`noderoll check\` has no such limit`,
  );
}
