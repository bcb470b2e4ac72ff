import { createHost } from "../drivers/host";
import { sendRequest } from "../engine";
import { UserError } from "../engine/domain/errors";
import type { Progress } from "../engine/domain/progress";
import { SECOND } from "../engine/domain/settings";
import { type RunStatus, statusOf, statusOnce } from "./follow";
import { runnableSpec, type RunOptions, runStored } from "./stored-run";
import { NO_POOLS, type Target, type TargetOptions, withTargets } from "./targets";
import { say } from "./terminal";

type Request = "pause" | "resume" | "abort" | "rollback";
type Pool = Target & RunStatus;
type Test = (pool: Pool) => unknown;

/** Long enough for the Lease of a killed run to run out. */
const ANSWER_MS = 45 * SECOND;

const isLive: Test = ({ holder }) => holder;
const isUnfinished: Test = ({ journal }) => journal?.run ?? journal?.hold?.undo;
const isPaused: Test = ({ request, progress }) => request === "pause" || progress?.phase === "paused";
const isHeld: Test = ({ journal }) => journal?.hold;
const hasRequest: Test = ({ request }) => request;
const hasPrevious: Test = ({ journal }) => journal?.previous;
const always: Test = () => true;

function namesOf(pools: readonly Target[]): string {
  return pools.map(({ pool }) => pool).join(", ");
}

/**
 * Works on the pools that `--pool` names. With `--stack` alone, on those that pass the first of the tests that
 * any passes: ending one pool's pause must not also lift another's hold.
 */
function withPools(
  request: Request,
  options: TargetOptions,
  tests: readonly Test[],
  work: (pools: readonly Pool[]) => Promise<void>,
): Promise<void> {
  return withTargets(options, async (targets) => {
    if (targets.length === 0) throw new UserError(NO_POOLS);
    if (!options.pool && options.stack === undefined) {
      throw new UserError(`${request} needs --stack NAME, or --pool with one of: ${namesOf(targets)}`);
    }
    const pools = await Promise.all(
      targets.map(async (target) => ({ ...target, ...(await statusOf(target)) })),
    );
    const test = options.pool ? always : (tests.find((it) => pools.some(it)) ?? always);
    await work(pools.filter(test));
  });
}

/** Sends the request, and waits until a live run has taken it up or has gone. */
async function ask(
  pool: Pool,
  request: Request,
  obeys: (phase?: Progress["phase"]) => boolean,
): Promise<RunStatus> {
  await sendRequest(pool.cluster, pool.pool, request, createHost(undefined).identity, Date.now());
  const answered = ({ holder, progress }: RunStatus): boolean => !holder || obeys(progress?.phase);
  const status = await statusOnce(pool, answered, ANSWER_MS);
  if (answered(status)) return status;
  throw new UserError(
    `pool ${pool.pool}: the run of ${status.holder} has not answered yet; the request to ${request} stands, and \`noderoll status\` shows it`,
  );
}

export function pause(options: TargetOptions): Promise<void> {
  return withPools("pause", options, [isLive], async (pools) => {
    for (const pool of pools) {
      // A rollback keeps its phase while it is paused.
      const { holder } = await ask(pool, "pause", (phase) => phase === "paused" || phase === "rolling-back");
      const effect = holder ? "drains in flight finish" : "no rollout is running, and the next one waits";
      say(`pool ${pool.pool}: paused; ${effect}. \`noderoll resume\` carries on`);
    }
  });
}

export function resume(options: TargetOptions): Promise<void> {
  const tests = [isPaused, hasRequest, isHeld];
  return withPools("resume", options, tests, async (pools) => {
    for (const pool of pools) {
      if (!tests.some((test) => test(pool))) {
        say(`pool ${pool.pool}: neither paused nor held`);
        continue;
      }
      const { holder, journal } = await ask(pool, "resume", (phase) => phase !== "paused");
      const hold = journal?.hold ? undefined : pool.journal?.hold;
      if (hold)
        say(`pool ${pool.pool}: the hold is lifted; the next \`pulumi up\` may roll to ${hold.revision}`);
      else
        say(
          `pool ${pool.pool}: resumed${!holder && isUnfinished(pool) ? "; run `pulumi up` to carry on" : ""}`,
        );
    }
  });
}

async function undo(pool: Pool, request: "abort" | "rollback", options: RunOptions): Promise<void> {
  // A refusal should come before the request, which would otherwise stay behind.
  if (!pool.holder) runnableSpec(pool.pool, pool.journal, options);
  const phase = request === "abort" ? "stopping" : "rolling-back";
  const now = await ask(pool, request, (it) => it === phase);
  if (now.holder) {
    const doing = request === "abort" ? "aborting" : "rolling back";
    return say(
      `pool ${pool.pool}: the run of ${now.holder} is ${doing}; \`noderoll status --watch\` follows it`,
    );
  }
  if (now.request === request || now.journal?.hold?.undo) {
    await runStored(pool, runnableSpec(pool.pool, now.journal, options), "undo", options);
  }
  const hold = (await statusOf(pool)).journal?.hold;
  if (!hold)
    throw new UserError(`pool ${pool.pool}: the rollout ended before the request to ${request} reached it`);
  if (hold.undo) throw new UserError(`pool ${pool.pool}: the ${request} is unfinished; run it again`);
  const done = request === "abort" ? "aborted" : "rolled back";
  say(
    `pool ${pool.pool}: ${done}; revision ${hold.revision} is held until \`noderoll resume\` or another revision`,
  );
}

export function abort(options: RunOptions): Promise<void> {
  return withPools("abort", options, [isLive, isUnfinished], async (pools) => {
    // Pools that roll side by side all stop now, not one after the other.
    const results = await Promise.allSettled(
      pools.map(async (pool) => {
        if (isLive(pool) || isUnfinished(pool)) await undo(pool, "abort", options);
        else say(`pool ${pool.pool}: no rollout to abort`);
      }),
    );
    for (const result of results) if (result.status === "rejected") throw result.reason;
  });
}

export function rollback(options: RunOptions): Promise<void> {
  return withPools("rollback", options, [isLive, isUnfinished, hasPrevious], async (pools) => {
    // One pool's previous revision may be minutes old, and another's a year.
    if (!options.pool && pools.length > 1) {
      throw new UserError(`say which pools to roll back, with --pool for each: ${namesOf(pools)}`);
    }
    const first = pools.find((pool) => !hasPrevious(pool));
    if (first) throw new UserError(`pool ${first.pool} has no earlier revision to go back to`);
    // Last first: workers must not end up newer than their control plane.
    for (const pool of pools.toReversed()) await undo(pool, "rollback", options);
  });
}
