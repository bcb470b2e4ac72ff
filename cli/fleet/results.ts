// What `noderoll fleet up` reports. Its JSON is public: add fields, never change one. Times are ISO 8601.
import { describeEarlier, type TurnOutcome } from "../../engine/domain/progress";
import type { Paint, Style } from "../terminal";
import type { LeftOut, Position } from "./members";
import { earliest, leftOutLines, nextWaitLines, tableLines } from "./text";

export interface PoolResult {
  /** Or `the control plane`, for a managed one that is not on its version. */
  readonly pool: string;
  readonly outcome: TurnOutcome;
  readonly reason?: string;
  /** When its wait ends, where time alone ends it. */
  readonly until?: string;
  /** Only where it is held because its revision failed. */
  readonly failed?: true;
}

export interface Turn {
  /** `busy`: a live update has the stack. `skipped`: it was not run. */
  readonly result: PoolResult["outcome"] | "failed" | "skipped" | "busy";
  readonly reason?: string;
  /** The earliest of its pools'. */
  readonly until?: string;
  readonly pools: readonly PoolResult[];
  readonly warnings?: readonly string[];
}

export interface StackResult extends Position, Turn {}

export interface UpDocument {
  readonly format: 1;
  readonly stacks: readonly StackResult[];
  readonly leftOut: readonly LeftOut[];
  /** When running it again will first get further. */
  readonly nextWaitEnds?: string;
}

const GRAVEST_FIRST = ["held", "waiting", "incomplete", "partial"] as const;

const STYLES: Readonly<Record<Turn["result"], Style>> = {
  complete: "green",
  partial: "yellow",
  incomplete: "yellow",
  waiting: "cyan",
  busy: "cyan",
  skipped: "yellow",
  held: "red",
  failed: "red",
};

/** Of a stack whose `pulumi up` succeeded, which it does for a held pool too. */
export function turnOf(pools: readonly PoolResult[]): Turn {
  const result = GRAVEST_FIRST.find((it) => pools.some(({ outcome }) => outcome === it)) ?? "complete";
  const alike = pools.filter(({ outcome }) => outcome === result);
  const first = result === "complete" ? undefined : (alike.find(({ failed }) => failed) ?? alike[0]);
  return {
    result,
    reason: first && `${describeEarlier(first.pool)}: ${first.reason ?? first.outcome}`,
    until: earliest(pools.map(({ until }) => until)),
    pools,
  };
}

export function upDocument(stacks: readonly StackResult[], leftOut: readonly LeftOut[]): UpDocument {
  return { format: 1, stacks, leftOut, nextWaitEnds: earliest(stacks.map(({ until }) => until)) };
}

export function upExitCode({ stacks }: UpDocument): number {
  return stacks.some(({ result }) => result === "failed") ? 1 : 0;
}

export function upText({ stacks, leftOut, nextWaitEnds }: UpDocument, now: number, paint: Paint): string {
  const rows = stacks.map(({ ring, stack, result, reason = "", warnings = [] }) => ({
    cells: [`${ring}`, stack, result],
    style: STYLES[result],
    remarks: [reason, ...warnings.map((warning) => `warning: ${warning}`)],
  }));
  return [
    ...tableLines(["RING", "STACK", "RESULT", "WHY"], rows, paint),
    ...leftOutLines(leftOut),
    ...nextWaitLines(nextWaitEnds, now),
  ].join("\n");
}
