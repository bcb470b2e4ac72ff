import { matchesNode, repellingTaint } from "../domain/matching";
import type { Node, NodeTerms, Placement, Spread, Toleration } from "../domain/objects";
import type { NodeInfo } from "./node-info";

/** What decides which nodes a spread constraint counts. Many workloads share one. */
export interface NodeInclusion {
  readonly topologyKey: string;
  /** A node must have the labels of all the pod's constraints. */
  readonly requiredKeys: readonly string[];
  readonly nodeTerms?: NodeTerms;
  /** Absent: taints are ignored. */
  readonly tolerations?: readonly Toleration[];
}

export function nodeInclusionOf(placement: Placement, constraint: Spread): NodeInclusion {
  return {
    topologyKey: constraint.topologyKey,
    requiredKeys: placement.spread?.map(({ topologyKey }) => topologyKey) ?? [],
    nodeTerms: constraint.honoursAffinity ? placement.nodeTerms : undefined,
    tolerations: constraint.honoursTaints ? placement.tolerations : undefined,
  };
}

/** The domains that a spread constraint compares, with their nodes. */
export class SpreadDomains {
  readonly nodesByDomain = new Map<string, NodeInfo[]>();

  constructor(
    private readonly inclusion: NodeInclusion,
    nodes: Iterable<NodeInfo>,
  ) {
    for (const info of nodes) this.nodeChanged(info, undefined, info.node);
  }

  /** Undefined for a node that is left out. */
  domainOf(node: Node): string | undefined {
    const { topologyKey, requiredKeys, nodeTerms, tolerations } = this.inclusion;
    const isIncluded =
      requiredKeys.every((key) => key in node.labels) &&
      matchesNode(nodeTerms, node) &&
      !(tolerations && repellingTaint(tolerations, node.taints));
    return isIncluded ? node.labels[topologyKey] : undefined;
  }

  nodeChanged(info: NodeInfo, before: Node | undefined, after: Node | undefined): void {
    const from = before && this.domainOf(before);
    const to = after && this.domainOf(after);
    if (from === to) return;
    if (from !== undefined) {
      const nodes = this.nodesByDomain.get(from) ?? [];
      nodes.splice(nodes.indexOf(info), 1);
      if (nodes.length === 0) this.nodesByDomain.delete(from);
    }
    if (to !== undefined) {
      const nodes = this.nodesByDomain.get(to) ?? [];
      nodes.push(info);
      this.nodesByDomain.set(to, nodes);
    }
  }
}
