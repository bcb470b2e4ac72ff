// What a replica lacks, by name.
import type { Capture } from "../../engine/capture/capture";
import { workloadKey } from "../../engine/domain/objects";
import { templateKey } from "../../engine/preflight/recreation";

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
    for (const { name } of capture.evictionWebhooks) this.add("evictionWebhooks", name);
    for (const { name } of capture.failClosedWebhooks) this.add("webhooks", name);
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

  list(): NotReproduced[] {
    return Object.entries(PHRASES)
      .map(([kind, what]) => ({ what, objects: [...(this.found.get(kind) ?? [])].sort() }))
      .filter(({ objects }) => objects.length > 0);
  }
}
