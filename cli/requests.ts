// How a command reaches one pool's rollout.
import { createHost } from "../drivers/host";
import { sendRequest } from "../engine";
import { UserError } from "../engine/domain/errors";
import type { Progress } from "../engine/domain/progress";
import { SECOND } from "../engine/domain/settings";
import { intact, type Pool, type RunStatus, statusOf, statusOnce } from "./follow";
import { runnableSpec, type RunOptions, runStored } from "./stored-run";
import { say } from "./terminal";

/** Long enough for the Lease of a killed run to run out. */
const ANSWER_MS = 45 * SECOND;

/** Sends the request, and waits until a live run has taken it up or has gone. */
export async function ask(
  pool: Pool,
  request: "pause" | "resume" | "abort" | "rollback",
  obeys: (phase?: Progress["phase"]) => boolean,
): Promise<RunStatus> {
  await sendRequest(pool.cluster, pool.pool, request, createHost(undefined).identity, Date.now());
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
  const now = await ask(pool, request, (it) => it === phase);
  if (now.holder) {
    const doing = request === "abort" ? "aborting" : "rolling back";
    say(`pool ${pool.label}: the run of ${now.holder} is ${doing}; \`noderoll status --watch\` follows it`);
    return true;
  }
  if (now.request === request || now.journal?.hold?.undo) {
    await runStored(pool, runnableSpec(pool.pool, now.journal, options), "undo", options);
  }
  confirmUndone(pool, request, await statusOf(pool));
  return false;
}

/** `status` is of after the run. */
export function confirmUndone({ label }: Pool, request: "abort" | "rollback", status: RunStatus): void {
  const hold = intact(status).journal?.hold;
  if (!hold)
    throw new UserError(`pool ${label}: the rollout ended before the request to ${request} reached it`);
  if (hold.undo) throw new UserError(`pool ${label}: the ${request} is unfinished; run it again`);
  const done = request === "abort" ? "aborted" : "rolled back";
  say(
    `pool ${label}: ${done}; revision ${hold.revision} is held until \`noderoll resume\` or another revision`,
  );
}
