// Where the pods that a rule selects are, for rules that look past one node.
import { matches } from "../domain/matching";
import type { Node, Pod, PodTerm } from "../domain/objects";

export type Resident = readonly [pod: Pod, node: Node];

interface Tally {
  /** How many of its candidates have been counted. */
  seen: number;
  readonly counts: Map<string, number>;
}

/** Pods only ever arrive, so each count carries on from where it was last read. */
export class Census {
  private shelves?: Map<string, Resident[]>;
  private readonly tallies = new Map<string, Tally>();

  /** Few clusters ask anything of it, so the first question is what makes it look. */
  constructor(private readonly residents: () => Iterable<Resident>) {}

  /** Call once `residents` gives this one too. */
  arrived(resident: Resident): void {
    if (this.shelves) Census.file(this.shelves, resident);
  }

  /** The selected pods in each domain that has any. `among` limits the nodes, and its key names that limit. */
  count(
    { topologyKey, selector, namespaces }: PodTerm,
    among?: { readonly key: string; readonly nodes: ReadonlySet<Node> },
  ): ReadonlyMap<string, number> {
    const key = JSON.stringify([topologyKey, selector, namespaces, among?.key]);
    const tally = this.tallies.get(key) ?? { seen: 0, counts: new Map<string, number>() };
    this.tallies.set(key, tally);
    const candidates = this.candidates(selector);
    for (const [pod, node] of candidates.slice(tally.seen)) {
      const domain = node.labels[topologyKey];
      if (domain === undefined || among?.nodes.has(node) === false) continue;
      if (selects({ selector, namespaces }, pod))
        tally.counts.set(domain, (tally.counts.get(domain) ?? 0) + 1);
    }
    tally.seen = candidates.length;
    return tally.counts;
  }

  private candidates(selector: PodTerm["selector"]): readonly Resident[] {
    if (!this.shelves) {
      this.shelves = new Map();
      for (const resident of this.residents()) Census.file(this.shelves, resident);
    }
    const exact = selector.find(({ operator, values }) => operator === "In" && values?.length === 1);
    return this.shelves.get(exact ? `${exact.key}=${exact.values?.[0]}` : "") ?? [];
  }

  private static file(shelves: Map<string, Resident[]>, resident: Resident): void {
    for (const label of [
      "",
      ...Object.entries(resident[0].labels).map(([key, value]) => `${key}=${value}`),
    ]) {
      const shelf = shelves.get(label);
      if (shelf) shelf.push(resident);
      else shelves.set(label, [resident]);
    }
  }
}

export function selects({ selector, namespaces }: Omit<PodTerm, "topologyKey">, pod: Pod): boolean {
  return (namespaces?.includes(pod.namespace) ?? true) && matches(selector, pod.labels);
}
