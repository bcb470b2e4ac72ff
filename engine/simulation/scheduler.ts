import type { Node, Pod } from "../domain/objects";
import { SchedulerCache } from "../scheduling/cache";
import { PodFilters } from "../scheduling/filters";
import { NodeIndex, softTaintCount } from "../scheduling/node-index";
import type { NodeInfo } from "../scheduling/node-info";
import { isActive, isFinished } from "./pods";
import type { WorldParts } from "./world-parts";

/** Like the real scheduler, this one scores only some of the nodes that fit. */
const SAMPLE = 3;
const UNSCHEDULABLE = "no node is available that has room for it and meets its constraints";

function occupiedNode(pod: Pod | undefined): string | undefined {
  return pod && !isFinished(pod) ? pod.node : undefined;
}

function sameToFilters(a: Pod, b: Pod): boolean {
  return a.labels === b.labels && a.placement === b.placement && a.deletionAt === b.deletionAt;
}

function topologyVersion(filters: PodFilters): string {
  return filters
    .topologyRules()
    .map(({ version }) => version)
    .join();
}

/** Binds each pod to a node that fits: one with no taint against it, then apart from its siblings, then the emptiest. */
export class Scheduler {
  private readonly cache = new SchedulerCache();
  private readonly index = new NodeIndex();
  private readonly arrived = new Set<string>();
  /** By UID: the `topologyVersion` with which each waiting pod was last tried. */
  private readonly waiting = new Map<string, string>();
  /** Nodes that changed since the waiting pods were tried. Only a topology rule can make another node fit. */
  private readonly changed = new Set<string>();
  private due = false;

  constructor(private readonly world: WorldParts) {}

  start(): void {
    const { nodes, pods } = this.world.state;
    nodes.subscribe((before, after) => this.nodeChanged(after?.name ?? before?.name ?? "", after));
    pods.subscribe((before, after) => {
      this.podChanged(before, after);
      if (after && !before && after.node === undefined) {
        this.arrived.add(after.uid);
        this.wake();
      }
    });
  }

  private nodeChanged(name: string, node: Node | undefined): void {
    const { cache, index } = this;
    const info = cache.get(name);
    if (info && node) {
      cache.updateNode(info, node);
      index.set(info);
    } else if (node) {
      index.set(cache.addNode(node, this.world.state.podsByNode.get(name).filter(occupiedNode)));
    } else if (info) {
      cache.removeNode(info);
      index.delete(info);
    }
    this.reconsider(name);
  }

  private podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const { cache, index } = this;
    const [from, to] = [occupiedNode(before), occupiedNode(after)];
    if (from === to && (!before || !after)) return;
    if (from === to && before && after && sameToFilters(before, after))
      return cache.get(to ?? "")?.refresh(after);
    const { generation } = cache.topology;
    const [source, target] = [cache.get(from ?? ""), cache.get(to ?? "")];
    if (source && before) cache.removePod(source, before);
    if (target && after) cache.addPod(target, after);
    if (source) index.podsChanged(source);
    if (target) index.podsChanged(target);
    const mayHaveMadeRoom = from !== to || before?.labels !== after?.labels;
    if (from !== undefined && mayHaveMadeRoom) this.reconsider(from);
    else if (cache.topology.generation !== generation && this.waiting.size > 0) this.wake();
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
    const changed = [...this.changed].flatMap((name) => this.cache.get(name) ?? []);
    this.changed.clear();
    for (const uid of this.waiting.keys()) this.schedule(uid, changed);
    for (const uid of this.arrived) this.schedule(uid, changed);
    this.arrived.clear();
  }

  private schedule(uid: string, changed: readonly NodeInfo[]): void {
    const { state } = this.world;
    const pod = state.pods.get(uid);
    if (!pod || !isActive(pod)) return void this.waiting.delete(uid);
    const filters = new PodFilters(pod, state, this.cache.topology);
    const lastVersion = this.waiting.get(uid);
    const isRetry = lastVersion !== undefined;
    const node = this.choose(
      filters,
      isRetry && lastVersion === topologyVersion(filters) ? changed : undefined,
    );
    if (node) {
      this.waiting.delete(uid);
      state.pods.set({ ...pod, node: node.name, problem: undefined });
    } else {
      this.waiting.set(uid, topologyVersion(filters));
      if (!isRetry) state.pods.set({ ...pod, problem: pod.problem ?? UNSCHEDULABLE });
    }
  }

  private choose(filters: PodFilters, among?: readonly NodeInfo[]): Node | undefined {
    const { pod } = filters;
    let best: { node: Node; softTaints: number; cost: number } | undefined;
    for (const candidates of among ? [{ softTaints: 0, nodes: among }] : this.index.search(filters)) {
      if (best && candidates.softTaints > best.softTaints) break;
      let sampled = 0;
      for (const info of candidates.nodes) {
        if (!filters.passes(info)) continue;
        const { node } = info;
        const softTaints = softTaintCount(node, pod.placement.tolerations);
        const siblings = this.siblingsOn(node, pod);
        const cost = softTaints * 1e6 + siblings * 1e3 + info.pods.length;
        if (!best || cost < best.cost) best = { node, softTaints, cost };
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
}
