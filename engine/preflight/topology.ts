// The scheduler's rules that depend on where other pods are: affinity, anti-affinity and spread.
import { matchesNode, repellingTaint } from "../domain/matching";
import type { Node, Pod, PodTerm, Spread } from "../domain/objects";
import { Census, selects } from "./census";
import type { Resident } from "./census";
import { groupBy } from "./moves";

/** The nodes that a spread constraint counts, and their domains. */
interface Field {
  readonly key: string;
  readonly nodes: ReadonlySet<Node>;
  readonly domains: ReadonlyMap<string, readonly Node[]>;
}

export type Rule = (node: Node) => boolean;

export class Topology {
  readonly census: Census;
  private readonly fields = new Map<string, Field>();

  constructor(
    /** Cordoned and broken ones too: the scheduler counts them. */
    private readonly nodes: readonly Node[],
    residents: () => Iterable<Resident>,
  ) {
    this.census = new Census(residents);
  }

  apart(term: PodTerm): Rule {
    const counts = this.census.count(term);
    return ({ labels }) => !counts.has(labels[term.topologyKey] ?? "");
  }

  beside(pod: Pod, term: PodTerm): Rule {
    const counts = this.census.count(term);
    // The first of a set of pods that want each other may go anywhere.
    const isFirst = counts.size === 0 && selects(term, pod);
    return ({ labels }) => {
      const domain = labels[term.topologyKey];
      return domain !== undefined && (isFirst || counts.has(domain));
    };
  }

  spread(pod: Pod, rule: Spread): Rule {
    const field = this.fieldOf(pod, rule);
    const counts = this.census.count(rule, field);
    const lowest =
      counts.size < field.domains.size || field.domains.size < rule.minDomains ? 0 : least(counts);
    const own = Number(selects(rule, pod));
    return ({ labels }) => {
      const domain = labels[rule.topologyKey];
      return domain !== undefined && (counts.get(domain) ?? 0) + own - lowest <= rule.maxSkew;
    };
  }

  fieldOf({ placement }: Pod, { topologyKey, honoursAffinity, honoursTaints }: Spread): Field {
    const terms = honoursAffinity ? placement.nodeTerms : undefined;
    const tolerations = honoursTaints ? placement.tolerations : undefined;
    const keys = placement.spread?.map((rule) => rule.topologyKey) ?? [];
    const key = JSON.stringify([topologyKey, keys, terms, tolerations]);
    const known = this.fields.get(key);
    if (known) return known;
    const nodes = this.nodes.filter(
      (node) =>
        keys.every((it) => it in node.labels) &&
        matchesNode(terms, node) &&
        !(tolerations && repellingTaint(tolerations, node.taints)),
    );
    const domains = groupBy(nodes, ({ labels }) => [labels[topologyKey] ?? ""]);
    const field = { key, nodes: new Set(nodes), domains };
    this.fields.set(key, field);
    return field;
  }
}

function least(counts: ReadonlyMap<string, number>): number {
  let lowest = Infinity;
  for (const count of counts.values()) lowest = Math.min(lowest, count);
  return lowest;
}
