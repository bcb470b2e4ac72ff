// What the readings of `rollout.checks` amount to: streaks, and whether they are recent enough to act on.
import type { Judgement, Sample } from "../domain/readings";
import { baselineIn, judge, LATE_ANSWER, periodOf } from "../domain/readings";
import type { RolloutCheck } from "../domain/settings";
import type { CheckStatus, ChecksStatus } from "../domain/status";

export const UNREAD: CheckStatus = { passes: 0, failures: 0 };

function withStreaks(
  check: RolloutCheck,
  state: CheckStatus,
  { outcome, text }: Judgement,
  at: number,
  { restingSince = Infinity }: ChecksStatus,
): CheckStatus {
  switch (outcome) {
    case "pass": {
      // A query lags, so a reading just after a move says nothing of it.
      const passes = at >= restingSince + check.intervalMs ? state.passes + 1 : 0;
      const lastTrouble = passes < check.failures ? state.lastTrouble : undefined;
      return { ...state, passes, failures: 0, failingSince: undefined, lastTrouble };
    }
    case "fail": {
      const { failures, failingSince = at } = state;
      return { ...state, passes: 0, failures: failures + 1, failingSince, lastTrouble: text };
    }
    case "unknown":
      return { ...state, lastTrouble: text };
    case "skipped":
      return state;
  }
}

/** Takes in a sample once. The first list of what fires becomes the baseline. */
export function withSample(
  check: RolloutCheck,
  state: CheckStatus,
  sample: Sample | undefined,
  all: ChecksStatus,
): CheckStatus {
  if (!sample || sample.at === state.last?.at) return state;
  const { at, reading } = sample;
  const judgement = judge(check, reading, state.baseline);
  const isFirst = reading.kind === "firing" && !state.baseline && judgement.outcome === "pass";
  return {
    ...withStreaks(check, state, judgement, at, all),
    last: { at, ...judgement },
    ...(isFirst && { baseline: baselineIn(reading) }),
  };
}

export function dueAt({ intervalMs }: RolloutCheck, { last }: CheckStatus): number {
  return last ? last.at + intervalMs : -Infinity;
}

/** A reading stands until the next must have come. It outlasts that only where the run could not go on. */
export function standsUntil(check: RolloutCheck, { last }: CheckStatus): number {
  return last ? last.at + periodOf(check) + check.timeoutMs + 2 * LATE_ANSWER : -Infinity;
}

export function isPassing(check: RolloutCheck, state: CheckStatus, now: number): boolean {
  return state.last?.outcome === "pass" && now <= standsUntil(check, state);
}

/** It takes as many passes to trust the moves as it would take failures to reject them. */
export function hasConfirmed(check: RolloutCheck, state: CheckStatus, now: number): boolean {
  return isPassing(check, state, now) && state.passes >= check.failures;
}
