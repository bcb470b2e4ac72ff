import { matches, matchesNode, repellingTaint } from "../domain/matching";
import type { Node, NodeTerms, Pod } from "../domain/objects";
import { HOSTNAME_LABEL } from "../domain/marks";
import { NodeIndex, softTaintCount } from "./node-index";
import type { Slot } from "./node-index";
import { isActive, isFinished } from "./pods";
import type { World } from "./world";

/** Like the real scheduler, this one scores only some of the nodes that fit. */
const SAMPLE = 3;
const UNSCHEDULABLE = "no node is available that has room for it and meets its constraints";

function seatOf(pod: Pod | undefined): string | undefined {
  return pod && !isFinished(pod) ? pod.node : undefined;
}

function avoids(pod: Pod, other: Pod, topologyKey: string): boolean {
  return (
    pod.namespace === other.namespace &&
    pod.placement.antiAffinity.some(
      (it) => it.topologyKey === topologyKey && matches(it.selector, other.labels),
    )
  );
}

function widerRulesOf(pod: Pod): string[] {
  return pod.placement.antiAffinity.map((it) => it.topologyKey).filter((key) => key !== HOSTNAME_LABEL);
}

/** Binds each pod to a node that fits: one with no taint against it, then apart from its siblings, then the emptiest. */
export class Scheduler {
  private readonly index = new NodeIndex();
  private readonly arrived = new Set<string>();
  private readonly waiting = new Set<string>();
  /** Nodes that changed since the waiting pods were tried. No other can have begun to fit. */
  private readonly changed = new Set<string>();
  private due = false;

  constructor(private readonly world: World) {}

  start(): void {
    const { state } = this.world;
    state.nodes.subscribe((before, after) => {
      const name = after?.name ?? before?.name ?? "";
      this.index.setNode(name, after);
      this.reconsider(name);
    });
    state.pods.subscribe((before, after) => {
      const [from, to] = [seatOf(before), seatOf(after)];
      if (before && from !== undefined && from !== to) {
        this.index.charge(from, before, -1);
        this.reconsider(from);
      }
      if (after && to !== undefined && from !== to) this.index.charge(to, after, 1);
      if (after && !before && after.node === undefined) {
        this.arrived.add(after.uid);
        this.wake();
      }
    });
  }

  private reconsider(node: string): void {
    if (this.waiting.size === 0) return;
    this.changed.add(node);
    this.wake();
  }

  private wake(): void {
    if (!this.due) this.world.soon(() => this.pass());
    this.due = true;
  }

  private pass(): void {
    this.due = false;
    const changed = [...this.changed].map((name) => this.index.slot(name));
    this.changed.clear();
    if (changed.length > 0) for (const uid of this.waiting) this.schedule(uid, changed);
    for (const uid of this.arrived) this.schedule(uid);
    this.arrived.clear();
  }

  private schedule(uid: string, among?: readonly Slot[]): void {
    const { pods } = this.world.state;
    const pod = pods.get(uid);
    if (!pod || !isActive(pod)) return void this.waiting.delete(uid);
    const node = this.choose(pod, widerRulesOf(pod).length > 0 ? undefined : among);
    if (node) {
      this.waiting.delete(uid);
      pods.set({ ...pod, node: node.name, problem: undefined });
    } else if (!this.waiting.has(uid)) {
      this.waiting.add(uid);
      pods.set({ ...pod, problem: pod.problem ?? UNSCHEDULABLE });
    }
  }

  private choose(pod: Pod, among?: readonly Slot[]): Node | undefined {
    const { state } = this.world;
    const { tolerations, nodeTerms } = pod.placement;
    const constraints = [
      nodeTerms,
      ...state.volumesOf(pod).map((it) => it.nodeTerms),
      ...this.bans(pod),
    ].filter((terms) => terms !== undefined);
    let best: { node: Node; avoided: number; cost: number } | undefined;
    for (const family of among
      ? [{ avoided: 0, slots: among }]
      : this.index.search(constraints, tolerations)) {
      if (best && family.avoided > best.avoided) break;
      let sampled = 0;
      for (const slot of family.slots) {
        const { node } = slot;
        if (!node || !this.fits(pod, constraints, slot, node)) continue;
        const avoided = softTaintCount(node, tolerations);
        const siblings = this.siblingsOn(node, pod);
        const cost = avoided * 1e6 + siblings * 1e3 + slot.pods;
        if (!best || cost < best.cost) best = { node, avoided, cost };
        if (!among && (siblings === 0 || ++sampled === SAMPLE)) break;
      }
    }
    return best?.node;
  }

  private siblingsOn(node: Node, { workload }: Pod): number {
    let count = 0;
    for (const other of this.world.state.podsByNode.get(node.name)) if (other.workload === workload) count++;
    return count;
  }

  private fits(pod: Pod, constraints: readonly NodeTerms[], slot: Slot, node: Node): boolean {
    const { requests, tolerations, antiAffinity, hostPorts } = pod.placement;
    if (slot.pods >= (node.allocatable["pods"] ?? Infinity)) return false;
    for (const resource in requests) {
      const free = (node.allocatable[resource] ?? 0) - (slot.used.get(resource) ?? 0);
      if ((requests[resource] ?? 0) > Math.max(0, free)) return false;
    }
    if (repellingTaint(tolerations, node.taints)) return false;
    if (!constraints.every((terms) => matchesNode(terms, node))) return false;
    if (slot.picky + antiAffinity.length + hostPorts.length === 0) return true;
    const clashes = (other: Pod): boolean =>
      avoids(pod, other, HOSTNAME_LABEL) ||
      avoids(other, pod, HOSTNAME_LABEL) ||
      other.placement.hostPorts.some((port) => hostPorts.includes(port));
    return !this.world.state.podsByNode.get(node.name).some((other) => !isFinished(other) && clashes(other));
  }

  /** Anti-affinity wider than a host, such as a zone, as a constraint on nodes. It looks at siblings only. */
  private bans(pod: Pod): NodeTerms[] {
    const { state } = this.world;
    return widerRulesOf(pod).map((key) => {
      const values = state.podsByWorkload
        .get(pod.workload ?? "")
        .filter((other) => avoids(pod, other, key))
        .flatMap((other) => state.nodes.get(seatOf(other) ?? "")?.labels[key] ?? []);
      return [[{ key, operator: "NotIn", values }]];
    });
  }
}
