import type { CodeEntries } from "./entry";

export const KUBEADM_CODES = {
  "join-token-lapsed": {
    severity: "blocker",
    harm: "stall",
    meaning: "The join token is missing, malformed, expired or of another cluster.",
    fix: "Store a new one, with the command shown.",
  },
  "join-token-expiring": {
    severity: "warning",
    harm: "stall",
    meaning: "The join token expires within four hours, or within `maxDuration`.",
    fix: "Store a new one, with the command shown.",
  },
  "join-token-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning: "The credentials may not read the join token.",
    fix: "Allow that, or check it yourself.",
  },
  "kubeadm-upgrade-outstanding": {
    severity: "either",
    harm: "outage",
    meaning: "The pool is ahead of the version that kubeadm has recorded. A blocker across a minor version.",
    fix: "Run `kubeadm upgrade apply` first.",
  },
  "kubeadm-config-format": {
    severity: "either",
    harm: "stall",
    meaning:
      "The pool's kubeadm cannot read the `apiVersion` of the cluster's `kubeadm-config`, so no node can join. A warning for a worker's own script, and for an upgrade in place in which no node joins.",
    fix: "Store the config anew with the command shown, or raise a pool that lags.",
  },
  "kubeadm-skew": {
    severity: "warning",
    harm: "advice",
    meaning:
      "The pool joins with an older minor version of kubeadm than the cluster's, which kubeadm does not support.",
    fix: "Raise the pool's version.",
  },
  "kubelet-client-binding": {
    severity: "either",
    harm: "outage",
    meaning:
      "New API servers need the ClusterRoleBinding `kubeadm:apiserver-kubelet-client`, or an equal grant, to call kubelets. A warning where none can today.",
    fix: "Create it, with the command shown.",
  },
  "kubeadm-certs-lapsed": {
    severity: "warning",
    harm: "stall",
    meaning: "The certificates that a joining control-plane node downloads are gone, or go within an hour.",
    fix: "[Upload them again](control-plane.md#joining).",
  },
  "kubeadm-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning: "The credentials may not read kubeadm's config, binding or uploaded certificates.",
    fix: "Allow `get` on the object named.",
  },
  "kube-proxy-upgrade": {
    severity: "warning",
    harm: "advice",
    meaning: "The kube-proxy DaemonSet will be raised once all pools have its version.",
    fix: "To do it yourself, label it `app.kubernetes.io/managed-by`.",
  },
  "kube-proxy-behind": {
    severity: "warning",
    harm: "advice",
    meaning: "The kube-proxy DaemonSet is behind the tuple, and another tool manages it.",
    fix: "Upgrade it there.",
  },
  "kube-proxy-held": {
    severity: "warning",
    harm: "advice",
    meaning: "The upgrade of the kube-proxy DaemonSet failed and was undone.",
    fix: "Remove the annotation that the message names.",
  },
} as const satisfies CodeEntries;
