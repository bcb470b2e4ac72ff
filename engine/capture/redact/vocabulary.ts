// The words that may stay in a pod's labels and scheduling rules, since they tell nothing that the pod alone knows.
import * as marks from "../../domain/marks";
import type { Selector } from "../../domain/objects";
import type { Capture } from "../capture";

const NODE_CONDITIONS =
  "not-ready unreachable memory-pressure disk-pressure pid-pressure network-unavailable";

/** Those that the engine reads, that it gives to a node in its model, or that help to read a finding. */
const CONSTANTS = [
  ...Object.values(marks).filter((it) => typeof it === "string"),
  ...NODE_CONDITIONS.split(" ").map((it) => `node.kubernetes.io/${it}`),
  ...["os", "arch", "metadata.name", "pvc-protection"].map((it) => `kubernetes.io/${it}`),
  ...["node.kubernetes.io/instance-type", "topology.kubernetes.io/region", "metadata.name"],
  ...["linux", "windows", "amd64", "arm64"],
  ...["controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"],
  ...[
    "tier",
    "control-plane",
    "component",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
  ],
  ...["eks.amazonaws.com/component", "addonmanager.kubernetes.io/mode", "app.kubernetes.io/managed-by"],
  ...["app", "k8s-app", "app.kubernetes.io/name", "app.kubernetes.io/instance"],
  ...["batch.kubernetes.io/job-tracking", "foregroundDeletion", "orphan"],
  ...["", "undefined", "true", "false", "skip", "wait-completed", "handover", "evict", "pending", "passed"],
  ...[
    "cpu",
    "memory",
    "ephemeral-storage",
    "hugepages-2Mi",
    "hugepages-1Gi",
    "nvidia.com/gpu",
    "amd.com/gpu",
  ],
];

/** Constants, the names of objects, and what nodes and the selectors of budgets and Services hold. */
export function vocabularyOf({ tables, failClosedWebhooks, evictionWebhooks }: Capture): Set<string> {
  const words = new Set<string>(CONSTANTS);
  const add = (all: readonly string[]): void => all.forEach((it) => words.add(it));
  const addSelector = (selector: Selector = []): void =>
    selector.forEach(({ key, values = [] }) => add([key, ...values]));

  for (const { name, labels, labelManagers = {}, taints, allocatable } of tables.nodes) {
    add([name, ...Object.entries(labels).flat(), ...Object.keys(labelManagers), ...Object.keys(allocatable)]);
    for (const { key, value = "" } of taints) add([key, value]);
  }
  for (const { uid, namespace, name, emptyDirs } of tables.pods) add([uid, namespace, name, ...emptyDirs]);
  for (const { namespace, name } of [...tables.workloads, ...tables.daemonSets]) add([namespace, name]);
  for (const { nodeTerms = [] } of tables.volumes) add(nodeTerms.flat().map(({ key }) => key));
  for (const { selector } of tables.budgets) addSelector(selector);
  for (const { selectors } of tables.hashUsers) for (const { selector } of selectors) addSelector(selector);
  for (const { backends } of failClosedWebhooks) addSelector(backends);
  for (const { namespaces } of evictionWebhooks) addSelector(namespaces);
  return words;
}
