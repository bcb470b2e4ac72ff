// Sets up the scheduling simulation with the cluster as a rollout would leave it.
import { DRAINING, UNSCHEDULABLE_TAINT } from "../domain/marks";
import type { Node, Pod } from "../domain/objects";
import { staysOnNode } from "../pods/classify";
import { SchedulerCache } from "../scheduling/cache";
import { FirstFit } from "../scheduling/first-fit";
import type { Unschedulable } from "../scheduling/first-fit";
import type { NodeInfo } from "../scheduling/node-info";
import { isLive } from "./budget-terms";
import type { Context } from "./context";
import type { NewNode } from "./new-nodes";

function uncordoned(node: Node): Node {
  const taints = node.taints.filter(({ key }) => key !== UNSCHEDULABLE_TAINT);
  return { ...node, unschedulable: false, taints };
}

/** Which of the pods would fit on no node, once the `removed` nodes have gone and the `added` ones have joined. */
export function unschedulableAmong(
  pods: readonly Pod[],
  { state, machines }: Context,
  removed: ReadonlySet<string>,
  added: readonly NewNode[] = [],
): Unschedulable[] {
  const cache = new SchedulerCache();
  const livePodsOn = ({ name }: Node): Pod[] => state.podsByNode.get(name).filter(isLive);
  const replacements = new Map<string, NodeInfo>();
  const candidates = added.map(({ node, like, isReplacement }) => {
    const info = cache.addNode(
      node,
      livePodsOn(like).filter((pod) => staysOnNode(pod, state)),
    );
    if (isReplacement) replacements.set(like.name, info);
    return info;
  });
  // A drain that an earlier run began ends with that node, or its replacement, in service.
  const draining = new Set(machines.map(({ node }) => node).filter((it) => it && DRAINING in it.annotations));
  for (const node of state.nodes.values()) {
    if (removed.has(node.name)) continue;
    const takesPods = node.health === "ready" && (!node.unschedulable || draining.has(node));
    const info = cache.addNode(takesPods ? uncordoned(node) : node, livePodsOn(node));
    if (takesPods) candidates.push(info);
  }
  const firstFit = new FirstFit(state, cache, candidates);
  // Today's packing is known to work, so it is kept wherever it can be; a tight cluster is no finding.
  return firstFit.bindAll(firstFit.bindToReplacements(pods, ({ node = "" }) => replacements.get(node)));
}
