// What a replica lacks, by name.
import type { Capture } from "../../engine/capture/capture";
import { workloadKey } from "../../engine/domain/objects";
import { isLive } from "../../engine/preflight/budget-terms";
import { templateKey } from "../../engine/preflight/recreation";
import { workloadOf } from "../../engine/simulation/forecast/pod-measurements";
import { OF_HEALTH } from "../kube/objects";

export interface NotReproduced {
  /** A phrase of ours. */
  readonly what: string;
  /** The source's own text, which is not to be trusted. */
  readonly objects: string[];
}

/** In the order in which they are told: what most likely changes the outcome comes first. */
const PHRASES = {
  refused: "objects that the sandbox's API server refused",
  unread: "what could not be read from the source",
  operatorBudgets: "budgets that only an operator opens, which are left out",
  operators: "operators, for which a stand-in recreates each pod once it is gone",
  otherOwners: "controllers whose pods are not made again",
  evictionWebhooks: "webhooks that see evictions",
  webhooks: "admission webhooks",
  admission: "admission rules, quotas and missing inputs, which refuse new pods in the source",
  podOrder:
    "the order of a StatefulSet's pods, which all start in parallel, so that OrderedReady stalls nothing",
  backoffLimits: "the backoffLimit of Jobs, which is 1000, so that no eviction fails one",
  tolerationSeconds: "tolerationSeconds, so that a NoExecute taint is tolerated for good",
  schedulers: "other schedulers, whose pods kube-scheduler places",
  devices: "DRA devices, which are only counted, if that",
  namespaceSelectors: "affinity to namespaces by labels that were not read",
  finalizers: "finalizers",
  claims: "claims with no known volume, which are left out of their pods",
  roles: "labels that a budget selects, and that a pod's replacement will lack",
  releases: "releases in progress, of which only the newest template is built",
  podless: "workloads with no pod to learn their template from",
  placed: "pods that are Pending in the source, and found a node",
  added: "pods that the source lacks, and that their controllers made",
  terminating: "pods that were terminating, surplus, or on a node that is missing",
  controlPlane: "etcd and the API servers of control-plane nodes, which are replaced as workers",
  staticPods: "static pods on new nodes",
  metrics: "the metrics of HorizontalPodAutoscalers, which so never scale",
};

export class Omissions {
  private readonly found = new Map<string, Set<string>>(Object.keys(PHRASES).map((key) => [key, new Set()]));

  /** Starts with what no replica has. */
  constructor(capture: Capture) {
    for (const { what } of capture.unread) this.add("unread", what);
    this.addWebhooks(capture);
    this.addUncaptured(capture);
    const refused = new Set(
      capture.recreation?.flatMap((it) => (it.refusals.length > 0 || it.ofExtraPod ? it.templates : [])),
    );
    for (const pod of capture.tables.pods)
      if (pod.workload && refused.has(templateKey(pod))) this.add("admission", pod.workload);
    for (const { kind, namespace, name, refusal } of capture.tables.workloads)
      if (refusal !== undefined) this.add("admission", workloadKey(kind, namespace, name));
  }

  add(kind: keyof typeof PHRASES, object: string): void {
    this.found.get(kind)?.add(object);
  }

  private addWebhooks({ evictionWebhooks, failClosedWebhooks, webhookNames }: Capture): void {
    const ofEvictions = new Set(evictionWebhooks.map(({ name }) => name));
    for (const name of [...ofEvictions, ...(webhookNames ?? failClosedWebhooks.map((it) => it.name))])
      this.add(ofEvictions.has(name) ? "evictionWebhooks" : "webhooks", name);
  }

  /** A capture lacks these settings, so each workload in which one could matter is named. */
  private addUncaptured({ tables: { workloads, nodes, pods } }: Capture): void {
    for (const { kind, namespace, name, replicas } of workloads)
      if (kind === "StatefulSet" && replicas > 1) this.add("podOrder", workloadKey(kind, namespace, name));
    const unhealthy = new Set(nodes.flatMap(({ name, health }) => (health === "ready" ? [] : name)));
    for (const pod of pods.filter(isLive)) {
      if (pod.workload?.startsWith("Job/")) this.add("backoffLimits", pod.workload);
      // Every pod is given tolerations for a node's health, which count only once that has failed.
      const mayExpire = pod.placement.tolerations.some(
        ({ key = "", effect }) =>
          effect === "NoExecute" && (!OF_HEALTH.test(key) || unhealthy.has(pod.node ?? "")),
      );
      if (mayExpire) this.add("tolerationSeconds", workloadOf(pod));
    }
  }

  list(): NotReproduced[] {
    return Object.entries(PHRASES)
      .map(([kind, what]) => ({ what, objects: [...(this.found.get(kind) ?? [])].sort() }))
      .filter(({ objects }) => objects.length > 0);
  }
}
