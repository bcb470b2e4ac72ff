// Every name that noderoll writes to, or honours in, a cluster. These are stored formats: never rename one.

/** Holds our Leases, records and upgrade pods. Created on the first write. */
export const NAMESPACE = "noderoll-system";
/** The pods that upgrade a node in place need the host's file system and processes. */
export const NAMESPACE_LABELS = { "pod-security.kubernetes.io/enforce": "privileged" };

export const POOL_LABEL = "noderoll/pool";
export const REVISION_LABEL = "noderoll/revision";
/** PreferNoSchedule on outdated nodes; its value is the pool whose rollout set it. */
export const OUTDATED_TAINT = "noderoll/outdated";
/** PreferNoSchedule on the nodes of the stack's other pools; its value is the pool whose rollout set it. */
export const OTHER_POOL_TAINT = "noderoll/other-pool";
/** PreferNoSchedule on the nodes of a revision that is held for a failure; its value is the pool. */
export const FAILED_TAINT = "noderoll/failed";
/** On a new node, where there is an afterJoin hook: `pending`, then `passed` until the rollout ends. */
export const AFTER_JOIN = "noderoll/after-join";
/** On a node being drained: a `DrainMark`, as JSON. */
export const DRAINING = "noderoll/draining";
/** On a node past the point of no return: the machine that will be terminated. */
export const TERMINATING = "noderoll/terminating";
/** On a new node whose scale-down-disabled annotation is ours to remove: the pool. */
export const SHIELDED = "noderoll/shielded";
/** Set by a person, with any value, to have a node replaced. */
export const REPLACE = "noderoll/replace";
/** On a Deployment or HorizontalPodAutoscaler that we raised from one replica to two: the pool. */
export const SCALED_UP = "noderoll/scaled-up";
/** On a loose pod, one whose replacement starts before it leaves. As a label, the pool; as an annotation, a `HandoverMark`. */
export const HANDOVER = "noderoll/handover";
/** Set by a person on a pod or its Deployment, to `handover` or `evict`. It overrides `rollout.podMoves`. */
export const POD_MOVES = "noderoll/pod-moves";
/** On a pod that upgrades a node in place: the revision that it installs. */
export const UPGRADE_LABEL = "noderoll/upgrade";
/** On the pod that tries that revision's kubelet on a node before its drain. */
export const UPGRADE_CHECK_LABEL = "noderoll/upgrade-check";
/** On the kube-proxy DaemonSet while we upgrade it: the image to go back to. */
export const KUBE_PROXY_FROM = "noderoll/upgrading-from";
/** On the kube-proxy DaemonSet: an image that did not work, and is not tried again. */
export const KUBE_PROXY_FAILED = "noderoll/failed-image";
/** On a pod that runs noderoll and may drain its own node, since another will carry on in its place. */
export const RESUMES_ELSEWHERE = "noderoll/resumes-elsewhere";

export const EXCLUDE_FROM_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers";
export const OUT_OF_SERVICE_TAINT = "node.kubernetes.io/out-of-service";
export const UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable";
export const CORDON = { key: UNSCHEDULABLE_TAINT, effect: "NoSchedule" } as const;
export const ZONE_LABEL = "topology.kubernetes.io/zone";
/** The API server gives each Namespace its own name under this. */
export const NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name";
export const CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane";
export const TEMPLATE_HASH_LABEL = "pod-template-hash";
export const HOSTNAME_LABEL = "kubernetes.io/hostname";
export const SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
export const AUTOSCALER_DELETING_TAINT = "ToBeDeletedByClusterAutoscaler";
export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
export const SAFE_TO_EVICT_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
export const DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";
/** What Karpenter called that mark on a pod before its v1beta1 API. */
export const DO_NOT_EVICT = "karpenter.sh/do-not-evict";
export const CLUSTER_API_DRAIN_LABEL = "cluster.x-k8s.io/drain";

/** The pod annotations that the engine reads. A driver keeps no others. */
export const POD_ANNOTATIONS: readonly string[] = [
  SAFE_TO_EVICT,
  SAFE_TO_EVICT_VOLUMES,
  DO_NOT_DISRUPT,
  DO_NOT_EVICT,
  POD_MOVES,
];
