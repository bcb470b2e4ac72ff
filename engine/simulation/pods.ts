import type { Placement, Pod } from "../domain/objects";
import { hasFinished, labelsOfReplica } from "../pods/classify";

export const ANYWHERE: Placement = { requests: {}, tolerations: [], antiAffinity: [], hostPorts: [] };
const NONE: readonly never[] = [];
const EMPTY = {};

export type PodTemplate = Pick<Pod, "namespace" | "name"> & Partial<Pod>;

/** A pod as the API server first stores it. It takes the template's spec, and none of its status. */
export function newPod(template: PodTemplate, uid: string, now: number, node?: string): Pod {
  return {
    uid,
    namespace: template.namespace,
    name: template.name,
    node,
    labels: labelsOfReplica({ labels: template.labels ?? EMPTY, handover: template.handover }),
    annotations: template.annotations ?? EMPTY,
    workload: template.workload,
    mirror: template.mirror ?? false,
    phase: "Pending",
    ready: false,
    createdAt: now,
    startedAt: undefined,
    readyAt: undefined,
    deletionAt: undefined,
    gracePeriodSeconds: template.gracePeriodSeconds ?? 30,
    finalizers: template.finalizers ?? NONE,
    containersRunning: false,
    problem: undefined,
    image: template.image ?? "",
    emptyDirs: template.emptyDirs ?? NONE,
    claims: template.claims ?? NONE,
    placement: template.placement ?? ANYWHERE,
    ...(template.emptyDirMounts && { emptyDirMounts: template.emptyDirMounts }),
    ...(template.preStopSeconds !== undefined && { preStopSeconds: template.preStopSeconds }),
    ...(template.runsOnce && { runsOnce: true }),
    ...(template.activeDeadlineSeconds !== undefined && {
      activeDeadlineSeconds: template.activeDeadlineSeconds,
    }),
  };
}

/** Whether its controller counts it as a replica. */
export function isActive(pod: Pod | undefined): boolean {
  return pod !== undefined && pod.deletionAt === undefined && !hasFinished(pod);
}

/** Whether a budget counts it. */
export function isHealthy(pod: Pod | undefined): boolean {
  return pod !== undefined && pod.ready && pod.deletionAt === undefined;
}

export function kindOf(workload: string): string {
  return workload.slice(0, workload.indexOf("/"));
}
