import type { Pod, Selector } from "../domain/objects";
import type { NodeInfo } from "./node-info";
import { requiredLabel } from "./selectors";

type PodCounts = Map<NodeInfo, number>;

/** Finds the pods that a selector may match. A label is indexed only once a selector has required it. */
export class PodIndex {
  /** By label key, then value. */
  private readonly byLabel = new Map<string, Map<string, PodCounts>>();

  constructor(private readonly nodes: ReadonlyMap<string, NodeInfo>) {}

  count(pod: Pod, info: NodeInfo, change: 1 | -1): void {
    for (const [key, byValue] of this.byLabel) countIn(byValue, pod.labels[key], info, change);
  }

  forEachCandidate(selector: Selector, visit: (pod: Pod, info: NodeInfo) => void): void {
    const label = requiredLabel(selector);
    if (!label) return this.forEach(visit);
    for (const info of this.indexOf(label.key).get(label.value)?.keys() ?? [])
      for (const pod of info.pods) if (pod.labels[label.key] === label.value) visit(pod, info);
  }

  private forEach(visit: (pod: Pod, info: NodeInfo) => void): void {
    for (const info of this.nodes.values()) for (const pod of info.pods) visit(pod, info);
  }

  private indexOf(key: string): ReadonlyMap<string, PodCounts> {
    const known = this.byLabel.get(key);
    if (known) return known;
    const byValue = new Map<string, PodCounts>();
    this.forEach((pod, info) => countIn(byValue, pod.labels[key], info, 1));
    this.byLabel.set(key, byValue);
    return byValue;
  }
}

function countIn(
  byValue: Map<string, PodCounts>,
  value: string | undefined,
  info: NodeInfo,
  change: 1 | -1,
): void {
  if (value === undefined) return;
  let counts = byValue.get(value);
  if (!counts) byValue.set(value, (counts = new Map<NodeInfo, number>()));
  const count = (counts.get(info) ?? 0) + change;
  if (count > 0) counts.set(info, count);
  else counts.delete(info);
}
