// The readings of `rollout.checks`, as the Lease and the history record hold them.
import { z } from "zod";
import type { CheckHistory } from "../progress";
import { OUTCOMES } from "../readings";
import type { Outcome } from "../readings";
import { shortened } from "./stored";

type Readings = CheckHistory["readings"];

const SEVERITY: Readonly<Record<Outcome, number>> = { skipped: 0, pass: 1, unknown: 2, fail: 3 };
/** In a record that has no room for more. A character takes up to six bytes of JSON. */
const SHORT_TEXT = 80;

export const checkHistorySchema: z.ZodType<CheckHistory> = z.object({
  name: z.string(),
  min: z.number().optional(),
  max: z.number().optional(),
  text: z.string().optional(),
  trouble: z.string().optional(),
  readings: z.array(z.tuple([z.number(), z.enum(OUTCOMES), z.number().nullable()])),
});

/** At most `most`, spread evenly over time: the worst of each stretch, and the latest. */
export function thinned(readings: Readings, most: number): Readings {
  const [first, last] = [readings[0], readings.at(-1)];
  if (!first || !last || readings.length <= most) return readings;
  const stretchMs = (last[0] - first[0] + 1) / (most - 1);
  const worst = new Map<number, Readings[number]>();
  for (const reading of most > 1 ? readings.slice(0, -1) : []) {
    const stretch = Math.floor((reading[0] - first[0]) / stretchMs);
    const known = worst.get(stretch);
    if (!known || SEVERITY[reading[1]] > SEVERITY[known[1]]) worst.set(stretch, reading);
  }
  return [...worst.values(), last];
}

/** Every check stays, with as many readings as fit into its share of the bytes. */
export function fittingChecks(checks: readonly CheckHistory[], bytes: number): CheckHistory[] {
  const fits = (check: CheckHistory): boolean =>
    Buffer.byteLength(JSON.stringify(check)) < bytes / checks.length;
  const short = (text: string | undefined): string | undefined => text && shortened(text, SHORT_TEXT);
  return checks.map((whole) => {
    let check = fits({ ...whole, readings: whole.readings.slice(-1) })
      ? whole
      : { ...whole, text: short(whole.text), trouble: short(whole.trouble) };
    while (!fits(check) && check.readings.length > 1)
      check = { ...check, readings: thinned(check.readings, check.readings.length >> 1) };
    return check;
  });
}
