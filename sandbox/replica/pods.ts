// Pods and pod templates, with the annotations that make the simulated kubelets keep the forecast's times.
import parseDuration from "parse-duration";
import { DO_NOT_DISRUPT, POD_ANNOTATIONS } from "../../engine/domain/marks";
import type { Labels, Pod } from "../../engine/domain/objects";
import { recoveryTimeoutOf, SECOND } from "../../engine/domain/settings";
import { deadlineOf } from "../../engine/pods/classify";
import { newPod } from "../../engine/simulation/pods";
import { podSpecOf } from "./placement";
import type { Source } from "./source";
import type { Manifest, OwnerReference } from "./writer";

const RUNNING_SINCE = "sandbox.noderoll/running-since";
export const STUCK = "sandbox.noderoll/stuck";
const RUN_SECONDS = "sandbox.noderoll/run-seconds";

/**
 * The Job controller takes a second, which does not scale, to lift its finalizer from an evicted pod. One that
 * stopped sooner would seem to be held by it.
 */
const LEAST_JOB_STOP_SECONDS = 3;

export const CLAIM_SPEC = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

/** What its controller gives a pod. */
export interface Ownership {
  readonly reference?: OwnerReference;
  readonly labels?: Labels;
  readonly finalizers?: readonly string[];
}

export interface Template {
  readonly metadata: { readonly labels: Labels; readonly annotations: Labels };
  readonly spec: object;
}

/** The name of the StatefulSet's claim template that the claim is from. */
export function claimTemplateOf({ workload, name }: Pod, claim: string): string | undefined {
  const isOwn = workload?.startsWith("StatefulSet/") && claim.endsWith(`-${name}`);
  return isOwn ? claim.slice(0, -name.length - 1) : undefined;
}

export function isEphemeral({ namespace, name }: Pod, claim: string, { state }: Source): boolean {
  return claim.startsWith(`${name}-`) && state.claims.get(`${namespace}/${claim}`)?.ephemeral === true;
}

function volumesOf(pod: Pod, source: Source): object[] {
  const emptyDirs = pod.emptyDirs.map((name, index) => ({
    name,
    emptyDir: { medium: pod.emptyDirMounts?.[index]?.inMemory && "Memory" },
  }));
  const claims = pod.claims.map((claimName, index) =>
    isEphemeral(pod, claimName, source)
      ? {
          name: claimName.slice(pod.name.length + 1),
          ephemeral: { volumeClaimTemplate: { spec: CLAIM_SPEC } },
        }
      : { name: claimTemplateOf(pod, claimName) ?? `claim-${index}`, persistentVolumeClaim: { claimName } },
  );
  return [...emptyDirs, ...claims];
}

/** A time that counts from the pod's eviction, in the sandbox. */
function stopSeconds({ workload, gracePeriodSeconds }: Pod, ms: number, source: Source): number {
  const least = workload?.startsWith("Job/") ? Math.min(LEAST_JOB_STOP_SECONDS, gracePeriodSeconds) : 0;
  return Math.max(
    least,
    source.waitSeconds(ms, (it) => it.drainTimeoutMs),
  );
}

function containerOf(pod: Pod, source: Source): object {
  const { image, emptyDirs, emptyDirMounts = [], preStopSeconds } = pod;
  // Two of the source's containers may have used one path.
  const mounts = new Map(emptyDirMounts.map(({ path }, index) => [path, emptyDirs[index]]));
  const sleep = preStopSeconds && ["sleep", `${stopSeconds(pod, preStopSeconds * SECOND, source)}`];
  return {
    name: "main",
    image: image || "unknown",
    volumeMounts: [...mounts].flatMap(([mountPath, name]) => (mountPath ? { name, mountPath } : [])),
    ...(sleep && { lifecycle: { preStop: { exec: { command: sleep } } } }),
  };
}

