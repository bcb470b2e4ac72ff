// Tells people how a run is going. Pulumi repeats every line at the end, so they are few.
import { cloudWait, WAIT_KINDS } from "../domain/progress";
import type { History, Notice, Progress, Summary } from "../domain/progress";
import type { Request } from "../domain/records/pool-record";
import { MINUTE, SECOND } from "../domain/settings";
import type { Snapshot } from "../domain/snapshot";
import type { Status } from "../domain/status";
import type { Wait } from "../domain/waits";
import { formatDuration, formatEstimate } from "../domain/words";
import { widthOf } from "../machines/machine";
import type { ResolvedPool } from "../observe/pool";
import type { Environment } from "../ports/environment";
import type { Plan } from "../rollout/plan";
import { describeWait } from "../rollout/wait-text";
import { CheckRecorder } from "./check-recorder";
import { HistoryWriter } from "./history-writer";
import { Recorder } from "./recorder";

const STALL_AFTER = 5 * MINUTE;
const HISTORY_EVERY = MINUTE;

interface Pass {
  readonly plan: Plan;
  readonly phase: Progress["phase"];
}

function readTheSame(a: readonly Wait[], b: readonly Wait[]): boolean {
  const whatOf = (wait: Wait | undefined): string | undefined => wait && describeWait(wait).what;
  return (
    a.length === b.length && a.every((wait, index) => wait === b[index] || whatOf(wait) === whatOf(b[index]))
  );
}

/** A check that fails, is unknown, or keeps going back to that. */
function isTroubledCheck(wait: Wait): boolean {
  return wait.for === "check" && wait.lastTrouble !== undefined;
}

function phaseOf({ goal, status }: Plan): Progress["phase"] {
  if (goal.direction !== "forward") return goal.direction === "back" ? "rolling-back" : "stopping";
  if (status.phase.name === "Paused") return "paused";
  return goal.admits === "all" ? "rolling" : "finishing";
}

export class Reporter {
  readonly recorder: Recorder;
  private readonly checks: CheckRecorder;
  private line = { at: -Infinity, done: -1, phase: "rolling", text: "" };
  private published: { phase?: string; waits: readonly Wait[] } = { waits: [] };
  private stalledOn?: string;
  private announced = false;
  private readonly history: HistoryWriter;
  /** Of the last write of the run's timeline. */
  private saved: { at: number; done: number; dueAt: number };
  /** The last abort or rollback that was asked for. */
  private request?: Request;
  /** Time spent at rest in a pause says nothing of the pace. */
  private rest: { ms: number; since?: number } = { ms: 0 };
  private readonly logged = new Set<string>();
  private readonly notices: Promise<void>[] = [];

  constructor(
    private readonly env: Environment,
    private readonly pool: ResolvedPool,
    private readonly first: Status,
    /** The progress has changed; it is built only when it is sent. */
    private readonly publish: (progress: () => Progress, urgent: boolean) => void,
    fence: () => void,
  ) {
    this.recorder = new Recorder(env);
    this.checks = new CheckRecorder(pool.spec.settings.checks ?? [], this.recorder.startedAt);
    this.history = new HistoryWriter(env, pool, this.recorder, fence);
    this.saved = { at: env.clock.now(), done: 0, dueAt: env.clock.now() + 10 * SECOND };
    this.request = pool.request;
  }

  /** Returns when it next has something to say even if nothing changes. */
  report(plan: Plan, snapshot: Snapshot): number {
    const { inventory, status, waits } = plan;
    const { now } = snapshot;
    const { name } = this.pool.spec;
    const phase = phaseOf(plan);
    const pass = { plan, phase };
    if (snapshot.request && snapshot.request.at === status.obeyedAt) this.request = snapshot.request;
    const stepped = this.recorder.observe(plan, snapshot);
    const read = this.checks.observe(plan);
    const rests = phase === "paused" && inventory.inFlight.length === 0;
    this.rest = { ms: this.rest.ms + now - (this.rest.since ?? now), since: rests ? now : undefined };
    if (stepped || read || phase !== this.published.phase || !readTheSame(waits, this.published.waits)) {
      this.publish(() => this.progress(pass), phase !== this.published.phase);
      this.published = { phase, waits };
    }
    for (const line of [
      ...plan.warnings.map((it) => `warning: ${name}: ${it}`),
      ...this.checks.takeNews().map((it) => `${name}: ${it}`),
      ...status.errors.map((it) => `${name}: ${it}`),
    ]) {
      if (!this.logged.has(line)) this.env.host.log(line);
      this.logged.add(line);
    }
    const leaving = inventory.queued.size + inventory.inFlight.length;
    if (leaving > 0 && !this.announced) {
      this.announced = true;
      this.notify("start", `${leaving} of ${inventory.machines.size} nodes will be drained`);
    }
    return waits.length > 0 ? Math.min(this.tellOfStall(plan, now), this.print(pass, now)) : Infinity;
  }

  /** For a wait on the cloud during which nothing is planned. */
  reportWait(what: string, revision: string, direction: "forward" | "back"): void {
    const now = this.env.clock.now();
    const { name: pool } = this.pool.spec;
    const { startedAt, done } = this.recorder;
    const phase = direction === "back" ? "rolling-back" : "rolling";
    const text = `${pool}: waiting for ${what}`;
    if (text === this.line.text && now - this.line.at < STALL_AFTER) return;
    this.publish(() => cloudWait({ pool, revision, phase, startedAt, done }, what), true);
    this.published = { waits: [] };
    this.env.host.log(text);
    this.line = { at: now, done, phase, text };
  }

