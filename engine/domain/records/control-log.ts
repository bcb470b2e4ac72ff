// Who used which control on a pool, when and why. It is kept in the pool's record, and so goes when the pool does.
// Each entry has a key of its own, so that two operators never overwrite each other.
import { z } from "zod";
import type { KeyChanges } from "../actions";
import type { StoredRecord } from "../objects";
import { contentHash } from "../revision";
import { time } from "../time";
import { decode, fitting, shortened } from "./stored";

const PREFIX = "control-";
const LOG_BYTES = 32_000;
const LONGEST_NAME = 200;
export const LONGEST_REASON = 500;

const controlSchema = z.object({
  format: z.literal(1),
  kind: z.enum(["pause", "resume", "abort", "rollback", "repair"]),
  by: z.string(),
  at: time.min(0),
  /** The operator's `--reason`. */
  reason: z.string().optional(),
  /** The hold that a resume lifted. */
  lifted: z.object({ revision: z.string(), reason: z.string() }).optional(),
});

export type Control = Readonly<z.infer<typeof controlSchema>>;

/** Newest first. An entry that cannot be read has no `control`, and comes last. */
function entriesIn(record: StoredRecord | undefined): { key: string; text: string; control?: Control }[] {
  return Object.entries(record?.data ?? {})
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, text]) => {
      const decoded = decode(text, controlSchema);
      return { key, text, control: "value" in decoded ? decoded.value : undefined };
    })
    .sort((a, b) => (b.control?.at ?? -1) - (a.control?.at ?? -1));
}

/** From the pool's record, oldest first. It leaves out an entry that it cannot read. */
export function controlsIn(record: StoredRecord | undefined): Control[] {
  return entriesIn(record)
    .flatMap(({ control }) => control ?? [])
    .reverse();
}

/** A repair on a schedule must not push out what people did. */
function isRoutine(control: Control | undefined): boolean {
  return !control || (control.kind === "repair" && !control.reason);
}

/** The write that adds the control to the pool's record, and drops the oldest ones that no longer fit. */
export function addControl(record: StoredRecord | undefined, control: Control): KeyChanges {
  const { by, at, reason, lifted } = control;
  const text = JSON.stringify({
    ...control,
    by: shortened(by, LONGEST_NAME),
    reason: reason && shortened(reason, LONGEST_REASON),
    lifted: lifted && { ...lifted, reason: shortened(lifted.reason, LONGEST_REASON) },
  });
  const older = entriesIn(record).sort((a, b) => Number(isRoutine(a.control)) - Number(isRoutine(b.control)));
  const entries = [{ key: `${PREFIX}${Math.round(at)}-${contentHash(text)}`, text }, ...older];
  const kept = fitting(
    entries.map((it) => [it.key, it.text] as const),
    LOG_BYTES,
  );
  return Object.fromEntries([
    ...entries.slice(kept.length).map(({ key }) => [key, null]),
    ...kept.slice(0, 1),
  ]);
}
