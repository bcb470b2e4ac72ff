// What a Deployment's owner has asked for and agreed to, as the referee reads it.
import type { Pod, Workload } from "../../../../engine/domain/objects";
import type { RolloutSettings } from "../../../../engine/domain/settings";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import { hasHome } from "./room";

const POD_MOVES = "noderoll/pod-moves";
export const HASH = "pod-template-hash";

export function isLoose(pod: Pod): boolean {
  return pod.handover !== undefined && facts.isActive(pod);
}

export function deploymentOf({ state }: Simulation, { workload = "" }: Pod): Workload | undefined {
  return workload.startsWith("Deployment/") ? state.workloads.get(workload) : undefined;
}

export function isAvailable(pod: Pod, { minReadySeconds = 0 }: Workload, now: number): boolean {
  return facts.isUp(pod) && (pod.readyAt ?? 0) + minReadySeconds * 1000 <= now;
}

export function extraPodsOf({ maxSurge = "25%", recreates }: Workload, replicas: number): number {
  return recreates ? 0 : facts.share(maxSurge, replicas, Math.ceil);
}

export function wantsHandover(
  pod: Pod,
  deployment: Workload,
  replicas: number,
  { podMoves, singleReplica }: RolloutSettings,
): boolean {
  const choice = pod.annotations[POD_MOVES] ?? deployment.annotations[POD_MOVES];
  if (choice === "handover" || choice === "evict") return choice === "handover";
  return podMoves === "handover" || (singleReplica === "scale-up" && replicas === 1);
}

/** Why a second pod beside this one, or the loss of its hash, would do harm. */
export function harmOfHandover({ state }: Simulation, pod: Pod): string | undefined {
  if (state.volumesOf(pod).some(({ shared }) => !shared)) return "has a volume that cannot be shared";
  const budget = state.budgetsOf(pod).find(({ selector }) => selector?.some(({ key }) => key === HASH));
  return budget && `would leave its budget ${budget.name}`;
}

/** Whether nothing at all speaks against it. The engine may hand over more pods than these. */
export function canPlainlyBeHandedOver(sim: Simulation, pod: Pod, deployment: Workload): boolean {
  const { state } = sim;
  const { tolerations, antiAffinity } = pod.placement;
  const nodes = [...state.nodes.values()].filter(
    (node) => facts.isServing(node) && sim.referee.nodes.isWorking(node),
  );
  return (
    HASH in pod.labels &&
    extraPodsOf(deployment, deployment.replicas) > 0 &&
    !deployment.nodeName &&
    tolerations.length === 0 &&
    state.hashUsers.size === 0 &&
    !harmOfHandover(sim, pod) &&
    // A pod that needs a host or a zone to itself competes for one with its siblings' replacements.
    (antiAffinity.length === 0 || deployment.replicas === 1) &&
    hasHome(sim, { ...pod, uid: "replacement" }, nodes)
  );
}
