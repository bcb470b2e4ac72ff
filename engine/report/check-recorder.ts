// Keeps the readings of `rollout.checks`, for `noderoll status` and the report.
import type { CheckHistory } from "../domain/progress";
import type { Judgement } from "../domain/readings";
import { thinned } from "../domain/records/check-history";
import type { RolloutCheck } from "../domain/settings";
import type { Plan } from "../rollout/plan";

const MOST_READINGS = 400;
/** As many as `noderoll status` shows. */
const LATEST_READINGS = 30;
const NEWS: Partial<Record<Judgement["outcome"], string>> = { fail: "is failing", unknown: "is unknown" };

interface Track extends CheckHistory {
  /** Not thinned. */
  readonly latest: CheckHistory["readings"];
}

export class CheckRecorder {
  private readonly tracks: Track[];
  private isRead = false;
  private readonly told = new Set<string>();
  private readonly news: string[] = [];

  constructor(
    checks: readonly RolloutCheck[],
    private readonly startedAt: number,
  ) {
    this.tracks = checks.map(({ name, min, max }) => ({ name, min, max, readings: [], latest: [] }));
  }

  /** Returns whether there is a new reading. */
  observe({ status: { checks }, reads }: Plan): boolean {
    this.isRead ||= reads !== undefined;
    let changed = false;
    for (const [index, track] of this.tracks.entries()) {
      const { last, excused } = checks?.each[index] ?? {};
      if (!last || last.at - this.startedAt === track.latest.at(-1)?.[0]) continue;
      const { outcome, text, value = null } = last;
      const reading = [last.at - this.startedAt, outcome, value] as const;
      const readings = [...track.readings, reading];
      this.tracks[index] = {
        ...track,
        text,
        trouble: NEWS[outcome] && !excused ? text : track.trouble,
        readings: readings.length > MOST_READINGS ? thinned(readings, MOST_READINGS / 2) : readings,
        latest: [...track.latest, reading].slice(-LATEST_READINGS),
      };
      if (!excused) this.tell(track.name, last);
      changed = true;
    }
    return changed;
  }

  /** Lines for the log: the first time that each check fails, and the first that it is unknown. */
  takeNews(): string[] {
    return this.news.splice(0);
  }

  /** Nothing for a run that reads no check. */
  history(): CheckHistory[] | undefined {
    return this.isRead ? this.tracks.map((track) => this.entryOf(track, track.readings)) : undefined;
  }

  latest(): CheckHistory[] | undefined {
    return this.isRead ? this.tracks.map((track) => this.entryOf(track, track.latest)) : undefined;
  }

  private entryOf(
    { name, min, max, text, trouble }: Track,
    readings: CheckHistory["readings"],
  ): CheckHistory {
    return { name, min, max, text, trouble, readings };
  }

  private tell(name: string, { outcome, text }: Judgement): void {
    const news = NEWS[outcome] && `check ${name} ${NEWS[outcome]}`;
    if (!news || this.told.has(news)) return;
    this.told.add(news);
    this.news.push(`${news}: ${text}`);
  }
}
