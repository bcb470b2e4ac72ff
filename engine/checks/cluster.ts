// Conditions in the wider cluster that hold back new drains.
import type { PlanInput } from "../domain/goal";
import { drainMarkOf } from "../domain/records/drain-mark";
import { countOf } from "../domain/settings";
import type { Wait } from "../domain/waits";
import { isLeaving } from "../machines/machine";
import type { Inventory } from "../machines/machine";
import { PASS, pending } from "./check";
import type { Check } from "./check";

/** The nodes that live runs are draining, in any pool, earliest first. */
export function drainsInCluster({ snapshot: { cluster, deadPools } }: PlanInput): string[] {
  return cluster.drainingNodes
    .flatMap((node) => {
      const mark = drainMarkOf(node);
      const isLive = mark && !mark.standby && !mark.abandoned && !deadPools.has(mark.pool);
      return isLive ? { name: node.name, since: mark.since } : [];
    })
    .sort((a, b) => a.since - b.since || (a.name < b.name ? -1 : 1))
    .map(({ name }) => name);
}

/** The count of their pods shows whether those drains move. */
export function slotWait(nodes: readonly string[], { snapshot: { cluster } }: PlanInput): Wait {
  const pods = nodes.reduce((sum, name) => sum + cluster.podsByNode.get(name).length, 0);
  return { for: "cluster-slot", nodes, pods };
}

/** Pools that roll side by side can cordon in the same instant; only the earliest cordons evict. */
export function checkClusterSlot(node: string, input: PlanInput): Check {
  const most = input.spec.settings.maxClusterDrains;
  if (most === undefined) return PASS;
  const drains = drainsInCluster(input);
  return drains.indexOf(node) < most ? PASS : pending(slotWait(drains.slice(0, most), input));
}

/** Nodes that this rollout is bringing up or taking away are not counted. */
export function checkClusterHealth(
  inventory: Inventory,
  { spec, snapshot: { cluster }, goal }: PlanInput,
): Check {
  const { maxUnreadyNodes } = spec.settings;
  if (maxUnreadyNodes === undefined || goal.givesBack) return PASS;
  const down = cluster.unreadyNodes.filter((node) => {
    const machine = inventory.byName(node.name);
    return !(machine && (machine.isNew || isLeaving(machine))) && !drainMarkOf(node);
  });
  const allowed = countOf(maxUnreadyNodes, cluster.nodes.size, "down");
  return down.length <= allowed
    ? PASS
    : pending({ for: "cluster-health", down: down.map(({ name }) => name), allowed });
}
