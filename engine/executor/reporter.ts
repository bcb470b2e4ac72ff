// Tells people how a run is going. Pulumi repeats every line at the end, so they are few.
import { formatDuration, formatEstimate } from "../report/plan-text";
import type { Decision } from "../planner";
import type { TimedWait } from "../planner/decision";
import type { Course } from "../planner/world";
import type { Environment } from "../ports/environment";
import type { Notice, Progress, Wait } from "../domain/progress";
import type { Journal } from "../domain/records/journal";
import { MINUTE, SECOND } from "../domain/settings";
import type { HeldLease } from "./lease";
import type { Recorder } from "./recorder";

const STALL_AFTER = 5 * MINUTE;
/** The Lease's annotations hold 256 KiB. */
const MOST_PUBLISHED = 200;
/** The waits that say most come first. */
const TELLING: readonly Wait["on"][] = [
  "gate",
  "hook",
  "volume",
  "budget",
  "workload",
  "cloud",
  "balancer",
  "boot",
  "pod",
];

export interface Snapshot {
  readonly course: Course;
  readonly decision: Decision;
  readonly waits: readonly TimedWait[];
  readonly longest?: { readonly wait: TimedWait; readonly ms: number };
  readonly stepped: boolean;
}

export class Reporter {
  private line = { at: -Infinity, done: -1, phase: "rolling", text: "" };
  private published = { phase: "", waits: "" };
  private stalledOn?: string;
  private announced = false;
  /** Time spent at rest in a pause says nothing of the pace. */
  private rest: { ms: number; since?: number } = { ms: 0 };
  private readonly noted = new Set<string>();
  private readonly notices: Promise<void>[] = [];

  constructor(
    private readonly env: Environment,
    private readonly lease: HeldLease,
    private readonly recorder: Recorder,
    private readonly journal: Pick<Journal, "spec" | "timings"> & { release: { revision: string } },
  ) {}

  /** Returns when it next has something to say even if nothing changes. */
  report(snapshot: Snapshot): number {
    const { course, decision, waits, longest, stepped } = snapshot;
    const { phase } = course;
    const now = this.env.clock.now();
    const rests = phase === "paused" && decision.roster.inFlight.length === 0;
    this.rest = { ms: this.rest.ms + now - (this.rest.since ?? now), since: rests ? now : undefined };
    const waitKeys = waits.map(({ key }) => key).join();
    if (stepped || phase !== this.published.phase || waitKeys !== this.published.waits) {
      this.lease.publish(() => this.progress(snapshot), phase !== this.published.phase);
      this.published = { phase, waits: waitKeys };
    }
    for (const note of decision.sheet.notes) {
      if (!this.noted.has(note)) this.env.host.log(`warning: ${course.spec.name}: ${note}`);
      this.noted.add(note);
    }
    const leaving = decision.roster.queued.length + decision.roster.inFlight.length;
    if (leaving > 0 && !this.announced) {
      this.announced = true;
      this.notify("start", `${leaving} of ${decision.roster.members.length} nodes will be drained`);
    }
    const stallAfter = Math.min(STALL_AFTER, (longest?.wait.limit?.ms ?? Infinity) / 2);
    const stalls = longest && longest.wait.on !== "gate" && this.stalledOn !== longest.wait.key;
    if (stalls && longest.ms >= stallAfter) {
      this.stalledOn = longest.wait.key;
      this.notify("stall", `has waited ${formatDuration(longest.ms)} for ${longest.wait.what}`);
    }
    const stallAt = stalls && longest.ms < stallAfter ? now + stallAfter - longest.ms : Infinity;
    return waits.length > 0 ? Math.min(stallAt, this.print(snapshot, now)) : Infinity;
  }

  /** The end of a run that drained nothing is no news, unless it failed. */
  async finish(event: "failure" | "completion", message: string): Promise<void> {
    if (this.announced || event === "failure") this.notify(event, message);
    await Promise.all(this.notices);
  }

  private notify(event: Notice["event"], message: string): void {
    const { spec, release } = this.journal;
    this.notices.push(this.env.host.notify({ event, pool: spec.name, revision: release.revision, message }));
  }

  private print(snapshot: Snapshot, now: number): number {
    const { phase } = snapshot.course;
    const gap = Math.max(2 * SECOND, (now - this.recorder.startedAt) / 10);
    const moved = this.recorder.done !== this.line.done;
    const due = phase !== this.line.phase ? now : this.line.at + Math.min(moved ? gap : 3 * gap, 5 * MINUTE);
    if (now < due) return due;
    const { done, total, leftMs, waits, pool } = this.progress(snapshot);
    const counts = total > 0 ? `${done}/${total} nodes done` : `${this.recorder.added} new nodes up`;
    const { longest } = snapshot;
    const what = longest && longest.ms > 10 * SECOND ? longest.wait.what : waits[0]?.what;
    const text = `${pool}: ${phase === "rolling" ? "" : `${phase}, `}${counts}; waiting for ${what}`;
    const left = leftMs === undefined || phase !== "rolling" ? "" : `; about ${formatEstimate(leftMs)} left`;
    if (text !== this.line.text) this.env.host.log(text + left);
    this.line = { at: now, done, phase, text };
    return Infinity;
  }

  private progress({ course, decision: { roster, limits }, waits }: Snapshot): Progress {
    const { recorder, journal } = this;
    const { done, startedAt } = recorder;
    const moving = [...recorder.moving.values()];
    const left = roster.queued.length + moving.filter(({ reason }) => reason).length;
    const width = Math.max(limits.surge, limits.unavailable);
    const { bootMs, terminateMs = 0, podStopMs = 0 } = journal.timings ?? {};
    const elapsed = (this.rest.since ?? this.env.clock.now()) - startedAt - this.rest.ms;
    const guess =
      bootMs === undefined ? undefined : Math.ceil(left / width) * (bootMs + terminateMs + podStopMs);
    return {
      pool: course.spec.name,
      revision: course.release.revision,
      phase: course.phase,
      startedAt,
      done,
      total: done + left,
      leftMs: left === 0 ? undefined : done >= width ? Math.round((elapsed / done) * left) : guess,
      nodes: moving.slice(0, MOST_PUBLISHED).map(({ name, steps }) => {
        const [offset, step] = steps.at(-1) ?? [0, "queued"];
        return { name, step, since: startedAt + offset };
      }),
      waits: waits
        .toSorted((a, b) => TELLING.indexOf(a.on) - TELLING.indexOf(b.on))
        .slice(0, MOST_PUBLISHED)
        .map(({ node, on, what, budget }) => ({ node, on, what: what.slice(0, 500), budget })),
    };
  }
}
