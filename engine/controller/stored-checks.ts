// What a rollout's checks keep from one run to the next: whether pods have moved, and the baselines.
import { UNREAD } from "../checks/rollout-checks";
import type { Journal } from "../domain/records/journal";
import { contentHash } from "../domain/revision";
import type { RolloutCheck, RolloutSettings } from "../domain/settings";
import type { ChecksStatus } from "../domain/status";

/** A check that has been edited asks another question, so it takes a new baseline. */
function baselineKey({ name, source }: RolloutCheck): string {
  return contentHash({ name, source });
}

export function checksFrom(
  stored: Journal["checks"],
  checks: readonly RolloutCheck[],
  now: number,
): ChecksStatus {
  return {
    drained: stored?.drained ?? false,
    triedAt: stored?.tried ? now : undefined,
    newNodes: "stood-in",
    each: checks.map((check) => ({
      ...UNREAD,
      unwatched: stored?.unwatched,
      baseline: stored?.baselines?.[baselineKey(check)],
    })),
  };
}

export function storedChecks(status: ChecksStatus, { checks = [] }: RolloutSettings): Journal["checks"] {
  const baselines = checks.flatMap((check, index) => {
    const baseline = status.each[index]?.baseline;
    return baseline ? [[baselineKey(check), baseline] as const] : [];
  });
  return {
    drained: status.drained,
    tried: status.triedAt !== undefined,
    unwatched: status.each.some((it) => it.unwatched && it.last?.outcome !== "skipped") || undefined,
    baselines: Object.fromEntries(baselines),
  };
}

/**
 * For a run that ends short of the revision. With no node left on it, the next run begins anew. Lifting a hold
 * accepts what fires by then, or an unrelated alert would hold the revision for good.
 */
export function checksAfter(
  stored: Journal["checks"],
  hasNewNodes: boolean,
  isHeld: boolean,
): Journal["checks"] {
  if (!stored?.drained || !hasNewNodes) return undefined;
  return { ...stored, unwatched: true, ...(isHeld && { baselines: undefined }) };
}
