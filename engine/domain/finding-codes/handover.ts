import type { CodeEntries } from "./entry";

export const HANDOVER_CODES = {
  "handover-refused": {
    severity: "blocker",
    harm: "stall",
    meaning: "An admission policy or webhook denies a dry run of the patch that begins a handover.",
    fix: "Allow the patch, or annotate the Deployment `noderoll/pod-moves: evict`.",
    needsRun: true,
  },
  "handover-standby": {
    severity: "warning",
    harm: "stall",
    meaning:
      "A Deployment that is handed over has replicas that run and are not Ready, as standbys are. A standby cannot replace the active pod while that runs.",
    fix: "If only one replica is Ready at a time, annotate the Deployment `noderoll/pod-moves: evict`.",
  },
  "loose-pods": {
    severity: "warning",
    harm: "advice",
    meaning: "Pods are in mid-handover, in a run that is going on or was killed.",
    fix: "Run `pulumi up`. If that is blocked, `noderoll repair` takes them back.",
  },
  "handover-denied": {
    severity: "warning",
    harm: "advice",
    meaning:
      "The credentials may not patch pods, so no pod is handed over. Those of `singleReplica: scale-up` are scaled up, and annotated ones are evicted. With `podMoves: handover`, the run itself gets `missing-permissions`.",
    fix: "Allow `patch` on pods. See [the roles](cluster-access.md#roles).",
    needsRun: true,
  },
  "handover-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "Something that a handover depends on could not be read. Either Services or NetworkPolicies may not be listed, or a read-only preview cannot tell whether the rollout may patch pods.",
    fix: "Grant what the finding names.",
  },
  "unknown-pod-moves": {
    severity: "warning",
    harm: "advice",
    meaning: "The annotation `noderoll/pod-moves` is neither `handover` nor `evict`, and has no effect.",
    fix: "Correct it.",
  },
} as const satisfies CodeEntries;
