// The loop: observe, plan, act, and sleep until something changes.
import type { Pod } from "../domain/objects";
import { TransientError, UserError } from "../domain/errors";
import { DRAINING } from "../domain/marks";
import { plan } from "../planner";
import type { Decision } from "../planner";
import { hasFailed } from "../planner/arrivals";
import type { Failure, TimedWait } from "../planner/decision";
import { machineKey } from "../planner/world";
import type { Course, World } from "../planner/world";
import type { FailClosedWebhook } from "../ports/cluster";
import type { Environment } from "../ports/environment";
import { poolRecordName, requestIn } from "../domain/records/pool-record";
import type { Request } from "../domain/records/pool-record";
import { MINUTE, SECOND } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import { Deadlines } from "./deadlines";
import { Dispatcher } from "./dispatcher";
import type { Stage } from "./effects";
import { Helm } from "./helm";
import { StoppedError } from "./lease";
import type { HeldLease, Purpose } from "./lease";
import { Observer } from "./observer";
import { Outage } from "./outage";
import { Recorder } from "./recorder";
import { Reporter } from "./reporter";
import { patiently } from "./retry";
import { Scribe } from "./scribe";
import type { Situation } from "./situation";
import type { TimeLimit } from "./time-limit";
import { Wakeup } from "./wakeup";

/** A cordon rests on a reading of the cloud no older than this, since the replacement may just have gone. */
const FRESH_READ = 2 * SECOND;
const HISTORY_EVERY = MINUTE;

export interface Briefing {
  readonly situation: Situation;
  readonly purpose: Purpose;
  readonly lease: HeldLease;
  readonly timeLimit?: TimeLimit;
  readonly webhooks: readonly FailClosedWebhook[];
}

export class Session implements Stage {
  readonly spec: PoolSpec;
  readonly lease: HeldLease;
  readonly helm: Helm;
  readonly observer: Observer;
  readonly recorder: Recorder;
  readonly reporter: Reporter;
  readonly scribe: Scribe;
  /** The latest pass. */
  decision?: Decision;
  private readonly dispatcher: Dispatcher;
  private readonly deadlines = new Deadlines();
  private readonly wakeup: Wakeup;
  private readonly replacedBefore: number;
  private readonly outage: Outage;
  /** When the last abort or rollback that was taken up was asked for. */
  private obeyedAt?: number;
  private historyAt: number;

  constructor(
    readonly env: Environment,
    private readonly briefing: Briefing,
  ) {
    const { situation, purpose, lease, webhooks } = briefing;
    this.spec = situation.spec;
    this.lease = lease;
    this.helm = new Helm(situation, purpose);
    this.observer = new Observer(env, situation, webhooks);
    this.recorder = new Recorder(env.cluster.state, env.clock.now());
    this.reporter = new Reporter(env, lease, this.recorder, situation.journal);
    this.wakeup = new Wakeup(env.clock);
    this.dispatcher = new Dispatcher(this, this.wakeup.ring);
    this.replacedBefore = this.observer.run.replaced ?? 0;
    this.scribe = new Scribe(env, briefing, this);
    this.outage = new Outage(env.clock, (line) => env.host.log(`${this.spec.name}: ${line}`));
    this.historyAt = env.clock.now() + 10 * SECOND;
  }

  /** Runs until the course, or the wind-down that follows a failure, is over. `helm` tells which. */
  async drive(): Promise<void> {
    const { state } = this.env.cluster;
    const { ring } = this.wakeup;
    const endings = [
      state.subscribe(ring),
      state.pods.subscribe((before, after) => before && !after && this.podGone(before)),
      this.observer.displacements.follow(),
    ];
    this.lease.onChange = ring;
    this.observer.cloud.follow(ring);
    this.observer.controlPlane?.follow(ring);
    try {
      for (let next = await this.step(); next !== undefined; next = await this.step()) {
        // A pass costs time in proportion to the pool, so larger pools take them less often.
        const gapMs = Math.floor((this.decision?.roster.members.length ?? 0) / 50) * 5;
        await this.wakeup.until(next, gapMs);
      }
    } finally {
      this.observer.cloud.close();
      this.observer.controlPlane?.close();
      await this.dispatcher.settle();
      for (const end of endings) end();
    }
  }

