import type { Node, Pod } from "../domain/objects";
import { hasFinished } from "../pods/classify";
import { SchedulerCache } from "../scheduling/cache";
import { PodFilters } from "../scheduling/filters";
import { NodeIndex } from "../scheduling/node-index";
import { priorityOf } from "../scheduling/node-info";
import type { NodeInfo } from "../scheduling/node-info";
import { Preemption } from "../scheduling/preemption";
import type { Candidate } from "../scheduling/preemption";
import { PodScores, siblingsOn } from "../scheduling/scores";
import { isActive } from "./pods";
import type { WorldParts } from "./world-parts";

/** Like the real scheduler, this one scores all the nodes that fit only in a cluster of up to this many. */
const SMALL_CLUSTER = 100;
/** In a larger one, it scores at most this many of each class. */
const SAMPLE = 3;
/** Scores that are closer than this differ only by rounding. */
const TIE = 1e-9;
const UNSCHEDULABLE = "no node is available that has room for it and meets its constraints";

function occupiedNode(pod: Pod | undefined): string | undefined {
  return pod && !hasFinished(pod) ? pod.node : undefined;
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

/** Binds each pod to the best node that it fits, and preempts for one that fits none. */
export class Scheduler {
  private readonly cache = new SchedulerCache();
  private readonly index = new NodeIndex();
  private readonly arrived = new Set<string>();
  /** By UID: the `topologyVersion` with which each waiting pod was last tried. */
  private readonly waiting = new Map<string, string>();
  /** Nodes that changed since the waiting pods were tried. Only a topology rule can make another node fit. */
  private readonly changed = new Set<string>();
  /** By UID: the node that each waiting pod has preempted on. Its room there is kept for it. */
  private readonly nominated = new Map<string, Candidate>();
  private preemption?: Preemption;
  private due = false;

  constructor(private readonly world: WorldParts) {}

  start(): void {
    const { nodes, pods } = this.world.state;
    nodes.subscribe((before, after) => this.nodeChanged(after?.name ?? before?.name ?? "", after));
    pods.subscribe((before, after) => {
      this.podChanged(before, after);
      if (before && !after && this.nominated.has(before.uid)) this.release(before);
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
    const queue: Pod[] = [];
    for (const uid of [...this.waiting.keys(), ...this.arrived]) {
      const pod = this.world.state.pods.get(uid);
      if (pod && isActive(pod)) queue.push(pod);
      else this.waiting.delete(uid);
    }
    this.arrived.clear();
    for (const pod of queue.sort((a, b) => priorityOf(b) - priorityOf(a))) this.schedule(pod, changed);
  }

  private schedule(pod: Pod, changed: readonly NodeInfo[]): void {
    const { state } = this.world;
    const { uid } = pod;
    const nomination = this.nominated.get(uid);
    if (nomination) this.cache.removePod(nomination.info, pod);
    this.nominated.delete(uid);
    const filters = (): PodFilters => new PodFilters(pod, state, this.cache.topology);
    const first = filters();
    const lastVersion = this.waiting.get(uid);
    const isRetry = lastVersion !== undefined;
    const among = isRetry && !nomination && lastVersion === topologyVersion(first) ? changed : undefined;
    const stands = nomination && this.isOpen(nomination, first);
    // A DaemonSet's pod is back at once in the model, so the room that was made may not show.
    const hasRoom = stands && nomination.victims.every((it) => !state.pods.get(it.uid));
    const info = hasRoom ? nomination.info : this.choose(first, among);
    if (info) {
      this.waiting.delete(uid);
      if (nomination && nomination.info !== info) this.reconsider(nomination.info.node.name);
      return state.pods.set({ ...pod, node: info.node.name, problem: undefined });
    }
    const candidate = stands ? nomination : this.preempt(pod, among);
    this.waiting.set(uid, topologyVersion(filters()));
    if (!isRetry) state.pods.set({ ...pod, problem: pod.problem ?? UNSCHEDULABLE });
    if (!candidate) return;
    this.nominated.set(uid, candidate);
    this.cache.addPod(candidate.info, pod);
    for (const victim of candidate.victims) this.world.kubelets.delete(victim);
  }

  /** Whether the node is still there, and would take the pod if it had room. */
  private isOpen({ info }: Candidate, filters: PodFilters): boolean {
    const isThere = this.cache.get(info.node.name) === info;
    return isThere && (filters.checkNode(info)?.filter ?? "resources") === "resources";
  }

  private preempt(pod: Pod, among: Iterable<NodeInfo> = this.index.nodes()): Candidate | undefined {
    this.preemption ??= new Preemption(this.world.state, this.cache);
    const candidate = this.preemption.choose(pod, among);
    if (!candidate) return undefined;
    // A pod that was only nominated loses its place, and is not deleted.
    for (const victim of candidate.victims) if (victim.node === undefined) this.release(victim);
    return { ...candidate, victims: candidate.victims.filter(({ node }) => node !== undefined) };
  }

  private release(pod: Pod): void {
    const { info } = this.nominated.get(pod.uid) ?? {};
    if (!info) return;
    this.nominated.delete(pod.uid);
    this.cache.removePod(info, pod);
    // No version is like this one, so the pod is tried on every node again.
    this.waiting.set(pod.uid, "released");
    this.reconsider(info.node.name);
  }

  private choose(filters: PodFilters, among?: readonly NodeInfo[]): NodeInfo | undefined {
    const nodes = among?.filter((info) => filters.passes(info)) ?? this.sample(filters);
    if (nodes.length <= 1) return nodes[0];
    nodes.sort((a, b) => this.index.compare(a, b));
    const scores = new PodScores(filters.pod, this.world.state, this.cache.topology).of(nodes);
    const best = Math.max(...scores);
    return nodes[scores.findIndex((score) => score > best - TIE)];
  }

  private sample(filters: PodFilters): NodeInfo[] {
    const { pod } = filters;
    const isLarge = this.index.size > SMALL_CLUSTER;
    const found: NodeInfo[] = [];
    let fewestTaints = Infinity;
    for (const { softTaints, nodes } of this.index.search(filters)) {
      // Only a preference of the pod's own is likely to outweigh a taint.
      if (isLarge && softTaints > fewestTaints && !pod.placement.preferences) break;
      let sampled = 0;
      for (const info of nodes) {
        if (!filters.passes(info)) continue;
        found.push(info);
        fewestTaints = Math.min(fewestTaints, softTaints);
        if (isLarge && (++sampled === SAMPLE || siblingsOn(info, pod) === 0)) break;
      }
    }
    return found;
  }
}
