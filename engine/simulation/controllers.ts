import { ordinalOf } from "../domain/objects";
import type { Pod, Workload } from "../domain/objects";
import { isJobPod } from "../pods/classify";
import { isActive, kindOf, newPod } from "./pods";
import type { PodTemplate } from "./pods";
import type { WorldParts } from "./world-parts";

interface Replicas {
  template: PodTemplate;
  active: number;
  /** The most that were active at once. */
  most: number;
  /** The lowest that was seen. It stands in for a StatefulSet's `ordinals.start`. */
  firstOrdinal: number;
}

/** Kinds that replace a pod as soon as it is deleted. Any other waits until it is gone. */
const EAGER = new Set(["ReplicaSet", "ReplicationController", "Job"]);

/** Whether its controller counts it. */
function isCounted(pod: Pod | undefined): boolean {
  return isActive(pod) && !pod?.handover;
}

/** A ReplicaSet keeps the pods that are furthest on, and of those the oldest. */
function byWorth(a: Pod, b: Pod): number {
  const stageOf = ({ node, phase, ready }: Pod): number =>
    Number(!!node) + Number(phase === "Running") + Number(ready);
  return stageOf(b) - stageOf(a) || a.createdAt - b.createdAt;
}

function isPinned({ placement }: Pod): boolean {
  return placement.nodeTerms?.every((term) => term.some(({ key }) => key === "metadata.name")) ?? false;
}

/** Replaces the pods of every kind of workload but DaemonSets, with copies of those that it has seen. */
export class Controllers {
  private readonly replicas = new Map<string, Replicas>();
  private readonly retired = new Set<string>();
  private readonly unmanaged = new Set<string>();
  /** By workload key: how many pods past its replicas a quota admits. */
  private readonly quotas = new Map<string, number>();

  constructor(private readonly world: WorldParts) {
    world.state.pods.subscribe((before, after) => this.podChanged(before, after));
    world.state.workloads.subscribe((before, after) => {
      if (before && after && before.replicas !== after.replicas) world.soon(() => this.resize(before, after));
    });
  }

  /** The replicas that it should have. Where its controller is unknown, the most that it has had. */
  scaleOf(workload: string): number {
    return this.world.state.workloads.get(workload)?.replicas ?? this.replicas.get(workload)?.most ?? 0;
  }

  create(template: PodTemplate, node?: string): Pod {
    const bound = node ?? this.world.state.workloads.get(template.workload ?? "")?.nodeName;
    const pod = newPod(template, this.world.nextId(), this.world.clock.now(), bound);
    this.world.state.pods.set(pod);
    return pod;
  }

  /** As a ResourceQuota does, which counts a pod until it is gone. Only for a Deployment. */
  limitExtraPods(workload: string, count: number): void {
    this.quotas.set(workload, count);
    const template = this.replicas.get(workload)?.template;
    for (let replica = 0; template && replica < this.scaleOf(workload); replica++)
      this.world.soon(() => this.refill(workload, template));
  }

  /** From now on, something else makes and deletes this Deployment's pods. */
  leave(workload: string): void {
    this.unmanaged.add(workload);
  }

  /** The pod gets no replacement when it goes. */
  retire({ uid }: Pod): void {
    this.retired.add(uid);
  }

  /** Makes the pod's replacement while the pod still runs, and no other when it goes. */
  supersede(pod: Pod): Pod {
    this.retire(pod);
    return this.createSibling(pod.workload ?? pod.name, pod);
  }

  private podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const pod = after ?? before;
    const key = pod?.workload;
    if (!pod || key === undefined || pod.mirror) return;
    const change = Number(isCounted(after)) - Number(isCounted(before));
    if (change === 0 && before && after) return;
    const kind = kindOf(key);
    if (kind === "DaemonSet") return;

    const replicas = this.replicas.get(key) ?? { template: pod, active: 0, most: 0, firstOrdinal: Infinity };
    this.replicas.set(key, replicas);
    replicas.active += change;
    replicas.most = Math.max(replicas.most, replicas.active);
    if (kind === "StatefulSet") replicas.firstOrdinal = Math.min(replicas.firstOrdinal, ordinalOf(pod) || 0);
    if (change > 0 && before) this.world.soon(() => this.trim(key));
    if (!after && this.quotas.has(key)) this.world.soon(() => this.refill(key, pod));
    if (change > 0 || !before || this.retired.has(pod.uid)) return;
    // Only a Job is known to run its work again.
    if (kind !== "Job" && isJobPod(pod)) return;

    if (kind === "Deployment") {
      if (change < 0) this.world.soon(() => this.refill(key, pod));
    } else if (kind === "StatefulSet") {
      const end = replicas.firstOrdinal + this.scaleOf(key);
      const wanted = !this.world.state.workloads.get(key) || !(ordinalOf(pod) >= end);
      if (!after && wanted) this.world.soon(() => this.create(pod));
    } else if (pod.phase !== "Succeeded" && !isPinned(pod) && (EAGER.has(kind) ? change < 0 : !after)) {
      this.world.soon(() => this.createSibling(key, pod));
    }
  }

  private createSibling(key: string, template: PodTemplate): Pod {
    return this.create({
      ...template,
      name: `${key.slice(key.lastIndexOf("/") + 1)}-${this.world.nextId()}`,
    });
  }

  private refill(key: string, template: PodTemplate): void {
    if (this.unmanaged.has(key)) return;
    const active = this.replicas.get(key)?.active ?? 0;
    const { podsByWorkload } = this.world.state;
    const isFull = podsByWorkload.get(key).length >= this.scaleOf(key) + (this.quotas.get(key) ?? Infinity);
    const lacks = active < this.scaleOf(key);
    if (lacks && !isFull) this.createSibling(key, template);
    this.report(key);
  }

  /** Deletes the pods that a Deployment has too many. */
  private trim(key: string): void {
    if (this.unmanaged.has(key)) return;
    const { state, kubelets } = this.world;
    const pods = state.podsByWorkload.get(key).filter(isCounted).sort(byWorth);
    for (const pod of pods.slice(this.scaleOf(key))) kubelets.delete(pod);
    this.report(key);
  }

  /** Sets or clears the condition by which a Deployment tells of its quota. */
  private report(key: string): void {
    const { workloads } = this.world.state;
    const workload = this.quotas.has(key) ? workloads.get(key) : undefined;
    const lacks = (this.replicas.get(key)?.active ?? 0) < this.scaleOf(key);
    const refusal = lacks ? "pods are forbidden: exceeded quota" : undefined;
    if (workload && workload.refusal !== refusal)
      workloads.set({ ...workload, resourceVersion: this.world.nextId(), refusal });
  }

  private resize(before: Workload, after: Workload): void {
    const { state, kubelets } = this.world;
    const key = state.workloads.keyOf(after);
    const replicas = this.replicas.get(key);
    if (!replicas || this.unmanaged.has(key)) return;
    const { template, firstOrdinal } = replicas;
    const pods = state.podsByWorkload.get(key).filter(isCounted);
    if (after.kind === "StatefulSet") {
      const end = firstOrdinal + after.replicas;
      for (let ordinal = firstOrdinal + before.replicas; ordinal < end; ordinal++) {
        this.create({ ...template, name: `${after.name}-${ordinal}`, claims: [] });
      }
      for (const pod of pods) if (ordinalOf(pod) >= end) kubelets.delete(pod);
      return;
    }
    for (let count = pods.length; count < after.replicas; count++) this.createSibling(key, template);
    this.trim(key);
  }
}
