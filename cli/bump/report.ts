// What a bump did. As JSON it is a public format: only add to it.
import type { Members } from "./project";

export interface PoolReport {
  readonly pool: string;
  /** `unchanged`: there is nothing newer that it may take. `skipped`: nothing was looked for. */
  readonly outcome: "bumped" | "unchanged" | "skipped";
  /** Both as they are written. */
  readonly from: Members;
  readonly to: Members;
  /** What it was bumped to. */
  readonly image?: { readonly name: string; readonly createdAt?: string };
  readonly notes: readonly string[];
  readonly warnings: readonly string[];
}

export interface StackReport {
  readonly stack: string;
  /** Then nothing of the stack has changed. */
  readonly error?: string;
  readonly holdsChecked: boolean;
  readonly warnings: readonly string[];
  readonly pools: readonly PoolReport[];
}

export interface Report {
  readonly format: 1;
  readonly dryRun: boolean;
  readonly changed: boolean;
  /** Those that were written, or would be, from the project's folder. */
  readonly files: readonly string[];
  readonly stacks: readonly StackReport[];
}