/** `ageMs`: for how long it has run. Its deadlines count from its start, and only what is left of them is scaled. */
function manifestOf(pod: Pod, source: Source, ageMs: number): Template {
  const { timings, seconds, waitSeconds, state, takenAt } = source;
  const secondsUntil = (ms: number): number =>
    Math.ceil(Math.min(ms, ageMs) / SECOND + seconds(Math.max(0, ms - ageMs)));
  const fresh = newPod(pod, "", takenAt);
  const protectedMs = parseDuration(pod.annotations[DO_NOT_DISRUPT] ?? "");
  const [anyNode] = state.nodes.values();
  const stopMs = Math.min(timings.podStop(fresh), pod.gracePeriodSeconds * SECOND);
  const annotations = {
    ...Object.fromEntries(Object.entries(pod.annotations).filter(([key]) => POD_ANNOTATIONS.includes(key))),
    ...(protectedMs && { [DO_NOT_DISRUPT]: `${secondsUntil(protectedMs)}s` }),
    "sandbox.noderoll/start-seconds": `${waitSeconds(anyNode ? timings.podStart(fresh, anyNode) : 0, recoveryTimeoutOf)}`,
    "sandbox.noderoll/stop-seconds": `${stopSeconds(pod, stopMs, source)}`,
    [RUN_SECONDS]: `${seconds(timings.podRun(fresh))}`,
  };
  const spec = {
    ...podSpecOf(pod.placement, containerOf(pod, source)),
    volumes: volumesOf(pod, source),
    restartPolicy: pod.runsOnce ? "Never" : "Always",
    terminationGracePeriodSeconds: Math.ceil(stopSeconds(pod, pod.gracePeriodSeconds * SECOND, source)),
    activeDeadlineSeconds: pod.activeDeadlineSeconds && secondsUntil(pod.activeDeadlineSeconds * SECOND),
    automountServiceAccountToken: false,
  };
  return { metadata: { labels: pod.labels, annotations }, spec };
}

/** For the pod's replacements. */
export function templateOf(pod: Pod, labels: Labels, source: Source, spec: object = {}): Template {
  const template = manifestOf(pod, source, 0);
  return { metadata: { ...template.metadata, labels }, spec: { ...template.spec, ...spec } };
}

function ageOf({ startedAt, createdAt }: Pod, { takenAt }: Source): number {
  return Math.max(0, takenAt - (startedAt ?? createdAt));
}

/** It stays as it is in the source until `releaseOf` is applied. */
export function podManifest(pod: Pod, ownership: Ownership, source: Source): Manifest {
  const { name, namespace, node, phase, problem = "", ready, mirror } = pod;
  const ageMs = ageOf(pod, source);
  const { metadata, spec } = manifestOf(pod, source, ageMs);
  const reason = /^[A-Za-z]+/.exec(problem)?.[0];
  const annotations = {
    ...metadata.annotations,
    ...(node && { [RUNNING_SINCE]: new Date(Date.now() - ageMs).toISOString() }),
    ...(!ready && {
      [STUCK]: [phase === "Pending" ? phase : "Running", node && reason].filter(Boolean).join(" "),
    }),
    [RUN_SECONDS]: "Infinity",
    ...(mirror && { "kubernetes.io/config.mirror": "replica" }),
  };
  const { reference, labels, finalizers } = ownership;
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...{ name, namespace, annotations, finalizers },
      labels: { ...metadata.labels, ...labels },
      ownerReferences: reference && [reference],
    },
    spec: { ...spec, nodeName: node },
  };
}

/** The annotations that let time pass for a pod: it starts if the forecast has it start, and ends likewise. */
export function releaseOf(pod: Pod, annotations: Labels, source: Source): object | undefined {
  const { timings, state, seconds, takenAt } = source;
  const node = state.nodes.get(pod.node ?? "");
  const starts = !pod.ready && (!node || timings.podStart(pod, node) < Infinity);
  const runMs = Math.min(timings.podRun(pod), Math.max(0, deadlineOf(pod) - takenAt));
  const since = annotations[RUNNING_SINCE];
  const ageSeconds = since ? (Date.now() - Date.parse(since)) / SECOND : 0;
  if (!starts && runMs === Infinity) return undefined;
  return { ...(starts && { [STUCK]: null }), [RUN_SECONDS]: `${ageSeconds + seconds(runMs)}` };
}
