import type { Node, Pod } from "../../../../engine/domain/objects";
import type { ModelGroup } from "../../../../engine/simulation";
import type { Call } from "../calls";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Operation } from "./operation";
import type { Report } from "./rules";

/** Invariants 3 and 10: what must have left a machine before it ends. */
export class Terminations {
  /** By node: the volumes, and the workloads, of pods that we moved off it. */
  private readonly movedOff = new Map<string, Set<string>>();
  /** By UID: when a pod got its node. */
  private readonly boundAt = new Map<string, number>();

  constructor(private readonly sim: Simulation) {
    sim.state.pods.subscribe((before, pod) => {
      if (pod?.node && !before?.node) this.boundAt.set(pod.uid, sim.clock.now());
    });
  }

  removed(pod: Pod): void {
    const moved = this.movedOff.get(pod.node ?? "") ?? new Set<string>();
    for (const name of [pod.workload ?? "", ...this.sim.state.volumesOf(pod).map((it) => it.name)])
      moved.add(name);
    this.movedOff.set(pod.node ?? "", moved);
  }

  judge({ method, args }: Call, operation: Operation, report: Report): void {
    const { sim } = this;
    if (method === "terminate") this.judgeTermination(args[1], operation, report);
    if (method === "startUpgrade")
      this.judgeEmptiness(args[0].name, "upgraded", sim.referee.seenUpTo(), report);
    if (method === "deleteNode") this.judgeNodeDeletion(args[0], report);
    const fences =
      method === "patchNode" && args[1].taints?.some(({ key }) => key.endsWith("/out-of-service"));
    if (fences && sim.cloud.isRunning(args[0].name))
      report("fencing", `${args[0].name} is marked out of service while it runs`);
  }

  /** Pulumi is about to delete the group, with whatever machines it has. */
  judgeGroupDeletion({ instances }: ModelGroup, operation: Operation, report: Report): void {
    for (const id of instances.keys()) this.judgeTermination(id, operation, report);
  }

  private judgeNodeDeletion({ name, annotations }: Node, report: Report): void {
    const { cloud, state } = this.sim;
    if (!cloud.isRunning(name)) return;
    const ending = facts.instanceOf(this.sim, name)?.state === "terminating";
    const holdsPods = state.podsByNode.get(name).some((it) => facts.mustMove(it) && it.containersRunning);
    const inherited = annotations[facts.TERMINATING]?.endsWith("#earlier");
    if ((!ending && !inherited) || holdsPods)
      report("fencing", `Node ${name} is deleted while its machine runs`);
  }

  private judgeTermination(name: string, operation: Operation, report: Report): void {
    const { sim } = this;
    const { state, referee } = sim;
    const instance = facts.instanceOf(sim, name);
    const node = state.nodes.get(name);
    if (!instance || instance.state === "terminating" || !node) return;
    // It joined after the engine last looked.
    if (node.createdAt >= referee.seenUpTo()) return;
    const data = operation.spec.settings.localVolumes === "block" && facts.localDataOn(sim, node);
    if (data) report("local-data", `${name} is terminated with the data of ${data.name} on it`);
    if (referee.nodes.isDead(name, operation)) {
      const kept = this.podsOn(name, referee.seenUpTo()).find((pod) => pod.deletionAt === undefined);
      if (kept) report("pod-left", `Dead ${name} is terminated before ${kept.name} was evicted`);
      return;
    }
    this.judgeEmptiness(name, "terminated", referee.readUpTo(), report);
    const attached = state.attachmentsByNode
      .get(name)
      .find(({ volume }) => this.movedOff.get(name)?.has(volume));
    if (attached) report("volume-attached", `${name} is terminated while ${attached.volume} is attached`);
    if (instance.balancer === "serving" || instance.balancer === "draining")
      report("in-balancer", `${name} is terminated while its load balancer still sends it traffic`);
    if (referee.nodes.isWorking(node)) this.judgeLastReplicas(name, operation, report);
  }

  private judgeLastReplicas(name: string, operation: Operation, report: Report): void {
    const { state, referee } = this.sim;
    const surges = !facts.mayLackSurge(operation.spec) && operation.purpose !== "retire";
    for (const key of referee.nodes.of(name).drain?.outages ?? []) {
      const { workloads } = referee;
      if (workloads.debtsOf(key, operation).length === 0 || !workloads.isAwaited(key)) continue;
      if (!surges && state.podsByWorkload.get(key).some((pod) => !pod.node)) continue;
      report("last-replica", `${name} is terminated, and ${key} has had no Ready pod since it left`);
    }
  }

  private podsOn(name: string, boundBefore: number): Pod[] {
    const pods = this.sim.state.podsByNode.get(name);
    return pods.filter((pod) => facts.mustMove(pod) && (this.boundAt.get(pod.uid) ?? 0) < boundBefore);
  }

  private judgeEmptiness(name: string, fate: string, boundBefore: number, report: Report): void {
    const { sim } = this;
    for (const pod of this.podsOn(name, boundBefore)) {
      if (pod.deletionAt !== undefined && !pod.containersRunning) continue;
      // No drain can keep away a pod that tolerates the cordon. It must have been tried, though.
      const returns = sim.workloadOf(pod.workload ?? "")?.toleratesAll;
      if (returns && this.movedOff.get(name)?.has(pod.workload ?? "")) continue;
      if (returns && (sim.referee.nodes.of(name).drain?.since ?? Infinity) <= pod.createdAt) continue;
      report("pod-left", `${name} is ${fate} while ${pod.name} runs on it`);
    }
  }
}
