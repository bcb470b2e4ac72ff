// The loop: observe, plan, actuate, report, and sleep until something changes.
import { Actuator } from "../actuate/actuator";
import { LaunchGuard } from "../actuate/launch-guard";
import { ProgressGuard } from "../actuate/progress-guard";
import { StoppedError, TransientError, UserError } from "../domain/errors";
import type { CheckCall } from "../domain/readings";
import { SECOND } from "../domain/settings";
import type { RolloutCheck } from "../domain/settings";
import type { Snapshot } from "../domain/snapshot";
import type { Status } from "../domain/status";
import { Observer } from "../observe/observer";
import type { ResolvedPool } from "../observe/pool";
import { Sampler } from "../observe/sampler";
import type { Environment } from "../ports/environment";
import { withRetries } from "../ports/retry";
import { Reporter } from "../report/reporter";
import { applyEvent } from "../rollout/events";
import { isOver } from "../rollout/phase";
import { plan as defaultPlanner } from "../rollout/plan";
import type { Plan, Planner } from "../rollout/plan";
import { cutoffOf } from "../rollout/time-limits";
import { GroupMaker } from "./group-maker";
import type { MissingGroups } from "./group-maker";
import { JournalWriter } from "./journal-writer";
import type { HeldLease } from "./lease";
import { Outage } from "./outage";
import { Wakeup } from "./wakeup";

/** A cordon rests on a reading of the cloud no older than this, since the replacement may just have gone. */
const FRESH_READ = 2 * SECOND;

/** A burst of changes in a large pool costs one pass: 10 ms for each 50 machines. Each step of a drain waits for it. */
function gapBetweenPasses(machines: number): number {
  return Math.min(SECOND / 2, Math.floor(machines / 50) * 10);
}

function checkCallOf(check: RolloutCheck, pool: string, { goal, inventory, reads }: Plan): CheckCall {
  const joined = inventory.machines.toArray().filter(({ node }) => node);
  const names = (isNew: boolean): string[] =>
    joined.flatMap(({ name, current }) => (current === isNew ? name : [])).sort();
  const oldNodes = names(false);
  const standsIn = reads?.lists.newNodes === "stood-in" && check.needs?.includes("newNodes");
  const newNodes = standsIn && oldNodes.length > 0 ? oldNodes : names(true);
  return { pool, revision: goal.release.revision, oldNodes, newNodes };
}

export class Loop {
  readonly observer: Observer;
  readonly reporter: Reporter;
  readonly journal: JournalWriter;
  /** The latest pass. */
  latest?: Plan;
  private readonly actuator: Actuator;
  private readonly sampler: Sampler;
  private readonly progressGuard: ProgressGuard;
  private readonly wakeup: Wakeup;
  private readonly outage: Outage;
  /** Only on a managed service. */
  private readonly maker?: GroupMaker;
  /** The time spent waiting for it. */
  private making: { readonly totalMs: number; since?: number } = { totalMs: 0 };
  /** The last pass was put off for a fresh reading of the cloud. */
  private hasJustRead = false;
  /** An error of the last pass that no retry can help. */
  private fatal?: string;

  constructor(
    readonly env: Environment,
    readonly pool: ResolvedPool,
    private readonly lease: HeldLease,
    public status: Status,
    private readonly planner: Planner = defaultPlanner,
  ) {
    const { spec, journal } = pool;
    const fence = (): void => lease.fence();
    const observer = (this.observer = new Observer(env, pool));
    this.wakeup = new Wakeup(env.clock);
    this.sampler = new Sampler(env, this.wakeup.ring);
    this.outage = new Outage(env.clock, (line) => env.host.log(`${spec.name}: ${line}`));
    this.reporter = new Reporter(
      env,
      pool,
      status,
      (progress, urgent) => lease.publish(progress, urgent),
      fence,
    );
    this.journal = new JournalWriter(env.cluster, journal, {
      status: () => this.status,
      ledgers: observer.cloud.ledgers,
      fence,
      now: () => env.clock.now(),
    });
    const service = env.cloud.providerPools;
    this.maker = service && new GroupMaker(env, service, spec, observer.cloud, fence);
    this.progressGuard = new ProgressGuard(spec.settings, env.clock.now());
    const launchGuard = new LaunchGuard(
      (revision) => [journal.release, journal.previous].find((it) => it?.revision === revision)?.tuple,
    );
    const onEvicted = this.reporter.recorder.evicted.bind(this.reporter.recorder);
    this.actuator = new Actuator(
      {
        env,
        spec,
        observer,
        rolloutStartedAt: status.run.rolloutStartedAt,
        launchGuard,
        fence,
        saveLedgers: () => this.journal.save(),
        onEvicted,
      },
      this.wakeup.ring,
    );
  }

  /** Ends the run `incomplete` at once, with its nodes as they are. One that is already undoing its work carries on. */
  halt(reason: string): void {
    const { phase } = this.status;
    if ((phase.name === "Paused" ? phase.resumes : phase).name !== "Progressing") return;
    const event = { kind: "out-of-time", reason, keepsNodes: true } as const;
    this.status = applyEvent(event, this.pool.spec, this.status, this.env.clock.now());
    this.wakeup.ring();
  }

