import type { Finding } from "../domain/findings";
import { NAMESPACE } from "../domain/marks";
import { firstFew } from "../domain/words";
import { TO_HAND_OVER } from "../ports/cluster";
import type { Permission } from "../ports/cluster";
import { KUBELET_CLIENT_BINDING } from "../ports/kubeadm";
import type { RolloutSettings } from "../domain/settings";
import { ifAny } from "./phrases";
import type { Context } from "./context";
import { upgradesInPlace } from "../strategies";

function allow(verbs: string[], group: string, resources: string[], namespace?: string): Permission[] {
  return resources.flatMap((resource) => verbs.map((verb) => ({ verb, group, resource, namespace })));
}

const FOLLOW = ["list", "watch"];

const TO_FOLLOW_THE_CLUSTER = [
  ...allow(FOLLOW, "", ["nodes", "pods", "persistentvolumeclaims", "persistentvolumes"]),
  ...allow(FOLLOW, "apps", ["deployments", "statefulsets", "daemonsets"]),
  ...allow(FOLLOW, "policy", ["poddisruptionbudgets"]),
  ...allow(FOLLOW, "autoscaling", ["horizontalpodautoscalers"]),
  ...allow(FOLLOW, "storage.k8s.io", ["volumeattachments"]),
  ...allow(["get", ...FOLLOW], "", ["configmaps"], NAMESPACE),
  ...allow(["get", ...FOLLOW], "coordination.k8s.io", ["leases"], NAMESPACE),
];

const TO_CHECK_WEBHOOKS = [
  ...allow(["list"], "admissionregistration.k8s.io", [
    "validatingwebhookconfigurations",
    "mutatingwebhookconfigurations",
  ]),
  ...allow(["get"], "", ["services"]),
];

/** Optional: a check that lacks one of these says that it was not made. */
export const OPTIONAL_READS: readonly Permission[] = [
  ...allow(["list"], "", ["namespaces"]),
  ...allow(["list"], "storage.k8s.io", ["csinodes"]),
  ...allow(FOLLOW, "resource.k8s.io", ["resourceslices"]),
  ...allow(["list"], "resource.k8s.io", ["resourceclaims"]),
  ...allow(["list"], "", ["serviceaccounts", "configmaps", "resourcequotas", "limitranges", "events"]),
  ...allow(["list"], "apps", ["replicasets"]),
  ...allow(["list"], "batch", ["jobs"]),
  ...allow(["list"], "scheduling.k8s.io", ["priorityclasses"]),
  ...allow(["list"], "node.k8s.io", ["runtimeclasses"]),
  ...allow(["list"], "admissionregistration.k8s.io", ["validatingadmissionpolicies"]),
  {
    verb: "get",
    group: "rbac.authorization.k8s.io",
    resource: "clusterrolebindings",
    name: KUBELET_CLIENT_BINDING.name,
  },
];

const TO_KEEP_RECORDS = [
  ...allow(["create", "patch"], "", ["configmaps"], NAMESPACE),
  ...allow(["create", "patch"], "coordination.k8s.io", ["leases"], NAMESPACE),
];

const TO_FORGET_A_POOL = [
  ...allow(["delete"], "", ["configmaps"], NAMESPACE),
  ...allow(["delete"], "coordination.k8s.io", ["leases"], NAMESPACE),
];

export const TO_EVICT: Permission = { verb: "create", group: "", resource: "pods/eviction" };

const TO_DRAIN = [...allow(["patch", "delete"], "", ["nodes"]), TO_EVICT];

/** The settings that need more than every rollout does. */
type Powers = Pick<RolloutSettings, "strategy" | "singleReplica" | "unhealthyPods" | "podMoves">;

function toCarryOut({ strategy, singleReplica, unhealthyPods, podMoves }: Powers): Permission[] {
  return [
    ...(upgradesInPlace({ strategy }) ? allow(["create", "delete"], "", ["pods"], NAMESPACE) : []),
    ...(unhealthyPods === "delete" ? allow(["delete"], "", ["pods"]) : []),
    // `scale-up` and an annotation use it where they have it, and do without it otherwise.
    ...(podMoves === "handover" ? [TO_HAND_OVER] : []),
    ...(singleReplica === "scale-up" ? allow(["patch"], "apps", ["deployments"]) : []),
    ...(singleReplica === "scale-up" ? allow(["patch"], "autoscaling", ["horizontalpodautoscalers"]) : []),
  ];
}

/** All that a preview uses. Secrets and the dry run of a pod are left out: without them it only warns. */
export const READ_PERMISSIONS: readonly Permission[] = [
  ...TO_FOLLOW_THE_CLUSTER,
  ...TO_CHECK_WEBHOOKS,
  { verb: "get", group: "", resource: "configmaps", namespace: "kube-system", name: "kubeadm-config" },
];

/** All that pools with these settings use, from their creation to their removal. */
export function rolloutPermissions(pools: readonly Powers[]): Permission[] {
  return [
    ...READ_PERMISSIONS,
    ...TO_KEEP_RECORDS,
    ...TO_FORGET_A_POOL,
    ...TO_DRAIN,
    ...allow(["create"], "", ["events"]),
    ...pools.flatMap(toCarryOut),
  ];
}

/** What this run cannot finish without. */
export function neededPermissions({ spec, leavers }: Context): Permission[] {
  const toDrain = leavers.length > 0 ? [...TO_CHECK_WEBHOOKS, ...TO_DRAIN, ...toCarryOut(spec.settings)] : [];
  return [...TO_FOLLOW_THE_CLUSTER, ...TO_KEEP_RECORDS, ...toDrain];
}

export function permissionFindings(denied: readonly Permission[]): Finding[] {
  const lacking = denied.map(({ verb, group, resource, namespace }) =>
    [verb, group ? `${resource}.${group}` : resource, ...(namespace ? ["in", namespace] : [])].join(" "),
  );
  return ifAny(lacking, () => ({
    code: "missing-permissions",
    severity: "blocker",
    message: `the cluster's credentials lack the permission to ${firstFew(lacking, 8)}`,
    fix: "grant them; noderoll:inCluster, or the InCluster component, installs a role that suffices",
    objects: lacking.map((permission) => `Permission/${permission}`),
  }));
}
