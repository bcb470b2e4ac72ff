// What keeps a pool from being at rest, in words that `--check`, the table and the log of changes share.
import { isoSecond } from "../../engine/domain/time";
import { plainLine } from "../../engine/domain/words";
import { tupleChanges } from "../../engine/report/plan-text/changes";
import { describeWait } from "../../engine/rings/admission";
import { versionAhead } from "./configured";
import type { PoolStatus } from "./view";

/** `kubelet 1.33.4 -> 1.34.3`: what the stack's file asks for, and the pool has not set out for. */
function undeployedChange({ tuple, configured }: PoolStatus): string | undefined {
  return configured && (tupleChanges(tuple, configured).join(", ") || "fewer members of its version");
}

/** Nothing where the pool is queued for that version, which says the same. */
export function describeUndeployed(status: PoolStatus): string | undefined {
  const { configured, queued } = status;
  if (!configured || !versionAhead(configured, queued?.tuple)) return undefined;
  return `not deployed from the stack's file: ${undeployedChange(status)}`;
}

export function describeQueue({ queued, tuple }: PoolStatus): string | undefined {
  if (!queued) return undefined;
  const change = tupleChanges(tuple, queued.tuple).join(", ") || `revision ${queued.revision}`;
  return queued.wait
    ? `${change} waits: ${describeWait(queued.wait)}`
    : `${change} waits its turn in the stack`;
}

export function describeRequest({ request, requested }: PoolStatus): string | undefined {
  if (!requested) return request && `asked to ${request}`;
  const { by, at, reason } = requested;
  return `asked to ${request} by ${by} at ${isoSecond(at)}${reason ? `: ${reason}` : ""}`;
}

/** The run's message ends with what to do about its hold, and a pool has `failure` only once that is gone. */
export function describeFailure({ failure }: PoolStatus): string | undefined {
  return failure?.replace(/(\n +revision \S+) is held: [^]*/, "$1 is no longer held");
}

function obstacle(status: PoolStatus): string | undefined {
  const { state, error, hold, failure, request, queued, revision, loosePods } = status;
  if (error) return `cannot be read: ${error}`;
  if (state === "missing") return "is not in the cluster";
  if (state === "held") return `is held: ${hold?.reason}`;
  if (state === "waiting" && queued?.wait) return `is waiting: ${describeWait(queued.wait)}`;
  if (state === "paused" && status.requested) return `is paused: ${describeRequest(status)}`;
  if (failure) return `failed in its last run: ${describeFailure(status)}`;
  if (state !== "idle") return `is ${state}`;
  if (request) return `has been asked to ${request}`;
  if (status.configured) return `has a change that is not deployed: ${undeployedChange(status)}`;
  if (!revision) return "has no revision on record";
  return loosePods && "has loose pods";
}

/** Nothing if the pool is at rest on its configured revision. Otherwise one line, which follows the pool's name. */
export function whyNotAtRest(status: PoolStatus): string | undefined {
  const why = obstacle(status);
  return why && plainLine(why);
}
