import { isDeepStrictEqual } from "node:util";

/** Whether the two would be the same once stored, where a key whose value is undefined is no key. */
export function isSameJson(a: unknown, b: unknown): boolean {
  const stored = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));
  return isDeepStrictEqual(stored(a), stored(b));
}
