// Writes a run into its pool's history. All of it is best effort: a history is not worth a rollout.
import { StoppedError, TransientError, UserError } from "../domain/errors";
import type { History } from "../domain/progress";
import { historyIn, historyRecordName } from "../domain/records/history";
import { encodeRollouts, isUpgrade, rolloutsIn, rolloutsRecordName } from "../domain/records/rollouts";
import type { Rollout } from "../domain/records/rollouts";
import { DamagedRecordError, ifIntact, orDamage, shortened } from "../domain/records/stored";
import { encodeTimeline, timelineIn, timelinesRecordName } from "../domain/records/timelines";
import type { ResolvedPool } from "../observe/pool";
import type { Environment } from "../ports/environment";
import { writeHistory } from "../ports/records";
import { backoff } from "../ports/retry";
import { sleep } from "../ports/clock";
import { holdOf } from "../rollout/phase";
import type { Recorder } from "./recorder";
import { rolloutOf, settled, withLastRun, withRun } from "./rollouts";
import { runEntryOf } from "./run-entry";
import type { RunState } from "./run-entry";
import { joined } from "./timeline";

/** A character takes up to four bytes, and the list has the rest of the ConfigMap. */
const LONGEST_DAMAGED = 100_000;
const LAST_ATTEMPTS = 8;

interface Earlier {
  /** Absent: a later noderoll wrote them, so they are left alone. */
  readonly rollouts?: readonly Rollout[];
  /** The text of a list that could not be read. */
  readonly damaged?: string;
  /** Until it is in the timeline of its rollout. */
  lastRun?: History;
}

export class HistoryWriter {
  private earlier?: Earlier;
  /** What the last attempt to write the list went by. */
  private essence?: string;
  private readonly failedAt = new Map<string, number>();
  private hasWarned = false;

  constructor(
    private readonly env: Environment,
    private readonly pool: ResolvedPool,
    private readonly recorder: Recorder,
    private readonly fence: () => void,
  ) {}

  /** Only if the run has begun, failed, been called off or found work since the last time. */
  async saveRolloutIfChanged(state: RunState): Promise<void> {
    if (this.essenceOf(state) !== this.essence) await this.saveRollout(state);
  }

  async saveRollout(state: RunState): Promise<void> {
    const { cluster, clock, host } = this.env;
    const { status, summary } = state;
    this.essence = this.essenceOf(state);
    for (const error of status.errors) if (!this.failedAt.has(error)) this.failedAt.set(error, clock.now());
    await this.attempt(summary ? LAST_ATTEMPTS : 1, async () => {
      const { rollouts, damaged } = await this.read();
      const entry = rollouts && runEntryOf(this.pool, state, this.recorder, rollouts[0]);
      if (!entry) return;
      const failures = [...this.failedAt].map(([message, at]) => ({ at, message }));
      const run = { ...entry, by: host.identity, endedAt: clock.now(), failures };
      this.fence();
      await cluster.writeRecord(rolloutsRecordName(this.pool.spec.name), {
        rollouts: encodeRollouts(withRun(rollouts, run)),
        ...(damaged !== undefined && { damaged: shortened(damaged, LONGEST_DAMAGED) }),
      });
    });
  }

  /** The run that this one replaces in the record goes into its rollout's timeline first. */
  async saveRun(history: History): Promise<void> {
    await this.attempt(history.result === "running" ? 1 : LAST_ATTEMPTS, async () => {
      await this.keepLastRun(await this.read()).catch((error: unknown) => {
        if (error instanceof TransientError) throw error;
        this.warn(error);
      });
      await writeHistory(this.env.cluster, history);
    });
  }

  private essenceOf({ status: { phase, errors, obeyedAt } }: RunState): string {
    const { hasWork, reasons } = this.recorder;
    return JSON.stringify([holdOf(phase)?.at, errors.length, obeyedAt, hasWork, reasons.size]);
  }

  private async keepLastRun(earlier: Earlier): Promise<void> {
    const { cluster } = this.env;
    const { lastRun, rollouts = [] } = earlier;
    const rollout = lastRun && rolloutOf(rollouts, lastRun);
    if (!rollout) return;
    const name = timelinesRecordName(this.pool.spec.name);
    const slot = isUpgrade(rollout) ? "upgrade" : "other";
    const record = await cluster.readRecord(name);
    const timeline = joined(
      ifIntact(() => timelineIn(record, slot)),
      lastRun,
      rollout.startedAt,
    );
    this.fence();
    await cluster.writeRecord(name, { [slot]: encodeTimeline(timeline, slot) });
    earlier.lastRun = undefined;
  }

  /** As the runs before this one left them. */
  private async read(): Promise<Earlier> {
    if (this.earlier) return this.earlier;
    const { cluster, host } = this.env;
    const { spec, stored } = this.pool;
    const [list, last] = await Promise.all([
      cluster.readRecord(rolloutsRecordName(spec.name)),
      cluster.readRecord(historyRecordName(spec.name)),
    ]);
    const lastRun = ifIntact(() => historyIn(last));
    const found = orDamage(() => rolloutsIn(list));
    const isDamaged = found instanceof DamagedRecordError;
    if (isDamaged && found.isNewer) {
      this.warn(found);
      return (this.earlier = {});
    }
    if (isDamaged)
      host.log(
        `warning: ${spec.name}: its history cannot be read, and begins anew; key damaged of ConfigMap ${list?.name} keeps the old text`,
      );
    const rollouts = settled(withLastRun(isDamaged ? [] : found, lastRun, stored), stored);
    return (this.earlier = { rollouts, lastRun, damaged: isDamaged ? list?.data["rollouts"] : undefined });
  }

  private async attempt(times: number, write: () => Promise<void>): Promise<void> {
    for (let attempts = 1; ; attempts++) {
      try {
        return await write();
      } catch (error) {
        if (!(error instanceof TransientError)) return this.warn(error);
        if (attempts >= times) return;
        await sleep(this.env.clock, backoff(attempts));
      }
    }
  }

  private warn(error: unknown): void {
    if (!(error instanceof UserError)) throw error;
    if (!this.hasWarned && !(error instanceof StoppedError))
      this.env.host.log(`warning: ${this.pool.spec.name}: its history is incomplete: ${error.message}`);
    this.hasWarned = true;
  }
}
