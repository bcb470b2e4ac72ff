// Whether the pools that vouch for a version are still well.
import type { ClusterState } from "../domain/cluster-state";
import { AUTOSCALER_DELETING_TAINT, KUBE_PROXY_FAILED, KUBE_PROXY_FROM, TERMINATING } from "../domain/marks";
import { matches } from "../domain/matching";
import { qualifiedName } from "../domain/objects";
import type { Node } from "../domain/objects";
import { countOf } from "../domain/settings";
import { sameVersion, tagOfImage } from "../domain/versions";
import { firstFew } from "../domain/words";
import { KUBE_PROXY } from "../rollout/kube-proxy";
import type { RingPool } from "./pools";

/** Rounded down. A large pool always has a node that the cloud is taking away. */
const TOLERATED = "5%";

/** One that is being terminated is not, and nor is one that has joined since the rollout and is still starting. */
function isDown(node: Node, { journal, finished }: RingPool, now: number): boolean {
  const { health, createdAt, annotations, taints } = node;
  const isStarting =
    health === "not-ready" &&
    createdAt > (finished.at(-1)?.since ?? now) &&
    now - createdAt < journal.spec.settings.joinTimeoutMs;
  const isLeaving = TERMINATING in annotations || taints.some(({ key }) => key === AUTOSCALER_DELETING_TAINT);
  return health !== "ready" && !isStarting && !isLeaving;
}

function nodeTrouble(pool: RingPool, now: number): string | undefined {
  const down = pool.nodes.filter((node) => isDown(node, pool, now)).map(({ name }) => name);
  return down.length > countOf(TOLERATED, pool.nodes.length, "down")
    ? `in pool ${pool.name}, ${firstFew(down.sort())} ${down.length > 1 ? "are" : "is"} not Ready`
    : undefined;
}

/** Only a budget says how many replicas its owner needs. A pod on other nodes tells nothing of these. */
function budgetTrouble(
  pools: readonly RingPool[],
  { budgets, podsByNode }: ClusterState,
): string | undefined {
  const short = [...budgets.values()].filter((it) => it.currentHealthy < it.desiredHealthy);
  const unready = (short.length > 0 ? pools : [])
    .flatMap(({ nodes }) => nodes.flatMap(({ name }) => podsByNode.get(name)))
    .filter(({ ready, deletionAt, phase }) => !ready && deletionAt === undefined && phase !== "Succeeded");
  const broken = short.filter(({ namespace, selector }) =>
    unready.some((pod) => pod.namespace === namespace && selector && matches(selector, pod.labels)),
  );
  return broken.length > 0
    ? `PodDisruptionBudget ${firstFew(broken.map(qualifiedName).sort())} has fewer Ready pods than it asks for`
    : undefined;
}

/** Its DaemonSet is upgraded only once the pools have finished. */
function kubeProxyTrouble(pools: readonly RingPool[], { daemonSets }: ClusterState): string | undefined {
  const annotations = daemonSets.get(KUBE_PROXY)?.own?.annotations ?? {};
  if (KUBE_PROXY_FROM in annotations) return "its kube-proxy is being upgraded";
  const failed = tagOfImage(annotations[KUBE_PROXY_FAILED] ?? "");
  return failed && pools.some(({ finished }) => sameVersion(failed, finished.at(-1)?.tuple?.kubeProxy ?? ""))
    ? `its upgrade of kube-proxy to ${failed} failed`
    : undefined;
}

export function troubleIn(pools: readonly RingPool[], state: ClusterState, now: number): string | undefined {
  return (
    pools.map((pool) => nodeTrouble(pool, now)).find(Boolean) ??
    budgetTrouble(pools, state) ??
    kubeProxyTrouble(pools, state)
  );
}
