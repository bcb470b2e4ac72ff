// Mistakes that never reach the program, since Pulumi drops or rewrites them as it reads the stack's file.
import { existsSync, readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { parseDocument } from "yaml";
import { parseTyped } from "../drivers/project/stack-files";
import { isMapping } from "../engine/config/forms";
import type { Problem } from "../engine/config/problems";

/** A top-level key's or a pool's value, as the schema reads it. */
export type Meaning = (key: string, value: unknown) => unknown;

interface Change {
  readonly path: readonly (string | number)[];
  readonly typed: string;
  readonly read: string;
  /** The whole value, with this one scalar as it was typed. */
  readonly restored: unknown;
}

/** Every scalar stays text. A file that is kept elsewhere, or that only Pulumi can read, goes unchecked. */
export function readStackFile(stack: string): unknown {
  const file = ["yaml", "yml"].map((extension) => `Pulumi.${stack}.${extension}`).find(existsSync);
  try {
    return file && parseTyped(readFileSync(file, "utf8")).value;
  } catch {
    return undefined;
  }
}

/** A top-level key as it was typed. In a project called noderoll, the prefix may be left out. */
export function typedKey(file: unknown, prefix: string, key: string): unknown {
  const config = isMapping(file) && isMapping(file.config) ? file.config : {};
  return config[prefix + key] ?? config[key];
}

/** False where the value came from somewhere else, such as `--config`. */
function readsAs(typed: string, value: number | boolean): boolean {
  const read = (schema: string): unknown => parseDocument(typed, { schema }).toJS();
  return /^[\w.+-]+$/.test(typed) && (read("yaml-1.1") === value || read("core") === value);
}

function changesIn(typed: unknown, value: unknown): Change[] {
  if (typeof typed === "string" && (typeof value === "number" || typeof value === "boolean")) {
    const read = String(value);
    return typed !== read && readsAs(typed, value) ? [{ path: [], typed, read, restored: typed }] : [];
  }
  const within = (key: string | number, changes: Change[], put: (entry: unknown) => unknown): Change[] =>
    changes.map((change) => ({ ...change, path: [key, ...change.path], restored: put(change.restored) }));
  if (Array.isArray(typed) && Array.isArray(value)) {
    return value.flatMap((entry, index) =>
      within(index, changesIn(typed[index], entry), (restored) => value.with(index, restored)),
    );
  }
  if (!isMapping(typed) || !isMapping(value)) return [];
  return Object.entries(value).flatMap(([key, entry]) =>
    within(key, changesIn(typed[key], entry), (restored) => ({ ...value, [key]: restored })),
  );
}

/** `size: 06` means the same either way. The label `rack: 06` does not, and nor does `size: 010`, which is octal. */
function misreadings(
  at: readonly (string | number)[],
  typed: unknown,
  value: unknown,
  meaning: (value: unknown) => unknown,
): Problem[] {
  return changesIn(typed, value)
    .filter(({ restored }) => !isDeepStrictEqual(meaning(restored), meaning(value)))
    .map(({ path, typed, read }) => ({
      path: [...at, ...path],
      message: `YAML reads ${typed} as ${read}; write ${read}, or put it in quotes`,
    }));
}

/** `written` is what Pulumi handed over, without the prefix. */
export function stackFileProblems(
  file: unknown,
  prefix: string,
  written: Readonly<Record<string, unknown>>,
  meaning: Meaning,
): Problem[] {
  if (!isMapping(file)) return [];
  const outside = Object.keys(file)
    .filter((key) => key.startsWith(prefix))
    .map((key) => ({
      path: [key.slice(prefix.length)],
      message: "stands outside config, where Pulumi ignores it; indent it under config",
    }));
  const misread = Object.entries(written).flatMap(([key, value]) => {
    const typed = typedKey(file, prefix, key);
    const meant = (entry: unknown): unknown => meaning(key, entry);
    if (key !== "pools" || !Array.isArray(value)) return misreadings([key], typed, value, meant);
    const pools: unknown[] = Array.isArray(typed) ? typed : [];
    return value.flatMap((pool, index) => misreadings([key, index], pools[index], pool, meant));
  });
  return [...outside, ...misread];
}
