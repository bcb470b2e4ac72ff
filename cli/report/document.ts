// What a report holds, in its order, and as JSON.
import { isoTime } from "../../engine/domain/time";
import type { RolloutReport } from "../../engine/report/history-reader";
import { rolloutDocument, type Subject } from "../history/view";
import { type Mood, moodOf } from "../history/words";

export type PoolReport = Subject & RolloutReport;

const RANKS: Readonly<Record<Mood, number>> = { bad: 0, warn: 1, good: 2 };

/** Failures come first, then whatever else is not complete, and otherwise the order in which they began. */
export function inOrder(reports: readonly PoolReport[]): PoolReport[] {
  const rank = ({ rollout }: PoolReport): number =>
    rollout.failures.length > 0 && rollout.outcome !== "complete" ? -1 : RANKS[moodOf(rollout)];
  return reports.toSorted((a, b) => rank(a) - rank(b) || a.rollout.startedAt - b.rollout.startedAt);
}

function timelineDocument(timeline: NonNullable<PoolReport["timeline"]>): object {
  const { durationMs, peakInstances, podsEvicted, podsHandedOver, nodes, workloads, checks } = timeline;
  const { waitedMs, budgetWaitedMs, omitted } = timeline;
  const runs = timeline.runs.map((run) => ({ ...run, startedAt: isoTime(run.startedAt) }));
  const figures = { durationMs, peakInstances, podsEvicted, podsHandedOver };
  return { ...figures, runs, nodes, workloads, checks, waitedMs, budgetWaitedMs, omitted };
}

export function reportDocument(reports: readonly PoolReport[]): object {
  return {
    format: 1,
    reports: reports.map(({ rollout, timeline, ...subject }) => ({
      ...subject,
      rollout: rolloutDocument(rollout),
      timeline: timeline && timelineDocument(timeline),
    })),
  };
}
