import { LeaseHeldError, readStatus } from "../engine";
import { UserError } from "../engine/domain/errors";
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
  const { pool, cluster } = target;
  const { journal, holder } = await readStatus(cluster, pool, Date.now());
  if (holder) return say(`pool ${pool}: left to the run of ${holder}`);
  const spec = runnableSpec(pool, journal, options);
  const why = whyIdle(await runStored(target, spec, "repair", options), spec.settings);
  if (why) say(`pool ${pool}: ${why}`);
}

export function repair(options: RunOptions): Promise<void> {
  return withTargets(options, async (targets) => {
    if (targets.length === 0) say(NO_POOLS);
    // One pool that cannot be repaired is no reason to leave the others broken.
    const failures: string[] = [];
    for (const target of targets) {
      try {
        await repairPool(target, options);
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        if (error instanceof LeaseHeldError) say(error.message);
        else failures.push(error.message);
        if (error instanceof Interrupted) break;
      }
    }
    if (failures.length > 0) throw new UserError(failures.join("\n"));
  });
}