  evicted(pod: Pod): void {
    this.recorder.evicted(pod, this.env.clock.now());
  }

  private podGone(pod: Pod): void {
    this.observer.memory.evicted.delete(pod.uid);
    this.recorder.podGone(pod, this.env.clock.now());
  }

  /** One pass. Returns when the next is due at the latest, or nothing when the run is over. */
  private async step(): Promise<number | undefined> {
    const { clock } = this.env;
    this.wakeup.reset();
    this.lease.check();
    try {
      this.dispatcher.check();
      return this.isBlind() ? clock.now() + SECOND / 4 : await this.pass();
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof StoppedError) throw error;
      return this.fail({ blame: "other", message: error.message });
    }
  }

  private fail(failure: Failure): number | undefined {
    const now = this.env.clock.now();
    const proven = this.decision?.roster.members.some((member) => member.proven) ?? false;
    this.scribe.behind = true;
    // To the next run, these were broken before it began, and so do not hold it hostage.
    for (const workload of this.decision?.recovery.unrelated ?? [])
      this.observer.displacements.forget(workload);
    if (!this.helm.fail(failure, proven, now)) return undefined;
    this.env.host.log(`${this.spec.name}: ${failure.message}`);
    return now;
  }

  /** While the cluster or the cloud cannot be seen, nothing is done and nothing is blamed. */
  private isBlind(): boolean {
    const { cloud, memory } = this.observer;
    const reason =
      this.env.cluster.staleness() ??
      cloud.staleness() ??
      this.observer.controlPlane?.staleness() ??
      (this.lease.fresh ? undefined : "the Lease cannot be renewed");
    if (reason !== undefined) {
      this.outage.goesOn(reason);
      return true;
    }
    const lost = this.outage.end();
    if (lost === 0) return false;
    this.deadlines.postpone(lost);
    for (const [key, at] of memory.appeared)
      memory.appeared.set(key, Math.min(this.env.clock.now(), at + lost));
    return false;
  }

  private request(now: number): Request | undefined {
    const request = requestIn(this.env.cluster.state.records.get(poolRecordName(this.spec.name)));
    if (!request || request.kind === "pause" || this.briefing.purpose === "retire") return request;
    if (this.obeyedAt !== request.at) {
      this.obeyedAt = request.at;
      this.scribe.behind = this.scribe.clearsRequest = true;
      this.helm.obey(request, now);
    }
    return undefined;
  }

  private async pass(): Promise<number | undefined> {
    const { helm, observer, recorder, dispatcher, env } = this;
    const { timeLimit } = this.briefing;
    const world = observer.world();
    const { now } = world;
    observer.displacements.update(world, (workload, health, before) =>
      recorder.health(workload, health, before, now),
    );
    const request = this.request(now);
    const cutoff = timeLimit?.cutoff(now, recorder.longestDepartureMs);
    const course = helm.withoutAlignedTemplates(
      helm.course(world.run, request, cutoff),
      world.groups,
      observer.cloud.readAt,
      env.cloud.staleMs,
    );
    const decision = (this.decision = plan(course, world));
    const { sheet } = decision;
    const waits = dispatcher.explain(
      sheet.actions,
      this.withLastResort(helm.waits(course, decision, request), decision, course),
    );
    const stepped = recorder.observe(decision, waits, now);
    this.remember(decision, world);

    const deadline = this.deadlines.check(waits, now);
    const reportAt = this.reporter.report({
      course,
      decision,
      waits,
      stepped,
      longest: this.deadlines.longest(waits, now),
    });
    const paused = waits.some(({ key }) => key === "pause");
    if (deadline.expired?.key === "pause" || (paused && cutoff && decision.quiet && !dispatcher.busy)) {
      helm.runOutOfTime(`it is paused by ${request?.by}; \`noderoll resume\` lets the next run carry on`);
      return now;
    }
    const failure = sheet.failure ?? deadline.failure;
    // However a stop ends, the marks go first.
    if (failure && course.givesBack?.movesPods === false) await this.act(decision, world);
    if (failure) return this.fail(failure);
    if (decision.done && !dispatcher.busy && !paused) return undefined;
    if (decision.quiet && course.phase === "finishing" && cutoff && !dispatcher.busy) {
      helm.runOutOfTime(cutoff.reason);
      // Nodes kept through a soak stay as they are, so that the soak goes on between runs.
      return decision.roster.inFlight.length > 0 ? undefined : now;
    }
    const actAt = await this.act(decision, world);
    return Math.min(
      actAt,
      sheet.wakeAt,
      deadline.next,
      reportAt,
      timeLimit?.nextCutoff(now, recorder.longestDepartureMs) ?? Infinity,
    );
  }

  /** Every wait has a deadline, even one that the planner cannot name. */
  private withLastResort(
    waits: readonly TimedWait[],
    { done, sheet, roster }: Decision,
    { spec }: Course,
  ): readonly TimedWait[] {
    const explained =
      done || sheet.actions.length > 0 || sheet.wakeAt < Infinity || waits.some(({ limit }) => limit);
    const idle = !done && sheet.actions.length === 0 && waits.length === 0;
    const down = idle ? roster.members.find(({ gap }) => gap) : undefined;
    if (explained)
      return down
        ? [{ key: "idle", node: down.name, on: "boot", what: `${down.name}, which ${down.gap}` }]
        : waits;
    const next = roster.queued[0];
    const limit = {
      ms: spec.settings.joinTimeoutMs,
      fix: "see that the pool's other nodes are Ready, or raise rollout.maxSurge",
    };
    const what = next ? `enough working nodes to drain ${next.name}` : "the pool to settle";
    return [...waits, { key: `stuck ${this.recorder.done}`, on: "cloud", what, limit }];
  }

  private remember({ roster, sheet, draining }: Decision, world: World): void {
    const { observer } = this;
    const { memory, displacements } = observer;
    for (const member of roster.members) {
      if (member.node) memory.seenNodes.add(member.node.uid);
      if (member.node && member.proven) memory.proven.add(member.node.uid);
      if (hasFailed(member)) memory.failed.add(machineKey(member.instance));
    }
    observer.cloud.ask(sheet.probes);
    if (sheet.run) this.scribe.behind = true;
    observer.run = { ...observer.run, ...sheet.run, replaced: this.replacedBefore + this.recorder.done };
    if (observer.run.trusted || observer.run.canary === undefined) displacements.retire(world, draining);
  }

  private async act({ sheet: { actions } }: Decision, world: World): Promise<number> {
    const { env, observer, recorder } = this;
    const { displacements } = observer;
    const cordons = actions.flatMap((it) =>
      it.kind === "mark" && it.change.annotations?.[DRAINING] ? it.node : [],
    );
    if (cordons.length > 0 && !env.cloud.watch && world.now - observer.cloud.readAt > FRESH_READ) {
      await observer.cloud.refresh();
      if (env.clock.now() - observer.cloud.readAt <= FRESH_READ) return env.clock.now();
    }
    // How healthy each workload was is stored before its first pod goes, once for the whole node.
    for (const { name } of cordons)
      for (const pod of world.state.podsByNode.get(name)) displacements.record(pod, world);
    for (const action of actions)
      if (action.kind === "evict" || action.kind === "delete-pod") displacements.record(action.pod, world);
    displacements.update(world, (workload, health, before) =>
      recorder.health(workload, health, before, world.now),
    );
    if (this.scribe.behind || displacements.unsaved) {
      this.scribe.behind = displacements.unsaved = false;
      try {
        await patiently(env.clock, () => this.scribe.save());
      } catch (error) {
        this.scribe.behind = true;
        throw error instanceof TransientError
          ? new StoppedError(`this run stopped, unable to store its progress: ${error.message}`)
          : error;
      }
      // The plan is as old as the write was slow.
      if (env.clock.now() - world.now > SECOND) return env.clock.now();
    }
    const next = await this.dispatcher.dispatch(actions);
    if (world.now >= this.historyAt) {
      this.historyAt = world.now + Math.max(HISTORY_EVERY, (world.now - recorder.startedAt) / 4);
      await this.scribe.saveHistory("running");
    }
    return next;
  }
}
