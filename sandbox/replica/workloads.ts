// The controllers of a replica's pods. Each is made so that it finds its pods as it wants them.
import { POD_MOVES, TEMPLATE_HASH_LABEL } from "../../engine/domain/marks";
import { matches } from "../../engine/domain/matching";
import { ordinalOf } from "../../engine/domain/objects";
import type { DaemonSet, Labels, Pod, Workload } from "../../engine/domain/objects";
import { contentHash } from "../../engine/domain/revision";
import { SECOND } from "../../engine/domain/settings";
import { isJobPod, staysOnNode } from "../../engine/pods/classify";
import { isPinned } from "../../engine/preflight/moves";
import { newPod } from "../../engine/simulation/pods";
import type { KubeObject } from "../kube/objects";
import { until } from "../wait";
import { partsOf } from "./owners";
import type { CustomOwners } from "./owners";
import { CLAIM_SPEC, claimTemplateOf, templateOf } from "./pods";
import type { Ownership } from "./pods";
import { JOB_FINALIZER } from "./selection";
import type { Source } from "./source";
import { RECREATED_LABEL } from "./stand-in";
import { referenceTo } from "./writer";
import type { Created, Manifest, Writer } from "./writer";

/** A capture has no workload's selector, and may lack the labels that it named. This one takes their place. */
export const WORKLOAD_LABEL = "sandbox.noderoll/workload";
const REVISION_LABEL = "controller-revision-hash";
/** Controllers give these to each pod themselves. */
const GIVEN_LABELS = [
  ...[TEMPLATE_HASH_LABEL, REVISION_LABEL, "pod-template-generation"],
  ...["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"],
];

/** Nothing, for a pod whose controller was refused. */
export type Owners = (pod: Pod) => Ownership | undefined;

/** One workload and its pods. */
class Controller {
  readonly kind: string;
  readonly own: Labels;
  readonly workload: Workload | undefined;

  constructor(
    readonly key: string,
    readonly pods: readonly Pod[],
    readonly source: Source,
  ) {
    this.kind = key.slice(0, key.indexOf("/"));
    this.own = { [WORKLOAD_LABEL]: contentHash(key) };
    this.workload = source.state.workloads.get(key);
  }

  get replicas(): number {
    return this.workload?.replicas ?? this.pods.length;
  }

  get newest(): Pod {
    return this.pods.reduce((a, b) => (b.createdAt > a.createdAt ? b : a));
  }

  /** Those that all of its pods have, and so most likely its template. */
  get labels(): Labels {
    const common = Object.entries(this.newest.labels).filter(
      ([key, value]) => !GIVEN_LABELS.includes(key) && this.pods.every(({ labels }) => labels[key] === value),
    );
    return { ...Object.fromEntries(common), ...this.own };
  }

  manifest(apiVersion: string, spec: object, metadata: object = {}): Manifest {
    const { namespace, name } = partsOf(this.key);
    const annotations = { [POD_MOVES]: this.workload?.annotations[POD_MOVES] };
    return {
      apiVersion,
      kind: this.kind,
      metadata: { namespace, name, annotations, ...metadata },
      spec: { selector: { matchLabels: this.own }, ...spec },
    };
  }

  template(labels = this.labels, pod = this.newest): ReturnType<typeof templateOf> {
    return templateOf(pod, labels, this.source, { nodeName: this.workload?.nodeName });
  }
}

function daemonSetOf(controller: Controller, daemonSet: DaemonSet): Manifest {
  const { source, pods, key } = controller;
  const { labels, image, hostNetwork, own } = daemonSet;
  // A template names its priority only by a class, which the capture lacks.
  const { priority, preemptionPolicy } = pods[0]?.placement ?? {};
  const placement = { ...daemonSet.placement, priority, preemptionPolicy };
  const pod = newPod({ ...pods[0], ...daemonSet, workload: key, image, placement }, "", source.takenAt);
  const named = { ...pod, name: pods[0]?.name ?? pod.name };
  const template = templateOf(named, { ...labels, ...controller.own }, source, { hostNetwork });
  const updateStrategy = { type: own?.rollsPods === false ? "OnDelete" : "RollingUpdate" };
  return controller.manifest("apps/v1", { template, updateStrategy }, { labels: own?.labels });
}

