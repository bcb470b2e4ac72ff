// When a run must stop starting drains: its `maxDuration`, its credentials' expiry, its maintenance window.
import { Cron } from "croner";
import { formatDuration } from "../report/plan-text";
import { MINUTE } from "../domain/settings";
import type { MaintenanceWindow, RolloutSettings } from "../domain/settings";

/** Windows that follow one another this many times count as always open. */
const MOST_CHAINED = 200;

/** When the stretch of open windows around `now` ends; nothing while all are closed. */
function openUntil(windows: readonly MaintenanceWindow[], now: number): number | undefined {
  const crons = windows.map(({ schedule, timeZone, durationMs }) => ({
    cron: new Cron(schedule, { timezone: timeZone }),
    durationMs,
  }));
  const endAround = (time: number): number =>
    Math.max(
      time,
      ...crons.map(({ cron, durationMs }) => {
        // The latest opening so far is the one that lasts longest.
        const opened = cron.previousRuns(1, new Date(time + 1000))[0]?.getTime() ?? -Infinity;
        return opened <= time ? opened + durationMs : time;
      }),
    );
  let end = now;
  for (let chained = 0; chained < MOST_CHAINED; chained++) {
    const later = endAround(end);
    if (later === end) return end === now ? undefined : end;
    end = later;
  }
  return Infinity;
}

export interface Cutoff {
  readonly reason: string;
  /** A closed window still lets broken nodes be replaced. */
  readonly admits: "broken" | "none";
}

interface End extends Cutoff {
  readonly at: number;
}

export class TimeLimit {
  private readonly ends: End[] = [];

  constructor(
    { maxDurationMs, windows }: RolloutSettings,
    private readonly startedAt: number,
    now: number,
    credentialExpiry: number | undefined,
  ) {
    if (maxDurationMs !== undefined) {
      const reason = `rollout.maxDuration (${formatDuration(maxDurationMs)}) is nearly up`;
      this.ends.push({ at: startedAt + maxDurationMs, admits: "none", reason });
    }
    if (credentialExpiry !== undefined) {
      const reason = `the credentials expire at ${new Date(credentialExpiry).toISOString()}`;
      this.ends.push({ at: credentialExpiry, admits: "none", reason });
    }
    if (windows.length > 0) {
      const until = openUntil(windows, now);
      const reason =
        until === undefined ? "no maintenance window is open" : "the maintenance window is closing";
      this.ends.push({ at: until ?? startedAt, admits: "broken", reason });
    }
  }

  /** `drainMs`: the longest that a node has taken to leave so far. */
  cutoff(now: number, drainMs: number): Cutoff | undefined {
    return this.ends.find((end) => now >= this.lastStart(end, drainMs));
  }

  nextCutoff(now: number, drainMs: number): number {
    return Math.min(...this.ends.map((end) => this.lastStart(end, drainMs)).filter((at) => at > now));
  }

  /** When the run must end, whatever the maintenance windows allow. */
  get endsAt(): number {
    return Math.min(...this.ends.filter((end) => end.admits === "none").map((end) => this.lastStart(end, 0)));
  }

  private lastStart({ at }: End, drainMs: number): number {
    return at - Math.max(drainMs, Math.min(5 * MINUTE, (at - this.startedAt) / 10));
  }
}
