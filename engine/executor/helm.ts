// Decides which course a run is on, as requests, time limits and failures come, and how the run ends.
import { UserError } from "../domain/errors";
import type { Decision } from "../planner";
import type { Failure, TimedWait } from "../planner/decision";
import type { Course } from "../planner/world";
import type { Group } from "../ports/cloud";
import type { Hold, Release, Run } from "../domain/records/journal";
import type { Request } from "../domain/records/pool-record";
import { MINUTE } from "../domain/settings";
import { parseVersion } from "../domain/versions";
import { forwardCourse, homeRelease, isOnTrial, stopCourse, undoCourse } from "./courses";
import type { Purpose } from "./lease";
import type { Situation } from "./situation";
import type { Cutoff } from "./time-limit";

/** An abort finishes the drains in flight, unless one of them is what is stuck. */
const ABORT_PATIENCE = MINUTE;

export class Helm {
  journal: Situation["journal"];
  /** What went wrong, first cause first. */
  readonly troubles: string[] = [];
  /** Why the run ends with work left for the next. */
  outOfTime?: string;
  /** Set while winding down with no hold: the release that the groups are left with. */
  private stoppingOn?: Release;
  /** A wind-down that is stuck asks less of itself: first it drops the drains in flight, at last the surge too. */
  private abandonsDrains = false;
  private keepsSurge = false;
  private readonly forward: Course;
  /** By group: the template that we have seen it take, and since when it has had another. */
  private readonly aligned = new Map<string, { template: string; strayedAt?: number }>();

  constructor(
    private readonly situation: Situation,
    private readonly purpose: Purpose,
  ) {
    this.journal = situation.journal;
    this.forward = forwardCourse(situation, purpose);
  }

  get upgrading(): boolean {
    return this.forward.replaces === "all";
  }

  get windingDown(): boolean {
    return this.stoppingOn !== undefined || this.journal.hold?.undo !== undefined;
  }

  course(run: Run, request: Request | undefined, cutoff: Cutoff | undefined): Course {
    const basis = { ...this.situation, journal: { ...this.journal, run } };
    const { hold } = this.journal;
    const undo = hold?.undo && undoCourse(basis, hold);
    const course = this.stoppingOn ? stopCourse(basis, this.stoppingOn) : (undo ?? this.forward);
    if (course.givesBack) {
      const { revision, movesPods, finishesDrains } = course.givesBack;
      const givesBack = {
        revision: this.keepsSurge ? undefined : revision,
        movesPods,
        finishesDrains: finishesDrains && !this.abandonsDrains,
      };
      return { ...course, givesBack };
    }
    if (this.purpose === "retire") return course;
    if (request?.kind === "pause")
      return { ...course, phase: hold?.undo ? course.phase : "paused", admits: "none" };
    return cutoff && !hold?.undo ? { ...course, phase: "finishing", admits: cutoff.admits } : course;
  }

  /** Once a group has taken its template, a change is somebody else's: we stop rather than fight it. */
  withoutAlignedTemplates(course: Course, groups: readonly Group[], now: number, staleMs: number): Course {
    const templates = { ...course.release.templates };
    for (const { id, template: live } of groups) {
      const template = templates[id];
      if (template === undefined) continue;
      if (live.id === template) this.aligned.set(id, { template });
      const seen = this.aligned.get(id);
      if (seen?.template !== template) continue;
      Reflect.deleteProperty(templates, id);
      if (live.id === template || live.revision === course.release.revision || course.givesBack) continue;
      if (now - (seen.strayedAt ??= now) < staleMs) continue;
      this.troubles.push(
        `somebody pointed group ${id} at template ${live.id}, so the target has changed; run it again`,
      );
      this.stoppingOn = { ...course.release, templates: {} };
      return stopCourse({ ...this.situation, journal: this.journal }, this.stoppingOn);
    }
    return { ...course, release: { ...course.release, templates } };
  }

