import { conditionOf, type Container, type Pod } from "../kube/objects";

export type Stage =
  | { readonly kind: "creating"; readonly reason?: string }
  | { readonly kind: "starting" | "ready" | "crashing" }
  | { readonly kind: "ended"; readonly exitCode: number; readonly message?: string };

export interface Placement {
  readonly hostIP: string;
  readonly podIP: string;
  readonly admittedAt: number;
  /** When its containers started, if they have. */
  readonly startedAt?: number;
  /** When it came to this stage. @default now */
  readonly since?: number;
}

/** Whether a kubelet calls the pod Ready at this stage. */
export function isReadyAt(pod: Pod, stage: Stage): boolean {
  const gates = pod.spec.readinessGates ?? [];
  return (
    stage.kind === "ready" && gates.every((gate) => conditionOf(pod, gate.conditionType)?.status === "True")
  );
}

function containerStatus(pod: Pod, { name, image }: Container, stage: Stage, startedAt: string): object {
  const common = { name, image, imageID: "", restartCount: 0, ready: false, started: false };
  if (stage.kind === "creating")
    return { ...common, state: { waiting: { reason: stage.reason ?? "ContainerCreating" } } };
  const containerID = `containerd://${pod.metadata.uid}-${name}`;
  const created = { ...common, imageID: image, containerID };
  const exit = (exitCode: number, message?: string): object => {
    const reason = exitCode === 0 ? "Completed" : "Error";
    return { terminated: { exitCode, reason, message, startedAt, finishedAt: new Date(), containerID } };
  };
  if (stage.kind === "ended") return { ...created, state: exit(stage.exitCode, stage.message) };
  if (stage.kind === "crashing") {
    const message = `back-off 10s restarting failed container=${name} pod=${pod.metadata.name}`;
    const state = { waiting: { reason: "CrashLoopBackOff", message } };
    return { ...created, restartCount: 1, state, lastState: exit(1) };
  }
  return { ...created, started: true, ready: stage.kind === "ready", state: { running: { startedAt } } };
}

/** The status that a kubelet reports at this stage, as a strategic merge patch. */
export function podStatus(pod: Pod, stage: Stage, placement: Placement): object {
  const { hostIP, podIP, admittedAt, startedAt = admittedAt, since = Date.now() } = placement;
  const started = new Date(startedAt).toISOString();
  const endPhase = stage.kind === "ended" && (stage.exitCode === 0 ? "Succeeded" : "Failed");
  const whyNot = { Succeeded: "PodCompleted", Failed: "PodFailed", other: "ContainersNotReady" }[
    endPhase || "other"
  ];
  const condition = (type: string, holds: boolean, reason?: string): object => {
    const status = holds ? "True" : "False";
    const before = conditionOf(pod, type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : new Date(since);
    return { type, status, lastTransitionTime, reason: (!holds && reason) || null };
  };
  const initStage = (container: Container): Stage =>
    stage.kind === "creating" || container.restartPolicy === "Always"
      ? stage
      : { kind: "ended", exitCode: 0 };
  return {
    phase: endPhase || (stage.kind === "creating" ? "Pending" : "Running"),
    startTime: new Date(admittedAt),
    hostIP,
    hostIPs: [{ ip: hostIP }],
    ...(stage.kind !== "creating" && { podIP, podIPs: [{ ip: podIP }] }),
    conditions: [
      condition("PodReadyToStartContainers", stage.kind !== "creating" && stage.kind !== "ended"),
      condition("Initialized", true),
      condition("Ready", isReadyAt(pod, stage), stage.kind === "ready" ? "ReadinessGatesNotReady" : whyNot),
      condition("ContainersReady", stage.kind === "ready", whyNot),
      condition("PodScheduled", true),
    ],
    containerStatuses: pod.spec.containers.map((it) => containerStatus(pod, it, stage, started)),
    initContainerStatuses: pod.spec.initContainers?.map((it) =>
      containerStatus(pod, it, initStage(it), started),
    ),
  };
}
