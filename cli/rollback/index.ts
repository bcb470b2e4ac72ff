import { UserError } from "../../engine/domain/errors";
import { MINUTE } from "../../engine/domain/settings";
import { parseVersion } from "../../engine/domain/versions";
import { firstFew } from "../../engine/domain/words";
import type { Failures } from "../failures";
import { intact, statusOf, statusOnce } from "../follow";
import { confirmUndone, undo } from "../requests";
import { tell, withResults } from "../results";
import { Interrupted, type RunOptions } from "../stored-run";
import { requireNamedPools } from "../targets";
import { confirm, isInteractive, say } from "../terminal";
import { namedPools, nodesOf, poolsOfLastChange, type RecordedPool } from "./choice";
import { isFinished } from "./last-change";
import { describeMove, describeUpgrade } from "./text";

export interface RollbackOptions extends RunOptions {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

function isControlPlane({ journal }: RecordedPool): boolean {
  return journal.spec.role === "control-plane";
}

/** The engine refuses this too, but only once the request has been sent. */
async function refuseMinorStep(pool: RecordedPool): Promise<RecordedPool> {
  const { release, previous } = pool.journal;
  const [from, to] = [release, previous].map((it) => parseVersion(it?.tuple?.kubelet ?? "")?.minor);
  if (!isControlPlane(pool) || from === to) return pool;
  throw new UserError("a control plane cannot go back a minor version; restore its etcd snapshot");
}

/** Returns whether a live run has taken the work over. */
async function start(pool: RecordedPool, options: RunOptions): Promise<boolean> {
  // Time has passed, at the question or on other pools.
  const now = intact(await statusOf(pool));
  if (now.journal?.release?.revision !== pool.journal.release?.revision)
    throw new UserError("another run has changed it just now; run this again");
  return undo({ ...pool, ...now }, "rollback", options);
}

async function awaitLiveRun(pool: RecordedPool): Promise<void> {
  let status = await statusOf(pool);
  while (status.holder) status = await statusOnce(pool, ({ holder }) => !holder, MINUTE);
  const { hold } = status.journal ?? {};
  const left =
    hold && !hold.undo ? (await nodesOf(pool)).filter(({ revision }) => revision === hold.revision) : [];
  if (left.length > 0)
    throw new UserError(
      `pool ${pool.label}: the rollback stopped with ${firstFew(left.map(({ name }) => name))} on revision ${hold?.revision}; its \`pulumi up\` says why`,
    );
  confirmUndone(pool, "rollback", status);
}

/** Live runs are all turned round at once. The other pools then go back one at a time, in the order given. */
async function takeBack(
  pools: readonly RecordedPool[],
  options: RunOptions,
  failures: Failures,
): Promise<void> {
  const back = new Set<RecordedPool>();
  let live: RecordedPool[] = [];
  const begin = async (pool: RecordedPool): Promise<void> => {
    if (await start(pool, options)) live.push(pool);
    else back.add(pool);
  };
  const rolling = pools.filter(({ holder }) => holder);
  const resting = pools.filter(({ holder }) => !holder);
  let interrupted = false;
  const attempt = (pool: RecordedPool): Promise<void> =>
    begin(pool).catch((error: unknown) => {
      interrupted ||= error instanceof Interrupted;
      failures.add(pool, error);
    });

  await Promise.all(rolling.map(attempt));
  for (const pool of resting) {
    if (interrupted) return;
    await failures.each(live, (it) => awaitLiveRun(it).then(() => back.add(it)));
    live = [];
    const worker = pools.find((it) => !isControlPlane(it) && it.cluster === pool.cluster && !back.has(it));
    if (isControlPlane(pool) && worker) {
      failures.add(
        pool,
        new UserError(`stays, since pool ${worker.label} would be newer than its control plane`),
      );
    } else await attempt(pool);
  }
}

export function rollback(options: RollbackOptions): Promise<void> {
  return withResults(options, async (targets, failures) => {
    requireNamedPools("rollback", options, targets);
    const chosen = await (options.pool ? namedPools : poolsOfLastChange)(targets, failures);
    // Last first: workers must not end up newer than their control plane.
    const pools = (await failures.each(chosen, refuseMinorStep))
      .toReversed()
      .sort((a, b) => Number(isControlPlane(a)) - Number(isControlPlane(b)));
    for (const pool of pools) {
      const { release, previous } = pool.journal;
      const move = `${describeMove(release, previous)}; ${describeUpgrade(pool)}`;
      const [from, to] = [release, previous].map((it) => it && { revision: it.revision, tuple: it.tuple });
      if (options.dryRun) tell(pool, "planned", `would go back: ${move}`, { from, to });
      else say(`pool ${pool.label}: goes back: ${move}`);
    }
    if (options.dryRun) return;
    const asks = !options.yes && isInteractive() && pools.some(({ journal }) => isFinished(journal));
    if (asks && !(await confirm("This undoes a finished upgrade, and drains its nodes again. Go on?")))
      throw new UserError("nothing was rolled back");
    await takeBack(pools, options, failures);
  });
}
