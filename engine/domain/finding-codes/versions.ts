import type { CodeEntries } from "./entry";

export const VERSIONS_CODES = {
  "version-skew": {
    severity: "blocker",
    harm: "outage",
    meaning:
      "The kubelet or kube-proxy is a minor version ahead of an API server or of the version that it emulates, or more than three behind (two before 1.25). For a control plane: it would leave kubelets that far behind.",
    fix: "Upgrade the control plane first, or the old nodes.",
  },
  "version-skew-emulated": {
    severity: "warning",
    harm: "advice",
    meaning: "A control plane's new kubelets are a minor version ahead of what an API server emulates today.",
    fix: "Raise `--emulated-version` for the new servers.",
  },
  "version-skew-limit": {
    severity: "warning",
    harm: "advice",
    meaning: "The kubelet or kube-proxy is as far behind an API server as is allowed.",
    fix: "Upgrade the pool before the control plane.",
  },
  "minor-skipped": {
    severity: "blocker",
    harm: "outage",
    meaning: "A control-plane pool would skip a minor version.",
    fix: "Go one at a time.",
  },
  "control-plane-downgrade": {
    severity: "blocker",
    harm: "outage",
    meaning: "A control-plane pool would go back a minor version.",
    fix: "Restore the etcd snapshot instead.",
  },
  downgrade: {
    severity: "warning",
    harm: "advice",
    meaning: "The kubelet goes back, within the policy.",
    fix: "Check that you mean it.",
  },
  "runtime-old": {
    severity: "warning",
    harm: "advice",
    meaning: "containerd is older than is advised for that Kubernetes version.",
    fix: "Use the release that it names.",
  },
  "kubelet-setting-dropped": {
    severity: "either",
    harm: "stall",
    meaning:
      "The kubelet is given a flag or feature gate that [its release](#kubernetes-releases) has removed or locked. It blocks in nodeadm's settings, and warns in a script. `noderoll check` [reads today's kubelets](check.md#readiness-for-a-release).",
    fix: "Remove it.",
  },
  "cgroup-v1": {
    severity: "either",
    harm: "stall",
    meaning:
      "The machines seem to boot with cgroup v1, on which the kubelet exits from 1.35. It blocks only where `noderoll check` [is certain](check.md#readiness-for-a-release).",
    fix: "Use cgroup v2, or set `failCgroupV1: false`.",
  },
  "release-end-of-life": {
    severity: "warning",
    harm: "advice",
    meaning: "The pool moves to a minor version that upstream no longer patches.",
    fix: "Go on to a supported release.",
  },
  "release-unknown": {
    severity: "warning",
    harm: "unchecked",
    meaning: "The kubelet is newer than any release that this noderoll knows.",
    fix: "Upgrade noderoll, or read the release notes.",
  },
  "server-version-unknown": {
    severity: "warning",
    harm: "unchecked",
    meaning: "The API server's version cannot be read as one.",
    fix: "Check skew yourself.",
  },
} as const satisfies CodeEntries;
