// The smallest role for `check`, `snapshot` and `rehearse`: without any one of these, something is not checked.
import { stringify } from "yaml";

export interface Rule {
  readonly apiGroups?: readonly string[];
  readonly resources?: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly nonResourceURLs?: readonly string[];
  readonly verbs: readonly string[];
}

function toList(group: string, ...resources: string[]): Rule {
  return { apiGroups: [group], resources, verbs: ["list"] };
}

const TO_PLAN: readonly Rule[] = [
  toList("", "nodes", "pods", "persistentvolumeclaims", "persistentvolumes"),
  toList("", "namespaces", "serviceaccounts", "resourcequotas", "limitranges"),
  { apiGroups: [""], resources: ["services"], verbs: ["list", "get"] },
  toList("apps", "deployments", "statefulsets", "daemonsets"),
  toList("policy", "poddisruptionbudgets"),
  toList("autoscaling", "horizontalpodautoscalers"),
  toList("storage.k8s.io", "volumeattachments", "csinodes"),
  toList("resource.k8s.io", "resourceslices", "resourceclaims"),
  toList("networking.k8s.io", "networkpolicies"),
  toList("scheduling.k8s.io", "priorityclasses"),
  toList("node.k8s.io", "runtimeclasses"),
  toList("admissionregistration.k8s.io", "validatingwebhookconfigurations", "mutatingwebhookconfigurations"),
];

const TO_CHECK_READINESS: readonly Rule[] = [
  { nonResourceURLs: ["/metrics"], verbs: ["get"] },
  {
    apiGroups: [""],
    resources: ["configmaps"],
    resourceNames: ["kube-proxy", "kube-proxy-config", "kubelet-config"],
    verbs: ["get"],
  },
];

/** Each is listed only while the server still serves a beta of it that a later release removes. */
export const TO_FIND_BETAS: readonly Rule[] = [
  toList("flowcontrol.apiserver.k8s.io", "flowschemas", "prioritylevelconfigurations"),
  toList("admissionregistration.k8s.io", "validatingadmissionpolicies", "validatingadmissionpolicybindings"),
  toList("networking.k8s.io", "ipaddresses", "servicecidrs"),
  toList("storage.k8s.io", "volumeattributesclasses"),
];

/** examples/check-role.yaml is this text. */
export function checkRoleManifest(): string {
  const role = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "noderoll-check" },
    rules: [...TO_PLAN, ...TO_CHECK_READINESS, ...TO_FIND_BETAS],
  };
  return `# What \`noderoll check\`, \`snapshot\` and \`rehearse\` read. Apply it, and then bind it:
#   kubectl create clusterrolebinding noderoll-check --clusterrole noderoll-check --user NAME
${stringify(role)}`;
}
