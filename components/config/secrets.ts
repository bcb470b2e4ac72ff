// Only what goes into a machine's template alone can stay a secret. All else reaches the cluster's records,
// its Nodes or a plan, so a secret there is refused.
import type { Problem } from "../../engine/config/problems";

export type Path = readonly PropertyKey[];

/** The one of these keys, such as `bootstrap.script`, that the path is or lies in. */
export function keyHolding(keys: readonly string[], path: Path): string | undefined {
  return keys.find((key) => key.split(".").every((part, index) => part === path[index]));
}

/** How to pass a secret that is refused at this path. `inPlainText` is the way for a value that need not be one. */
export function wayToPass(path: Path, inPlainText: string): string {
  if (path.includes("hooks"))
    return "put the secret in an environment variable, and use that in the hook's command or name it in tokenEnv";
  if (path.includes("checks") && !path.includes("cloudwatch") && !path.includes("query"))
    return "put the secret in an environment variable, and use that in the check's command or name it in tokenEnv";
  if (path.includes("notify")) return "put the URL in an environment variable, and name that in urlEnv";
  return inPlainText;
}

export function secretProblem(path: Path, way: string): Problem {
  return { path, message: `is a Pulumi secret, and noderoll would store or show it in plain text; ${way}` };
}

/** The problem without the value that its message quotes. */
export function withoutValue({ path, message }: Problem): Problem {
  return { path, message: message.replace(/, not .*/s, "").replace(/the number \S+,/, "a number,") };
}

/** No message quotes the value of a key that may be a secret. */
export function withoutSecretValues(problems: readonly Problem[], keys: readonly string[]): Problem[] {
  return problems.map((problem) => (keyHolding(keys, problem.path) ? withoutValue(problem) : problem));
}
