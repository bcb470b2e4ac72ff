// What a run's status means for the pool's history.
import type { Summary } from "../domain/progress";
import { isFailure } from "../domain/records/journal";
import type { Request } from "../domain/records/pool-record";
import type { Rollout } from "../domain/records/rollouts";
import type { PoolSize } from "../domain/spec";
import type { Status } from "../domain/status";
import type { ResolvedPool } from "../observe/pool";
import { holdOf } from "../rollout/phase";
import type { Recorder } from "./recorder";
import { heldOutcome, routineKind, versionOf } from "./rollouts";
import type { RunEntry } from "./rollouts";

export interface RunState {
  readonly status: Status;
  /** The last abort or rollback that the run has seen. */
  readonly request?: Request;
  /** Once the run is over. */
  readonly summary?: Summary;
}

function sizeText(size: PoolSize): string {
  return size.kind === "fixed"
    ? `${size.size}`
    : size.kind === "range"
      ? `${size.min}-${size.max}`
      : size.kind;
}

function resizeOf({ stored, spec }: ResolvedPool): Rollout["size"] {
  const [from, to] = [sizeText((stored?.spec ?? spec).size), sizeText(spec.size)];
  return from === to ? undefined : { from, to };
}

/** The upgrade that an earlier ring has stopped, if this run does no more than give its surge back. */
function tidiedBy(pool: ResolvedPool, { reasons }: Recorder, last: Rollout | undefined): Rollout | undefined {
  const { spec, stored } = pool;
  if (last?.kind !== "upgrade" || !["incomplete", "interrupted"].includes(last.outcome)) return undefined;
  const isStopped = spec.keepsRevision && stored?.run?.revision === last.to.revision;
  return isStopped && !resizeOf(pool) && [...reasons].every((it) => it === "surplus") ? last : undefined;
}

/** Nothing for a run that has found nothing to do. `last` is the pool's latest rollout. */
function kindOf(
  pool: ResolvedPool,
  { status }: RunState,
  recorder: Recorder,
  last: Rollout | undefined,
): Rollout["kind"] | undefined {
  const { stored, journal, request } = pool;
  const { revision } = journal.release;
  const isProven = journal.completed === revision && status.completed === revision;
  if (!isProven && (status.run.upgrades || holdOf(status.phase)))
    return journal.previous || journal.completed || recorder.reasons.has("outdated") ? "upgrade" : "create";
  if (request?.kind === "rollback") return "rollback";
  const hasTurned = stored?.release !== undefined && stored.release.revision !== revision;
  const isOpen = last?.to.revision === revision && !["complete", "partial"].includes(last.outcome);
  if (status.run.upgrades && (hasTurned || (isOpen && last.kind === "revert"))) return "revert";
  if (resizeOf(pool)) return "resize";
  if (isOpen && last.outcome !== "aborted" && (last.kind === "resize" || last.kind === "repair"))
    return last.kind;
  return recorder.hasWork || status.errors.length > 0 ? routineKind([...recorder.reasons]) : undefined;
}

function verdictOf(
  { status: { phase, errors, run }, summary }: RunState,
  recorder: Recorder,
): Pick<Rollout, "outcome" | "cause"> {
  const hold = holdOf(phase);
  if (!summary) return { outcome: "running", cause: hold?.reason ?? errors[0] };
  if (phase.name === "Held") {
    // An operator's abort or rollback that has met an error is not done.
    const isDone = hold?.undo !== "stop" || isFailure(phase.hold) || errors.length === 0;
    if (isDone) return { outcome: heldOutcome(phase.hold, hold?.undo === "rollback"), cause: hold?.reason };
  }
  if (errors.length > 0) return { outcome: "failed", cause: errors[0] };
  // A repair or a resize does not answer for a revision that is held or unfinished.
  const isDone =
    summary.outcome === "held" || (summary.outcome === "partial" && !run.upgrades && !recorder.hasSkipped);
  return isDone ? { outcome: "complete" } : { outcome: summary.outcome, cause: summary.reason };
}

export function runEntryOf(
  pool: ResolvedPool,
  state: RunState,
  recorder: Recorder,
  last: Rollout | undefined,
): Omit<RunEntry, "by" | "endedAt" | "failures"> | undefined {
  const tidied = tidiedBy(pool, recorder, last);
  const kind = tidied?.kind ?? kindOf(pool, state, recorder, last);
  if (!kind) return undefined;
  const verdict = verdictOf(state, recorder);
  const isStillStopped = tidied && (verdict.outcome === "complete" || verdict.outcome === "partial");
  const { stored, journal } = pool;
  const { status, request } = state;
  const from = { upgrade: journal.previous, revert: stored?.release, rollback: journal.release }[
    kind as string
  ];
  const to =
    kind === "rollback"
      ? journal.previous
      : kind === "repair" || kind === "resize"
        ? status.run.launched
        : undefined;
  const isObeyed = request && request.kind !== "pause" && request.at === status.obeyedAt;
  return {
    kind,
    startedAt: recorder.startedAt,
    from: from && versionOf(from),
    to: versionOf(to ?? journal.release),
    size: resizeOf(pool),
    reasons: [...recorder.reasons],
    ...(isStillStopped ? { outcome: "incomplete", cause: tidied.cause } : verdict),
    held: holdOf(status.phase) !== undefined,
    undone: isObeyed
      ? { kind: request.kind, by: request.by, at: request.at, reason: request.reason }
      : undefined,
    undoes: journal.hold !== undefined || (pool.request !== undefined && pool.request.kind !== "pause"),
  };
}
