// The few nodes whose kubelets are asked, each for those that are like it.
import { CONTROL_PLANE_LABEL } from "../../domain/marks";
import { groupBy } from "../../domain/group-by";
import type { Node } from "../../domain/objects";
import { isVirtual, ownerOf } from "../pools";

const MOST_SAMPLES = 16;

/** Nodes with the same key are taken to have the same kubelet config and cgroup version. */
export function setupOf(node: Node): string {
  const { kubeletVersion, osImage, labels } = node;
  return JSON.stringify([kubeletVersion, osImage, ownerOf(node), CONTROL_PLANE_LABEL in labels]);
}

/** Of each of the commonest setups the newest Ready node, which is the most like the next. */
export function sampleOf(nodes: Iterable<Node>): Node[] {
  const ready = [...nodes].filter((node) => node.health === "ready" && !isVirtual(node));
  return [...groupBy(ready, (node) => [setupOf(node)]).values()]
    .sort((a, b) => b.length - a.length)
    .slice(0, MOST_SAMPLES)
    .map((alike) => alike.reduce((a, b) => (b.createdAt > a.createdAt ? b : a)));
}
