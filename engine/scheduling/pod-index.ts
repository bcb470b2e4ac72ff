import type { Pod, Selector } from "../domain/objects";
import type { NodeInfo } from "./node-info";
import { requiredLabel } from "./selectors";

/** Finds the pods that a selector may match. A label is indexed only once a selector has required it. */
export class PodIndex {
  /** By label key, then value. Preflight puts one DaemonSet pod on several nodes, so each pod has its node. */
  private readonly byLabel = new Map<string, Map<string, [Pod, NodeInfo][]>>();

  constructor(private readonly nodes: ReadonlyMap<string, NodeInfo>) {}

  add(pod: Pod, info: NodeInfo): void {
    for (const [key, byValue] of this.byLabel) addTo(byValue, pod.labels[key], pod, info);
  }

  remove(pod: Pod, info: NodeInfo): void {
    for (const [key, byValue] of this.byLabel) {
      const entries = byValue.get(pod.labels[key] ?? "") ?? [];
      const index = entries.findIndex((entry) => entry[0].uid === pod.uid && entry[1] === info);
      if (index >= 0) entries.splice(index, 1);
    }
  }

  forEachCandidate(selector: Selector, visit: (pod: Pod, info: NodeInfo) => void): void {
    const label = requiredLabel(selector);
    if (!label) return this.forEach(visit);
    for (const [pod, info] of this.indexOf(label.key).get(label.value) ?? []) visit(pod, info);
  }

  private forEach(visit: (pod: Pod, info: NodeInfo) => void): void {
    for (const info of this.nodes.values()) for (const pod of info.pods) visit(pod, info);
  }

  private indexOf(key: string): ReadonlyMap<string, [Pod, NodeInfo][]> {
    const known = this.byLabel.get(key);
    if (known) return known;
    const byValue = new Map<string, [Pod, NodeInfo][]>();
    this.forEach((pod, info) => addTo(byValue, pod.labels[key], pod, info));
    this.byLabel.set(key, byValue);
    return byValue;
  }
}

function addTo(
  byValue: Map<string, [Pod, NodeInfo][]>,
  value: string | undefined,
  pod: Pod,
  info: NodeInfo,
): void {
  if (value === undefined) return;
  const entries = byValue.get(value);
  if (entries) entries.push([pod, info]);
  else byValue.set(value, [[pod, info]]);
}
