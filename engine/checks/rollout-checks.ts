// What the readings of `rollout.checks` amount to: streaks, and whether they are recent enough to act on.
import type { Judgement, NodeLists, Reading, Sample } from "../domain/readings";
import { baselineIn, judge, LATE_ANSWER, periodOf } from "../domain/readings";
import type { RolloutCheck } from "../domain/settings";
import type { CheckStatus, ChecksStatus } from "../domain/status";

export const UNREAD: CheckStatus = { passes: 0, failures: 0 };

const IN_USE: NodeLists = { oldNodes: "in-use", newNodes: "in-use" };

/** A list that the check does not name is of no concern to it. */
export function listsFor({ needs = [] }: RolloutCheck, lists: NodeLists): NodeLists {
  return { ...IN_USE, ...Object.fromEntries(needs.map((name) => [name, lists[name]])) };
}

function areInUse({ oldNodes, newNodes }: NodeLists): boolean {
  return oldNodes === "in-use" && newNodes === "in-use";
}

/** A ratio to nodes that serve nothing is infinite, which says no more than NaN does. */
function withoutInfinities(reading: Reading): Reading {
  if (reading.kind !== "values") return reading;
  const values = reading.values.map((it) => (Number.isFinite(it.value) ? it : { ...it, value: NaN }));
  return { ...reading, values };
}

function beginningOf(
  { unwatched }: CheckStatus,
  { at, lists }: Sample,
  { triedAt = Infinity }: ChecksStatus,
): CheckStatus["began"] {
  if (at < triedAt || lists.newNodes === "stood-in") return "before-pods";
  return unwatched ? "between-runs" : "on-revision";
}

function withStreaks(
  check: RolloutCheck,
  state: CheckStatus,
  { outcome, text }: Judgement,
  sample: Sample,
  all: ChecksStatus,
): CheckStatus {
  // An excused reading takes the place of a pass, so that a failure has as long to show as ever.
  switch (state.excused ? "pass" : outcome) {
    case "pass": {
      // A query lags, so a reading just after a move says nothing of it.
      const passes = sample.at >= (all.restingSince ?? Infinity) + check.intervalMs ? state.passes + 1 : 0;
      const lastTrouble = passes < check.failures ? state.lastTrouble : undefined;
      const judged = state.judged || (passes > 0 && all.triedAt !== undefined && areInUse(sample.lists));
      return { ...state, passes, failures: 0, began: undefined, unwatched: undefined, judged, lastTrouble };
    }
    case "fail": {
      const { failures, began = beginningOf(state, sample, all) } = state;
      return { ...state, passes: 0, failures: failures + 1, began, lastTrouble: text };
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
  const { at } = sample;
  const lists = listsFor(check, sample.lists);
  const reading = lists.oldNodes === "idle" ? withoutInfinities(sample.reading) : sample.reading;
  const judgement = judge(check, reading, state.baseline);
  const isFirst = reading.kind === "firing" && !state.baseline && judgement.outcome === "pass";
  const hasNoData = reading.kind === "values" && judgement.outcome === "unknown";
  // Only a real pass ends a failing streak.
  const excused = hasNoData && !areInUse(lists) && state.failures === 0;
  return {
    ...withStreaks(check, { ...state, excused }, judgement, { at, lists, reading }, all),
    last: { at, ...judgement, ...(excused && { text: `${judgement.text}, excused: ${gapIn(lists)}` }) },
    ...(isFirst && { baseline: baselineIn(reading) }),
  };
}

/** Why lists that are not all in use may give no data. */
export function gapIn({ newNodes }: NodeLists): string {
  return newNodes === "in-use" ? "no old node was in service" : "no pod ran on a new node";
}

export function dueAt({ intervalMs }: RolloutCheck, { last }: CheckStatus): number {
  return last ? last.at + intervalMs : -Infinity;
}

/** A reading stands until the next must have come. It outlasts that only where the run could not go on. */
export function standsUntil(check: RolloutCheck, { last }: CheckStatus): number {
  return last ? last.at + periodOf(check) + check.timeoutMs + 2 * LATE_ANSWER : -Infinity;
}

export function isPassing(check: RolloutCheck, state: CheckStatus, now: number): boolean {
  return (state.excused || state.last?.outcome === "pass") && now <= standsUntil(check, state);
}

/** It takes as many passes to trust the moves as it would take failures to reject them. */
export function hasConfirmed(check: RolloutCheck, state: CheckStatus, now: number): boolean {
  return isPassing(check, state, now) && state.passes >= check.failures;
}
