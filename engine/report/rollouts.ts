// How runs add up to rollouts. Every list here is newest first.
import type { History, Reason } from "../domain/progress";
import { isFailure } from "../domain/records/journal";
import type { Hold, Journal, Release } from "../domain/records/journal";
import { changesRevision, isUpgrade } from "../domain/records/rollouts";
import type { Rollout, RolloutRun, RolloutVersion } from "../domain/records/rollouts";
import { HOUR } from "../domain/settings";

type Outcome = Rollout["outcome"];

/** All that one run adds to its rollout. */
export interface RunEntry
  extends
    RolloutRun,
    Pick<Rollout, "kind" | "from" | "to" | "size" | "reasons" | "cause" | "failures" | "undone"> {
  readonly held: boolean;
  /** It began with a hold or with an operator's request, so it is no new attempt at the revision. */
  readonly undoes: boolean;
}

const UNFINISHED: readonly Outcome[] = ["interrupted", "incomplete", "partial"];

export function versionOf({ revision, tuple, image }: Release): RolloutVersion {
  return { revision, tuple, imageName: image?.name };
}

export function heldOutcome(hold: Hold, hasGoneBack: boolean): Outcome {
  return hasGoneBack ? "rolled-back" : isFailure(hold) ? "held" : "aborted";
}

function supersede(rollout: Rollout, revision: string | undefined): Rollout {
  const { outcome, to, supersededBy } = rollout;
  const isOver = outcome === "complete" || outcome === "rolled-back" || supersededBy !== undefined;
  if (isOver || !changesRevision(rollout) || revision === undefined || to.revision === revision)
    return rollout;
  return {
    ...rollout,
    supersededBy: revision,
    outcome: UNFINISHED.includes(outcome) ? "superseded" : outcome,
  };
}

/**
 * Adds what no run could write: that it was killed, or that the config has moved on with no node to replace.
 * `holder` has the pool's Lease now.
 */
export function settled(
  rollouts: readonly Rollout[],
  journal: Journal | undefined,
  holder?: string,
): Rollout[] {
  return rollouts.map((rollout) => {
    const last = rollout.runs.at(-1);
    // A run writes here before it writes the journal, which may thus still name the revision before.
    if (rollout.outcome === "interrupted") return rollout;
    if (rollout.outcome !== "running") return supersede(rollout, journal?.release?.revision);
    if (!last || holder?.startsWith(last.by === undefined ? "" : `${last.by} #`)) return rollout;
    const outcome = "interrupted";
    return { ...rollout, outcome, runs: rollout.runs.with(-1, { ...last, outcome }) };
  });
}

function continuedBy(run: RunEntry, rollouts: readonly Rollout[]): Rollout | undefined {
  if (changesRevision(run)) {
    const last = rollouts.find(changesRevision);
    if (!last || last.to.revision !== run.to.revision || last.supersededBy !== undefined) return undefined;
    return last.outcome !== "rolled-back" || run.undoes ? last : undefined;
  }
  const [last] = rollouts;
  // A repair that fails at every attempt is one entry. One that somebody mended long ago is not the next one's start.
  const isRetried = last?.outcome === "failed" && run.startedAt - last.endedAt < 24 * HOUR;
  const isOpen = last && (isRetried || last.outcome === "interrupted" || last.outcome === "incomplete");
  return isOpen && last.kind === run.kind && (!run.size || run.size.to === last.size?.to) ? last : undefined;
}

export function withRun(rollouts: readonly Rollout[], run: RunEntry): Rollout[] {
  const { kind, by, startedAt, endedAt, outcome, from, to, size, cause, held } = run;
  const earlier = continuedBy(run, rollouts);
  const sofar = earlier ?? {
    kind,
    startedAt,
    by,
    from,
    size,
    reasons: [],
    failures: [],
    runCount: 0,
    runs: [],
  };
  const known = sofar.failures.map(({ message }) => message);
  const rollout: Rollout = {
    ...sofar,
    to: { ...to, imageName: to.imageName ?? earlier?.to.imageName },
    endedAt,
    outcome,
    cause,
    held: held || undefined,
    undone: run.undone ?? earlier?.undone,
    reasons: [...new Set([...sofar.reasons, ...run.reasons])],
    failures: [...sofar.failures, ...run.failures.filter(({ message }) => !known.includes(message))],
    runCount: sofar.runCount + 1,
    runs: [...sofar.runs, { by, startedAt, endedAt, outcome }],
  };
  const all = earlier ? rollouts.map((it) => (it === earlier ? rollout : it)) : [rollout, ...rollouts];
  return changesRevision(run) ? all.map((it) => supersede(it, to.revision)) : all;
}

/** Of a run that changes no revision and no declared size. */
export function routineKind(reasons: readonly Reason[]): Rollout["kind"] {
  return reasons.length > 0 && reasons.every((reason) => reason === "surplus") ? "resize" : "repair";
}

function entryOf(history: History, journal: Journal | undefined): RunEntry {
  const { startedAt, revision, result, message } = history;
  const { release, previous, completed } = journal ?? {};
  const reasons = [...new Set(history.nodes.flatMap(({ reason }) => reason ?? []))];
  const isUpgrading = reasons.includes("outdated");
  const hold =
    isUpgrading && journal?.hold && journal.hold.at <= startedAt + history.durationMs
      ? journal.hold
      : undefined;
  // The record of a run that only went back names the revision that it went back to.
  const wentBack =
    isUpgrading && revision === previous?.revision && completed === revision && result !== "complete";
  const target = wentBack || revision === release?.revision ? release : undefined;
  const endedAt = startedAt + history.durationMs;
  const [first] = message?.split("\n") ?? [];
  const isBack = wentBack || message?.includes("\n  rolled back to revision ") === true;
  const hasFailed = hold
    ? isFailure(hold)
    : result === "failed" && isFailure({ revision, reason: first ?? "", at: 0 });
  const cause = hold?.reason ?? first;
  const own =
    isBack && result !== "running" ? "rolled-back" : !isUpgrading && result === "held" ? "complete" : result;
  return {
    kind: isUpgrading ? "upgrade" : routineKind(reasons),
    from: !isUpgrading
      ? undefined
      : target && previous
        ? versionOf(previous)
        : history.from && { tuple: history.from },
    to: target ? versionOf(target) : { revision, tuple: history.to },
    startedAt,
    endedAt,
    outcome: hold && !hold.undo ? heldOutcome(hold, isBack) : own,
    cause: own === "complete" ? undefined : cause,
    failures: hasFailed && cause ? [{ at: hold?.at ?? endedAt, message: cause }] : [],
    reasons,
    held: hold !== undefined || isBack,
    undoes: wentBack,
  };
}

/** Adds the last run if the list lacks it, as it does after a run of a noderoll that kept no list. */
export function withLastRun(
  rollouts: readonly Rollout[],
  history: History | undefined,
  journal: Journal | undefined,
): readonly Rollout[] {
  if (!history || rollouts.some(({ endedAt }) => endedAt >= history.startedAt)) return rollouts;
  return withRun(settled(rollouts, undefined), entryOf(history, journal));
}

/** The rollout that a run was part of. */
export function rolloutOf(
  rollouts: readonly Rollout[],
  run: Pick<History, "startedAt">,
): Rollout | undefined {
  return rollouts.find(({ runs }) => runs.some(({ startedAt }) => startedAt === run.startedAt));
}

/** The last upgrade, if it has stopped short. */
export function troubledUpgrade(rollouts: readonly Rollout[]): Rollout | undefined {
  const last = rollouts.find(isUpgrade);
  return last?.outcome === "complete" ? undefined : last;
}
