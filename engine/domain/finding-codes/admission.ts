import type { CodeEntries } from "./entry";

export const ADMISSION_CODES = {
  "pod-security": {
    severity: "blocker",
    harm: "outage",
    meaning:
      "A pod breaks the Pod Security level that its namespace now enforces, so it cannot be created again. See [how this is checked](cluster-access.md#pods-that-could-not-be-created-again).",
    fix: "Make the pod template meet the level, or lower the namespace's `pod-security.kubernetes.io/enforce` label.",
  },
  "missing-reference": {
    severity: "blocker",
    harm: "outage",
    meaning:
      "A pod needs a ServiceAccount, PriorityClass, RuntimeClass, ConfigMap, Secret or key that no longer exists.",
    fix: "Create it again, or remove the reference from the pod template.",
  },
  "missing-claim": {
    severity: "blocker",
    harm: "loss",
    meaning: "A pod's PersistentVolumeClaim is gone, or is being deleted and goes as soon as the pod does.",
    fix: "Set the volume's reclaim policy to `Retain`, then delete the pod and create the claim again.",
  },
  "quota-refuses": {
    severity: "blocker",
    harm: "outage",
    meaning:
      "A ResourceQuota or LimitRange would refuse a pod's replacement, even once the pod has given up its share.",
    fix: "Raise it, or change the requests and limits in the pod template.",
  },
  "admission-denies": {
    severity: "blocker",
    harm: "outage",
    meaning: "An admission webhook, policy or plugin denies a dry run of a pod's replacement.",
    fix: "Change the pod template as it asks, or exempt the workload. If it admits the controller and denies only you, ignore the finding.",
  },
  "webhook-unavailable": {
    severity: "blocker",
    harm: "outage",
    meaning: "A webhook with `failurePolicy: Fail` covers a pod's creation, and has no backend that works.",
    fix: "Bring its backend back, or delete its configuration.",
  },
  "namespace-terminating": {
    severity: "blocker",
    harm: "outage",
    meaning: "A pod's namespace is being deleted, so the pod can be neither evicted nor created again.",
    fix: "Let the deletion finish, or delete the pods.",
  },
  "recreation-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "It is not known in full whether pods can be created again: a permission is lacking, a request failed, or there are too many workloads.",
    fix: "Grant [the optional permissions](cluster-access.md#optional-permissions) that the finding names.",
  },
} as const satisfies CodeEntries;
