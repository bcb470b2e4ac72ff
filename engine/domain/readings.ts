// What a source of `rollout.checks` answers, and how that is judged. The engine knows no source by name.
import { shortened } from "./records/stored";
import { contentHash } from "./revision";
import { MINUTE, SECOND } from "./settings";
import type { RolloutCheck, RolloutSettings } from "./settings";
import { firstFew, plainLine } from "./words";

/** What a reading is about. */
export interface CheckCall {
  readonly pool: string;
  readonly revision: string;
  /** Nodes of the pool that are not on `revision`, and those that are. Both are sorted. */
  readonly oldNodes: readonly string[];
  readonly newNodes: readonly string[];
}

export interface LabelledValue {
  readonly value: number;
  /** Tells it from the reading's other values, such as a series' labels. */
  readonly label?: string;
}

export type Reading =
  /** Each must be within the check's `min` and `max`. None at all is no data. */
  | { readonly kind: "values"; readonly values: readonly LabelledValue[] }
  /** Such as alerts, each in words that stay the same while it fires. Only those not in the baseline count. */
  | {
      readonly kind: "firing";
      readonly firing: readonly string[];
      /** They are only pending, or the rollout itself may cause them: they join a baseline, and never fail a check. */
      readonly excused?: readonly string[];
    }
  /** The source has judged for itself. */
  | { readonly kind: "verdict"; readonly passed: boolean; readonly text?: string }
  | { readonly kind: "unknown"; readonly cause: string }
  /** The operator has chosen to go on without it. */
  | { readonly kind: "skipped" };

type Firing = Extract<Reading, { kind: "firing" }>;

/** `stood-in`: pods have yet to reach the new nodes, so the old ones take their place. `idle`: none is left to come. */
export const NEW_NODES = ["stood-in", "idle", "in-use"] as const;

/** What the lists of a `CheckCall` are worth. */
export interface NodeLists {
  readonly newNodes: (typeof NEW_NODES)[number];
  /** `idle`: they are all drained or gone. */
  readonly oldNodes: "idle" | "in-use";
}

export interface Sample {
  /** When it was asked for, and how the lists stood then. */
  readonly at: number;
  readonly lists: NodeLists;
  readonly reading: Reading;
}

export const OUTCOMES = ["pass", "fail", "unknown", "skipped"] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface Judgement {
  readonly outcome: Outcome;
  /** One line: the values and the limits, what fires, or why nothing is known. */
  readonly text: string;
  /** For a chart: the value that is nearest to a limit or furthest beyond one, or how many new things fire. */
  readonly value?: number;
}

/** What was firing when the rollout began, as short hashes. */
export type Baseline = readonly string[];

/** 13 kB in the journal. A part of a baseline would make old alerts look new, so a longer one is not taken. */
const LARGEST_BASELINE = 1000;
/** How long past its timeout a source may take to say so. */
export const LATE_ANSWER = SECOND;
/** Long enough for a Prometheus to move to another node and replay its log. */
const PATIENCE = 10 * MINUTE;
const LONGEST_TEXT = 400;
const LONGEST_NAME = 120;

/** The longest time from one reading to the next, since they never overlap. */
export function periodOf({ intervalMs, timeoutMs }: RolloutCheck): number {
  return Math.max(intervalMs, timeoutMs);
}

/** How long a run stands still for its checks: the time that the slowest needs to confirm a move, and then some. */
export function checkTimeoutOf({ checks = [] }: RolloutSettings): number {
  return Math.max(0, ...checks.map((it) => PATIENCE + (it.failures + 1) * periodOf(it) + it.timeoutMs));
}

function fingerprint(firing: string): string {
  return contentHash(firing).slice(0, 10);
}

export function baselineOf(firing: readonly string[]): Baseline {
  return [...new Set(firing.map(fingerprint))].sort();
}

export function baselineIn({ firing, excused = [] }: Firing): Baseline {
  return baselineOf([...firing, ...excused]);
}

