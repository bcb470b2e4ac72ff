import { matches } from "../domain/matching";
import type { Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import { fitsNowhere } from "../drain/health";
import { REVISION_LABEL } from "../domain/marks";
import type { Baseline } from "../planner/world";
import type { FailClosedWebhook } from "../ports/cluster";

export interface Surroundings {
  readonly pool: string;
  readonly revision: string;
  /** Nodes that registered after this belong to the rollout, so they say nothing about how things were. */
  readonly before: number;
  readonly hostname: string;
  readonly webhooks: readonly FailClosedWebhook[];
}

function brokenDaemonSets(state: ClusterState, before: number): Set<string> {
  const broken = new Set<string>();
  for (const daemonSet of state.daemonSets.values()) {
    const key = state.daemonSets.keyOf(daemonSet);
    const pods = state.podsByWorkload.get(key).filter((pod) => {
      const node = state.nodes.get(pod.node ?? "");
      return node?.health === "ready" && node.createdAt <= before;
    });
    if (pods.length > 0 && !pods.some(({ ready }) => ready)) broken.add(key);
  }
  return broken;
}

export function takeBaseline(
  state: ClusterState,
  { pool, revision, before, hostname, webhooks }: Surroundings,
): Baseline {
  let ownNode = state.nodes.get(hostname)?.name;
  const backends = webhooks.map((): Pod[] => []);
  const unplaced = new Map<string, number>();
  for (const pod of state.pods.values()) {
    if (pod.workload && fitsNowhere(pod)) unplaced.set(pod.workload, (unplaced.get(pod.workload) ?? 0) + 1);
    if (pod.name === hostname) ownNode = pod.node;
    webhooks.forEach(({ namespace, backends: selector }, index) => {
      if (pod.namespace === namespace && pod.ready && matches(selector, pod.labels))
        backends[index]?.push(pod);
    });
  }
  const oldNodes = state.nodesByPool.get(pool).filter(({ labels }) => labels[REVISION_LABEL] !== revision);
  return {
    usualTaints:
      oldNodes.length > 0
        ? new Set(oldNodes.flatMap(({ taints }) => taints.map(({ key }) => key)))
        : undefined,
    brokenDaemonSets: brokenDaemonSets(state, before),
    critical: new Set(backends.flatMap((pods) => (pods.length === 1 && pods[0]?.workload) || [])),
    unplaced,
    ownNode,
  };
}
