// In a forecast every check passes, so the thousands of readings of a long soak would only cost time.
import { HOUR } from "../domain/settings";
import type { RolloutCheck } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import { plan } from "../rollout/plan";
import type { Planner } from "../rollout/plan";

/** A reading stands for as long as the next may take. */
const LASTING = 365 * 24 * HOUR;

function withLastingReadings(spec: PoolSpec): PoolSpec {
  const checks = spec.settings.checks?.map((check) => ({ ...check, timeoutMs: LASTING }));
  return checks ? { ...spec, settings: { ...spec.settings, checks } } : spec;
}

/** For one run. It reads a check until that has confirmed the last move, and not again before the next. */
export function sparingPlanner(): Planner {
  let lasting: PoolSpec | undefined;
  return (spec, snapshot, status) => {
    const next = plan((lasting ??= withLastingReadings(spec)), snapshot, status);
    const checks = lasting.settings.checks ?? [];
    const isOpen = (check: RolloutCheck): boolean =>
      (next.status.checks?.each[checks.indexOf(check)]?.passes ?? 0) < check.failures;
    return next.reads ? { ...next, reads: { ...next.reads, due: next.reads.due.filter(isOpen) } } : next;
  };
}
