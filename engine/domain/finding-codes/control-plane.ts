import type { CodeEntries } from "./entry";

export const CONTROL_PLANE_CODES = {
  "control-plane-unhealthy": {
    severity: "either",
    harm: "outage",
    meaning:
      "A member of the control plane or of etcd is not healthy. A warning where only broken or marked nodes are replaced.",
    fix: "Mend it, or annotate its node `noderoll/replace`.",
    needsRun: true,
  },
  "etcd-access": {
    severity: "either",
    harm: "stall",
    meaning:
      "etcd runs on the pool's nodes, and a variable that gives access to it is not set. A warning in a preview.",
    fix: "Set [the variables](control-plane.md#what-it-needs).",
  },
  "control-plane-unknown": {
    severity: "blocker",
    harm: "stall",
    meaning: "The nodes run no `kube-apiserver` static pod.",
    fix: "Use `role: worker` for nodes of another layout.",
  },
  "control-plane-last": {
    severity: "blocker",
    harm: "loss",
    meaning: "The change would remove the last API server.",
    fix: "Keep one. To destroy the cluster, set `NODEROLL_ABANDON`.",
  },
  "control-plane-surge": {
    severity: "blocker",
    harm: "outage",
    meaning: "With no surge, a control-plane node would leave before its replacement has joined.",
    fix: "Set `maxSurge: 1`.",
  },
  "control-plane-strategy": {
    severity: "blocker",
    harm: "outage",
    meaning: "A control-plane pool cannot roll blue-green.",
    fix: "Set `strategy: surge`.",
  },
  "kubelet-access-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning: "New API servers will count without a proof that they can call a kubelet.",
    fix: "Allow `get` on `pods/log` in `kube-system`, or try `kubectl logs` afterwards.",
    needsRun: true,
  },
  "etcd-external": {
    severity: "warning",
    harm: "unchecked",
    meaning: "No node runs etcd, so it is neither checked nor saved.",
    fix: "Take a snapshot yourself.",
  },
} as const satisfies CodeEntries;
