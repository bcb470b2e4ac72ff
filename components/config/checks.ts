// `rollout.checks`, as people write it. Each source brings its own keys.
import type { z } from "zod";
import { type CheckSource, SOURCES, type Sources } from "../../drivers/checks";
import {
  count,
  duration,
  expected,
  form,
  isMapping,
  listOf,
  Refusal,
  section,
  text,
  withRules,
} from "../../engine/config/forms";
import { type Problem, quote } from "../../engine/config/problems";
import { LONGEST_CHECK_NAME, MOST_CHECKS, type RolloutCheck } from "../../engine/domain/settings";

const MOST_FAILURES = 100;
/** The pool's record holds them. */
const LARGEST_CHECKS_KB = 64;

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

function readLimit(value: unknown): number | Refusal {
  const typed = typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
  if (NUMBER.test(typed) && Number.isFinite(Number(typed))) return Number(typed);
  const percent = typed.replace(/\s*%$/, "");
  if (percent === typed || !NUMBER.test(percent)) return expected("a number, such as 0.01", value);
  // Either guess could be 100 times too lax.
  const ratio = Number((Number(percent) / 100).toPrecision(12));
  return new Refusal(
    `is a percentage; write ${ratio} if the query gives a ratio, or ${percent} if it gives percent`,
  );
}

const limit = form<number, number | string>({ form: "number", type: ["number", "string"] }, readLimit);

const sourceKeys = Object.fromEntries(
  [...SOURCES].map(([kind, { schema, description }]) => [kind, schema.optional().describe(description)]),
) as { [Kind in keyof Sources]: z.ZodOptional<Sources[Kind]["schema"]> };

const keys = section({
  name: text({
    pattern: new RegExp(`^\\w[\\w.-]{0,${LONGEST_CHECK_NAME - 1}}$`),
    is: `at most ${LONGEST_CHECK_NAME} letters, digits, dots, hyphens and underscores`,
  }).describe("Names it in messages, `status` and the report."),
  ...sourceKeys,
  min: limit.optional().describe("A value below this fails. A query needs `min`, `max` or both."),
  max: limit.optional().describe("A value above this fails."),
  interval: duration({ atLeast: "100ms" }).prefault("30s").describe("From one reading to the next."),
  failures: count(1, MOST_FAILURES)
    .default(3)
    .describe("This many failing readings in a row fail the check, and as many passes confirm a move."),
  timeout: duration({ atLeast: "100ms" }).prefault("30s").describe("A reading that takes longer is unknown."),
});

function sourcesIn(check: Record<string, unknown>): [string, CheckSource<unknown>][] {
  return [...SOURCES].filter(([kind]) => check[kind] !== undefined);
}

function checkProblems(written: unknown): Problem[] {
  if (!isMapping(written)) return [];
  const given = sourcesIn(written);
  const [first, second] = given;
  if (!first) return [{ path: [], message: `needs a source: one of ${[...SOURCES.keys()].join(", ")}` }];
  if (second)
    return [
      {
        path: [],
        message: `has ${given.map(([kind]) => kind).join(" and ")}; give each source a check of its own`,
      },
    ];
  const [kind, { givesValues }] = first;
  const limits = ["min", "max"].filter((key) => written[key] !== undefined);
  if (!givesValues)
    return limits.map((key) => ({ path: [key], message: `does not go with ${kind}, which gives no values` }));
  if (limits.length === 0) return [{ path: [], message: `needs min, max or both, beside ${kind}` }];
  const [min, max] = [readLimit(written.min), readLimit(written.max)];
  const isCrossed = typeof min === "number" && typeof max === "number" && min > max;
  return isCrossed ? [{ path: ["min"], message: `is above max, ${max}, so no value could pass` }] : [];
}

const check = withRules(keys, checkProblems).transform(
  ({ name, min, max, interval, failures, timeout, ...sources }): RolloutCheck => {
    const [[kind, source]] = sourcesIn(sources) as [[keyof Sources, CheckSource<unknown>]];
    const needs = source.needs?.(sources[kind]) ?? [];
    return {
      name,
      source: { kind, config: sources[kind] },
      ...(min !== undefined && { min }),
      ...(max !== undefined && { max }),
      intervalMs: interval,
      failures,
      timeoutMs: timeout,
      ...(needs.length > 0 && { needs }),
    };
  },
);

function repeatedNames(written: unknown): Problem[] {
  const entries: unknown[] = Array.isArray(written) ? written.slice(0, MOST_CHECKS) : [];
  const names = entries.map((it) => (isMapping(it) ? String(it.name ?? "").trim() : ""));
  return names.flatMap((name, index) =>
    name && names.indexOf(name) < index
      ? { path: [index, "name"], message: `${quote(name)} is listed twice` }
      : [],
  );
}

export const checkList = withRules(
  listOf(check, { max: MOST_CHECKS }).refine(
    (checks) => Buffer.byteLength(JSON.stringify(checks)) <= LARGEST_CHECKS_KB * 1000,
    `is larger than ${LARGEST_CHECKS_KB} kB; move long commands into scripts, and long queries into recording rules`,
  ),
  repeatedNames,
);

/** One entry of `rollout.checks`. */
export type CheckArgs = z.input<typeof keys>;
