// The earlier runs of a pool's last upgrade, and of its last other rollout. The latest run has a record of its own.
import { z } from "zod";
import type { StoredRecord } from "../objects";
import type { History } from "../progress";
import { time } from "../time";
import { fittingHistory, historySchema } from "./history";
import { parseStored } from "./stored";

/** Runs that are laid end to end. Its offsets and its duration leave out the time between them. */
export interface Timeline extends History {
  /** The `startedAt` of its rollout. */
  readonly rollout: number;
  readonly runs: readonly {
    readonly startedAt: number;
    readonly offset: number;
    readonly durationMs: number;
  }[];
}

const MOST_RUNS = 100;
/** Of a ConfigMap, for the upgrade and for the other. */
const SHARES = { upgrade: 0.8, other: 0.1 } as const;

export type Slot = keyof typeof SHARES;
export const SLOTS = Object.keys(SHARES) as Slot[];

const timelineSchema: z.ZodType<Timeline> = z.intersection(
  historySchema,
  z.object({
    rollout: time,
    runs: z.array(z.object({ startedAt: time, offset: z.number(), durationMs: z.number() })),
  }),
);

export function timelinesRecordName(pool: string): string {
  return `report-${pool}`;
}

export function encodeTimeline(timeline: Timeline, slot: Slot): string {
  const runs = timeline.runs.slice(-MOST_RUNS);
  // The list of rollouts has the message.
  return JSON.stringify({
    ...fittingHistory({ ...timeline, message: undefined }, SHARES[slot]),
    format: 1,
    runs,
  });
}

export function timelineIn(record: StoredRecord | undefined, slot: Slot): Timeline | undefined {
  return parseStored(record, slot, timelineSchema, "the report then lacks a rollout's earlier runs");
}
