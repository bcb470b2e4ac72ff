import type { CodeEntries } from "./entry";

export const IN_PLACE_CODES = {
  "in-place-machine-change": {
    severity: "blocker",
    harm: "stall",
    meaning:
      "The change is of more than kubelet and kube-proxy: the image, runtime, type, disk, bootstrap, labels or taints.",
    fix: "Use `strategy: surge`.",
  },
  "in-place-minor-skipped": {
    severity: "blocker",
    harm: "outage",
    meaning: "A node would move more than one minor version.",
    fix: "Go one at a time, or surge.",
  },
  "in-place-immutable-os": {
    severity: "blocker",
    harm: "stall",
    meaning: "The node runs Bottlerocket, Container-Optimized OS, Flatcar, CoreOS, Talos or NixOS.",
    fix: "Surge.",
  },
  "in-place-unsupported": {
    severity: "blocker",
    harm: "stall",
    meaning: "The node runs Windows, k3s, RKE2 or k0s, and so no kubelet service of its own.",
    fix: "Use its own upgrade, or surge.",
  },
  "in-place-no-version": {
    severity: "blocker",
    harm: "stall",
    meaning: "There is no version to install.",
    fix: "Set `version.kubelet`.",
  },
  "in-place-flag-stripped": {
    severity: "warning",
    harm: "advice",
    meaning:
      "The new kubelet lacks a flag that kubeadm wrote, so the upgrade [takes it out](strategies.md#flags-and-feature-gates) of `kubeadm-flags.env`.",
    fix: "Remove it wherever else it is set.",
  },
  "in-place-pods-stranded": {
    severity: "blocker",
    harm: "stall",
    meaning: "More pods of one workload can run only on one node than their budget lets go at a time.",
    fix: "Loosen the budget, or spread them.",
  },
} as const satisfies CodeEntries;
