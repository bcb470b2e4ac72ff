// Which pools a rollback takes back.
import { readHistory } from "../../engine";
import { UserError } from "../../engine/domain/errors";
import { isFailure } from "../../engine/domain/records/journal";
import type { Failures } from "../failures";
import { intact, type Pool, statusOf } from "../follow";
import { tell } from "../results";
import { type NodeStatus, targetStatus } from "../status/view";
import type { Target } from "../targets";
import { isFinished, type PoolRecord, reachedByLastChange } from "./last-change";
import { describeMove, describeUpgrade } from "./text";

export type RecordedPool = Pool & PoolRecord;

async function dateOf({ cluster, pool, journal }: Pool): Promise<number | undefined> {
  const stored = journal?.change?.at ?? journal?.run?.startedAt ?? journal?.hold?.at;
  // A date is not worth failing for.
  return stored ?? (await readHistory(cluster, pool).catch(() => undefined))?.startedAt;
}

function noEarlierRevision({ label }: Target): UserError {
  return new UserError(`pool ${label} has no earlier revision to go back to`);
}

export async function nodesOf(pool: Pool): Promise<readonly NodeStatus[]> {
  await pool.cluster.sync();
  return targetStatus(pool, pool).nodes;
}

async function readPool(target: Target): Promise<RecordedPool | undefined> {
  const pool = { ...target, ...intact(await statusOf(target)) };
  if (pool.journal) return { ...pool, journal: pool.journal, date: await dateOf(pool) };
  // The last change may have been this pool's, so the others' records do not tell.
  if ((await nodesOf(pool)).length > 0)
    throw new UserError(
      `pool ${pool.label} has no journal, so its earlier revision is not known; revert its config instead`,
    );
  return undefined;
}

export function namedPools(targets: readonly Target[], failures: Failures): Promise<RecordedPool[]> {
  return failures.each(targets, async (target) => {
    const pool = await readPool(target);
    if (!pool?.journal.previous) throw noEarlierRevision(target);
    return pool;
  });
}

function ambiguous(pools: readonly RecordedPool[]): UserError {
  const lines = pools
    .filter(({ journal }) => journal.previous)
    .map(
      (it) =>
        `  ${it.label}: ${describeMove(it.journal.previous, it.journal.release)}; ${describeUpgrade(it)}`,
    );
  const heading =
    "the records do not show which pools the last change reached; say which to roll back, with --pool for each:";
  return new UserError([heading, ...lines].join("\n"));
}

async function isBack(pool: RecordedPool): Promise<boolean> {
  const { hold, previous, completed } = pool.journal;
  if (pool.holder || pool.request === "rollback" || !hold || hold.undo || completed !== previous?.revision)
    return false;
  return (await nodesOf(pool)).every(({ revision }) => revision === previous?.revision);
}

/** Those that the last change reached, and that have not gone back yet. */
export async function poolsOfLastChange(
  targets: readonly Target[],
  failures: Failures,
): Promise<RecordedPool[]> {
  const pools = (await failures.each(targets, readPool)).filter((pool) => pool !== undefined);
  const reached = reachedByLastChange(pools);
  if (!reached) throw ambiguous(pools);
  if (failures.any && reached.every(({ journal }) => isFinished(journal)))
    throw new UserError(
      "the last change may be that of a pool that cannot be read; name the pools with --pool",
    );
  // A run records its change only after preflight, and publishes its progress after that.
  const starting = pools.find(
    (pool) => pool.holder && !pool.progress && reached.some((other) => other !== pool),
  );
  if (starting)
    throw new UserError(
      `the run of ${starting.holder} is just starting on pool ${starting.label}; run this again`,
    );

  for (const pool of pools.filter((it) => !reached.includes(it))) {
    const { label, journal } = pool;
    if (journal.hold && isFailure(journal.hold))
      tell(
        pool,
        "unchanged",
        `failed in an earlier change; \`noderoll rollback --pool ${label}\` takes it back`,
      );
  }
  const changed = reached.filter(({ journal }) => journal.previous);
  const [first] = [...reached, ...targets];
  if (first && changed.length === 0) throw noEarlierRevision(first);
  const chosen: RecordedPool[] = [];
  for (const pool of reached) {
    const { previous, release } = pool.journal;
    if (!previous) tell(pool, "unchanged", "stays, as it has no earlier revision");
    else if (await isBack(pool))
      tell(pool, "unchanged", `already rolled back: ${describeMove(release, previous)}`);
    else chosen.push(pool);
  }
  return chosen;
}
