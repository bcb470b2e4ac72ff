import type { Pod } from "../../../../engine/domain/objects";
import type { Call } from "../calls";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Report } from "./facts";

/** Invariants 2 and 3, and the workloads' half of 8. */
export class Workloads {
  /** By workload key. */
  readonly evictions = new Map<string, number>();
  readonly fewestReady = new Map<string, number>();
  /** Replicas that are missing through no act of ours, for each workload that we have touched. */
  private readonly excused = new Map<string, number>();
  /** By node: the volumes, and the workloads, of pods that we moved off it. */
  private readonly movedOff = new Map<string, Set<string>>();
  /** Kept apart from `excused`, since a fault may strike before the first eviction has been seen to. */
  private readonly struck = new Map<string, number>();

  constructor(private readonly sim: Simulation) {
    sim.state.pods.subscribe((before, after) => {
      const key = before?.workload;
      if (
        !before ||
        !key ||
        facts.belongsToNode(before) ||
        !facts.isUp(before) ||
        (after && facts.isUp(after))
      )
        return;
      this.fewestReady.set(key, Math.min(this.fewestReady.get(key) ?? Infinity, this.readyOf(key)));
    });
  }

  excuse(pod: Pod): void {
    const key = pod.workload;
    if (key !== undefined) this.struck.set(key, (this.struck.get(key) ?? 0) + 1);
  }

  judge({ method, args }: Call, report: Report): void {
    if (method === "evict" || method === "deletePod") {
      const pod = this.sim.state.pods.get(args[0].uid);
      if (!pod || pod.deletionAt !== undefined || facts.isOurs(pod)) return;
      if (method === "deletePod") this.judgeDeletion(pod, report);
      this.judgeRemoval(pod, report);
    }
    if (method === "terminate") this.judgeTermination(args[1], report);
    if (method === "startUpgrade") this.judgeEmptiness(args[0].name, "upgraded", report);
    if (
      method === "patchNode" &&
      args[1].taints?.some(({ key }) => key === "node.kubernetes.io/out-of-service")
    ) {
      if (this.sim.cloud.isRunning(args[0].name))
        report(3, `${args[0].name} is marked out of service while it runs`);
    }
    if (method === "deleteNode" && this.sim.cloud.isRunning(args[0].name)) {
      const state = this.sim.cloud.groupOf(args[0].name)?.instances.get(args[0].name)?.state;
      const holdsPods = this.sim.state.podsByNode
        .get(args[0].name)
        .some((it) => facts.mustMove(it) && it.containersRunning);
      const inherited = args[0].annotations["noderoll/terminating"]?.endsWith("#earlier");
      if ((state !== "terminating" && !inherited) || holdsPods)
        report(3, `Node ${args[0].name} is deleted while its machine runs`);
    }
  }

  /** The eviction or deletion went through; `pod` is as it was before. */
  removed(pod: Pod): void {
    if (facts.isOurs(pod) || pod.deletionAt !== undefined) return;
    const key = pod.workload ?? `Pod/${pod.namespace}/${pod.name}`;
    this.evictions.set(key, (this.evictions.get(key) ?? 0) + 1);
    const moved = this.movedOff.get(pod.node ?? "") ?? new Set<string>();
    for (const name of [key, ...this.sim.state.volumesOf(pod).map((volume) => volume.name)]) moved.add(name);
    this.movedOff.set(pod.node ?? "", moved);
  }

  judgeCompletion(report: Report): void {
    for (const key of this.excused.keys()) {
      const missing = this.missingOf(key) - this.toleratedOf(key);
      if (missing > 0 && this.evictions.has(key)) report(8, `${key} is ${missing} short of what it was`);
    }
  }

  private readyOf(key: string): number {
    return this.sim.state.podsByWorkload.get(key).filter(facts.isUp).length;
  }

  /** Without a replica that we added ourselves. */
  private replicasOf(key: string): number {
    return this.sim.workloadOf(key)?.replicas ?? 1;
  }

  private missingOf(key: string): number {
    return this.replicasOf(key) - this.readyOf(key);
  }

