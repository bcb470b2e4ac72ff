import { formatDuration } from "../report/plan-text";
import type { Failure, TimedWait } from "../planner/decision";

/** Times each wait by its key. A new run starts every clock afresh. */
export class Deadlines {
  private since = new Map<string, number>();

  /** Gives the failure of a wait that has run out, or else when the next will. */
  check(waits: readonly TimedWait[], now: number): { failure?: Failure; expired?: TimedWait; next: number } {
    const since = new Map<string, number>();
    let failure: Failure | undefined;
    let expired: TimedWait | undefined;
    let next = Infinity;
    for (const wait of waits) {
      const { key, limit, what, node } = wait;
      if (!limit) continue;
      const start = this.since.get(key) ?? now;
      since.set(key, start);
      if (now < start + limit.ms) next = Math.min(next, start + limit.ms);
      else if (!failure || (failure.blame === "other" && limit.blame)) {
        const where = node && !what.includes(node) ? ` (node ${node})` : "";
        const message = `gave up after ${formatDuration(limit.ms)} of waiting for ${what}${where}; ${limit.fix}`;
        failure = { blame: limit.blame ?? "other", message };
        expired = wait;
      }
    }
    this.since = since;
    return { failure, expired, next };
  }

  /** The wait that has lasted longest, and for how long. */
  longest(waits: readonly TimedWait[], now: number): { wait: TimedWait; ms: number } | undefined {
    let found: { wait: TimedWait; ms: number } | undefined;
    for (const wait of waits) {
      const ms = now - (this.since.get(wait.key) ?? now);
      if (!found || ms > found.ms) found = { wait, ms };
    }
    return found;
  }

  /** Time in which we could not see does not count against anything. */
  postpone(ms: number): void {
    for (const [key, start] of this.since) this.since.set(key, start + ms);
  }
}