/** Six digits, unless those would make it equal to a limit that it is not equal to. */
function formatValue(value: number, limits: readonly (number | undefined)[]): string {
  const rounded = Number(value.toPrecision(6));
  return String(limits.includes(rounded) ? value : rounded);
}

export function limitsText({ min, max }: Pick<RolloutCheck, "min" | "max">): string {
  const limits = [min === undefined ? "" : `min ${min}`, max === undefined ? "" : `max ${max}`];
  return limits.filter(Boolean).join(", ");
}

/** A value beyond a limit fails the reading even if another is NaN: an idle series must not hide a broken one. */
function judgeValues(check: RolloutCheck, values: readonly LabelledValue[]): Judgement {
  const { min = -Infinity, max = Infinity } = check;
  const excess = ({ value }: LabelledValue): number =>
    Math.max(value === min ? 0 : min - value, value === max ? 0 : value - max);
  const listed = (some: readonly LabelledValue[]): string =>
    firstFew(
      some.map(({ value, label }) => {
        const number = formatValue(value, [min, max]);
        return label ? `${number} for ${shortened(label, LONGEST_NAME)}` : number;
      }),
    );
  const numbers = values.filter(({ value }) => !Number.isNaN(value)).sort((a, b) => excess(b) - excess(a));
  const [worst] = numbers;
  const beyond = numbers.filter(({ value }) => value < min || value > max);
  if (!worst || (beyond.length === 0 && numbers.length < values.length)) {
    const missing = values.filter(({ value }) => Number.isNaN(value));
    return { outcome: "unknown", text: missing.length === 0 ? "no data" : listed(missing) };
  }
  const limits = limitsText(check);
  return {
    outcome: beyond.length > 0 ? "fail" : "pass",
    text: `${listed(beyond.length > 0 ? beyond : [worst])}${limits && ` (${limits})`}`,
    // JSON has no infinity.
    ...(Number.isFinite(worst.value) && { value: worst.value }),
  };
}

function judgeFiring(reading: Firing, baseline: Baseline | undefined): Judgement {
  const known = new Set(baseline ?? baselineIn(reading));
  const all = [...new Set(reading.firing)].sort();
  if (!baseline && known.size > LARGEST_BASELINE) {
    const text = `${known.size} are firing, and a baseline holds ${LARGEST_BASELINE}; narrow the check`;
    return { outcome: "unknown", text };
  }
  const added = all.filter((it) => !known.has(fingerprint(it))).map((it) => shortened(it, LONGEST_NAME));
  if (added.length > 0)
    return { outcome: "fail", text: `newly firing: ${firstFew(added)}`, value: added.length };
  const text = all.length === 0 ? "nothing firing" : `nothing new, ${all.length} firing from before`;
  return { outcome: "pass", text, value: 0 };
}

function judgeAny(check: RolloutCheck, reading: Reading, baseline: Baseline | undefined): Judgement {
  switch (reading.kind) {
    case "values":
      return judgeValues(check, reading.values);
    case "firing":
      return judgeFiring(reading, baseline);
    case "verdict":
      return reading.passed
        ? { outcome: "pass", text: reading.text ?? "passed" }
        : { outcome: "fail", text: reading.text ?? "failed" };
    case "unknown":
      return { outcome: "unknown", text: reading.cause };
    case "skipped":
      return { outcome: "skipped", text: "skipped" };
  }
}

/** Without a baseline, what fires now is the baseline. */
export function judge(check: RolloutCheck, reading: Reading, baseline?: Baseline): Judgement {
  const judgement = judgeAny(check, reading, baseline);
  return { ...judgement, text: shortened(plainLine(judgement.text), LONGEST_TEXT) };
}

/** `fail: 0.3 (max 0.01)`. A text such as `passed` adds nothing. */
export function describeLatest(outcome: Outcome | undefined, text = ""): string {
  if (!outcome) return "not read";
  return ["", outcome, `${outcome}ed`].includes(text) ? outcome : `${outcome}: ${text}`;
}
