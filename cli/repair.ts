import { LeaseHeldError, logControl, readStatus } from "../engine";
import type { Summary } from "../engine/domain/progress";
import type { RolloutSettings } from "../engine/domain/settings";
import { formatDuration } from "../engine/domain/words";
import { operatorOf, warnIfUnlogged } from "./requests";
import { tell, withResults } from "./results";
import { Interrupted, runnableSpec, type RunOptions, runStored } from "./stored-run";
import { NO_POOLS, type Target } from "./targets";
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
  const at = Date.now();
  const { journal, holder } = await readStatus(cluster, pool, at);
  if (holder) return tell(target, "unchanged", `left to the run of ${holder}`);
  const spec = runnableSpec(pool, journal, options, "repair");
  const { reason } = options;
  const log = async (): Promise<void> =>
    warnIfUnlogged(
      target,
      await logControl(cluster, pool, { kind: "repair", by: await operatorOf(target), at, reason }),
    );
  // A repair on a schedule mostly finds nothing to do, and then writes nothing.
  const isMeant = reason !== undefined || journal?.run !== undefined;
  if (isMeant) await log();
  const summary = await runStored(target, spec, "repair", options).catch(async (error: unknown) => {
    if (!isMeant && !(error instanceof LeaseHeldError)) await log();
    throw error;
  });
  const why = whyIdle(summary, spec.settings);
  if (why) return tell(target, "unchanged", why);
  if (!isMeant) await log();
  const { outcome, reason: cause = outcome } = summary;
  tell(target, "repaired", outcome === "complete" ? "repaired" : `repaired in part: ${cause}`);
}

export function repair(options: RunOptions): Promise<void> {
  return withResults(options, async (targets, failures) => {
    if (targets.length === 0) say(NO_POOLS);
    for (const target of targets) {
      try {
        await repairPool(target, options);
      } catch (error) {
        if (error instanceof LeaseHeldError)
          tell(target, "unchanged", error.message.replace(`pool ${target.pool} is `, ""));
        else failures.add(target, error);
        if (error instanceof Interrupted) break;
      }
    }
  });
}
