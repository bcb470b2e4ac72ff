import { matchesNode, repellingTaint, tolerates } from "../domain/matching";
import type { Node, NodeTerms, Pod, Requirement, Toleration } from "../domain/objects";
import { HOSTNAME_LABEL } from "../domain/marks";

/** A node with what its pods have taken. */
export interface Slot {
  node?: Node;
  family?: Family;
  pods: number;
  /** Pods with an anti-affinity. */
  picky: number;
  readonly used: Map<string, number>;
}

/** Nodes that differ in nothing that a pod has asked about, but for their names. */
interface Family {
  readonly key: string;
  readonly sample: Node;
  /** By number of pods. */
  readonly byLoad: (Set<Slot> | undefined)[];
  size: number;
}

function namesHost({ key }: Requirement): boolean {
  return key === HOSTNAME_LABEL || key === "metadata.name";
}

export function softTaintCount(node: Node, tolerations: readonly Toleration[]): number {
  return node.taints.filter((it) => it.effect === "PreferNoSchedule" && !tolerates(tolerations, it)).length;
}

/** Finds nodes worth trying for a pod, the emptiest first, without visiting the others. */
export class NodeIndex {
  private readonly slots = new Map<string, Slot>();
  private readonly families = new Map<string, Family>();
  private readonly labelKeys = new Set<string>();

  slot(name: string): Slot {
    const slot = this.slots.get(name) ?? { pods: 0, picky: 0, used: new Map<string, number>() };
    this.slots.set(name, slot);
    return slot;
  }

  setNode(name: string, node: Node | undefined): void {
    const slot = this.slot(name);
    const { family } = slot;
    if (family) {
      family.byLoad[slot.pods]?.delete(slot);
      if (--family.size === 0) this.families.delete(family.key);
    }
    slot.node = node;
    slot.family = node && this.familyOf(node);
    if (!slot.family) return;
    slot.family.size++;
    (slot.family.byLoad[slot.pods] ??= new Set()).add(slot);
  }

  charge(name: string, { placement }: Pod, sign: 1 | -1): void {
    const slot = this.slot(name);
    slot.family?.byLoad[slot.pods]?.delete(slot);
    slot.pods += sign;
    if (slot.family) (slot.family.byLoad[slot.pods] ??= new Set()).add(slot);
    if (placement.antiAffinity.length > 0) slot.picky += sign;
    for (const resource in placement.requests) {
      slot.used.set(resource, (slot.used.get(resource) ?? 0) + sign * (placement.requests[resource] ?? 0));
    }
  }

  /** One list for each family that may suit, with the number of its taints that the pod would rather avoid. */
  search(
    constraints: readonly NodeTerms[],
    tolerations: readonly Toleration[],
  ): { avoided: number; slots: Iterable<Slot> }[] {
    this.learn(constraints);
    const general = constraints.map((terms) => terms.map((term) => term.filter((it) => !namesHost(it))));
    const found = [];
    for (const family of this.families.values()) {
      if (repellingTaint(tolerations, family.sample.taints)) continue;
      if (!general.every((terms) => matchesNode(terms, family.sample))) continue;
      found.push({ avoided: softTaintCount(family.sample, tolerations), slots: emptiestFirst(family) });
    }
    return found.sort((a, b) => a.avoided - b.avoided);
  }

  private learn(constraints: readonly NodeTerms[]): void {
    const known = this.labelKeys.size;
    for (const requirement of constraints.flat(2)) {
      if (!namesHost(requirement)) this.labelKeys.add(requirement.key);
    }
    if (this.labelKeys.size > known) for (const [name, { node }] of this.slots) this.setNode(name, node);
  }

  private familyOf(node: Node): Family {
    const taints = node.taints.map(({ key, value, effect }) => [key, value, effect]);
    const key = JSON.stringify([taints, [...this.labelKeys].map((label) => node.labels[label])]);
    const family = this.families.get(key) ?? { key, sample: node, byLoad: [], size: 0 };
    this.families.set(key, family);
    return family;
  }
}

function* emptiestFirst({ byLoad }: Family): Iterable<Slot> {
  for (let load = 0; load < byLoad.length; load++) {
    const slots = byLoad[load];
    if (slots?.size) yield* slots;
  }
}