  /** Runs until the rollout's phase is a final one. */
  async run(): Promise<void> {
    const endings = [this.observer.follow(this.wakeup.ring), this.reporter.recorder.follow()];
    this.lease.onChange = this.wakeup.ring;
    try {
      for (let next = await this.step(); !isOver(this.status.phase); next = await this.step()) {
        await this.wakeup.until(next, gapBetweenPasses(this.latest?.inventory.machines.size ?? 0));
      }
    } finally {
      for (const end of endings) end();
      await Promise.all([this.actuator.close(), this.sampler.close()]);
    }
  }

  /** Returns when the next step is due at the latest. */
  private async step(): Promise<number> {
    const { clock } = this.env;
    this.wakeup.reset();
    this.lease.check();
    try {
      // While the cluster or the cloud cannot be seen, nothing is done and nothing is blamed.
      const staleness =
        this.observer.staleness() ?? (this.lease.fresh ? undefined : "the Lease cannot be renewed");
      this.outage.note(staleness);
      if (staleness !== undefined) return clock.now() + SECOND / 4;
      const missing = this.maker?.missing(this.observer.snapshot(undefined, this.unplannedMs), this.status);
      if (this.maker && missing) return await this.awaitGroups(this.maker, missing);
      this.maker?.rest();
      return await this.pass();
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof StoppedError) throw error;
      this.fatal = error.message;
      // Plan without acting, so that the error moves the phase on even when nothing can be read or written.
      this.planNext();
      return clock.now();
    }
  }

  /** Time that counts against no timeout of the planner's. */
  private get unplannedMs(): number {
    return this.outage.totalMs + this.making.totalMs;
  }

  /** Takes the place of a pass. Returns when the next step is due. */
  private async awaitGroups(maker: GroupMaker, missing: MissingGroups): Promise<number> {
    const { clock } = this.env;
    const now = clock.now();
    this.making.since ??= now;
    const cutoff = missing.direction === "forward" ? cutoffOf(this.status, now) : undefined;
    if (cutoff?.admits === "none") {
      const event = { kind: "out-of-time", reason: cutoff.reason, keepsNodes: false } as const;
      const resumed = applyEvent({ kind: "resume" }, this.pool.spec, this.status, now);
      this.status = applyEvent(event, this.pool.spec, resumed, now);
      return now;
    }
    // `status` and `abort` need the journal, and it holds an adopted size's bounds.
    if (this.journal.isBehind([])) await this.saveJournal();
    try {
      const { what, nextAt } = await maker.advance(missing);
      this.reporter.reportWait(what, missing.release.revision, missing.direction);
      return nextAt;
    } catch (error) {
      // The request has had its answer, and so places no hold.
      if (missing.request) this.status = { ...this.status, obeyedAt: missing.request.at };
      throw error;
    }
  }

  private planNext(): { snapshot: Snapshot; plan: Plan } {
    const { spec } = this.pool;
    const now = this.env.clock.now();
    const madeMs = now - (this.making.since ?? now);
    this.making = { totalMs: this.making.totalMs + madeMs };
    this.progressGuard.postpone(madeMs);
    const observed = this.observer.snapshot(this.actuator.report(), this.unplannedMs);
    const overdue = this.progressGuard.check(observed);
    const causes = new Set([this.fatal, observed.fatal, overdue].filter((it) => it !== undefined));
    const snapshot = {
      ...observed,
      samples: this.sampler.samples,
      fatal: causes.size > 0 ? [...causes].join("; ") : undefined,
    };
    this.fatal = undefined;
    const plan = (this.latest = this.planner(spec, snapshot, this.status));
    this.status = plan.status;
    this.observer.publish(plan.status);
    return { snapshot, plan };
  }

  private async pass(): Promise<number> {
    const { clock, cloud } = this.env;
    const { snapshot, plan } = this.planNext();
    if (plan.reads)
      this.sampler.read(plan.reads.due, plan.reads.lists, (check) =>
        checkCallOf(check, this.pool.spec.name, plan),
      );
    else this.sampler.cancel();
    const reportAt = this.reporter.report(plan, snapshot);
    // Actions follow their plan with nothing awaited in between. After anything slow, the pass begins again.
    if (this.journal.isBehind(plan.actions) && !isOver(plan.status.phase)) {
      await this.saveJournal();
      return clock.now();
    }
    const cordons = plan.actions.some((it) => it.kind === "patch-node" && it.drain?.starts);
    this.hasJustRead =
      cordons && !cloud.watch && !this.hasJustRead && snapshot.now - snapshot.cloud.readAt > FRESH_READ;
    if (this.hasJustRead) {
      await this.observer.cloud.refresh();
      return clock.now();
    }
    const retryAt = await this.actuator.actuate(plan.actions);
    await this.reporter.saveHistoryIfDue(this.status);
    return Math.min(retryAt, plan.wakeAt, reportAt, this.progressGuard.expiresAt);
  }

  private async saveJournal(): Promise<void> {
    await this.reporter.saveRollout(this.status);
    try {
      await withRetries(this.env.clock, () => this.journal.save());
    } catch (error) {
      throw error instanceof TransientError
        ? new StoppedError(`this run stopped, unable to store its progress: ${error.message}`)
        : error;
    }
  }
}
