// Pulumi tells a program only which top-level keys hold a secret. The stack's file shows where in them it is.
import { isMapping } from "../engine/config/forms";
import type { Problem } from "../engine/config/problems";
import { keyHolding, type Path, secretProblem, wayToPass } from "../components/config/secrets";

export interface Secret {
  readonly path: Path;
  /** False where the file does not have this part, as when it comes from an environment. */
  readonly inFile: boolean;
}

function isCiphertext(typed: unknown): boolean {
  return isMapping(typed) && Object.keys(typed).join() === "secure";
}

/** The parts of a secret key's value that the file does not show in plain text. */
export function secretsIn(value: unknown, typed: unknown, path: Path): Secret[] {
  if (isCiphertext(typed)) return [{ path, inFile: true }];
  if (Array.isArray(value) && Array.isArray(typed))
    return value.flatMap((item, index) => secretsIn(item, typed[index], [...path, index]));
  if (isMapping(value) && isMapping(typed))
    return Object.entries(value).flatMap(([key, entry]) => secretsIn(entry, typed[key], [...path, key]));
  // A secret is always text, or a list or mapping with text in it.
  const isPlain = value === typed || value === null || !["string", "object"].includes(typeof value);
  return isPlain ? [] : [{ path, inFile: false }];
}

/** The one of the cloud's `secretKeys` that the path lies in, and the pool or section that it belongs to. */
export function placeOf(
  path: Path,
  cloud: string | undefined,
  secretKeys: readonly string[],
): { at: Path; key: string } | undefined {
  const depth = path[0] === "pools" && typeof path[1] === "number" ? 2 : Number(path[0] === cloud);
  const key = depth > 0 ? keyHolding(secretKeys, path.slice(depth)) : undefined;
  return key === undefined ? undefined : { at: path.slice(0, depth), key };
}

export function refusalOf({ path, inFile }: Secret): Problem {
  if (inFile)
    return secretProblem(path, wayToPass(path, "set it again with --plaintext in place of --secret"));
  const message =
    "holds a Pulumi secret, and the stack's own file does not show where; set it there with `pulumi config set --path`, or use no secret in this key";
  return { path, message };
}

/** A copy in which the value at each of the keys, such as `bootstrap.script`, is wrapped. */
export function wrappedAt<Value>(
  value: Value,
  keys: readonly string[],
  wrap: (value: unknown) => unknown,
): Value {
  const within = (entry: unknown, [part, ...rest]: readonly string[]): unknown => {
    if (entry === undefined) return undefined;
    if (part === undefined) return wrap(entry);
    return isMapping(entry) ? { ...entry, [part]: within(entry[part], rest) } : entry;
  };
  return [...new Set(keys)].reduce((result, key) => within(result, key.split(".")) as Value, value);
}
