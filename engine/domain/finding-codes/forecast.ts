import type { CodeEntries } from "./entry";

export const FORECAST_CODES = {
  "may-stall": {
    severity: "either",
    harm: "stall",
    meaning:
      "The rollout stops in the plan's dry run. A warning where a node or pod may yet recover, an autoscaler may add room, or the cause is an ignored blocker.",
    fix: "Remove the cause that the message names.",
  },
  "pods-pile-up": {
    severity: "warning",
    harm: "advice",
    meaning:
      "Another pool, or the fullest node, would end with half as many pods again, and at least ten more.",
    fix: "Keep more nodes, surge, or give the workloads a node selector.",
  },
  "headroom-lost": {
    severity: "warning",
    harm: "advice",
    meaning: "Pause pods that hold spare room would be left Pending.",
    fix: "Keep more nodes, or let an autoscaler add one.",
  },
  "surplus-unchecked": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "A shrink spares a node for its run-once pods, and takes it if they end first. The plan counts that node's workloads, but looks for blockers only on the nodes that it would take now.",
    fix: "None: the update checks the nodes that it takes. Cordon a node to have it taken.",
  },
  "dry-run-partial": {
    severity: "warning",
    harm: "unchecked",
    meaning:
      "The rollout is too long to play through, so part of a pool is extrapolated, or in `check` a whole pool is timed by the others. A stall, a pile-up or lost headroom there is not seen.",
    fix: "`noderoll check --thorough` plays as much as a preview. A rollout that stops can be run again.",
  },
  "held-version": {
    severity: "blocker",
    harm: "stall",
    meaning: "A new pool has the versions of an earlier pool that is held. `ignore` does not apply.",
    fix: "Change them, or end that hold.",
  },
  "not-planned": {
    severity: "warning",
    harm: "unchecked",
    meaning: "The cluster or the group is not known yet in this preview.",
    fix: "None: the update plans it.",
  },
  paused: {
    severity: "warning",
    harm: "delay",
    meaning: "`noderoll pause` or `pauseAfter` stands. The plan is of what follows the pause.",
    fix: "`noderoll resume`.",
  },
} as const satisfies CodeEntries;
