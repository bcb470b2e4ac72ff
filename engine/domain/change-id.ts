// A change is known by the revisions that it gives a stack's pools, so every run towards them has the same id.
import { contentHash } from "./revision";
import type { VersionTuple } from "./spec";

/** What the program knows of a pool's target before any resource is made. */
export interface ConfiguredPool {
  readonly name: string;
  /** Absent where an Output, or an adopted group's template, decides it. */
  readonly revision?: string;
  readonly tuple?: VersionTuple | "unknown";
}

/**
 * `CONFIG`, or `CONFIG@RUN` where a revision is not known beforehand. Two changes could then have the same
 * `CONFIG`, though only one of them can change a tuple.
 */
export function changeIdOf(pools: readonly ConfiguredPool[], run: string): string {
  const targets = pools.map((pool) => contentHash(pool)).sort();
  const config = contentHash([targets, pools.some(({ tuple }) => tuple === "unknown") ? run : undefined]);
  return pools.every(({ revision }) => revision !== undefined) ? config : `${config}@${run}`;
}

/** A pool's part in a change. */
export interface ChangePart {
  readonly id: string;
  readonly changesTuple: boolean;
}

export function isSameChange(a: ChangePart, b: ChangePart): boolean {
  const configOf = ({ id }: ChangePart): string | undefined => id.split("@")[0];
  return a.id === b.id || (a.changesTuple && b.changesTuple && configOf(a) === configOf(b));
}
