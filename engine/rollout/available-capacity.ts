// Counts the nodes in service against the size, for each set of groups and for the pool, as nodes are taken out.
import { isDead, isLeaving, isServing, isTerminated } from "../machines/machine";
import type { Machine } from "../machines/machine";
import type { PlanContext } from "./context";

/** An old node that is out of service by no doing of ours, and that no launch will make up for. */
function isExcused(machine: Machine, { goal, status }: PlanContext): boolean {
  const { node, health, mark, isNew } = machine;
  if (mark || isTerminated(machine)) return false;
  if (isDead(machine)) return !isNew;
  if (!node) return false;
  if (health.name === "Healthy") return !isNew && node.unschedulable && machine.phase.name === "InService";
  return !isNew && !goal.repairs && node.healthSince <= status.run.startedAt;
}

const isNotServing = ({ serving }: Machine): boolean => !serving;
const placeOf = ({ set, instance }: Machine): string => `${set} ${instance.zone}`;

export class AvailableCapacity {
  /** Nodes beyond the size, by set and in all. */
  private readonly spare = new Map<string, number>();
  private total = 0;
  private readonly zones = new Map<string, number>();
  /** Queued nodes that are out of service. Each waits for a replacement like any other. */
  private unusable = 0;
  /** Zones with a node that is on its way out or in. */
  private readonly changing = new Set<string>();
  /** The surge is used up, and no machine is on its way in. */
  private readonly full: boolean;

  constructor(private readonly context: PlanContext) {
    const { inventory, limits } = context;
    const { machines, sets, draining } = inventory;
    const add = (machine: Machine, count: number): void => {
      this.total += count;
      this.spare.set(machine.set, (this.spare.get(machine.set) ?? 0) + count);
      this.zones.set(machine.instance.zone, this.inZone(machine.instance.zone) + count);
    };
    for (const { set, size } of sets) {
      this.total -= size;
      this.spare.set(set.id, -size);
    }
    for (const { first, size } of machines.where(isServing).groupBy(placeOf)) if (first) add(first, size);
    for (const machine of machines.where(isNotServing).toArray()) {
      if (isExcused(machine, context)) add(machine, 1);
      else if (isLeaving(machine) && machine.node && !draining.has(machine.name)) this.unusable++;
    }
    for (const { instance } of [...inventory.inFlight, ...inventory.arriving])
      this.changing.add(instance.zone);
    this.full = inventory.arriving.length === 0 && machines.size >= inventory.size + limits.surge;
  }

  inZone(zone: string): number {
    return this.zones.get(zone) ?? 0;
  }

  /** In a group that spans zones: the node can go and leave its zone no smaller than it began. */
  sparesZone({ serving, instance: { zone } }: Machine): boolean {
    return !serving || this.inZone(zone) > (this.context.status.zoneSizes?.[zone] ?? Infinity);
  }

  allows(machine: Machine): boolean {
    const { unavailable } = this.context.limits;
    const { set, instance, isNew, disposition } = machine;
    // Taking out a node that does not serve costs no capacity. One that once did waits for its replacement all
    // the same, so that its pods have somewhere to go, unless none can come before it goes.
    if (!this.counts(machine))
      return (
        isNew || this.full || disposition.name === "Remove" || this.total + this.unusable - 1 >= -unavailable
      );
    if (this.total - 1 < -unavailable) return false;
    if ((this.spare.get(set) ?? 0) >= 1) return true;
    // Pods that are tied to a zone need one node there.
    if (this.inZone(instance.zone) <= 1 && this.changing.has(instance.zone)) return false;
    const missing = [...this.spare.values()].reduce((sum, spare) => sum + Math.max(0, -spare), 0);
    return missing < unavailable;
  }

  take(machine: Machine): void {
    const {
      set,
      instance: { zone },
    } = machine;
    if (!this.counts(machine)) return void this.unusable--;
    this.total--;
    this.changing.add(zone);
    this.spare.set(set, (this.spare.get(set) ?? 0) - 1);
    this.zones.set(zone, this.inZone(zone) - 1);
  }

  private counts(machine: Machine): boolean {
    return machine.serving || isExcused(machine, this.context);
  }
}
