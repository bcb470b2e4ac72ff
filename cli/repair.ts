import { LeaseHeldError, readStatus } from "../engine";
import { formatDuration } from "../engine/report/plan-text";
import type { Summary } from "../engine/domain/progress";
import type { RolloutSettings } from "../engine/domain/settings";
import { Interrupted, runnableSpec, type RunOptions, runStored } from "./stored-run";
import { NO_POOLS, type Target, withTargets } from "./targets";
import { say } from "./terminal";

/** A run tells of itself. Where none was needed or allowed, silence would pass for a repair. */
export function whyIdle(
  { seconds, outcome, reason }: Pick<Summary, "seconds" | "outcome" | "reason">,
  { repair, repairAfterMs }: Pick<RolloutSettings, "repair" | "repairAfterMs">,
): string | undefined {
  if (seconds > 0) return undefined;
  if (outcome !== "complete") return `nothing was repaired: ${reason ?? outcome}`;
  if (!repair) return "nothing was repaired: rollout.repair is false";
  return `nothing to repair; a node is replaced once it has been NotReady for ${formatDuration(repairAfterMs)}`;
}

async function repairPool(target: Target, options: RunOptions): Promise<void> {
  const { pool, label, cluster } = target;
  const { journal, holder } = await readStatus(cluster, pool, Date.now());
  if (holder) return say(`pool ${label}: left to the run of ${holder}`);
  const spec = runnableSpec(pool, journal, options, "repair");
  const why = whyIdle(await runStored(target, spec, "repair", options), spec.settings);
  if (why) say(`pool ${label}: ${why}`);
}

export function repair(options: RunOptions): Promise<void> {
  return withTargets(options, async (targets, failures) => {
    if (targets.length === 0) say(NO_POOLS);
    for (const target of targets) {
      try {
        await repairPool(target, options);
      } catch (error) {
        if (error instanceof LeaseHeldError) say(error.message);
        else failures.add(target, error);
        if (error instanceof Interrupted) break;
      }
    }
  });
}