  /** Call before each write of the journal, so that the history has every run and every hold that the journal has. */
  async saveRollout(status: Status, summary?: Summary): Promise<void> {
    if (status.run.purpose === "retire") return;
    const state = { status, request: this.request, summary };
    await (summary ? this.history.saveRollout(state) : this.history.saveRolloutIfChanged(state));
  }

  /** A run that is killed loses what came after, so it is due sooner once another node is done. */
  async saveHistoryIfDue(status: Status): Promise<void> {
    const now = this.env.clock.now();
    const { done, startedAt } = this.recorder;
    const { at, dueAt } = this.saved;
    const isAhead = done > this.saved.done && now - at >= (at - startedAt) / 4;
    if (status.run.purpose === "retire") return;
    if (now < dueAt && !isAhead) return this.saveRollout(status);
    this.saved = { at: now, done, dueAt: now + Math.max(HISTORY_EVERY, (now - startedAt) / 4) };
    await this.history.saveRollout({ status, request: this.request });
    await this.saveHistory("running");
  }

  async saveHistory(result: History["result"], message?: string): Promise<void> {
    if (this.first.run.purpose === "retire" || !this.recorder.hasHistory) return;
    const {
      spec,
      journal: { hold, release, previous },
      request,
    } = this.pool;
    const onlyGoesBack = hold?.undo === "rollback" || request?.kind === "rollback";
    const [from, to] = onlyGoesBack && previous ? [release, previous] : [previous, release];
    const heading = {
      pool: spec.name,
      from: from?.tuple,
      to: to.tuple,
      revision: to.revision,
      result,
      message,
    };
    const history = this.recorder.history(heading, this.env.clock.now());
    await this.history.saveRun({ ...history, checks: this.checks.history() });
  }

  /** The end of a run that drained nothing is no news, unless it failed. */
  async finish(event: "failure" | "completion", message: string): Promise<void> {
    if (this.announced || event === "failure") this.notify(event, message);
    await Promise.all(this.notices);
  }

  private notify(event: Notice["event"], message: string): void {
    const { spec, release } = this.pool.journal;
    this.notices.push(this.env.host.notify({ event, pool: spec.name, revision: release.revision, message }));
  }

  /** Returns when the longest wait will count as a stall. */
  private tellOfStall({ longestWait }: Plan, now: number): number {
    if (!longestWait) return Infinity;
    const { wait, timeout, spentMs } = longestWait;
    const { on, what } = describeWait(wait);
    const key = `${wait.for} ${timeout.subject} ${timeout.progress}`;
    if ((on === "gate" && !isTroubledCheck(wait)) || this.stalledOn === key) return Infinity;
    const stallAfter = Math.min(STALL_AFTER, timeout.ms / 2);
    if (spentMs < stallAfter) return now + stallAfter - spentMs;
    this.stalledOn = key;
    this.notify("stall", `has waited ${formatDuration(spentMs)} for ${what}`);
    return Infinity;
  }

  private print(pass: Pass, now: number): number {
    const {
      phase,
      plan: { longestWait: longest },
    } = pass;
    const gap = Math.max(2 * SECOND, (now - this.recorder.startedAt) / 10);
    const moved = this.recorder.done !== this.line.done;
    const due = phase !== this.line.phase ? now : this.line.at + Math.min(moved ? gap : 3 * gap, 5 * MINUTE);
    if (now < due) return due;
    const { done, total, leftMs, waits, pool } = this.progress(pass);
    const counts = total > 0 ? `${done}/${total} nodes done` : `${this.recorder.added} new nodes up`;
    const named =
      pass.plan.waits.find(isTroubledCheck) ??
      (longest && longest.spentMs > 10 * SECOND ? longest.wait : undefined);
    const what = named ? describeWait(named).what : waits[0]?.what;
    const text = `${pool}: ${phase === "rolling" ? "" : `${phase}, `}${counts}; waiting for ${what}`;
    const left = leftMs === undefined || phase !== "rolling" ? "" : `; about ${formatEstimate(leftMs)} left`;
    if (text !== this.line.text) this.env.host.log(text + left);
    this.line = { at: now, done, phase, text };
    return Infinity;
  }

  private progress({ plan: { goal, inventory, limits, waits }, phase }: Pass): Progress {
    const {
      recorder,
      pool: { spec, journal },
    } = this;
    const { done, startedAt } = recorder;
    const moving = [...recorder.moving.values()];
    const left = inventory.queued.size + moving.filter(({ reason }) => reason).length;
    const width = widthOf(limits);
    const { bootMs, terminateMs = 0, podStopMs = 0 } = journal.timings ?? {};
    const elapsed = (this.rest.since ?? this.env.clock.now()) - startedAt - this.rest.ms;
    const guess =
      bootMs === undefined ? undefined : Math.ceil(left / width) * (bootMs + terminateMs + podStopMs);
    return {
      pool: spec.name,
      revision: goal.release.revision,
      phase,
      startedAt,
      done,
      total: done + left,
      leftMs: left === 0 ? undefined : done >= width ? Math.round((elapsed / done) * left) : guess,
      nodes: moving.map(({ name, steps }) => {
        const [offset, step] = steps.at(-1) ?? [0, "queued"];
        return { name, step, since: startedAt + offset };
      }),
      waits: waits.map(describeWait).sort((a, b) => WAIT_KINDS.indexOf(a.on) - WAIT_KINDS.indexOf(b.on)),
      checks: this.checks.latest(),
    };
  }
}
