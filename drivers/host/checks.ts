// What this process lacks to run a hook or to send a notification. No answer holds a variable's value.
import type { Host } from "../../engine/ports/environment";
import { commandProblem } from "./programs";

function variableProblem(
  name: string,
  isValid: (value: string) => boolean,
  invalid: string,
): string | undefined {
  const value = process.env[name]?.trim();
  if (!value) return `${name} is ${value === undefined ? "not set" : "empty"}`;
  return isValid(value) ? undefined : `${name} ${invalid}`;
}

export function tokenProblem(variable: string): string | undefined {
  return variableProblem(variable, (token) => !/[\r\n]/.test(token), "holds a line break");
}

export const hostChecks: Required<Pick<Host, "hookProblem" | "notifyProblem">> = {
  hookProblem(hook) {
    if ("command" in hook) return commandProblem(hook.command);
    return hook.tokenEnv && tokenProblem(hook.tokenEnv);
  },
  notifyProblem: ({ urlEnv }) =>
    variableProblem(
      urlEnv,
      (url) => /^https?:$/.test(URL.parse(url)?.protocol ?? ""),
      "holds no http or https URL",
    ),
};