/** It has no replicas yet. With `OnDelete`, its controller replaces no pod of an older revision. */
function statefulSetOf(controller: Controller): Manifest {
  const { newest, pods, replicas, workload } = controller;
  const update = workload?.update;
  const { priority, preemptionPolicy } = newest.placement;
  const pod = update ? { ...newest, placement: { ...update.placement, priority, preemptionPolicy } } : newest;
  const ordinals = pods.map((pod) => ordinalOf(pod) || 0);
  return controller.manifest("apps/v1", {
    replicas: 0,
    serviceName: "none",
    podManagementPolicy: "Parallel",
    updateStrategy: { type: "OnDelete" },
    ordinals: { start: Math.max(0, Math.min(...ordinals, Math.max(...ordinals) + 1 - replicas)) },
    // The controller puts each pod's own claims in place of the volumes that have these names.
    template: controller.template(controller.labels, pod),
    volumeClaimTemplates: newest.claims
      .flatMap((claim) => claimTemplateOf(newest, claim) ?? [])
      .map((name) => ({ metadata: { name }, spec: CLAIM_SPEC })),
  });
}

async function addDeployment(controller: Controller, writer: Writer): Promise<Ownership | undefined> {
  const { newest, replicas, workload, source } = controller;
  const { maxSurge, recreates, minReadySeconds: seconds = 0 } = workload ?? {};
  const common = { replicas, minReadySeconds: Math.ceil(source.seconds(seconds * SECOND)) };
  const strategy = recreates ? { type: "Recreate" } : { rollingUpdate: { maxSurge } };
  const manifest = controller.manifest("apps/v1", { ...common, strategy, template: controller.template() });
  const deployment = await writer.create(manifest);
  if (!deployment) return undefined;
  // A Deployment takes the ReplicaSet with its template for its own, whatever the hash.
  const hash = newest.labels[TEMPLATE_HASH_LABEL] ?? "replica";
  const labels = { ...controller.own, [TEMPLATE_HASH_LABEL]: hash };
  const template = controller.template({ ...controller.labels, ...labels });
  const replicaSet = await writer.create({
    ...controller.manifest(
      "apps/v1",
      { ...common, selector: { matchLabels: labels }, template },
      { name: `${deployment.metadata.name}-${hash}`, labels, ownerReferences: [referenceTo(deployment)] },
    ),
    kind: "ReplicaSet",
  });
  return replicaSet && { reference: referenceTo(replicaSet), labels };
}

/** For the kinds whose pods need only the selector's label. */
function plainManifestOf(controller: Controller): Manifest | undefined {
  const { kind, replicas, own } = controller;
  const template = controller.template();
  if (kind === "ReplicaSet") return controller.manifest("apps/v1", { replicas, template });
  if (kind === "ReplicationController")
    return controller.manifest("v1", { replicas, selector: own, template });
  if (kind !== "Job") return undefined;
  const counts = { parallelism: replicas, completions: replicas, backoffLimit: 1000 };
  return controller.manifest("batch/v1", { ...counts, manualSelector: true, template });
}

export class Workloads {
  /** StatefulSets and DaemonSets, by key. */
  private readonly revisioned = new Map<string, { object: Created; revision?: KubeObject }>();

  constructor(
    private readonly source: Source,
    private readonly writer: Writer,
    private readonly customOwners: CustomOwners,
  ) {}

