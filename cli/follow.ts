import { leaseName, readHistory, readLiveRun, readRollouts, readStatus, unliftedJournalIn } from "../engine";
import { TransientError, UserError } from "../engine/domain/errors";
import type { History } from "../engine/domain/progress";
import { isFailure } from "../engine/domain/records/journal";
import { poolRecordName, requestIn } from "../engine/domain/records/pool-record";
import { DamagedRecordError, orDamage } from "../engine/domain/records/stored";
import { SECOND } from "../engine/domain/settings";
import { troubledUpgrade } from "../engine/report/rollouts";
import type { Target } from "./targets";

export type RunStatus = Awaited<ReturnType<typeof readStatus>> & {
  /** Why the last run failed. */
  readonly failure?: string;
  /** The last run towards the pool's revision, where no run is live and there may be something to tell of it. */
  readonly last?: History;
  /** Why a record of the pool cannot be read, and the remedy. */
  readonly error?: string;
};

export type Pool = Target & RunStatus;

type Located = Pick<Target, "cluster" | "pool">;

const CLOCK_SLACK_MS = 250;

/** An error that reading again would repeat. */
function damageIn(error: unknown): string {
  if (error instanceof UserError && !(error instanceof TransientError)) return error.message;
  throw error;
}

/** A run takes a request that it cannot read as a pause. */
async function requestTo({ cluster, pool }: Located): Promise<RunStatus["request"]> {
  const record = await cluster.readRecord(poolRecordName(pool));
  const request = orDamage(() => requestIn(record));
  return request instanceof DamagedRecordError ? "pause" : request?.kind;
}

/** Where the pool's record is damaged, the status has `error`, and still tells of a live run and a request. */
export async function statusOf(target: Located): Promise<RunStatus> {
  const { cluster, pool } = target;
  try {
    return await readStatus(cluster, pool, Date.now());
  } catch (error) {
    return {
      error: damageIn(error),
      request: await requestTo(target),
      ...(await readLiveRun(cluster, pool, Date.now())),
    };
  }
}

/** As `statusOf`, but a hold whose lift is damaged counts as standing, since lifting it again is the remedy. */
export async function resumableStatusOf(target: Located): Promise<RunStatus> {
  const status = await statusOf(target);
  if (status.error === undefined || status.request === "pause") return status;
  const record = await target.cluster.readRecord(poolRecordName(target.pool));
  const journal = orDamage(() => unliftedJournalIn(record));
  return journal instanceof DamagedRecordError || !journal?.hold
    ? status
    : { ...status, journal, error: undefined };
}

/** For work that cannot be done without the pool's record. */
export function intact<Status extends RunStatus>(status: Status): Status {
  if (status.error !== undefined) throw new UserError(status.error);
  return status;
}

/** Adds a failure of the pool's upgrade that neither its hold nor its last run tells, as after a repair. */
async function withEarlierFailure({ cluster, pool }: Located, status: RunStatus): Promise<RunStatus> {
  const { journal, failure } = status;
  const { release, completed, hold } = journal ?? {};
  if (!journal || failure !== undefined || completed === release?.revision || (hold && isFailure(hold)))
    return status;
  const upgrade = troubledUpgrade(await readRollouts(cluster, pool, Date.now()));
  const cause = upgrade?.to.revision === release?.revision ? upgrade?.failures.at(-1)?.message : undefined;
  if (cause === undefined || hold?.reason.includes(cause)) return status;
  if (hold)
    return {
      ...status,
      journal: { ...journal, hold: { ...hold, reason: `${cause}; ${hold.reason}`, failed: false } },
    };
  return ["failed", "held", "rolled-back"].includes(upgrade?.outcome ?? "")
    ? { ...status, failure: cause }
    : status;
}

/** The status, the last run's checks, and the cause where it failed short of its revision. A hold has its own reason. */
export async function explainedStatusOf(target: Located): Promise<RunStatus> {
  const status = await statusOf(target);
  const { release, completed, hold, spec } = status.journal ?? {};
  const isShort = !hold && completed !== release?.revision;
  if (status.holder) return status;
  try {
    const last =
      isShort || spec?.settings.checks ? await readHistory(target.cluster, target.pool) : undefined;
    if (!last || last.revision !== release?.revision) return await withEarlierFailure(target, status);
    const failure = isShort && last.result === "failed" ? last.message : undefined;
    return await withEarlierFailure(target, { ...status, last, failure });
  } catch (error) {
    return { ...status, error: damageIn(error) };
  }
}

/** Calls back now, when the pool's Lease changes, and when it runs out. Returns a function that stops it. */
export function onLeaseChange({ cluster, pool }: Target, listener: () => void): () => void {
  let expiry: NodeJS.Timeout | undefined;
  const stop = cluster.watchLease(leaseName(pool), (lease) => {
    clearTimeout(expiry);
    const leftMs = lease?.holder ? lease.renewedAt + lease.durationSeconds * SECOND - Date.now() : -1;
    // A run that was killed sends no event.
    if (leftMs >= 0) expiry = setTimeout(listener, leftMs + CLOCK_SLACK_MS);
    listener();
  });
  return () => {
    clearTimeout(expiry);
    stop();
  };
}

/** The first status that satisfies the condition, or the one at the deadline. */
export async function statusOnce(
  target: Target,
  condition: (status: RunStatus) => boolean,
  timeoutMs: number,
): Promise<RunStatus> {
  let stop: (() => void) | undefined;
  let deadline: NodeJS.Timeout | undefined;
  try {
    return await new Promise<RunStatus>((resolve, reject) => {
      deadline = setTimeout(() => statusOf(target).then(resolve, reject), timeoutMs);
      stop = onLeaseChange(target, () => {
        statusOf(target).then((status) => condition(status) && resolve(status), reject);
      });
    });
  } finally {
    clearTimeout(deadline);
    stop?.();
  }
}
