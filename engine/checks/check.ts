import type { Decision, Failure } from "../domain/decisions";

/** The answer of a condition that a rollout must meet before it goes on. */
export type Check =
  | { readonly result: "pass" }
  /** What is waited for meanwhile, and any action that brings it about. */
  | { readonly result: "pending"; readonly decisions: readonly Decision[] }
  | { readonly result: "fail"; readonly failure: Failure };

export const PASS: Check = { result: "pass" };

export function pending(...decisions: Decision[]): Check {
  return { result: "pending", decisions };
}

/** Runs the checks in order, and gives what the first that does not pass has to say. Nothing: they all pass. */
export function unmet(...checks: (() => Check)[]): readonly Decision[] | undefined {
  for (const run of checks) {
    const check = run();
    if (check.result !== "pass") return check.result === "pending" ? check.decisions : [check.failure];
  }
  return undefined;
}
