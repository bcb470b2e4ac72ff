import type { StoredRecord } from "../objects";
import { UserError } from "../errors";
import { NAMESPACE } from "../marks";

/** Reads one key of a record. Everything that we store is JSON with a `format`. */
export function parseStored<T extends { format: 1 }>(
  record: StoredRecord | undefined,
  key: string,
): T | undefined {
  const text = record?.data[key];
  if (record === undefined || text === undefined) return undefined;
  const where = `key ${key} of noderoll's record ${record.name} in namespace ${NAMESPACE}`;
  let value: { format?: unknown } | null;
  try {
    value = JSON.parse(text) as typeof value;
  } catch {
    throw new UserError(`${where} is not JSON; restore it, or delete that key`);
  }
  if (value?.format === 1) return value as T;
  throw new UserError(
    `${where} has format ${String(value?.format)}, and this noderoll reads 1; upgrade noderoll`,
  );
}