  /**
   * Only their controllers can tell the revisions of StatefulSets and DaemonSets. So those are made first,
   * while the controllers run and there is no node.
   */
  async addRevisions(byWorkload: ReadonlyMap<string, readonly Pod[]>): Promise<void> {
    const { source, writer, revisioned } = this;
    const add = async (key: string): Promise<void> => {
      const controller = new Controller(key, byWorkload.get(key) ?? [], source);
      const daemonSet = source.state.daemonSets.get(key);
      const object = await writer.create(
        daemonSet ? daemonSetOf(controller, daemonSet) : statefulSetOf(controller),
      );
      if (object) revisioned.set(key, { object });
    };
    const statefulSets = [...byWorkload.keys()].filter((key) => key.startsWith("StatefulSet/"));
    await Promise.all([...source.state.daemonSets.keys(), ...statefulSets].map(add));
    await until("the revisions of StatefulSets and DaemonSets", async () => {
      writer.signal.throwIfAborted();
      for (const revision of await writer.api.list<KubeObject>("/apis/apps/v1/controllerrevisions")) {
        const { namespace, ownerReferences: [owner] = [] } = revision.metadata;
        const entry = revisioned.get(`${owner?.kind}/${namespace}/${owner?.name}`);
        if (entry) entry.revision = revision;
      }
      return [...revisioned.values()].every(({ revision }) => revision);
    });
  }

  /** Call while the controllers are stopped. */
  async add(key: string, pods: readonly Pod[]): Promise<Owners> {
    const { source, writer } = this;
    if (key === "" || pods.length === 0) return () => ({});
    const controller = new Controller(key, pods, source);
    const { kind, own } = controller;
    if (kind === "StatefulSet" || source.state.daemonSets.get(key)) return this.withRevision(controller);
    const plain = plainManifestOf(controller);
    if (!plain && kind !== "Deployment") return this.withStandIn(controller);
    this.noteDifferences(controller);
    const made = plain && (await writer.create(plain));
    const ownership = plain
      ? made && {
          reference: referenceTo(made),
          labels: own,
          finalizers: kind === "Job" ? [JOB_FINALIZER] : [],
        }
      : await addDeployment(controller, writer);
    return () => ownership;
  }

  private async withRevision(controller: Controller): Promise<Owners> {
    const { key, kind, own, replicas, workload } = controller;
    const { object, revision } = this.revisioned.get(key) ?? {};
    if (!object || !revision) return () => undefined;
    const reference = referenceTo(object);
    if (kind === "DaemonSet") {
      const labels = { ...own, [REVISION_LABEL]: revision.metadata.labels?.[REVISION_LABEL] ?? "" };
      return () => ({ reference, labels });
    }
    this.noteDifferences(controller);
    await this.writer.patch(object, { spec: { replicas } });
    return (pod) => {
      const isBehind = workload?.update && pod.labels[REVISION_LABEL] !== workload.update.revision;
      const identity = { "statefulset.kubernetes.io/pod-name": pod.name };
      return {
        reference,
        labels: { ...own, ...identity, [REVISION_LABEL]: isBehind ? "behind" : revision.metadata.name },
      };
    };
  }

  private withStandIn({ key, kind }: Controller): Owners {
    const { state, omissions, diffs } = this.source;
    const reference = this.customOwners.referenceTo(key);
    return (pod) => {
      if (pod.mirror) {
        if (diffs.some(({ machines }) => machines.some(({ node }) => node?.name === pod.node)))
          omissions.add("staticPods", `${pod.namespace}/${pod.name}`);
        return { reference };
      }
      // As in the plan: only a Job is known to run its work again.
      const returns = kind !== "DaemonSet" && !isJobPod(pod) && !isPinned(pod) && !staysOnNode(pod, state);
      omissions.add(returns ? "operators" : "otherOwners", key);
      return { reference, labels: returns ? { [RECREATED_LABEL]: "true" } : undefined };
    };
  }

  private noteDifferences({ key, pods, workload, labels }: Controller): void {
    const { state, omissions } = this.source;
    const isPartitioned = pods.some((pod) => (ordinalOf(pod) || 0) < (workload?.update?.fromOrdinal ?? 0));
    if (workload?.releasing || isPartitioned) omissions.add("releases", key);
    for (const pod of pods) {
      const given = Object.entries(pod.labels).filter(([name]) => GIVEN_LABELS.includes(name));
      const next = { ...labels, ...Object.fromEntries(given) };
      if (state.budgetsOf(pod).some(({ selector = [] }) => !matches(selector, next)))
        omissions.add("roles", key);
    }
  }
}
