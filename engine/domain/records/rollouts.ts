// A pool's rollouts, newest first. Only the holder of the pool's Lease writes them.
import { z } from "zod";
import { groupBy } from "../group-by";
import type { StoredRecord } from "../objects";
import { REASONS } from "../progress";
import { tupleSchema } from "../spec-schema";
import { time } from "../time";
import { fitting, parseStored, shortened } from "./stored";

/** Of each of the four classes that `classOf` tells apart. */
const MOST_ROLLOUTS = 20;
const CLASS_BYTES = 150_000;
const MOST_RUNS = 20;
const MOST_FAILURES = 5;
const LONGEST_MESSAGE = 2000;
const LONGEST_NAME = 200;

const text = z.string();

const versionSchema = z.object({
  /** Absent only where the record of an earlier noderoll does not tell. */
  revision: text.optional(),
  tuple: tupleSchema.optional(),
  imageName: text.optional(),
});

const outcomeSchema = z.enum([
  "running",
  // Its run was killed.
  "interrupted",
  "incomplete",
  "partial",
  "complete",
  // A failure that holds nothing.
  "failed",
  "held",
  "aborted",
  "rolled-back",
  "superseded",
]);

const runSchema = z.object({
  by: text.optional(),
  startedAt: time,
  /** Of a run that goes on or was killed: when it last wrote here. */
  endedAt: time,
  outcome: outcomeSchema,
});

const rolloutSchema = z.object({
  /** `revert`: the config went back to the last complete revision. `rollback`: one that could not begin. */
  kind: z.enum(["create", "upgrade", "revert", "rollback", "resize", "repair"]),
  /** It also identifies the rollout. */
  startedAt: time,
  endedAt: time,
  by: text.optional(),
  from: versionSchema.optional(),
  to: versionSchema,
  /** Of a resize: `3`, or `2-10` under an autoscaler. */
  size: z.object({ from: text, to: text }).optional(),
  /** Why nodes left. */
  reasons: z.array(z.enum(REASONS)).readonly(),
  outcome: outcomeSchema,
  /** Why it is not complete. */
  cause: text.optional(),
  /** The first, and the latest. They stay whatever happens afterwards. */
  failures: z.array(z.object({ at: time, message: text })).readonly(),
  /** Its last run left the revision held. */
  held: z.boolean().optional(),
  /** The last abort or rollback that an operator asked for. */
  undone: z
    .object({ kind: z.enum(["abort", "rollback"]), by: text, at: time, reason: text.optional() })
    .optional(),
  /** The revision that the pool turned to before this one was complete. */
  supersededBy: text.optional(),
  runCount: z.number(),
  /** The first, and the latest. */
  runs: z.array(runSchema).readonly(),
});

const rolloutsSchema = z.object({ format: z.literal(1), rollouts: z.array(rolloutSchema) });

export type Rollout = Readonly<z.infer<typeof rolloutSchema>>;
export type RolloutRun = Readonly<z.infer<typeof runSchema>>;
export type RolloutVersion = Readonly<z.infer<typeof versionSchema>>;

export function rolloutsRecordName(pool: string): string {
  return `rollouts-${pool}`;
}

/** It takes the pool to a revision that the whole pool has not just run. */
export function isUpgrade({ kind }: Pick<Rollout, "kind">): boolean {
  return kind === "upgrade" || kind === "create";
}

export function changesRevision(rollout: Pick<Rollout, "kind">): boolean {
  return isUpgrade(rollout) || rollout.kind === "revert";
}

function hasGoneWrong({ failures, held, undone }: Rollout): boolean {
  return failures.length > 0 || held === true || undone !== undefined;
}

/** The upgrades whose revision was held or rolled back, and has not been tried again. */
export function givenUp(rollouts: readonly Rollout[]): Rollout[] {
  const attempts = groupBy(rollouts.filter(isUpgrade), ({ to }) => [to.revision ?? ""]);
  return [...attempts.values()].flatMap(([last]) => (last?.held ? last : []));
}

/** Each class has its own limit, so that repairs push out no upgrade, and successes no failure. */
function classOf(rollout: Rollout): string {
  return `${changesRevision(rollout)} ${hasGoneWrong(rollout)}`;
}

function firstAndLatest<T>(items: readonly T[], most: number): readonly T[] {
  return items.length > most ? [...items.slice(0, 1), ...items.slice(1 - most)] : items;
}

function bounded(rollout: Rollout): Rollout {
  const { by, cause, failures, undone, runs } = rollout;
  const name = (it: string | undefined): string | undefined => it && shortened(it, LONGEST_NAME);
  const words = (it: string): string => shortened(it, LONGEST_MESSAGE);
  return {
    ...rollout,
    by: name(by),
    cause: cause && words(cause),
    failures: firstAndLatest(failures, MOST_FAILURES).map((it) => ({ ...it, message: words(it.message) })),
    undone: undone && { ...undone, by: name(undone.by) ?? "", reason: undone.reason && words(undone.reason) },
    runs: firstAndLatest(runs, MOST_RUNS).map((run) => ({ ...run, by: name(run.by) })),
  };
}

export function encodeRollouts(rollouts: readonly Rollout[]): string {
  const all = rollouts.map(bounded);
  const classes = [...groupBy(all, (rollout) => [classOf(rollout)]).values()];
  const kept = new Set(classes.flatMap((it) => fitting(it.slice(0, MOST_ROLLOUTS), CLASS_BYTES)));
  return JSON.stringify({ format: 1, rollouts: all.filter((rollout) => kept.has(rollout)) });
}

export function rolloutsIn(record: StoredRecord | undefined): Rollout[] {
  return parseStored(record, "rollouts", rolloutsSchema, "the history then begins anew")?.rollouts ?? [];
}
