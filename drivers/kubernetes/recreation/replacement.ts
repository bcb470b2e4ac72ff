// The pod that a controller would create in place of one of its own.
import type { V1Container, V1ObjectMeta, V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";
import type { ClusterState } from "../../../engine/domain/cluster-state";
import { HANDOVER } from "../../../engine/domain/marks";
import type { Pod } from "../../../engine/domain/objects";
import { handoverMarkIn } from "../../../engine/domain/records/handover-mark";
import { labelsOfReplica, templateOf } from "../../../engine/pods/classify";
import type { Raw } from "../connection/answers";
import type { ApiObject } from "../listing";
import { replicaSetAmong } from "../slim/pods";
import { pickKeys } from "../slim/shared";
import { KINDS } from "./kinds";
import { Unchecked } from "./lookup";
import type { Lookup } from "./lookup";
import { selectorAround } from "./replica-sets";

export type PodSpec = Raw<V1PodSpec>;
export type Container = Raw<V1Container>;

export interface Manifest {
  readonly metadata: Raw<V1ObjectMeta>;
  readonly spec: PodSpec;
}

export interface Replacement extends Manifest {
  /** `template`: the one that the pod was made from. `pod`: a copy of the pod, which admission has changed once. */
  readonly from: "template" | "new-template" | "pod";
}

export function containersOf({ initContainers = [], containers }: PodSpec): Container[] {
  return [...initContainers, ...containers];
}

function fromTemplate(
  { namespace, name }: Pod,
  [apiVersion, kind]: [string, string],
  owner: ApiObject,
  { metadata = {}, spec = { containers: [] } }: Raw<V1PodTemplateSpec> = {},
): Replacement {
  const { name: ownerName = "", uid = "" } = owner.metadata ?? {};
  return {
    from: "template",
    metadata: {
      namespace,
      name,
      generateName: `${ownerName}-`,
      labels: metadata.labels,
      annotations: metadata.annotations,
      ownerReferences: [{ apiVersion, kind, name: ownerName, uid, controller: true }],
    },
    spec,
  };
}

async function ofStatefulSet(lookup: Lookup, pod: Pod, name: string): Promise<Replacement | undefined> {
  const set = await lookup.find(KINDS.statefulSets, pod.namespace, name);
  if (!set?.spec) return undefined;
  const { template, volumeClaimTemplates = [], updateStrategy, serviceName, ordinals } = set.spec;
  const isCurrent = pod.labels["controller-revision-hash"] === set.status?.updateRevision;
  const index = Number(pod.name.slice(name.length + 1)) - (ordinals?.start ?? 0);
  // Below the partition, a pod comes back at the revision that it has.
  if (!isCurrent && index < (updateStrategy?.rollingUpdate?.partition ?? 0)) return undefined;
  const { metadata, spec } = fromTemplate(pod, ["apps/v1", "StatefulSet"], set, template);
  const claimed = volumeClaimTemplates.map((claim) => claim.metadata?.name ?? "");
  const volumes = [
    ...claimed.map((it) => ({ name: it, persistentVolumeClaim: { claimName: `${it}-${pod.name}` } })),
    ...(spec.volumes ?? []).filter((volume) => !claimed.includes(volume.name)),
  ];
  return {
    from: isCurrent ? "template" : "new-template",
    metadata: {
      ...metadata,
      labels: {
        ...pick(pod, /^(statefulset|apps)\.kubernetes\.io\/|^controller-revision-hash$/),
        ...metadata.labels,
      },
    },
    spec: { ...spec, volumes, hostname: pod.name, subdomain: serviceName },
  };
}

async function ofDaemonSet(lookup: Lookup, pod: Pod, name: string): Promise<Replacement | undefined> {
  const set = await lookup.find(KINDS.daemonSets, pod.namespace, name);
  if (!set?.spec) return undefined;
  const generation = set.metadata?.annotations?.["deprecated.daemonset.template.generation"];
  return {
    ...fromTemplate(pod, ["apps/v1", "DaemonSet"], set, set.spec.template),
    from: pod.labels["pod-template-generation"] === generation ? "template" : "new-template",
  };
}

function pick({ labels }: Pod, keys: RegExp): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => keys.test(key)));
}

async function ofController(lookup: Lookup, state: ClusterState, pod: Pod): Promise<Replacement | undefined> {
  const [kind, , name = ""] = pod.workload?.split("/") ?? [];
  if (kind === "StatefulSet") return ofStatefulSet(lookup, pod, name);
  if (kind === "DaemonSet") return ofDaemonSet(lookup, pod, name);
  if (kind === "Job") {
    const job = await lookup.find(KINDS.jobs, pod.namespace, name);
    return job && fromTemplate(pod, ["batch/v1", kind], job, job.spec?.template);
  }
  if (kind !== "Deployment" && kind !== "ReplicaSet") return undefined;
  const setName = kind === "Deployment" ? `${name}-${templateOf(pod)}` : name;
  const set = await lookup.find(KINDS.replicaSets, pod.namespace, setName, () =>
    selectorAround(lookup, state, pod),
  );
  return set && fromTemplate(pod, ["apps/v1", "ReplicaSet"], set, set.spec?.template);
}

async function read(lookup: Lookup, { namespace, name }: Pod): Promise<Manifest> {
  const { metadata, spec } = (await lookup.find(KINDS.pods, namespace, name)) ?? {};
  if (!metadata || !spec) throw new Unchecked({ what: "pods that have gone meanwhile" });
  return { metadata, spec };
}

export async function runningSpec(lookup: Lookup, pod: Pod): Promise<PodSpec> {
  return (await read(lookup, pod)).spec;
}

/** The pod as it runs, without what the scheduler or a handover set, or admission refuses to be given. */
export async function copyOf(lookup: Lookup, pod: Pod): Promise<Replacement> {
  const { metadata, spec } = await read(lookup, pod);
  const { namespace, name, generateName } = metadata;
  const handover = handoverMarkIn(metadata.annotations);
  const labels = labelsOfReplica({ labels: metadata.labels ?? {}, handover });
  const annotations = pickKeys(metadata.annotations, (key) => key !== HANDOVER);
  const controller = handover && replicaSetAmong(metadata, handover.hash);
  // To set `blockOwnerDeletion` can take a permission on the owner.
  const ownerReferences = metadata.ownerReferences?.map((it) => ({
    ...it,
    ...(it === controller && { controller: true }),
    blockOwnerDeletion: undefined,
  }));
  return {
    from: "pod",
    metadata: { namespace, name, generateName, labels, annotations, ownerReferences },
    spec: {
      ...spec,
      nodeName: undefined,
      priority: undefined,
      preemptionPolicy: undefined,
      overhead: undefined,
      ephemeralContainers: undefined,
    },
  };
}

/** It has the pod's own name, so not even a server that ignored a dry run would add a pod. */
export async function replacementOf(lookup: Lookup, state: ClusterState, pod: Pod): Promise<Replacement> {
  const made = await ofController(lookup, state, pod).catch((error: unknown) => {
    if (error instanceof Unchecked) return undefined;
    throw error;
  });
  return made ?? copyOf(lookup, pod);
}