  /** The course's own waits, added to the planner's. */
  waits(course: Course, decision: Decision, request: Request | undefined): readonly TimedWait[] {
    const { waits } = decision.sheet;
    if (course.givesBack?.finishesDrains) {
      const stuck = ({ on, key }: TimedWait): boolean =>
        ["budget", "workload", "hook", "pod"].includes(on) && !key.startsWith("exit ");
      return waits.map((it) =>
        it.limit && stuck(it)
          ? { ...it, limit: { ...it.limit, ms: Math.min(it.limit.ms, ABORT_PATIENCE) } }
          : it,
      );
    }
    if (course.admits !== "none" || request?.kind !== "pause") return waits;
    const limit = { ms: course.spec.settings.pauseTimeoutMs, fix: "" };
    return [
      ...waits,
      { key: "pause", on: "gate", what: `\`noderoll resume\` (paused by ${request.by})`, limit },
    ];
  }

  /** Takes up an abort or a rollback. */
  obey({ kind, by }: Request, now: number): void {
    const { hold, previous } = this.journal;
    if (kind === "abort")
      this.hold(hold?.reason ?? `aborted by ${by}`, hold?.undo === "rollback" ? "stop" : "abort", now);
    else if (previous && this.mayGoBack()) this.hold(`rolled back by ${by}`, "rollback", now);
    else
      throw new UserError(
        previous
          ? "a control plane cannot go back a minor version; restore its etcd snapshot"
          : "it has no earlier revision to go back to",
      );
  }

  /** Returns false when even winding down has failed, and the run can only end. */
  fail({ blame, message }: Failure, proven: boolean, now: number): boolean {
    const { hold, release } = this.journal;
    if (hold?.undo === "abort" && !this.abandonsDrains) return (this.abandonsDrains = true);
    if (hold?.undo === "abort") this.troubles.push(hold.reason);
    if (!this.troubles.includes(message)) this.troubles.push(message);
    if (this.stoppingOn || hold?.undo === "stop") return !this.keepsSurge && (this.keepsSurge = true);
    const onTrial = this.upgrading && isOnTrial(this.journal);
    if (hold?.undo) this.journal = { ...this.journal, hold: { ...hold, undo: "stop" } };
    else if (onTrial && (blame === "canary" || blame === "revision")) {
      const goesBack =
        blame === "canary" || (this.situation.spec.settings.onFailure === "rollback" && this.mayGoBack());
      this.hold(message, goesBack ? "rollback" : "stop", now);
    } else {
      // An autoscaler must not be left to launch from a template that nothing has proven.
      // But where a group's own template is the only record of the target, only a hold may replace it.
      const { size, groups } = this.situation.spec;
      const recorded = size.kind !== "adopted" || groups.every(({ template }) => template !== undefined);
      const home =
        onTrial && !proven && recorded
          ? homeRelease({ ...this.situation, journal: this.journal })
          : undefined;
      this.stoppingOn = home ?? (this.upgrading ? release : this.forward.release);
    }
    return true;
  }

  runOutOfTime(reason: string): void {
    this.outOfTime = reason;
    this.stoppingOn = this.journal.hold?.undo
      ? homeRelease({ ...this.situation, journal: this.journal })
      : this.forward.release;
  }

  private hold(reason: string, undo: Hold["undo"], now: number): void {
    const { release, previous, completed } = this.journal;
    this.stoppingOn = this.outOfTime = undefined;
    this.journal = {
      ...this.journal,
      hold: { revision: release.revision, reason, at: now, undo },
      completed: undo === "rollback" ? previous?.revision : completed,
    };
  }

  /** A newer API server may have written what an older one cannot read. */
  private mayGoBack(): boolean {
    const { spec, release, previous } = this.journal;
    const minor = (it: Release | undefined): number | undefined =>
      parseVersion(it?.tuple?.kubelet ?? "")?.minor;
    return spec.role !== "control-plane" || minor(release) === minor(previous);
  }
}
