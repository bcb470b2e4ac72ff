import type { CodeEntries } from "./entry";

export const CHECKS_CODES = {
  "check-rejected": {
    severity: "blocker",
    harm: "stall",
    meaning:
      "A [check](checks.md) can never pass: its query is invalid or gives no numbers, or its alarm or Service does not exist.",
    fix: "Correct the check. If this same run creates the alarm or the Service, create that first.",
  },
  "check-cannot-run": {
    severity: "either",
    harm: "stall",
    meaning:
      "A check's program or SDK is missing, or the variable that its `tokenEnv` names is unset. A warning in a preview.",
    fix: "Install or set it where `pulumi up` runs.",
  },
  "check-failing": {
    severity: "warning",
    harm: "stall",
    meaning:
      "A check fails now, and no upgrade starts while it does. It only warns, since one reading may be a blip.",
    fix: "Mend the cause, or correct the check's limits. To refuse the plan, add this code to `blockOn`.",
  },
  "check-unknown": {
    severity: "warning",
    harm: "stall",
    meaning:
      "A check has no data or cannot be read, and no drain starts while that is so. It only warns, since a preview may lack the rights or the network of `pulumi up`.",
    fix: "Correct the query, or let `pulumi up` reach the source. To refuse the plan, add this code to `blockOn`.",
  },
} as const satisfies CodeEntries;
