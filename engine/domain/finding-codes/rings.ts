import type { CodeEntries } from "./entry";

export const RINGS_CODES = {
  "follows-skipped": {
    severity: "warning",
    harm: "outage",
    meaning:
      "`skipFollowsFor` lets a version go ahead that would have to [wait for an earlier ring](fleet.md#rings).",
    fix: "Remove it, unless the fix is urgent.",
  },
  "follows-new-pool": {
    severity: "blocker",
    harm: "outage",
    meaning: "A new pool would bring in a version that has to wait. It has no revision to keep meanwhile.",
    fix: "Give it a version that the cluster runs, or add it later.",
  },
  "follows-control-plane": {
    severity: "warning",
    harm: "delay",
    meaning:
      "A managed control plane keeps its version until the clusters that the stack follows have run the new one.",
    fix: "Run `pulumi up` again once the wait is over.",
  },
} as const satisfies CodeEntries;
