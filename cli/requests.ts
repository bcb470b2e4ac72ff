// How a command reaches one pool's rollout.
import { localUser } from "../drivers/host/user";
import { sendRequest } from "../engine";
import { UserError } from "../engine/domain/errors";
import type { Progress } from "../engine/domain/progress";
import { SECOND } from "../engine/domain/settings";
import { intact, type Pool, type RunStatus, statusOf, statusOnce } from "./follow";
import { type ControlOptions, tell } from "./results";
import { runnableSpec, type RunOptions, runStored } from "./stored-run";
import type { Target } from "./targets";
import { say } from "./terminal";

/** Long enough for the Lease of a killed run to run out. */
const ANSWER_MS = 45 * SECOND;

/** `kim via runner@host as kubernetes-admin`. */
export async function operatorOf({ cluster }: Target): Promise<string> {
  const user = await cluster.userName?.();
  return user ? `${localUser()} as ${user}` : localUser();
}

export function warnIfUnlogged({ label }: Target, why: string | undefined): void {
  if (why !== undefined) say(`warning: pool ${label}: this is missing from the log of controls: ${why}`);
}

/** Sends the request, and waits until a live run has taken it up or has gone. */
export async function ask(
  pool: Pool,
  request: "pause" | "resume" | "abort" | "rollback",
  { reason }: ControlOptions,
  obeys: (phase?: Progress["phase"]) => boolean,
): Promise<RunStatus> {
  const by = await operatorOf(pool);
  warnIfUnlogged(pool, await sendRequest(pool.cluster, pool.pool, request, by, Date.now(), reason));
  const answered = ({ holder, progress }: RunStatus): boolean => !holder || obeys(progress?.phase);
  const status = await statusOnce(pool, answered, ANSWER_MS);
  if (answered(status)) return status;
  throw new UserError(
    `pool ${pool.label}: the run of ${status.holder} has not answered yet; the request to ${request} stands, and \`noderoll status\` shows it`,
  );
}

/** Leaves the work to a live run, or else does it. Returns whether a live run has it. */
export async function undo(pool: Pool, request: "abort" | "rollback", options: RunOptions): Promise<boolean> {
  // A refusal should come before the request, which would otherwise stay behind.
  if (!pool.holder) runnableSpec(pool.pool, intact(pool).journal, options);
  const phase = request === "abort" ? "stopping" : "rolling-back";
  const now = await ask(pool, request, options, (it) => it === phase);
  if (now.holder) {
    const doing = request === "abort" ? "aborting" : "rolling back";
    tell(pool, "requested", `the run of ${now.holder} is ${doing}; \`noderoll status --watch\` follows it`);
    return true;
  }
  if (now.request === request || now.journal?.hold?.undo) {
    await runStored(pool, runnableSpec(pool.pool, now.journal, options), "undo", options);
  }
  confirmUndone(pool, request, await statusOf(pool));
  return false;
}

/** `status` is of after the run. */
export function confirmUndone(pool: Pool, request: "abort" | "rollback", status: RunStatus): void {
  const { label } = pool;
  const hold = intact(status).journal?.hold;
  if (!hold)
    throw new UserError(`pool ${label}: the rollout ended before the request to ${request} reached it`);
  if (hold.undo) throw new UserError(`pool ${label}: the ${request} is unfinished; run it again`);
  const done = request === "abort" ? "aborted" : "rolled back";
  const { revision, reason } = hold;
  const message = `${done}; revision ${revision} is held until \`noderoll resume\` or another revision`;
  tell(pool, request === "abort" ? "aborted" : "rolled-back", message, { hold: { revision, reason } });
}
