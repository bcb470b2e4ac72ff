// Secret Outputs in a component's arguments. `config/secrets.ts` has the rule.
import * as pulumi from "@pulumi/pulumi";
import { type Problem, refuse } from "../engine/config/problems";
import { keyHolding, type Path, secretProblem, wayToPass } from "./config/secrets";

const UNSECRET = "pass it through pulumi.unsecret() if it may be shown";

/** A copy with each Output and Promise replaced. Resources and other class instances stay as they are. */
function mapInputs<Value>(
  value: Value,
  replace: (input: unknown, path: Path) => unknown,
  path: Path = [],
): Value {
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return replace(value, path) as Value;
  if (Array.isArray(value))
    return value.map((item, index) => mapInputs(item, replace, [...path, index])) as Value;
  const isRecord =
    typeof value === "object" && value && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (!isRecord) return value;
  const entries = Object.entries(value).map(([key, entry]) => [
    key,
    mapInputs(entry, replace, [...path, key]),
  ]);
  return Object.fromEntries(entries) as Value;
}

export function isSecret(input: unknown): Promise<boolean> {
  return pulumi.isSecret(pulumi.output(input));
}

/** The same arguments, whose Outputs fail if they turn out to be secrets, outside of `secretKeys`. Plain stays plain. */
export function refusingSecrets<Args>(
  subject: string,
  args: Args,
  { secretKeys = [], way = UNSECRET }: { secretKeys?: readonly string[]; way?: string } = {},
): Args {
  return mapInputs(args, (input, path) => {
    if (keyHolding(secretKeys, path)) return input;
    // Not in an `apply`, which a preview skips while the value is unknown.
    const checked = isSecret(input).then((secret) => {
      if (secret) throw refuse(subject, [secretProblem(path, way)]);
    });
    return pulumi.all([input, checked]).apply(([value]) => value);
  });
}

/** For arguments that decide which resources there are, or that the pool's record holds. */
export function outputProblems(args: object): Problem[] {
  const problems: Problem[] = [];
  mapInputs(args, (_input, path) => {
    const way = wayToPass(path, "a secret cannot be used here");
    problems.push({ path, message: `must be a plain value, and not an Output; ${way}` });
  });
  return problems;
}

/** Preflight reads a join token by its name, which the pool's record then holds. A name that is a secret stays out. */
export async function mayStoreName(subject: string, key: string, name: unknown): Promise<boolean> {
  if (!(await isSecret(name))) return true;
  await pulumi.log.warn(
    `${subject}: ${key} is a Pulumi secret, so preflight cannot check the join token; it is only a name, and can be plain text`,
  );
  return false;
}

const configValues = new WeakMap<object, unknown>();

/** A secret whose value is at hand, as one of the stack config is. */
export function configSecret(value: unknown): pulumi.Output<unknown> {
  const secret = pulumi.secret(value);
  configValues.set(secret, value);
  return secret;
}

/** Only for computing a revision, which is then known before any resource is made. */
export function withConfigValues<Args>(args: Args): Args {
  return mapInputs(args, (input) => configValues.get(input as object) ?? input);
}

/** Whether the key is a secret or holds one. The SDK exports the function, and leaves it out of its types. */
export function isConfigSecret(key: string): boolean {
  return (pulumi.runtime as unknown as { isConfigSecret(key: string): boolean }).isConfigSecret(key);
}

/** A key of a cloud provider's config, as a secret where it is one. */
export function providerConfig(key: string): pulumi.Input<string> | undefined {
  const value = pulumi.runtime.allConfig()[key];
  return value !== undefined && isConfigSecret(key) ? pulumi.secret(value) : value;
}
