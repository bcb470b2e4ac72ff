import type { Finding } from "../../domain/findings";
import type { PoolDiff } from "../../domain/pool-diff";
import type { Environment } from "../../ports/environment";
import type { PreflightOptions } from "../../preflight";
import type { Ways } from "../../preflight/ways";

/** A pool that has been checked, and its place in the stack's order. */
export interface Stage {
  readonly env: Environment;
  /** Equal for the pools of one cluster. */
  readonly cluster: unknown;
  readonly diff: PoolDiff;
  /** All that it waits for, directly or not. */
  readonly after: ReadonlySet<Stage>;
  readonly removed: boolean;
  /** Of preflight, as the next two are. */
  readonly options: PreflightOptions;
  readonly findings: readonly Finding[];
  /** Absent where it has no work. */
  readonly ways?: Ways;
  /** It has work to do, and is neither blocked nor held. */
  readonly rolls: boolean;
}

export function sizeAfter({ sizes }: PoolDiff): number {
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** The dry run plays removed pools one after the other, but Pulumi may delete them side by side. */
function areOrdered(a: Stage, b: Stage): boolean {
  return !(a.removed && b.removed) && (a.after.has(b) || b.after.has(a));
}

/** The pools of its cluster that may be draining at the same time, or later. */
export function notBefore(stage: Pick<Stage, "diff">, stages: readonly Stage[]): Stage[] {
  const own = stages.find((it) => it === stage);
  const later = stages.filter((it) => own && it.rolls && it.cluster === own.cluster && it.after.has(own));
  return [...new Set([...besides(stage, stages), ...later])];
}

/** The pools of its cluster that may be draining at the same time. */
export function besides(stage: Pick<Stage, "diff">, stages: readonly Stage[]): Stage[] {
  const own = stages.find((it) => it === stage);
  return stages.filter(
    (it) => own && it !== own && it.rolls && it.cluster === own.cluster && !areOrdered(it, own),
  );
}
