import { UserError } from "../engine/domain/errors";
import { firstFew } from "../engine/domain/words";
import type { Failures } from "./failures";
import { explainedStatusOf, type Pool, resumableStatusOf, statusOf } from "./follow";
import { ask, undo } from "./requests";
import { type ControlOptions, tell, withResults } from "./results";
import type { RunOptions } from "./stored-run";
import { requireNamedPools } from "./targets";
import { confirm, isInteractive, say } from "./terminal";

export interface ResumeOptions extends ControlOptions {
  readonly yes?: boolean;
}

type Test = (pool: Pool) => unknown;

interface Steps {
  readonly read?: typeof statusOf;
  /** Once every pool has had its work. */
  readonly afterwards?: (failures: Failures) => Promise<void>;
}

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
  options: ControlOptions,
  tests: readonly Test[],
  work: (pool: Pool) => Promise<void>,
  { read = statusOf, afterwards }: Steps = {},
): Promise<void> {
  return withResults(options, async (targets, failures) => {
    requireNamedPools(command, options, targets);
    const [first = always, ...others] = options.pool ? [] : tests;
    // A pool that passes the first test does not wait for the others, whose cluster may be slow to answer.
    const pools = await failures.each(targets, async (target) => {
      const pool = { ...target, ...(await read(target)) };
      if (pool.error) failures.add(pool, new UserError(pool.error));
      if (first(pool)) await failures.each([pool], work);
      return pool;
    });
    if (!pools.some(first))
      await failures.each(pools.filter(others.find((test) => pools.some(test)) ?? always), work);
    await afterwards?.(failures);
  });
}

export function pause(options: ControlOptions): Promise<void> {
  return withPools("pause", options, [isLive], async (pool) => {
    // A rollback keeps its phase while it is paused.
    const obeys = (phase?: string): boolean => phase === "paused" || phase === "rolling-back";
    const { holder } = await ask(pool, "pause", options, obeys);
    const effect = holder ? "drains in flight finish" : "no rollout is running, and the next one waits";
    tell(pool, "paused", `paused; ${effect}. \`noderoll resume\` carries on`);
  });
}

async function resumePool(pool: Pool, options: ResumeOptions): Promise<void> {
  const { holder, journal } = await ask(pool, "resume", options, (phase) => phase !== "paused");
  const hold = journal?.hold ? undefined : pool.journal?.hold;
  if (hold) {
    const { revision, reason } = hold;
    const message = `the hold is lifted; the next \`pulumi up\` may roll to ${revision}`;
    return tell(pool, "lifted", message, { hold: { revision, reason } });
  }
  const next = !holder && isUnfinished(pool) ? "; run `pulumi up` to carry on" : "";
  const held = journal?.hold ? `; revision ${journal.hold.revision} is still held` : "";
  tell(pool, "resumed", `resumed${next}${held}`);
}

async function liftHolds(pools: readonly Pool[], options: ResumeOptions, failures: Failures): Promise<void> {
  for (const pool of pools) {
    // As `status` tells it, with the failure that came before a rollback.
    const {
      revision,
      at = 0,
      reason,
    } = (await explainedStatusOf(pool)).journal?.hold ?? pool.journal?.hold ?? {};
    say(
      `pool ${pool.label}: revision ${revision} has been held since ${new Date(at).toISOString()}: ${reason}`,
    );
  }
  const asks = pools.length > 0 && !options.yes && isInteractive();
  const names = firstFew(pools.map(({ label }) => label));
  if (asks && !(await confirm(`Lift the hold on ${names}, so that \`pulumi up\` rolls to it again?`)))
    throw new UserError("no hold was lifted");
  await failures.each(pools, async (pool) => {
    // The answer was about the hold that was shown.
    const now = await resumableStatusOf(pool);
    if (now.journal?.hold?.at !== pool.journal?.hold?.at || now.request !== pool.request)
      throw new UserError("somebody has changed it just now; run this again");
    await resumePool(pool, options);
  });
}

export function resume(options: ResumeOptions): Promise<void> {
  const tests = [isPaused, hasRequest, isHeld];
  const held: Pool[] = [];
  const work = async (pool: Pool): Promise<void> => {
    if (isHeld(pool) && pool.request !== "pause") held.push(pool);
    else if (tests.some((test) => test(pool))) await resumePool(pool, options);
    else if (!pool.error) tell(pool, "unchanged", "neither paused nor held");
  };
  return withPools("resume", options, tests, work, {
    read: resumableStatusOf,
    afterwards: (failures) => liftHolds(held, options, failures),
  });
}

export function abort(options: RunOptions): Promise<void> {
  return withPools("abort", options, [isLive, isUnfinished], async (pool) => {
    if (isLive(pool) || isUnfinished(pool)) await undo(pool, "abort", options);
    else if (!pool.error) tell(pool, "unchanged", "no rollout to abort");
  });
}
