// Everything that noderoll stores in a cluster is JSON with a `format`, and has a limit in bytes.
import type { z } from "zod";
import { UserError } from "../errors";
import { NAMESPACE } from "../marks";
import type { StoredRecord } from "../objects";

export class DamagedRecordError extends UserError {
  /** `isNewer`: nothing is wrong with it, but a later noderoll wrote it. */
  constructor(
    message: string,
    readonly isNewer = false,
  ) {
    super(message);
  }
}

/** The value as it was stored, with any fields that a later release has added; or why it cannot be used. */
export function decode<T>(
  text: string,
  schema: z.ZodType<T>,
): { value: T } | { problem: string; newer?: true } {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return { problem: "is not JSON" };
  }
  const format = (value as { format?: unknown } | null)?.format;
  if (typeof format === "number" && format > 1)
    return { problem: `has format ${format}, and this noderoll reads 1`, newer: true };
  const [issue] = schema.safeParse(value).error?.issues ?? [];
  if (!issue) return { value: value as T };
  return { problem: `is damaged (${[issue.path.join("."), issue.message].filter(Boolean).join(": ")})` };
}

/** Reads one key of a record. `afterwards` says what follows from deleting the key. */
export function parseStored<T>(
  record: StoredRecord | undefined,
  key: string,
  schema: z.ZodType<T>,
  afterwards: string,
): T | undefined {
  const text = record?.data[key];
  if (record === undefined || text === undefined) return undefined;
  const decoded = decode(text, schema);
  if ("value" in decoded) return decoded.value;
  const remove = `kubectl -n ${NAMESPACE} patch configmap ${record.name} --type merge -p '{"data":{"${key}":null}}'`;
  const remedy = decoded.newer
    ? "upgrade noderoll"
    : `restore it, or delete that key with \`${remove}\`; ${afterwards}`;
  throw new DamagedRecordError(
    `key ${key} of noderoll's record ${record.name} in namespace ${NAMESPACE} ${decoded.problem}; ${remedy}`,
    decoded.newer,
  );
}

/** The result, or the error where the record is damaged. */
export function orDamage<T>(read: () => T): T | DamagedRecordError {
  try {
    return read();
  } catch (error) {
    if (error instanceof DamagedRecordError) return error;
    throw error;
  }
}

/** The result, or nothing where the record is damaged. */
export function ifIntact<T>(read: () => T): T | undefined {
  const found = orDamage(read);
  return found instanceof DamagedRecordError ? undefined : found;
}

/** The first items, as many as fit into this many bytes of JSON. */
export function fitting<T>(items: Iterable<T>, bytes: number): T[] {
  const kept: T[] = [];
  for (const item of items) {
    bytes -= Buffer.byteLength(JSON.stringify(item)) + 1;
    if (bytes < 0) break;
    kept.push(item);
  }
  return kept;
}

/** Text from a cluster, a cloud or a hook can be of any length. */
export function shortened(text: string, characters: number): string {
  return text.length > characters ? `${text.slice(0, characters - 3)}...` : text;
}
