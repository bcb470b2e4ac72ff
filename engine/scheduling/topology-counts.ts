// How many pods each domain has, for the filters that look past one node. A count is made when a filter
// first asks for it, and is then kept up to date, so a cluster with no such constraint pays nothing.
import { HOSTNAME_LABEL } from "../domain/marks";
import type { Node, Pod, PodTerm, Spread } from "../domain/objects";
import type { NodeInfo } from "./node-info";
import { PodIndex } from "./pod-index";
import { TermIndex, selects } from "./selectors";
import { SpreadDomains, nodeInclusionOf } from "./spread-domains";

export class DomainCounts {
  /** Only the domains that have a pod. */
  readonly byDomain = new Map<string, number>();
  /** Rises with every change. */
  generation = 0;

  constructor(
    readonly term: PodTerm,
    private readonly spreadDomains?: SpreadDomains,
  ) {}

  add(pod: Pod, node: Node, change: 1 | -1): void {
    const domain = this.domainOf(pod, node);
    if (domain === undefined) return;
    const count = (this.byDomain.get(domain) ?? 0) + change;
    if (count === 0) this.byDomain.delete(domain);
    else this.byDomain.set(domain, count);
    this.generation++;
  }

  private domainOf(pod: Pod, node: Node): string | undefined {
    if (!this.spreadDomains) return node.labels[this.term.topologyKey];
    // As in kube-scheduler, a terminating pod counts for affinity and anti-affinity, but not in a spread.
    return pod.deletionAt === undefined ? this.spreadDomains.domainOf(node) : undefined;
  }
}

export interface SpreadCounts {
  readonly counts: DomainCounts;
  readonly domains: SpreadDomains;
}

/** Anti-affinity over a zone or the like. On one host, the node's own pods are quicker to check. */
export function wideAntiAffinityOf({ placement }: Pod): PodTerm[] {
  return placement.antiAffinity.filter(({ topologyKey }) => topologyKey !== HOSTNAME_LABEL);
}

function idOf({ topologyKey, selector, namespaces }: PodTerm): string {
  return JSON.stringify([topologyKey, selector, namespaces]);
}

export class TopologyCounts {
  /** Rises whenever a pod that some term counts comes or goes. */
  generation = 0;
  private readonly pods: PodIndex;
  /** Counts of the pods that a term selects. */
  private readonly selected = new TermIndex<DomainCounts>();
  /** Counts of the pods that have an anti-affinity term. */
  private owners?: TermIndex<DomainCounts>;
  private readonly domains = new Map<string, SpreadDomains>();
  /** Replicas share a placement, so this saves working out the same ids for each of them. */
  private readonly spreads = new WeakMap<Pod["placement"], Map<Spread, SpreadCounts>>();

  constructor(private readonly nodes: ReadonlyMap<string, NodeInfo>) {
    this.pods = new PodIndex(nodes);
  }

  /** Where the pods are that an affinity or anti-affinity term selects. */
  selectedBy(term: PodTerm): DomainCounts {
    return this.selected.getOrCreate(idOf(term), () => this.count(term));
  }

  /** Where the pods are whose anti-affinity selects this pod, for each such term. */
  antiAffinityAgainst(pod: Pod): readonly DomainCounts[] {
    if (!this.owners) {
      this.owners = new TermIndex();
      for (const { node, podsWithAntiAffinity } of this.nodes.values())
        for (const owner of podsWithAntiAffinity) this.countOwner(owner, node, 1);
    }
    return this.owners.selecting(pod);
  }

  spread({ placement }: Pod, constraint: Spread): SpreadCounts {
    const ofPlacement = this.spreads.get(placement) ?? new Map<Spread, SpreadCounts>();
    const known = ofPlacement.get(constraint);
    if (known) return known;
    const inclusion = nodeInclusionOf(placement, constraint);
    const id = JSON.stringify(inclusion);
    const domains = this.domains.get(id) ?? new SpreadDomains(inclusion, this.nodes.values());
    this.domains.set(id, domains);
    const counts = this.selected.getOrCreate(id + idOf(constraint), () => this.count(constraint, domains));
    const spread = { counts, domains };
    this.spreads.set(placement, ofPlacement.set(constraint, spread));
    return spread;
  }

  podChanged(pod: Pod, info: NodeInfo, change: 1 | -1): void {
    this.pods.count(pod, info, change);
    this.countPod(pod, info.node, change);
  }

  nodeChanged(info: NodeInfo, before: Node | undefined, after: Node | undefined): void {
    for (const domains of this.domains.values()) domains.nodeChanged(info, before, after);
    for (const pod of info.pods) {
      if (before) this.countPod(pod, before, -1);
      else this.pods.count(pod, info, 1);
      if (after) this.countPod(pod, after, 1);
      else this.pods.count(pod, info, -1);
    }
  }

  private count(term: PodTerm, domains?: SpreadDomains): DomainCounts {
    const counts = new DomainCounts(term, domains);
    this.pods.forEachCandidate(term.selector, (pod, { node }) => {
      if (selects(term, pod)) counts.add(pod, node, 1);
    });
    return counts;
  }

  private countPod(pod: Pod, node: Node, change: 1 | -1): void {
    if (pod.placement.antiAffinity.length > 0) this.countOwner(pod, node, change);
    if (this.selected.size === 0) return;
    for (const counts of this.selected.selecting(pod)) {
      counts.add(pod, node, change);
      this.generation++;
    }
  }

  private countOwner(pod: Pod, node: Node, change: 1 | -1): void {
    if (!this.owners) return;
    for (const term of wideAntiAffinityOf(pod)) {
      this.owners.getOrCreate(idOf(term), () => new DomainCounts(term)).add(pod, node, change);
      this.generation++;
    }
  }
}
