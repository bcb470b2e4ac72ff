// One run drives a pool at a time.
import { ConflictError, StoppedError, TransientError, UserError } from "../domain/errors";
import type { Progress } from "../domain/progress";
import { encodeProgress, leaseName, PROGRESS, PURPOSE } from "../domain/records/lease";
import { MINUTE, SECOND } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { Purpose } from "../domain/status";
import { sleep } from "../ports/clock";
import type { Lease } from "../ports/cluster";
import type { Environment } from "../ports/environment";
import { expiryOf } from "../ports/records";
import { withRetries } from "../ports/retry";

/** A Lease that looks this much overdue has lapsed whatever the two clocks make of it. */
const CLOCK_SKEW = MINUTE;
const PUBLISH_GAP = 2 * SECOND;

/** Another run is driving the pool. */
export class LeaseHeldError extends UserError {}

/** Waits until nobody holds the Lease. A holder is taken for dead once we have watched it not renew. */
async function awaitVacancy(
  { cluster, clock, host }: Environment,
  spec: PoolSpec,
  purpose: Purpose,
): Promise<Lease | undefined> {
  const deadline = clock.now() + 2 * spec.settings.drainTimeoutMs;
  let watched: { version?: string; since: number } | undefined;
  for (;;) {
    const lease = await withRetries(clock, () => cluster.readLease(leaseName(spec.name)));
    const now = clock.now();
    if (!lease?.holder || now > expiryOf(lease) + CLOCK_SKEW) return lease;
    if (!watched) host.log(`${spec.name}: waiting for the Lease held by ${lease.holder}`);
    if (watched && watched.version !== lease.resourceVersion) {
      // Repairs and removals end by themselves, and are worth waiting for.
      const brief = purpose !== "repair" && ["repair", "retire"].includes(lease.annotations[PURPOSE] ?? "");
      if (!brief || now > deadline) {
        throw new LeaseHeldError(
          `pool ${spec.name} is being driven by another run (${lease.holder}), which holds its Lease; wait for it, or end it with \`noderoll abort\``,
        );
      }
    }
    if (!watched || watched.version !== lease.resourceVersion)
      watched = { version: lease.resourceVersion, since: now };
    const left = watched.since + lease.durationSeconds * SECOND - now;
    if (left <= 0) return lease;
    const stop = host.stopReason();
    if (stop) throw new StoppedError(`pool ${spec.name}: stopped because ${stop}`);
    await sleep(clock, Math.min(left, SECOND));
  }
}

export class HeldLease {
  private lostTo?: string;
  private progress?: () => Progress;
  private cancelTimer = (): void => undefined;
  private renewAt = 0;
  private writing: Promise<void> = Promise.resolve();
  private released = false;
  /** Called when the run may have to stop or wait. */
  onChange = (): void => undefined;

  private constructor(
    private readonly env: Environment,
    private lease: Lease,
    /** When its last holder was last at work. */
    readonly vacatedAt = 0,
  ) {
    this.schedule(this.durationMs / 3);
  }

  static async acquire(env: Environment, spec: PoolSpec, purpose: Purpose): Promise<HeldLease> {
    const { cluster, clock, host } = env;
    // Two pools' runs, or two guards, can share a process and so an identity.
    const holder = `${host.identity} #${++HeldLease.acquisitions}`;
    const name = leaseName(spec.name);
    for (;;) {
      const vacant = await awaitVacancy(env, spec, purpose);
      const durationSeconds = Math.ceil(spec.settings.leaseDurationMs / SECOND);
      const wanted = {
        name,
        resourceVersion: vacant?.resourceVersion,
        holder,
        durationSeconds,
        annotations: { [PURPOSE]: purpose },
      };
      try {
        return new HeldLease(
          env,
          await cluster.writeLease({ ...wanted, renewedAt: clock.now() }),
          vacant?.renewedAt,
        );
      } catch (error) {
        if (!(error instanceof TransientError)) throw error;
        const found = await withRetries(clock, () => cluster.readLease(name));
        if (found?.holder === holder) return new HeldLease(env, found, vacant?.renewedAt);
        if (!(error instanceof ConflictError)) await sleep(clock, SECOND);
      }
    }
  }

