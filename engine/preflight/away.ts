// Which nodes to take away in a trial of a rollout that has no surge.
import { groupBy } from "../domain/group-by";
import type { Pod } from "../domain/objects";
import type { Context } from "./context";

export interface LoadedNode {
  readonly node: string;
  readonly pods: readonly Pod[];
}

/** A trial looks at every node, so the larger the cluster and the more pools, the fewer trials each has. */
const NODE_VISITS = 100_000;

function cpuOf(pods: readonly Pod[]): number {
  return pods.reduce((sum, { placement }) => sum + (placement.requests.cpu ?? 0) + 1, 0);
}

function byLoad(nodes: readonly LoadedNode[], counts: (pod: Pod) => boolean): LoadedNode[] {
  return nodes
    .map((it) => ({ it, load: cpuOf(it.pods.filter(counts)) }))
    .filter(({ load }) => load > 0)
    .sort((a, b) => b.load - a.load)
    .map(({ it }) => it);
}

export function fullestFirst(pods: readonly Pod[]): LoadedNode[] {
  const nodes = [...groupBy(pods, ({ node = "" }) => [node])].map(([node, own]) => ({ node, pods: own }));
  return byLoad(nodes, () => true);
}

/** Each node that has a pod that `counts`, with the fullest that may be away beside it. `nodes`: the fullest first. */
export function awayTogether(
  { state, maxUnavailable, earlier }: Context,
  nodes: readonly LoadedNode[],
  counts: (pod: Pod) => boolean,
): { node: string; names: ReadonlySet<string>; pods: readonly Pod[] }[] {
  const atOnce = Math.max(1, maxUnavailable);
  return byLoad(nodes, counts)
    .slice(0, Math.ceil(NODE_VISITS / state.nodes.size / atOnce / (earlier.length + 1)))
    .map((it) => {
      const away = [it, ...nodes.slice(0, atOnce).filter((other) => other !== it)].slice(0, atOnce);
      return {
        node: it.node,
        names: new Set(away.map(({ node }) => node)),
        pods: away.flatMap(({ pods }) => pods),
      };
    });
}
