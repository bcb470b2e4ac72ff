// What a control prints: lines for people, or one JSON document with the lines on stderr.
import type { Place } from "../engine/domain/place";
import type { VersionTuple } from "../engine/domain/spec";
import { plainJson } from "../engine/domain/words";
import type { Failures } from "./failures";
import { placeLines, placeOf, type Target, type TargetOptions, withTargets } from "./targets";
import { reserveStdout, say } from "./terminal";

export interface ControlOptions extends TargetOptions {
  readonly format?: "text" | "json";
  readonly reason?: string;
}

interface Version {
  readonly revision: string;
  readonly tuple?: VersionTuple;
}

/** One pool in a control's `--json`. Public: add fields, never change one. */
export interface ControlResult extends Place {
  readonly pool: string;
  /** As in `PoolStatus`. */
  readonly label?: string;
  /** `requested`: a live run has taken the work over. `planned`: of a dry run. */
  readonly result:
    | "paused"
    | "resumed"
    | "lifted"
    | "aborted"
    | "rolled-back"
    | "repaired"
    | "requested"
    | "planned"
    | "unchanged";
  readonly message: string;
  /** The hold that was lifted or placed. */
  readonly hold?: { readonly revision: string; readonly reason: string };
  /** Of a rollback's dry run. */
  readonly from?: Version;
  readonly to?: Version;
}

/** Only while a command prints JSON. A later result for a pool replaces an earlier one. */
let results: Map<string, ControlResult> | undefined;

export function tell(
  target: Target,
  result: ControlResult["result"],
  message: string,
  facts: Pick<ControlResult, "hold" | "from" | "to"> = {},
): void {
  const { pool, label } = target;
  results?.set(label, {
    pool,
    ...(label !== pool && { label }),
    ...placeOf(target),
    result,
    message,
    ...facts,
  });
  say(`pool ${label}: ${message}`);
}

/** As `withTargets`. It first says where the pools are, and prints the results even if some pool fails. */
export function withResults(
  options: ControlOptions,
  work: (targets: readonly Target[], failures: Failures) => Promise<void>,
): Promise<void> {
  return withTargets(options, async (targets, failures) => {
    results = options.format === "json" ? new Map() : undefined;
    if (results) reserveStdout();
    placeLines(targets).forEach(say);
    try {
      await work(targets, failures);
    } finally {
      const pools = results && targets.flatMap(({ label }) => results?.get(label) ?? []);
      if (pools) console.log(plainJson({ format: 1, pools }, 2));
    }
  });
}
