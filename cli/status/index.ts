import type { StackFile } from "../../drivers/project/stack-files";
import { UserError } from "../../engine/domain/errors";
import { describePool } from "../../engine/domain/place";
import { counted, plainJson, plainLine } from "../../engine/domain/words";
import { durationOf } from "../duration";
import type { Failures } from "../failures";
import { explainedStatusOf } from "../follow";
import { catchSignals, exitCodeAfter } from "../interruption";
import { stackFileOf } from "../stack-file";
import { namedPlace, NO_POOLS, placeOf, type Target, type TargetOptions, withTargets } from "../targets";
import { type LastFrame, wait, watch } from "./live";
import { prometheusText } from "./prometheus";
import { whyNotAtRest } from "./rest";
import { frame } from "./text";
import { type PoolStatus, targetStatus } from "./view";

export interface StatusOptions extends TargetOptions {
  readonly format: "text" | "json" | "prometheus";
  readonly watch?: boolean;
  readonly check?: boolean;
  readonly wait?: boolean;
  readonly timeout?: string;
}

const EXIT_NOT_AT_REST = 2;

function deadlineOf({ timeout, wait }: StatusOptions): number {
  if (timeout === undefined) return Infinity;
  if (!wait) throw new UserError("--timeout needs --wait");
  return Date.now() + durationOf("--timeout", timeout, "1s");
}

/** One line, or nothing if every pool is at rest. */
export function verdictOn({ pools, timedOut }: LastFrame): string | undefined {
  const [first, ...others] = pools.filter(whyNotAtRest);
  if (!first) return undefined;
  const rest = others.length > 0 ? ` (and ${counted(others.length, "more pool")})` : "";
  const pool = describePool(first.label ?? first.pool, first);
  return plainLine(`${timedOut ? "timed out" : "not at rest"}: ${pool} ${whyNotAtRest(first)}${rest}`);
}

/** A broken file must not hide the cluster from whoever is on call. Only a verdict cannot do without it. */
function fileOf({ stack }: StatusOptions, isNeeded: boolean): StackFile | undefined {
  try {
    return stack === undefined ? undefined : stackFileOf(stack);
  } catch (error) {
    if (isNeeded || !(error instanceof UserError)) throw error;
    console.error(plainLine(`warning: the pools are not compared with the stack's file: ${error.message}`));
    return undefined;
  }
}

function synced(targets: readonly Target[], failures: Failures): Promise<Target[]> {
  return failures.each(targets, (target) => target.cluster.sync().then(() => target));
}

/** Metrics are printed whatever fails, so that a monitor sees an unreachable cluster and not an absence. */
function printMetrics(
  options: StatusOptions,
  targets: readonly Target[],
  pools: readonly PoolStatus[],
): void {
  const unread = targets.filter((target) => !pools.some(({ pool, label = pool }) => label === target.label));
  console.log(prometheusText(pools, targets.length > 0 ? unread.map(placeOf) : [namedPlace(options)]));
}

export async function status(options: StatusOptions): Promise<void> {
  const { format } = options;
  const deadline = deadlineOf(options);
  const judges = options.check || options.wait;
  if (format === "prometheus" && (options.watch || options.wait))
    throw new UserError("--format prometheus prints once; leave out --watch and --wait");

  let all: readonly Target[] = [];
  let last: LastFrame = { pools: [] };
  let interruption: AbortSignal | undefined;
  const show = async (found: readonly Target[], failures: Failures): Promise<void> => {
    all = found;
    if (all.length === 0 && (options.watch || judges || format !== "json")) throw new UserError(NO_POOLS);
    const targets = await synced(all, failures);
    if (targets.length === 0 && failures.any) return;
    if (options.watch) last = await watch(targets, options);
    else if (options.wait) last = await wait(targets, options, deadline, (interruption = catchSignals()));
    else {
      const pools = await failures.each(targets, async (it) => targetStatus(it, await explainedStatusOf(it)));
      last = { pools };
      if (format === "json") console.log(plainJson({ format: 1, pools }, 2));
      if (format === "text") console.log(frame(pools, options).join("\n"));
    }
    for (const { pool, label = pool, error } of last.pools)
      if (error) failures.add({ label }, new UserError(error));
  };
  try {
    // The metrics have the verdict too.
    const compares = judges || format === "prometheus";
    const file = fileOf(options, compares);
    await withTargets(options, show, { file, mayBeNew: compares, keepsOthers: options.wait });
  } finally {
    if (format === "prometheus") printMetrics(options, all, last.pools);
  }

  if (interruption?.aborted) return void (process.exitCode = exitCodeAfter(interruption));
  const verdict = judges ? verdictOn(last) : undefined;
  if (verdict === undefined) return;
  console.error(verdict);
  process.exitCode = EXIT_NOT_AT_REST;
}
