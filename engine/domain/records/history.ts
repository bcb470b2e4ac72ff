import { z } from "zod";
import type { StoredRecord } from "../objects";
import { REASONS, STEPS, WAIT_KINDS } from "../progress";
import type { History } from "../progress";
import { tupleSchema } from "../spec-schema";
import { checkHistorySchema, fittingChecks } from "./check-history";
import { fitting, parseStored, shortened } from "./stored";

// A ConfigMap holds 1 MiB. A large pool fills these lists, so they take half of that, and two thirds with checks.
const NODE_BYTES = 340_000;
const WORKLOAD_BYTES = 150_000;
const BUDGET_BYTES = 20_000;
const CHECK_BYTES = 150_000;
const LONGEST_MESSAGE = 8000;

const text = z.string();
const number = z.number();

export const historySchema: z.ZodType<History> = z.object({
  format: z.literal(1),
  pool: text,
  from: tupleSchema.optional(),
  to: tupleSchema.optional(),
  revision: text,
  startedAt: number,
  durationMs: number,
  result: z.enum(["complete", "partial", "held", "incomplete", "failed", "running"]),
  message: text.optional(),
  peakInstances: number,
  podsEvicted: number,
  podsHandedOver: number.optional(),
  checks: z.array(checkHistorySchema).optional(),
  nodes: z.array(
    z.object({
      name: text,
      zone: text,
      reason: z.enum(REASONS).optional(),
      steps: z.array(z.tuple([number, z.enum(STEPS)])),
      until: number.optional(),
    }),
  ),
  workloads: z.array(
    z.object({
      workload: text,
      replicas: number,
      floor: number,
      budget: text.optional(),
      evicted: number,
      handedOver: number.optional(),
      fewestReady: number,
      ready: z.array(z.tuple([number, number])),
    }),
  ),
  waitedMs: z.partialRecord(z.enum(WAIT_KINDS), number),
  budgetWaitedMs: z.record(text, number),
  omitted: z.object({ nodes: number, workloads: number }).optional(),
});

export function historyRecordName(pool: string): string {
  return `history-${pool}`;
}

/** Rows that do not fit into this share of a ConfigMap are dropped from the end of their list. */
export function fittingHistory(history: History, share = 1): History {
  const nodes = fitting(history.nodes, NODE_BYTES * share);
  const workloads = fitting(history.workloads, WORKLOAD_BYTES * share);
  const budgets = Object.entries(history.budgetWaitedMs).sort(([, a], [, b]) => b - a);
  const omitted = {
    nodes: (history.omitted?.nodes ?? 0) + history.nodes.length - nodes.length,
    workloads: (history.omitted?.workloads ?? 0) + history.workloads.length - workloads.length,
  };
  return {
    ...history,
    message: history.message && shortened(history.message, LONGEST_MESSAGE),
    checks: history.checks && fittingChecks(history.checks, CHECK_BYTES * share),
    nodes,
    workloads,
    budgetWaitedMs: Object.fromEntries(fitting(budgets, BUDGET_BYTES * share)),
    ...(omitted.nodes + omitted.workloads > 0 && { omitted }),
  };
}

export function encodeHistory(history: History): string {
  return JSON.stringify({ format: 1, ...fittingHistory(history) });
}

export function historyIn(record: StoredRecord | undefined): History | undefined {
  return parseStored(record, "history", historySchema, "only the last run's part of the report is lost");
}
