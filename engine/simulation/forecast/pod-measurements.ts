// What becomes of the workloads while one pool rolls in a model.
import { DRAINING, POOL_LABEL } from "../../domain/marks";
import type { Pod } from "../../domain/objects";
import { hasFinished, staysOnNode } from "../../pods/classify";
import { isActive, isHealthy } from "../pods";
import type { IsMember } from "./members";
import type { Model } from "./seed";

export interface WorkloadRecord {
  /** One of its pods. */
  readonly pod: Pod;
  /** Evictions from the pool's nodes. A workload that was only preempted has none. */
  moves: number;
  fewestReady: number;
  /** For how long it had no Ready replica, up to the last time that it had one. */
  downMs: number;
  downSince?: number;
  /** A Ready pod left without a handover. */
  evicted?: true;
}

/** A node, and how many pods it has that a drain would move. */
export interface NodeLoad {
  readonly node: string;
  readonly pool?: string;
  readonly pods: number;
}

/** A pod with no controller is a workload of its own. */
export function workloadOf(pod: Pod): string {
  return pod.workload ?? `Pod/${pod.namespace}/${pod.name}`;
}

export interface PodObservations {
  /** Only those that the pool disturbs. */
  readonly workloads: ReadonlyMap<string, WorkloadRecord>;
  /** Those of them that end with more pods that have no node than they began with. */
  readonly leftPending: ReadonlySet<string>;
  /** Replacements that landed outside the pool, by the pool of their node. */
  readonly strays: ReadonlyMap<string | undefined, number>;
  readonly loadsBefore: readonly NodeLoad[];
  readonly loadsAfter: readonly NodeLoad[];
}

export class PodMeasurements {
  private readonly workloads = new Map<string, WorkloadRecord>();
  private readonly strays = new Map<string | undefined, number>();
  private readonly loadsBefore: readonly NodeLoad[];
  private readonly pendingBefore = new Map<string, number>();
  /** By workload: moved and loose pods whose replacements have no node yet. */
  private readonly unbound = new Map<string, number>();
  moved = 0;
  private readonly ready = new Map<string, number>();

  constructor(
    private readonly model: Model,
    private readonly oldNodes: ReadonlySet<string>,
    private readonly isLeaving: (node: string) => boolean,
    private readonly isMember: IsMember,
  ) {
    for (const pod of model.world.state.pods.values()) this.countReady(pod, Number(this.isReadyMember(pod)));
    for (const key of model.world.state.unreadyPodsByWorkload.keys())
      this.pendingBefore.set(key, this.pendingOf(key));
    this.loadsBefore = this.loads();
  }

  stop(): PodObservations {
    const { workloads, strays, loadsBefore } = this;
    const grew = (key: string): boolean => this.pendingOf(key) > (this.pendingBefore.get(key) ?? 0);
    const leftPending = new Set([...workloads.keys()].filter(grew));
    return { workloads, leftPending, strays, loadsBefore, loadsAfter: this.loads() };
  }

  podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const pod = after ?? before;
    if (!pod) return;
    const change = Number(this.isReadyMember(after)) - Number(this.isReadyMember(before));
    const ready = this.countReady(pod, change);
    const record = this.workloads.get(workloadOf(pod));
    if (before && isActive(before) && !isActive(after) && !(after && hasFinished(after)))
      return this.ended(before, ready);
    if (record?.downSince !== undefined && change > 0) {
      record.downMs += this.model.world.clock.now() - record.downSince;
      record.downSince = undefined;
    }
    if (before && after?.node !== undefined && this.isLeaving(after.node))
      this.countUnbound(pod, Number(!!after.handover) - Number(!!before.handover));
    if (before?.node === undefined && after?.node !== undefined && this.unbound.get(workloadOf(pod))) {
      this.countUnbound(pod, -1);
      this.landed(after.node);
    }
  }

  private ended(pod: Pod, ready: number): void {
    const { state, clock } = this.model.world;
    if (pod.node === undefined || staysOnNode(pod, state)) return;
    const isMove = this.isLeaving(pod.node);
    const node = state.nodes.get(pod.node);
    // On a working node that no pool drains, only preemption ends a pod.
    if (!isMove && (node?.health !== "ready" || DRAINING in node.annotations)) return;
    const key = workloadOf(pod);
    const record = this.workloads.get(key) ?? { pod, moves: 0, fewestReady: ready, downMs: 0 };
    this.workloads.set(key, record);
    record.fewestReady = Math.min(record.fewestReady, ready);
    if (ready === 0 && pod.ready && this.isMember(pod)) record.downSince ??= clock.now();
    if (!isMove) return;
    this.moved++;
    record.moves++;
    if (pod.handover) return;
    if (pod.ready) record.evicted = true;
    this.countUnbound(pod, 1);
  }

  private countUnbound(pod: Pod, change: number): void {
    const key = workloadOf(pod);
    if (change !== 0) this.unbound.set(key, Math.max(0, (this.unbound.get(key) ?? 0) + change));
  }

  private landed(name: string): void {
    if (this.isOwn(name)) return;
    const pool = this.model.world.state.nodes.get(name)?.labels[POOL_LABEL];
    this.strays.set(pool, (this.strays.get(pool) ?? 0) + 1);
  }

  private pendingOf(workload: string): number {
    return this.model.world.state.unreadyPodsByWorkload.get(workload).filter(({ node }) => !node).length;
  }

  private isOwn(node: string): boolean {
    return this.oldNodes.has(node) || this.model.cloud.isRunning(node);
  }

  private loads(): NodeLoad[] {
    const { state } = this.model.world;
    return [...state.nodes.values()].map(({ name, labels }) => {
      let pods = 0;
      for (const pod of state.podsByNode.get(name)) if (isActive(pod) && !staysOnNode(pod, state)) pods++;
      return { node: name, pool: this.isOwn(name) ? this.model.spec.name : labels[POOL_LABEL], pods };
    });
  }

  private isReadyMember(pod: Pod | undefined): boolean {
    return pod !== undefined && isHealthy(pod) && this.isMember(pod);
  }

  private countReady(pod: Pod, change: number): number {
    const key = workloadOf(pod);
    const ready = (this.ready.get(key) ?? 0) + change;
    if (change !== 0) this.ready.set(key, ready);
    return ready;
  }
}
