import { matches } from "../domain/matching";
import type { Labels, Pod, PodTerm, Selector } from "../domain/objects";

export function selects({ selector, namespaces }: PodTerm, pod: Pod): boolean {
  return (namespaces?.includes(pod.namespace) ?? true) && matches(selector, pod.labels);
}

/** One label that every pod that matches the selector has. */
export function requiredLabel(selector: Selector): { key: string; value: string } | undefined {
  for (const { key, operator, values } of selector) {
    const value = operator === "In" && values?.length === 1 ? values[0] : undefined;
    if (value !== undefined) return { key, value };
  }
  return undefined;
}

/** Items with a term each, indexed by a label that the term requires, so that a pod is compared with few. */
export class TermIndex<T extends { readonly term: PodTerm }> {
  private readonly byId = new Map<string, T>();
  private readonly byLabel = new Map<string, Map<string, T[]>>();
  private readonly unindexed: T[] = [];

  get size(): number {
    return this.byId.size;
  }

  getOrCreate(id: string, create: () => T): T {
    const known = this.byId.get(id);
    if (known) return known;
    const item = create();
    this.byId.set(id, item);
    this.listFor(item.term.selector).push(item);
    return item;
  }

  selecting(pod: Pod): T[] {
    return this.candidates(pod.labels).filter(({ term }) => selects(term, pod));
  }

  private candidates(labels: Labels): readonly T[] {
    let found = this.unindexed;
    for (const [key, byValue] of this.byLabel) {
      const items = byValue.get(labels[key] ?? "");
      if (items) found = found.length === 0 ? items : found.concat(items);
    }
    return found;
  }

  private listFor(selector: Selector): T[] {
    const label = requiredLabel(selector);
    if (!label) return this.unindexed;
    const byValue = this.byLabel.get(label.key) ?? new Map<string, T[]>();
    const items = byValue.get(label.value) ?? [];
    this.byLabel.set(label.key, byValue.set(label.value, items));
    return items;
  }
}