  private static acquisitions = 0;

  private get durationMs(): number {
    return this.lease.durationSeconds * SECOND;
  }

  /** False once it is close enough to lapsing that a call begun now could land after another run's start. */
  get fresh(): boolean {
    return !this.lostTo && this.env.clock.now() < this.lease.renewedAt + this.durationMs * 0.8;
  }

  /** Throws if this run must stop. */
  check(): void {
    const reason = this.lostTo ? `it lost its Lease to ${this.lostTo}` : this.env.host.stopReason();
    if (reason) throw new StoppedError(`this run stopped because ${reason}`);
  }

  /** Call just before each change. */
  fence(): void {
    this.check();
    if (!this.fresh) throw new TransientError("the Lease could not be renewed in time");
  }

  /** The progress has changed; it is built only when it is sent. */
  publish(progress: () => Progress, urgent: boolean): void {
    this.progress = progress;
    const at = this.lease.renewedAt + (urgent ? 0 : PUBLISH_GAP);
    if (at < this.renewAt) this.schedule(at - this.env.clock.now());
  }

  async release(): Promise<void> {
    this.released = true;
    this.cancelTimer();
    await this.writing;
    // One that cannot be released lapses by itself.
    if (!this.lostTo) await this.write({ holder: undefined, annotations: {} }).catch(() => undefined);
  }

  private schedule(ms: number): void {
    this.cancelTimer();
    if (this.released) return;
    this.renewAt = this.env.clock.now() + ms;
    this.cancelTimer = this.env.clock.after(Math.max(0, ms), () => {
      this.renewAt = 0;
      this.writing = this.renew();
    });
  }

  private async renew(): Promise<void> {
    let renewed = true;
    const annotations = { [PURPOSE]: this.lease.annotations[PURPOSE] ?? "" };
    try {
      // Whatever keeps the progress from being built or stored must not cost the Lease.
      await this.writeProgress(annotations).catch((error: unknown) => {
        if (error instanceof TransientError) throw error;
        return this.write({ annotations });
      });
    } catch {
      renewed = false;
    }
    if (!this.lostTo) this.schedule(Math.min(this.durationMs / 3, renewed ? Infinity : SECOND));
    if (!renewed || this.lostTo || this.env.host.stopReason()) this.onChange();
  }

  private async writeProgress(annotations: Lease["annotations"]): Promise<void> {
    return this.write({
      annotations: { ...annotations, ...(this.progress && { [PROGRESS]: encodeProgress(this.progress()) }) },
    });
  }

  private async write(change: Partial<Lease>): Promise<void> {
    const { cluster, clock } = this.env;
    const attempt = async (): Promise<void> => {
      this.lease = await cluster.writeLease({ ...this.lease, ...change, renewedAt: clock.now() });
    };
    try {
      await attempt();
    } catch (error) {
      if (!(error instanceof ConflictError)) throw error;
      // An earlier write of ours may have landed although its answer was lost.
      const found = await cluster.readLease(this.lease.name);
      if (!found || found.holder !== this.lease.holder) {
        this.lostTo = found?.holder ?? "another run, or to somebody who deleted it";
        return;
      }
      this.lease = { ...this.lease, resourceVersion: found.resourceVersion };
      await attempt();
    }
  }
}

export async function withLease<T>(
  spec: PoolSpec,
  env: Environment,
  purpose: Purpose,
  work: (lease: HeldLease) => Promise<T>,
): Promise<T> {
  const lease = await HeldLease.acquire(env, spec, purpose);
  try {
    // Reads of the cloud may not show yet what the last run wrote.
    const unsettledMs = env.cloud.staleMs - Math.max(0, env.clock.now() - lease.vacatedAt);
    if (unsettledMs > 0) await sleep(env.clock, unsettledMs);
    return await work(lease);
  } catch (error) {
    throw error instanceof StoppedError
      ? new StoppedError(`pool ${spec.name}: ${error.message}; the next run carries on from here`)
      : error;
  } finally {
    await lease.release();
  }
}
