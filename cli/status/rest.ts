// What `status --check` asks of a pool.
import { plainLine } from "../../engine/domain/words";
import { tupleChanges } from "../../engine/report/plan-text/changes";
import type { PoolStatus } from "./view";

/** `kubelet 1.33.4 -> 1.34.3`: what the stack's file asks for, and the cluster has not been told. */
export function undeployedChange({ tuple, configured }: PoolStatus): string | undefined {
  return configured && (tupleChanges(tuple, configured).join(", ") || "fewer members of its version");
}

export function describeWait({ reason, until }: { reason: string; until?: string }): string {
  return until ? `${reason}, until ${until}` : reason;
}

function obstacle(status: PoolStatus): string | undefined {
  const { state, error, hold, failure, request, queued, revision, loosePods } = status;
  if (error) return `cannot be read: ${error}`;
  if (state === "missing") return "is not in the cluster";
  if (state === "held") return `is held: ${hold?.reason}`;
  if (state === "waiting" && queued?.wait) return `is waiting: ${describeWait(queued.wait)}`;
  if (failure) return `failed in its last run: ${failure}`;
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
