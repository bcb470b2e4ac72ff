// The figures of many trials, against the targets.
import { table } from "../tables";
import type { Judgement, Measures } from "./judge";

/** A trial that threw has only an `error`. */
export interface Result {
  readonly seed: number;
  /** Its scenario's kind of change. */
  readonly change?: string;
  readonly judgement?: Judgement;
  /** Why its run did not complete. */
  readonly failure?: string;
  readonly error?: string;
}

export interface Report {
  readonly text: string;
  readonly missed: readonly string[];
}

const MOST_FALSE_BLOCKERS = 0.02;
const MOST_TIME_ERROR = 0.2;
const SEEDS_SHOWN = 8;

type Pair = readonly [number, number];

function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? NaN;
}

function percent(share: number): string {
  return Number.isNaN(share) ? "none" : `${(100 * share).toFixed(1)}%`;
}

function multiple(value: number): string {
  return Number.isNaN(value) ? "none" : `${value.toFixed(2)} times`;
}

function outOf(count: number, total: number): string {
  return `${count} of ${total} (${percent(count / total)})`;
}

function errorsOf(pairs: readonly Pair[]): number[] {
  return pairs.filter(([, actual]) => actual > 0).map(([planned, actual]) => planned / actual - 1);
}

function isOftenOff(pairs: readonly Pair[]): boolean {
  return percentile(errorsOf(pairs).map(Math.abs), 0.9) > MOST_TIME_ERROR;
}

function timesOf(results: readonly Result[]): Pair[] {
  const measures = results.flatMap(({ judgement }) => judgement?.measures ?? []);
  return measures.filter(({ batchEnded }) => !batchEnded).map(({ seconds }) => seconds);
}

/** A plan that says "or less" is wrong only where the run takes longer. */
function againstBound({ seconds: [planned, actual], saysOrLess }: Measures): Pair {
  return [saysOrLess ? Math.min(planned, actual) : planned, actual];
}

function errorRow(name: string, pairs: readonly Pair[]): Record<string, string> {
  const sizes = errorsOf(pairs).map(Math.abs);
  return {
    "The plan's error in": name,
    Samples: `${sizes.length}`,
    Median: percent(percentile(sizes, 0.5)),
    "90th percentile": percent(percentile(sizes, 0.9)),
    "Within 20%": percent(sizes.filter((it) => it <= MOST_TIME_ERROR).length / sizes.length),
    "Median, signed": percent(percentile(errorsOf(pairs), 0.5)),
  };
}

function measureRows(measures: readonly Measures[]): Record<string, string> {
  const fewest = measures.flatMap(({ fewestReady }) => fewestReady);
  const compared = (sign: number): string =>
    outOf(fewest.filter(([planned, actual]) => Math.sign(actual - planned) === sign).length, fewest.length);
  const total = (of: (it: Measures) => number): number => measures.reduce((sum, it) => sum + of(it), 0);
  const growth = measures.map(({ fullest }) => fullest.after / fullest.before).filter(Number.isFinite);
  const pods = total((it) => it.pods);
  return {
    "Workloads whose fewest Ready was as planned": compared(0),
    "Higher than planned": compared(1),
    "Lower than planned": compared(-1),
    "Pods that left a pool that did not shrink": `${outOf(
      total((it) => it.leftPool[1]),
      pods,
    )}; planned ${total((it) => it.leftPool[0])}`,
    "The fullest node over the mean, against before": `median ${multiple(percentile(growth, 0.5))}, 90th percentile ${multiple(percentile(growth, 0.9))}, most ${multiple(percentile(growth, 1))}`,
  };
}

function disagreementRows(results: readonly Result[]): Record<string, string>[] {
  const byKind = new Map<string, { seeds: Set<number>; detail: string }>();
  for (const { seed, judgement, error = "" } of results) {
    const prefix = judgement?.verdict === "green" ? "False green" : "False blocker";
    const found = judgement?.disagreements.map((it) => ({ ...it, kind: `${prefix}: ${it.kind}` }));
    for (const { kind, detail } of found ?? [{ kind: "The trial threw", detail: error }]) {
      const entry = byKind.get(kind) ?? { seeds: new Set(), detail };
      byKind.set(kind, entry);
      entry.seeds.add(seed);
    }
  }
  return [...byKind].map(([kind, { seeds, detail }]) => ({
    Kind: kind,
    Runs: `${seeds.size}`,
    Seeds: [...seeds].slice(0, SEEDS_SHOWN).join(", "),
    "The first": detail.replace(/[\s|]+/g, " ").slice(0, 200),
  }));
}

export function reportOf(title: string, results: readonly Result[]): Report {
  const judgements = results.flatMap(({ judgement }) => judgement ?? []);
  const count = (verdict: Judgement["verdict"], onlyFalse = false): number =>
    judgements.filter((it) => it.verdict === verdict && (!onlyFalse || it.disagreements.length > 0)).length;
  // A plan that foretells a stall stops a reviewer as a blocker does.
  const [stopped, falseBlockers] = [
    count("blocked") + count("stalls"),
    count("blocked", true) + count("stalls", true),
  ];
  const measures = judgements.flatMap((it) => it.measures ?? []);
  const times = timesOf(results);
  const batchTimes = measures.filter(({ batchEnded }) => batchEnded).map(againstBound);
  const changes = [...new Set(results.flatMap(({ change }) => change ?? []))].sort();
  const figures = {
    Plans: `${count("green")} green, ${count("blocked")} blocked, ${count("stalls")} that foretell a stall`,
    "False greens": outOf(count("green", true), count("green")),
    "False blockers, of all runs": outOf(falseBlockers, results.length),
    "False blockers, of those not green": outOf(falseBlockers, stopped),
    ...measureRows(measures),
  };
  const errors = [
    errorRow(
      "The stack's time, all runs",
      measures.map(({ seconds }) => seconds),
    ),
    errorRow("Where no batch work ended by itself", times),
    ...changes.map((change) =>
      errorRow(`Of those, ${change}`, timesOf(results.filter((it) => it.change === change))),
    ),
    errorRow('Where some did, with "or less" taken as a bound', batchTimes),
    errorRow(
      "A workload's downtime",
      measures.flatMap(({ downSeconds }) => downSeconds),
    ),
  ];
  const missed = Object.entries({
    "every trial ends": judgements.length < results.length,
    "no false green": count("green", true) > 0,
    "under 2% false blockers": falseBlockers >= MOST_FALSE_BLOCKERS * results.length,
    "nine times in ten within 20%": isOftenOff(times),
    "the same with batch work": isOftenOff(batchTimes),
  }).flatMap(([target, isMissed]) => (isMissed ? target : []));
  const disagreements = disagreementRows(results);
  const text = [
    table(
      title,
      Object.entries(figures).map(([Measure, Result]) => ({ Measure, Result })),
    ),
    table("Times", errors),
    ...(disagreements.length > 0 ? [table("Disagreements", disagreements)] : []),
    missed.length > 0 ? `Missed: ${missed.join("; ")}.\n` : "Every target is met.\n",
  ];
  return { text: text.join("\n"), missed };
}
