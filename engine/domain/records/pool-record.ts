// A pool's record has several keys, so that an operator's write and the rollout's never overwrite each other.
import { z } from "zod";
import type { StoredRecord } from "../objects";
import { contentHash, UNKNOWN_REVISION } from "../revision";
import { ringWaitSchema, tupleSchema } from "../spec-schema";
import { declaredRevision, journalSchema } from "./journal";
import type { Journal } from "./journal";
import { decode, parseStored } from "./stored";

const PREFIX = "pool-";

const requestSchema = z.object({
  format: z.literal(1),
  kind: z.enum(["pause", "abort", "rollback"]),
  by: z.string(),
  at: z.number(),
  /** The operator's `--reason`. */
  reason: z.string().optional(),
  /** Set by `pauseAfter`: the pool is done, and those after it wait. */
  after: z.boolean().optional(),
});

/** Voids the hold that was placed at this time. */
const liftSchema = z.object({ format: z.literal(1), holdAt: z.number() });

/** What `pulumi up` has asked of the pool, while the pool has not started on it or may not go on. */
const queuedSchema = z.object({
  format: z.literal(1),
  /** `UNKNOWN_REVISION` where it depends on an Output. */
  revision: z.string(),
  tuple: tupleSchema.optional(),
  since: z.number(),
  /** Absent: it waits only for its turn in its stack. */
  wait: ringWaitSchema.optional(),
});

/** The version of a managed control plane that the pool's stack upgrades. */
const controlPlaneSchema = z.object({ format: z.literal(1), version: z.string(), since: z.number() });

export type ControlPlaneStamp = Readonly<z.infer<typeof controlPlaneSchema>>;
export type Queued = Readonly<z.infer<typeof queuedSchema>>;
export type Request = Readonly<z.infer<typeof requestSchema>>;
export type Lift = Readonly<z.infer<typeof liftSchema>>;

export function poolRecordName(pool: string): string {
  return PREFIX + pool;
}

export function poolOf({ name }: StoredRecord): string | undefined {
  return name.startsWith(PREFIX) ? name.slice(PREFIX.length) : undefined;
}

export function journalIn(record: StoredRecord | undefined): Journal | undefined {
  const ownJournal = journalSchema.refine(({ spec }) => poolRecordName(spec.name) === record?.name, {
    path: ["spec", "name"],
    message: "names another pool",
  });
  const journal = parseStored(
    record,
    "journal",
    ownJournal,
    "`pulumi up` then writes it anew, without any hold",
  );
  if (!journal?.hold) return journal;
  const lift = parseStored(record, "lift", liftSchema, "`noderoll resume` writes it anew");
  if (lift?.holdAt !== journal.hold.at) return journal;
  return { ...journal, hold: undefined, stopped: { displaced: {}, ...journal.stopped, held: true } };
}

export function requestIn(record: StoredRecord | undefined): Request | undefined {
  return parseStored(record, "request", requestSchema, "`noderoll resume` does that too");
}

/** Whether the pool has turned to what was asked, and is not kept from finishing it. */
export function isUnderWay({ revision, tuple, wait }: Queued, { release, completed }: Journal): boolean {
  const hasTurned =
    revision === UNKNOWN_REVISION
      ? contentHash(tuple) === contentHash(release?.tuple)
      : revision === declaredRevision(release);
  return hasTurned && (!wait || completed === release?.revision);
}

/** A damaged one still says that something was asked. `pulumi up` writes it anew. */
export function queuedIn(record: StoredRecord | undefined, journal: Journal | undefined): Queued | undefined {
  const text = record?.data.queued;
  if (text === undefined || !journal) return undefined;
  const decoded = decode(text, queuedSchema);
  if (!("value" in decoded)) return { format: 1, revision: UNKNOWN_REVISION, since: 0 };
  return isUnderWay(decoded.value, journal) ? undefined : decoded.value;
}

export function controlPlaneIn({ data }: StoredRecord): ControlPlaneStamp | undefined {
  const decoded = decode(data["server-version"] ?? "", controlPlaneSchema);
  return "value" in decoded ? decoded.value : undefined;
}
