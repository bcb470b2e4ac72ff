import type { CheckHistory } from "../../engine/domain/progress";
import { describeLatest } from "../../engine/domain/readings";
import type { Outcome } from "../../engine/domain/readings";
import { thinned } from "../../engine/domain/records/check-history";
import { columns } from "../../engine/domain/words";

const MOST_READINGS = 30;
const SIGNS: Readonly<Record<Outcome, string>> = { pass: ".", fail: "x", unknown: "?", skipped: "-" };

/** One of `rollout.checks` in `noderoll status --json`. Public: add fields, never change one. */
export interface CheckStatus {
  readonly name: string;
  readonly min?: number;
  readonly max?: number;
  /** Of the latest reading. Absent while it has had none. */
  readonly outcome?: Outcome;
  readonly text?: string;
  /** The words of the latest reading that failed or was unknown. */
  readonly trouble?: string;
  /** Oldest first: a live run's latest, or the worst of each stretch of the last run. */
  readonly readings: readonly { readonly at: string; readonly outcome: Outcome; readonly value?: number }[];
}

/** A run's checks, and when it began. */
export interface RunChecks {
  readonly startedAt: number;
  readonly checks?: readonly CheckHistory[];
}

export function checkStatuses({ startedAt, checks }: RunChecks): CheckStatus[] | undefined {
  return checks?.map(({ name, min, max, text, trouble, readings }) => ({
    name,
    min,
    max,
    outcome: readings.at(-1)?.[1],
    text,
    trouble,
    readings: thinned(readings, MOST_READINGS).map(([offset, outcome, value]) => ({
      at: new Date(startedAt + offset).toISOString(),
      outcome,
      value: value ?? undefined,
    })),
  }));
}

export function checkTable(checks: readonly CheckStatus[], isLive: boolean): string[] {
  if (checks.length === 0) return [];
  const rows = checks.map(({ name, outcome, text, readings }) => [
    name,
    readings.map((it) => SIGNS[it.outcome]).join(""),
    describeLatest(outcome, text),
  ]);
  const heading = [isLive ? "CHECK" : "CHECK (LAST RUN)", "READINGS (. pass, x fail, ? unknown)", "LATEST"];
  return ["", ...columns([heading, ...rows])];
}