  private toleratedOf(key: string): number {
    return (this.excused.get(key) ?? 0) + (this.struck.get(key) ?? 0);
  }

  private judgeDeletion(pod: Pod, report: Report): void {
    const settings = facts.poolOfNode(this.sim, pod.node ?? "")?.spec().settings;
    if (facts.isDone(pod) || (!pod.ready && settings?.unhealthyPods === "delete")) return;
    report(2, `${pod.name} is deleted, not evicted`);
  }

  private judgeRemoval(pod: Pod, report: Report): void {
    const { state } = this.sim;
    const settings = facts.poolOfNode(this.sim, pod.node ?? "")?.spec().settings;
    if (facts.isDone(pod)) return;
    if (facts.belongsToNode(pod)) return report(2, `${pod.name} belongs to its node and is evicted`);
    if (!state.nodes.get(pod.node ?? "")?.unschedulable)
      report(2, `${pod.name} is evicted from a node with no cordon`);
    const reachable = this.sim.world.nodes.isAlive(pod.node ?? "");
    const consents = pod.annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] === "true";
    if (reachable && !pod.workload && !consents && settings?.unmanagedPods === "block") {
      report(2, `${pod.name} has no controller and is evicted with no opt-in`);
    }
    // In place, the pod gets its disk back.
    const guardsDisks = settings?.localVolumes === "block" && settings.strategy !== "in-place";
    if (reachable && guardsDisks && state.volumesOf(pod).some(({ local }) => local)) {
      report(2, `${pod.name} has a local volume and is evicted with no opt-in`);
    }
    const key = pod.workload;
    if (key === undefined || key.startsWith("Job/")) return;
    if (!this.excused.has(key)) this.excused.set(key, Math.max(0, this.missingOf(key)));
    if (!facts.isUp(pod) || state.budgetsOf(pod).length > 0) return;
    const allowed = Math.max(1, Math.floor(this.replicasOf(key) / 4));
    const down = this.missingOf(key) + 1 - this.toleratedOf(key);
    if (down > allowed)
      report(2, `evicting ${pod.name} takes ${down} replicas of ${key} down, over the implied ${allowed}`);
  }

  private judgeTermination(name: string, report: Report): void {
    const { state, cloud, world, clock, referee } = this.sim;
    const instance = cloud.groupOf(name)?.instances.get(name);
    const node = state.nodes.get(name);
    if (!instance || instance.state === "terminating" || !node) return;
    // It joined after the engine last looked.
    if (node.createdAt >= clock.now() - referee.blindMs()) return;
    if (!world.nodes.isAlive(name) && node.health === "unreachable") {
      const kept = state.podsByNode
        .get(name)
        .find((pod) => facts.mustMove(pod) && pod.deletionAt === undefined);
      if (kept) report(3, `unreachable ${name} is terminated before ${kept.name} was evicted`);
      return;
    }
    this.judgeEmptiness(name, "terminated", report);
    const attached = state.attachmentsByNode
      .get(name)
      .find(({ volume }) => this.movedOff.get(name)?.has(volume));
    if (attached) report(3, `${name} is terminated while ${attached.volume} is attached`);
    if (instance.balancer === "serving" || instance.balancer === "draining") {
      report(3, `${name} is terminated while its load balancer still sends it traffic`);
    }
  }

  private judgeEmptiness(name: string, fate: string, report: Report): void {
    for (const pod of this.sim.state.podsByNode.get(name)) {
      if (!facts.mustMove(pod) || (pod.deletionAt !== undefined && !pod.containersRunning)) continue;
      // No drain can keep away a pod that tolerates the cordon. It must have been tried, though.
      const returns = this.sim.workloadOf(pod.workload ?? "")?.toleratesAll;
      if (returns && this.movedOff.get(name)?.has(pod.workload ?? "")) continue;
      if (returns && this.sim.referee.marks.cordonedBefore(name, pod.createdAt)) continue;
      report(3, `${name} is ${fate} while ${pod.name} runs on it`);
    }
  }
}
