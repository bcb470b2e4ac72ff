import type { CodeEntries } from "./entry";

export const SCHEDULING_CODES = {
  "pods-fit-nowhere": {
    severity: "blocker",
    harm: "outage",
    meaning:
      "No node would take the pod afterwards. A warning if only room is lacking, and an autoscaler can add it or the rollout is half done.",
    fix: "Change the pool's size, zones, labels or taints, or the pod's constraints.",
  },
  "no-spare-room": {
    severity: "either",
    harm: "outage",
    meaning:
      "With no surge, pods would be Pending while their node is away. A blocker if that is more than their budget allows.",
    fix: "Add a node first, or surge.",
  },
  "preempts-past-budget": {
    severity: "blocker",
    harm: "outage",
    meaning:
      "A moved pod would find no room, and the scheduler would preempt more pods of a lower priority than their budget, real or implied, allows, or a pod with no controller. A warning if the rollout is half done and only its end lacks room.",
    fix: "Add a node first, surge, or keep the pool larger.",
  },
  "preempts-pods": {
    severity: "warning",
    harm: "outage",
    meaning:
      "A moved pod would preempt others within their budgets, or a lone replica. Placeholder pods, with a negative priority and no budget, do not count.",
    fix: "Add a node first, surge, or keep the pool larger.",
  },
  "scheduling-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "Whether some pods fit was judged without their volume attach limits, their devices, a `namespaceSelector`, the rules of their own scheduler, or the pods that an earlier pool leaves behind; or, with no surge in a large cluster, only for the fullest nodes.",
    fix: "Allow `list` on CSINodes, ResourceClaims, ResourceSlices and Namespaces, or check those pods yourself.",
  },
  "spread-counts-drained-node": {
    severity: "either",
    harm: "stall",
    meaning:
      "A hard topology spread constraint counts the emptying node, so replacements stay Pending until it has gone. A blocker if that must use up their budget.",
    fix: "Set `nodeTaintsPolicy: Honor` or `whenUnsatisfiable: ScheduleAnyway`.",
  },
} as const satisfies CodeEntries;
