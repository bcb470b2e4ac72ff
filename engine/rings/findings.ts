import type { Finding } from "../domain/findings";
import type { RingWait } from "../domain/spec";
import { describeWait } from "./admission";

export function skippedFinding(version: string, wait: RingWait): Finding {
  return {
    code: "follows-skipped",
    severity: "warning",
    message: `rollout.skipFollowsFor lets ${version} go ahead, although ${describeWait(wait)}`,
    fix: "remove rollout.skipFollowsFor, unless this fix is urgent",
    objects: [],
  };
}

export function newPoolFinding(wait: RingWait): Finding {
  return {
    code: "follows-new-pool",
    severity: "blocker",
    message: `this new pool would bring in a version that has to wait: ${describeWait(wait)}`,
    fix: "give it a version that this cluster runs, or add it once the wait is over",
    objects: [],
  };
}
