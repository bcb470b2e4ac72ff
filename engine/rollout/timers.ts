// Measures how long each wait has lasted.
import { failure } from "../domain/decisions";
import type { Failure } from "../domain/decisions";
import { dictionary } from "../domain/dictionary";
import type { PlanInput } from "../domain/goal";
import type { Status, Timer } from "../domain/status";
import type { Wait } from "../domain/waits";
import { formatDuration } from "../domain/words";
import { NEVER_ADDS_UP, startsAfresh, timeoutOf } from "./timeouts";
import type { Timeout } from "./timeouts";
import { describeWait } from "./wait-text";

export interface TimedWait {
  readonly wait: Wait;
  readonly timeout: Timeout;
  readonly spentMs: number;
}

export interface Timing {
  readonly timers: Status["timers"];
  /** The wait that has lasted longest. */
  readonly longest?: TimedWait;
  /** A wait that has run out. One that is the revision's fault comes first. */
  readonly expired?: TimedWait;
  /** When the next one will. */
  readonly nextAt: number;
}

/**
 * A wait that comes and goes adds up, so that nothing can flap for ever. The timers of those that are gone are
 * dropped only when the rollout has `progressed`.
 */
export function timeWaits(waits: readonly Wait[], progressed: boolean, input: PlanInput): Timing {
  const {
    status,
    snapshot: { now },
  } = input;
  const spent = ({ spentMs, since = now }: Timer): number => spentMs + now - since;
  const timers: Record<string, Record<string, Timer>> = {};
  let longest: TimedWait | undefined;
  let expired: TimedWait | undefined;
  let nextAt = Infinity;
  for (const wait of waits) {
    const timeout = timeoutOf(wait, input);
    if (!timeout) continue;
    const { subject, progress, ms, blame = "other" } = timeout;
    const known = status.timers[wait.for]?.[subject];
    const timer = known && known.progress === progress ? known : { spentMs: 0, progress };
    (timers[wait.for] ??= dictionary())[subject] =
      timer.since === undefined ? { ...timer, since: now } : timer;
    const spentMs = spent(timer);
    if (!longest || spentMs > longest.spentMs) longest = { wait, timeout, spentMs };
    if (spentMs < ms) nextAt = Math.min(nextAt, now + ms - spentMs);
    else if (!expired || (blame !== "other" && (expired.timeout.blame ?? "other") === "other"))
      expired = { wait, timeout, spentMs };
  }
  for (const [kind, earlier] of progressed ? [] : Object.entries(status.timers)) {
    const current = (timers[kind] ??= dictionary());
    for (const subject of NEVER_ADDS_UP.includes(kind) ? [] : Object.keys(earlier)) {
      const timer = subject in current ? undefined : earlier[subject];
      if (!timer || spent(timer) === 0 || startsAfresh(kind, subject, input)) continue;
      current[subject] =
        timer.since === undefined ? timer : { spentMs: spent(timer), progress: timer.progress };
    }
  }
  return { timers, longest, expired, nextAt };
}

export function failureOf({ wait, timeout: { ms, fix, blame = "other" } }: TimedWait): Failure {
  const { what, node } = describeWait(wait);
  const where = node && !what.includes(node) ? ` (node ${node})` : "";
  return failure(blame, `gave up after ${formatDuration(ms)} of waiting for ${what}${where}; ${fix}`);
}
