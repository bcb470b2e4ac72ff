import type { CodeEntries } from "./entry";

export const BUDGETS_CODES = {
  "budget-never-met": {
    severity: "either",
    harm: "stall",
    meaning:
      "The budget allows no eviction even with every replica Ready, or needs a replica count that its pods' controller does not have. Pods that are handed over pass one that keeps every replica. A warning if its pods run once, and so end by themselves.",
    fix: "Loosen the budget. Where the message offers it, add a replica, or set `podMoves: handover` or `singleReplica: scale-up`.",
  },
  "budget-overlap": {
    severity: "blocker",
    harm: "stall",
    meaning: "Two budgets select one pod, so the API server refuses to evict it.",
    fix: "Narrow or delete one.",
  },
  "operator-budget": {
    severity: "warning",
    harm: "stall",
    meaning:
      "The budget allows no eviction, and [an operator is expected to move the pod](workloads.md#operators), on the cordon or on the eviction request.",
    fix: "Check that it does, or move the pod first.",
  },
  "unhealthy-pods": {
    severity: "blocker",
    harm: "stall",
    meaning:
      "The app is below its budget, which then protects even its pods that are not Ready. A warning while replicas that an interrupted run moved are starting.",
    fix: "Mend the app, set `unhealthyPodEvictionPolicy: AlwaysAllow`, or set `unhealthyPods: delete`.",
  },
  "budget-exhausted": {
    severity: "either",
    harm: "stall",
    meaning:
      "Replicas that are not Ready use up the budget. A blocker if they are visibly failing on nodes that stay, or a finalizer keeps them.",
    fix: "Mend them. Where the message offers it, add a replica or set `podMoves: handover`.",
  },
  "no-budget": {
    severity: "warning",
    harm: "advice",
    meaning:
      "A workload has no PodDisruptionBudget, so a quarter of its replicas, and at least one, move at a time.",
    fix: "Add a PodDisruptionBudget.",
  },
  "single-replica": {
    severity: "warning",
    harm: "outage",
    meaning: "A workload is down while its only replica moves.",
    fix: "Run two. Where the message offers it, set `podMoves: handover` or `singleReplica: scale-up`.",
  },
  "webhook-single-backend": {
    severity: "warning",
    harm: "outage",
    meaning: "A webhook with `failurePolicy: Fail` on pod creation has one backend, and it moves.",
    fix: "Run two, and exempt its own namespace.",
  },
  "evictions-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning: "A webhook on `pods/eviction` may deny an eviction. The drain asks again until `drainTimeout`.",
    fix: "See that whatever denies an eviction also moves the pod.",
  },
  "webhooks-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning: "The credentials may not read webhook configurations or Services.",
    fix: "Allow that; a drain needs it too.",
  },
} as const satisfies CodeEntries;
