import type { CodeEntries } from "./entry";

export const CLUSTER_CODES = {
  "wrong-cluster": {
    severity: "blocker",
    harm: "loss",
    meaning:
      "The groups have running or stopped instances, none is a Node here, and this cluster has no record of the pool.",
    fix: "Check `cluster.kubeconfig` and `cluster.context`.",
  },
  "node-unmatched": {
    severity: "blocker",
    harm: "loss",
    meaning:
      "A Node has the pool's label and a providerID that matches no machine, while a machine seems to have no Node. Ignoring it does not let the run go on.",
    fix: "Give the kubelet the right `--provider-id`, then drain and delete the Node.",
  },
  "new-node-not-ready": {
    severity: "blocker",
    harm: "outage",
    meaning: "A node that is already on the new revision is not Ready, and is not being replaced.",
    fix: "Find out why, or annotate it `noderoll/replace`.",
  },
  "cluster-unhealthy": {
    severity: "either",
    harm: "stall",
    meaning:
      "Some of the cluster's nodes are not Ready. A blocker if they are more than `maxUnreadyNodes` allows, and a warning if that is not set.",
    fix: "Repair them.",
  },
  "missing-permissions": {
    severity: "blocker",
    harm: "stall",
    meaning: "The credentials lack something that this run needs. Not checked in a preview.",
    fix: "See [the roles](cluster-access.md#roles).",
    needsRun: true,
  },
  "access-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "`noderoll check` could not read some kinds of object, so its plan leaves them out. The message names each, with its permission.",
    fix: "Grant [the role](check.md#access).",
  },
  "evicts-itself": {
    severity: "either",
    harm: "stall",
    meaning: "The run's hostname is that of a pod or node that it would remove. A warning in a preview.",
    fix: "Run it from elsewhere.",
    needsRun: true,
  },
  "nodes-skipped": {
    severity: "warning",
    harm: "delay",
    meaning: "Nodes that should leave are left out. The message says why.",
    fix: "Remove the cause.",
  },
  "cluster-too-large": {
    severity: "blocker",
    harm: "delay",
    meaning:
      "The cluster has more than 5,000 nodes or 150,000 pods before the surge. One of more than twice that size is refused at the first page of a list.",
    fix: "Make it smaller.",
  },
  "selector-matches-nothing": {
    severity: "warning",
    harm: "advice",
    meaning: "`nodeSelector` matches no node.",
    fix: "Correct it.",
  },
  "selector-overlap": {
    severity: "blocker",
    harm: "outage",
    meaning: "`nodeSelector` also matches nodes of another pool.",
    fix: "Narrow it.",
  },
  "selector-control-plane": {
    severity: "blocker",
    harm: "outage",
    meaning: "`nodeSelector` also matches nodes of the control plane.",
    fix: "Narrow it.",
  },
} as const satisfies CodeEntries;
