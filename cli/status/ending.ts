// When `status --wait` takes a rollout to have ended. Between two pools of one run nobody holds a Lease, and a run
// that dies there leaves no sign, so silence is all there is to go by.
import { MINUTE, SECOND } from "../../engine/domain/settings";
import type { PoolStatus } from "./view";

/** Pulumi may have templates and groups to make before a queued pool starts. */
export const QUEUED_SILENCE_MS = 5 * MINUTE;
/** A resize or a repair of a later pool is not queued. */
const SILENCE_MS = 10 * SECOND;
/** A run's last writes reach the watches in any order. */
const SETTLE_MS = SECOND;

const nameOf = ({ pool, label = pool }: PoolStatus): string => label;

/** `pulumi up` starts no further pool after such an end. */
function endsRun({ state, failure }: PoolStatus): boolean {
  return failure !== undefined || ["interrupted", "held", "paused", "waiting"].includes(state);
}

export class Ending {
  private readonly activeAt: Map<string, number>;
  private readonly queuedAt = new Map<string, number>();

  /** `renewals`: when each pool's Lease was last written, by its label. */
  constructor(
    private readonly isAwaited: (pool: PoolStatus) => boolean,
    renewals: Iterable<readonly [string, number]>,
    private readonly startedAt: number,
  ) {
    // Another machine's clock may be ahead.
    this.activeAt = new Map([...renewals].map(([label, at]) => [label, Math.min(at, startedAt)]));
  }

  /** Takes every pool of the stack, since one that is awaited may be queued behind one that is not. */
  isOver(pools: readonly PoolStatus[], now: number): boolean {
    for (const pool of pools) if (pool.run) this.activeAt.set(nameOf(pool), now);
    const awaited = pools.filter(this.isAwaited);
    const activeAt = (pool: PoolStatus): number => this.activeAt.get(nameOf(pool)) ?? -Infinity;
    if (awaited.some((pool) => now - activeAt(pool) < SETTLE_MS)) return false;

    const due = awaited.filter(({ queued, state }) => (queued && !queued.wait) || state === "missing");
    const mayFollow = awaited.length > 1 || awaited.some(({ configured }) => configured);
    if (due.length === 0 && !mayFollow) return true;
    if (due.length > 0 && pools.some(({ run }) => run)) return false;

    // Nothing else tells of a run that has yet to reach its first pool.
    for (const since of due.flatMap(({ queued }) => queued?.since ?? []))
      if (!this.queuedAt.has(since)) this.queuedAt.set(since, Math.min(Date.parse(since), now));
    const last = Math.max(...this.activeAt.values(), ...this.queuedAt.values());
    // A pool that stopped in an earlier run says nothing of this one.
    const hasStopped = (pool: PoolStatus): boolean =>
      endsRun(pool) && !pool.run && activeAt(pool) >= Math.min(last, this.startedAt + 1);
    if (pools.some(hasStopped)) return true;
    return now - last >= (due.length > 0 ? QUEUED_SILENCE_MS : SILENCE_MS);
  }
}
