// One pool may mix sizes, architectures, labels and taints, as Karpenter's do. Each node is replaced by one like it.
import { groupBy } from "../domain/group-by";
import { HOSTNAME_LABEL, ZONE_LABEL } from "../domain/marks";
import type { Node, Placement } from "../domain/objects";
import { isLasting } from "../preflight/inheritance";
import type { Capture } from "./capture";

const GIB = 2 ** 30;

/** The node labels that decide where some pod runs, apart from those that say where a node is. */
function selectedKeys({ tables: { pods, daemonSets } }: Capture): string[] {
  const placements = new Set<Placement>([...pods, ...daemonSets].map(({ placement }) => placement));
  const keys = new Set(
    [...placements].flatMap(({ nodeTerms = [] }) => nodeTerms.flat().map(({ key }) => key)),
  );
  return [...keys].filter((key) => key !== HOSTNAME_LABEL && key !== ZONE_LABEL);
}

/** Returns a function that splits nodes into those that the capture's pods cannot tell apart. */
export function splitterFor(capture: Capture): (nodes: readonly Node[]) => Node[][] {
  const keys = new Set(selectedKeys(capture));
  const kindOf = ({ architecture, allocatable, labels, taints }: Node): string => {
    // Machines of one type differ by a few pages of memory.
    const size = [allocatable.cpu, Math.round((allocatable.memory ?? 0) / GIB)];
    const devices = Object.entries(allocatable).filter(([name, count]) => name.includes("/") && count > 0);
    const selected = Object.entries(labels).filter(([key]) => keys.has(key));
    const lasting = taints.filter(isLasting).map(({ key, value, effect }) => [key, value, effect]);
    return JSON.stringify([architecture, size, devices.sort(), selected.sort(), lasting.sort()]);
  };
  return (nodes) => [...groupBy(nodes, (node) => [kindOf(node)]).values()];
}
