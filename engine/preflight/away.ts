// Which nodes to take away in a trial of a rollout that has no surge.
import { groupBy } from "../domain/group-by";
import type { Finding } from "../domain/findings";
import type { Pod } from "../domain/objects";
import type { Context } from "./context";
import { ifAny, listed } from "./phrases";

export interface LoadedNode {
  readonly node: string;
  readonly pods: readonly Pod[];
}

/** A trial looks at every node, so the larger the cluster, the fewer trials there are. */
const NODE_VISITS = { perPool: 100_000, shared: 2_000_000 };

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

function mostTrials({ state, maxUnavailable, sharedBy = 1 }: Context): number {
  const visits = Math.min(NODE_VISITS.perPool, NODE_VISITS.shared / sharedBy);
  return Math.ceil(visits / state.nodes.size / Math.max(1, maxUnavailable));
}

/** Names the nodes that `awayTogether` leaves out. */
export function untriedFindings(
  context: Context,
  nodes: readonly LoadedNode[],
  counts: (pod: Pod) => boolean,
  question: string,
): Finding[] {
  const untried = byLoad(nodes, counts)
    .slice(mostTrials(context))
    .map(({ node }) => ({ name: node }));
  return ifAny(untried, () => ({
    code: "scheduling-unchecked",
    severity: "warning",
    message: `with no surge, whether ${question} was tried for the fullest nodes only, and not for ${listed("node", untried)}`,
    fix: "a rollout.maxSurge of 1 or more needs no room on the other nodes, and a rollout.maxUnavailable of 1 has the most nodes tried",
    objects: [`Pool/${context.spec.name}`],
  }));
}

/** Each node that has a pod that `counts`, with the fullest that may be away beside it. `nodes`: the fullest first. */
export function awayTogether(
  context: Context,
  nodes: readonly LoadedNode[],
  counts: (pod: Pod) => boolean,
): { node: string; names: ReadonlySet<string>; pods: readonly Pod[] }[] {
  const atOnce = Math.max(1, context.maxUnavailable);
  return byLoad(nodes, counts)
    .slice(0, mostTrials(context))
    .map((it) => {
      const away = [it, ...nodes.slice(0, atOnce).filter((other) => other !== it)].slice(0, atOnce);
      return {
        node: it.node,
        names: new Set(away.map(({ node }) => node)),
        pods: away.flatMap(({ pods }) => pods),
      };
    });
}
