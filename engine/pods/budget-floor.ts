import type { Budget } from "../domain/objects";
import { countOf } from "../domain/settings";
import type { Amount } from "../domain/settings";

/** How many of the expected pods the budget keeps. */
export function mustStay({ minAvailable = 0, maxUnavailable }: Budget, expected: number): number {
  if (maxUnavailable === undefined) return countOf(minAvailable as Amount, expected, "up");
  return Math.max(0, expected - countOf(maxUnavailable as Amount, expected, "up"));
}
