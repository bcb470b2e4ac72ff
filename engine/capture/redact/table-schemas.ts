// The allowed fields of each kind of object.
import { z } from "zod";
import type * as k8s from "../../domain/objects";
import { REMOVED_VOLUME_TYPES } from "../../domain/release-removals";
import type { Amount } from "../../domain/settings";
import { time } from "../../domain/time";
import { plainLine } from "../../domain/words";
import type { CapturedTables } from "../capture";
import { amount, count, fields, int32, list, map, MOST_PODS, nameSchema, referenceSchema } from "./parts";
import { MOST_NODES, shared, text, wordSchema, yes } from "./parts";
import type { Filters } from "./parts";
import { EFFECTS, placementSchemas } from "./placement-schema";

const volumeType = z.enum([...REMOVED_VOLUME_TYPES.keys()]);
const intOrPercent = z.union([count, z.string().regex(/^\d{1,30}%$/)], "is no number or percentage");

/** Whoever plays the cluster through may have to make each replica that is wanted. */
function limitReplicas(workloads: readonly k8s.Workload[], context: z.RefinementCtx): void {
  if (workloads.reduce((sum, { replicas }) => sum + replicas, 0) <= MOST_PODS) return;
  const { kind, namespace, name, replicas } = workloads.reduce((a, b) => (b.replicas > a.replicas ? b : a));
  context.addIssue(
    `${kind} ${namespace}/${name} wants ${replicas} replicas, and the limit for all together is ${MOST_PODS}`,
  );
}

export function tablesSchema(keep: Filters): z.ZodType<CapturedTables> {
  const [name, word, reference] = [nameSchema(keep), wordSchema(keep), referenceSchema(keep)];
  const { labels, resources, selector, nodeTerms, placement } = placementSchemas(keep);
  const [image, volumeHandle] = [shared(text(keep.image)), text(keep.volumeHandle)];
  const message = text(keep.message).optional();
  const resourceVersion = text();
  const annotations = shared(
    map(text(), z.string()).transform((all) => {
      const kept = Object.entries(all).flatMap(([key, value]) => {
        const allowed = keep.annotation(key, value);
        return allowed === undefined ? [] : [[key, plainLine(allowed)] as const];
      });
      return Object.fromEntries(kept);
    }),
  );

  const node = fields<k8s.Node>({
    name,
    uid: name,
    resourceVersion,
    createdAt: time,
    labels,
    annotations,
    taints: list(
      fields<k8s.Taint>({
        key: word,
        value: word.optional(),
        effect: z.enum(EFFECTS),
        timeAdded: text().optional(),
      }),
    ),
    labelManagers: shared(map(word, text())).optional(),
    taintManager: text().optional(),
    unschedulable: z.boolean(),
    providerId: text(keep.providerId).optional(),
    health: z.enum(["ready", "not-ready", "unreachable"]),
    healthSince: time,
    healthMessage: message,
    kubeletVersion: text(),
    runtime: text(),
    osImage: text(),
    architecture: text(),
    address: text(keep.address).optional(),
    allocatable: resources,
    capacity: resources.optional(),
    volumeHandles: list(volumeHandle),
  });

  const handover = fields<k8s.HandoverMark>({
    format: z.literal(1),
    pool: word,
    hash: word,
    since: amount,
    before: fields<NonNullable<k8s.HandoverMark["before"]>>({ newest: amount, tied: list(word) }).optional(),
  });
  const mount = fields<k8s.EmptyDirMount>({ path: text(keep.mountPath).optional(), inMemory: yes });
  const pod = fields<k8s.Pod>({
    uid: name,
    namespace: name,
    name,
    node: name.optional(),
    labels,
    annotations,
    workload: reference.optional(),
    handover: handover.optional(),
    mirror: z.boolean(),
    phase: z.enum(["Pending", "Running", "Succeeded", "Failed", "Unknown"]),
    ready: z.boolean(),
    createdAt: time,
    startedAt: time.optional(),
    readyAt: time.optional(),
    deletionAt: time.optional(),
    gracePeriodSeconds: amount,
    preStopSeconds: amount.optional(),
    runsOnce: yes,
    outlived: yes,
    activeDeadlineSeconds: amount.optional(),
    finalizers: shared(list(word)),
    containersRunning: z.boolean(),
    problem: message,
    exitCode: int32.optional(),
    image,
    emptyDirs: shared(list(name)),
    emptyDirMounts: shared(list(mount)).optional(),
    claims: shared(list(name)),
    removedVolumeTypes: list(volumeType).optional(),
    placement,
  });

  const budget = fields<k8s.Budget>({
    namespace: name,
    name,
    resourceVersion,
    owner: reference.optional(),
    selector: selector.optional(),
    minAvailable: intOrPercent.optional(),
    maxUnavailable: intOrPercent.optional(),
    evictsUnhealthy: z.boolean(),
    observed: z.boolean(),
    failure: message,
    disruptionsAllowed: count,
    currentHealthy: count,
    desiredHealthy: count,
    expectedPods: count,
  });

  const update = fields<k8s.StatefulSetUpdate>({ revision: word, fromOrdinal: amount, labels, placement });
  const workload = fields<k8s.Workload>({
    kind: z.enum(["Deployment", "StatefulSet"]),
    namespace: name,
    name,
    resourceVersion,
    annotations,
    replicas: count,
    nodeName: word.optional(),
    refusal: message,
    update: update.optional(),
    maxSurge: (intOrPercent as z.ZodType<Amount>).optional(),
    recreates: yes,
    minReadySeconds: count.optional(),
    releasing: yes,
  });

  const daemonSet = fields<k8s.DaemonSet>({
    namespace: name,
    name,
    placement,
    hostNetwork: z.boolean(),
    labels,
    image,
    own: fields<NonNullable<k8s.DaemonSet["own"]>>({
      resourceVersion,
      labels,
      annotations,
      rollsPods: z.boolean(),
      selector: selector.optional(),
    }).optional(),
  });

  const autoscaler = fields<k8s.Autoscaler>({
    namespace: name,
    name,
    resourceVersion,
    annotations,
    workload: reference,
    minReplicas: count,
    maxReplicas: count,
  });

  const claim = fields<k8s.Claim>({
    namespace: name,
    name,
    volume: name.optional(),
    ephemeral: z.boolean().optional(),
  });

  const volume = fields<k8s.Volume>({
    name,
    handle: volumeHandle.optional(),
    nodeTerms: nodeTerms.optional(),
    local: z.boolean(),
    retained: z.boolean().optional(),
    createdAt: time.optional(),
    shared: z.boolean(),
    removedType: volumeType.optional(),
  });

  const hashUser = fields<k8s.HashUser>({
    object: reference,
    selectors: list(fields<k8s.HashUser["selectors"][number]>({ namespace: name.optional(), selector })),
  });

  return fields<CapturedTables>({
    nodes: list(node, MOST_NODES),
    pods: list(z.compile(pod), MOST_PODS),
    budgets: list(budget, MOST_PODS),
    workloads: list(workload, MOST_PODS).superRefine(limitReplicas),
    daemonSets: list(daemonSet),
    autoscalers: list(autoscaler, MOST_PODS),
    claims: list(claim, MOST_PODS),
    volumes: list(volume, MOST_PODS),
    attachments: list(fields<k8s.Attachment>({ name, node: name, volume: name }), MOST_PODS),
    hashUsers: list(hashUser, MOST_PODS),
  });
}
