// A pool's Lease also carries its run's progress, which so costs no extra request.
import { z } from "zod";
import { PHASES, STEPS, WAIT_KINDS } from "../progress";
import type { Progress } from "../progress";
import { checkHistorySchema, fittingChecks } from "./check-history";
import { decode, fitting, shortened } from "./stored";

export const PROGRESS = "noderoll/progress";
export const PURPOSE = "noderoll/purpose";

/** For each of the lists. An object's annotations hold 256 KiB, and the Lease is written every few seconds. */
const LIST_BYTES = 32_000;
const LONGEST_WAIT = 600;

const text = z.string();
const number = z.number();

const progressSchema: z.ZodType<Progress> = z.object({
  format: z.literal(1),
  pool: text,
  revision: text,
  phase: z.enum(PHASES),
  startedAt: number,
  done: number,
  total: number,
  leftMs: number.optional(),
  nodes: z.array(z.object({ name: text, step: z.enum(STEPS), since: number })),
  waits: z.array(
    z.object({ node: text.optional(), on: z.enum(WAIT_KINDS), what: text, budget: text.optional() }),
  ),
  checks: z.array(checkHistorySchema).optional(),
});

export function leaseName(pool: string): string {
  return `noderoll-${pool}`;
}

export function encodeProgress(progress: Progress): string {
  const waits = progress.waits.map((wait) => ({ ...wait, what: shortened(wait.what, LONGEST_WAIT) }));
  return JSON.stringify({
    format: 1,
    ...progress,
    nodes: fitting(progress.nodes, LIST_BYTES),
    waits: fitting(waits, LIST_BYTES),
    checks: progress.checks && fittingChecks(progress.checks, LIST_BYTES),
  });
}

/** Damage needs no remedy here: the next renewal overwrites it. */
export function decodeProgress(stored: string | undefined): Progress | undefined {
  const decoded = stored === undefined ? undefined : decode(stored, progressSchema);
  return decoded && "value" in decoded ? decoded.value : undefined;
}
