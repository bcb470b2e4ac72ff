import type { CodeEntries } from "./entry";

export const READINESS_CODES = {
  "volume-type-removed": {
    severity: "either",
    harm: "outage",
    meaning:
      "Pods use a volume type that the new kubelet does not mount. A warning where a feature gate could keep it, and the kubelet's gates were not read.",
    fix: "Move the data to a CSI driver's volumes. For `gitRepo`, clone in an init container.",
  },
  "csi-driver-missing": {
    severity: "either",
    harm: "outage",
    meaning:
      "Pods use a volume type that needs a CSI driver, and no node is known to have it. A warning where the nodes' drivers, or a gate that could keep the type, were not read.",
    fix: "Install the driver first.",
  },
  "kube-proxy-ipvs": {
    severity: "warning",
    harm: "advice",
    meaning: "kube-proxy runs in ipvs mode, which is deprecated since 1.35.",
    fix: "Change to nftables or iptables.",
  },
  "removed-api": {
    severity: "warning",
    harm: "advice",
    meaning:
      "Somebody has used an API that the release no longer serves. The message has [the evidence and its date](check.md#readiness-for-a-release).",
    fix: "Move the manifests and clients to its replacement.",
  },
  "readiness-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "Something that [readiness for a release](check.md#readiness-for-a-release) depends on could not be read.",
    fix: "Get the permission that it names, or try the release on one node first.",
  },
} as const satisfies CodeEntries;
