// When to read a pool's groups next.
import { machineKey } from "../domain/cloud";
import type { Group, Instance } from "../domain/cloud";
import { MINUTE, SECOND } from "../domain/settings";
import type { Environment } from "../ports/environment";

/** A Node or a shutdown has a cloud that cannot be watched read no more often than this. */
const LEAST_POLL = SECOND;
/** A machine's end frees a place in the surge, so it is seen no later than by this share of the wait for it. */
const LATENESS = 1 / 30;
/** A read may have failed for the cloud's rate limit, so for this long none is made early for a Node or a shutdown. */
const REST_AFTER_FAILURE = MINUTE;
const URGENT_POLL = 2 * SECOND;
const OVERDUE_POLL = 100;

export class PollSchedule {
  /** By `machineKey`: when we had each machine terminated that the last read still listed. */
  private readonly endingSince = new Map<string, number>();
  /** A Node has come or gone since the last read began. */
  private hasNews = false;
  private failedAt = -Infinity;

  constructor(private readonly env: Pick<Environment, "clock" | "cloud">) {}

  /** A Node has come or gone. Returns whether that brings the next read forward. */
  noteNews(): boolean {
    const isFirst = !this.hasNews;
    this.hasNews = true;
    return isFirst && this.mayReadEarly;
  }

  noteTermination(instance: Instance): void {
    if (!this.env.cloud.watch) this.endingSince.set(machineKey(instance), this.env.clock.now());
  }

  readBegan(): void {
    this.hasNews = false;
  }

  readShowed(groups: readonly Group[]): void {
    if (this.endingSince.size === 0) return;
    const listed = new Set(groups.flatMap(({ instances }) => instances.map(machineKey)));
    for (const key of this.endingSince.keys()) if (!listed.has(key)) this.endingSince.delete(key);
  }

  readFailed(): void {
    this.failedAt = this.env.clock.now();
  }

  /** `doubtsSince`: a read settles each of the ledgers' doubts once that has outlasted stale reads. */
  delay(readAt: number, isUrgent: boolean, doubtsSince: readonly number[]): number {
    const { clock, cloud } = this.env;
    return Math.min(
      cloud.pollMs,
      isUrgent ? URGENT_POLL : Infinity,
      this.mayReadEarly ? this.earlyDelay(readAt) : Infinity,
      ...doubtsSince.map((since) => Math.max(OVERDUE_POLL, since + cloud.staleMs - clock.now())),
    );
  }

  private get mayReadEarly(): boolean {
    const { clock, cloud } = this.env;
    return !cloud.watch && clock.now() - this.failedAt >= REST_AFTER_FAILURE;
  }

  /** For a change that is known or awaited. */
  private earlyDelay(readAt: number): number {
    const now = this.env.clock.now();
    if (this.hasNews) return Math.max(0, readAt + LEAST_POLL - now);
    return Math.max(LEAST_POLL, (now - Math.max(...this.endingSince.values())) * LATENESS);
  }
}
