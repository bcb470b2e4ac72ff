import { UserError } from "../engine/domain/errors";
import { type Pool, statusOf } from "./follow";
import { ask, undo } from "./requests";
import type { RunOptions } from "./stored-run";
import { requireNamedPools, type TargetOptions, withTargets } from "./targets";
import { say } from "./terminal";

type Test = (pool: Pool) => unknown;

const isLive: Test = ({ holder }) => holder;
const isUnfinished: Test = ({ journal }) => journal?.run ?? journal?.hold?.undo;
const isPaused: Test = ({ request, progress }) => request === "pause" || progress?.phase === "paused";
const isHeld: Test = ({ journal }) => journal?.hold;
const hasRequest: Test = ({ request }) => request;
const always: Test = () => true;

/**
 * Works on the pools that `--pool` names. With `--stack` alone, on those that pass the first of the tests that
 * any passes: ending one pool's pause must not also lift another's hold.
 */
function withPools(
  command: string,
  options: TargetOptions,
  tests: readonly Test[],
  work: (pool: Pool) => Promise<void>,
): Promise<void> {
  return withTargets(options, async (targets, failures) => {
    requireNamedPools(command, options, targets);
    const [first = always, ...others] = options.pool ? [] : tests;
    // A pool that passes the first test does not wait for the others, whose cluster may be slow to answer.
    const pools = await failures.each(targets, async (target) => {
      const pool = { ...target, ...(await statusOf(target)) };
      if (pool.error) failures.add(pool, new UserError(pool.error));
      if (first(pool)) await failures.each([pool], work);
      return pool;
    });
    if (pools.some(first)) return;
    await failures.each(pools.filter(others.find((test) => pools.some(test)) ?? always), work);
  });
}

export function pause(options: TargetOptions): Promise<void> {
  return withPools("pause", options, [isLive], async (pool) => {
    // A rollback keeps its phase while it is paused.
    const { holder } = await ask(pool, "pause", (phase) => phase === "paused" || phase === "rolling-back");
    const effect = holder ? "drains in flight finish" : "no rollout is running, and the next one waits";
    say(`pool ${pool.label}: paused; ${effect}. \`noderoll resume\` carries on`);
  });
}

export function resume(options: TargetOptions): Promise<void> {
  const tests = [isPaused, hasRequest, isHeld];
  return withPools("resume", options, tests, async (pool) => {
    if (!tests.some((test) => test(pool))) {
      if (!pool.error) say(`pool ${pool.label}: neither paused nor held`);
      return;
    }
    const { holder, journal } = await ask(pool, "resume", (phase) => phase !== "paused");
    const hold = journal?.hold ? undefined : pool.journal?.hold;
    if (hold)
      say(`pool ${pool.label}: the hold is lifted; the next \`pulumi up\` may roll to ${hold.revision}`);
    else
      say(
        `pool ${pool.label}: resumed${!holder && isUnfinished(pool) ? "; run `pulumi up` to carry on" : ""}`,
      );
  });
}

export function abort(options: RunOptions): Promise<void> {
  return withPools("abort", options, [isLive, isUnfinished], async (pool) => {
    if (isLive(pool) || isUnfinished(pool)) await undo(pool, "abort", options);
    else if (!pool.error) say(`pool ${pool.label}: no rollout to abort`);
  });
}
