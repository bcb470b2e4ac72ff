// The referee's own reading of the world. It takes nothing from the planner or the drain.
import type { Node, Pod } from "../../../../engine/domain/objects";
import type { Instance } from "../../../../engine/ports/cloud";
import type { Amount } from "../../../../engine/domain/settings";
import type { Pool } from "../pool";
import type { Simulation } from "../simulation";

export function instancesOf(pool: Pool): Instance[] {
  return pool.groups.flatMap((group) => [...group.instances.values()]);
}

export function liveInstancesOf(pool: Pool): Instance[] {
  return instancesOf(pool).filter(({ state }) => state !== "terminating");
}

export function nodesOf(sim: Simulation, pool: Pool): Node[] {
  return liveInstancesOf(pool).flatMap(({ id }) => sim.state.nodes.get(id) ?? []);
}

export function poolOfNode(sim: Simulation, node: string): Pool | undefined {
  return sim.pools.find((pool) => pool.groupIds.some((id) => node.startsWith(`${id}-`)));
}

export function poolOfGroup(sim: Simulation, groupId: string): Pool | undefined {
  return sim.pools.find((pool) => pool.groupIds.includes(groupId));
}

/** By what it really runs, whatever its label says. */
export function runsTemplate(sim: Simulation, node: Node, templateId: string): boolean {
  const shape = sim.cloud.templates.get(templateId)?.node;
  return node.osImage === shape?.osImage && node.kubeletVersion === shape.kubeletVersion;
}

export function isServing(node: Node): boolean {
  return node.health === "ready" && !node.unschedulable;
}

export function isUp(pod: Pod): boolean {
  return pod.ready && pod.deletionAt === undefined;
}

export function isDone(pod: Pod): boolean {
  return pod.phase === "Succeeded" || pod.phase === "Failed";
}

export function belongsToNode(pod: Pod): boolean {
  return pod.mirror || (pod.workload?.startsWith("DaemonSet") ?? false);
}

export function isOurs(pod: Pod): boolean {
  return pod.namespace === "noderoll-system";
}

export function mustMove(pod: Pod): boolean {
  return (
    !belongsToNode(pod) && !isDone(pod) && !isOurs(pod) && pod.labels["cluster.x-k8s.io/drain"] !== "skip"
  );
}

export function share(amount: Amount, total: number, round: (exact: number) => number): number {
  return typeof amount === "number" ? amount : round((Number(amount.slice(0, -1)) * total) / 100);
}

/** A rule's report: the number of the invariant, and what happened. */
export type Report = (invariant: number, what: string) => void;
