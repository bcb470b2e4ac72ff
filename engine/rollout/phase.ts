// The rollout's life, as a state machine.
import type { Failure } from "../domain/decisions";
import { isFailure } from "../domain/records/journal";
import type { Hold, Release } from "../domain/records/journal";
import type { Request } from "../domain/records/pool-record";
import { shortened } from "../domain/records/stored";
import { watchesCanary } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import type { RolloutPhase, Status } from "../domain/status";
import { parseVersion } from "../domain/versions";
import { strategyOf } from "../strategies";

type OperatorEvent = Pick<Request, "kind" | "by" | "reason">;

export type RolloutEvent =
  | OperatorEvent
  | { readonly kind: "resume" }
  | Failure
  /** Somebody else has pointed a group at another template. */
  | { readonly kind: "retargeted"; readonly message: string }
  /** `keepsNodes`: drained nodes stay as they are, so that their soak goes on between runs. */
  | { readonly kind: "out-of-time"; readonly reason: string; readonly keepsNodes: boolean }
  /** The phase's goal is reached. */
  | { readonly kind: "done" };

export interface Circumstances {
  readonly spec: PoolSpec;
  readonly status: Pick<Status, "run" | "canary" | "completed"> & Partial<Pick<Status, "errors">>;
  readonly now: number;
}

const PROGRESSING = { name: "Progressing" } as const;
/** Together they fit the journal's limit on a reason. */
const LONGEST_CAUSE = 3000;
const LONGEST_REQUESTER = 900;

export function isOver({ name }: RolloutPhase): boolean {
  return name === "Complete" || name === "Held" || name === "Stopped";
}

/** The hold that this run has placed, or is seeing through. */
export function holdOf(phase: RolloutPhase): Hold | undefined {
  if (phase.name === "Paused") return holdOf(phase.resumes);
  return "hold" in phase ? phase.hold : undefined;
}

/** Why the pool cannot go back to its previous release. */
export function obstacleToRollback({
  spec,
  status: { run },
}: Omit<Circumstances, "now">): string | undefined {
  if (!run.previous) return "it has no earlier revision to go back to";
  const minor = ({ tuple }: Release): number | undefined => parseVersion(tuple?.kubelet ?? "")?.minor;
  // A newer API server may have written what an older one cannot read.
  const isBarred = spec.role === "control-plane" && minor(run.release) !== minor(run.previous);
  return isBarred ? "a control plane cannot go back a minor version; restore its etcd snapshot" : undefined;
}

/** The phase that carries out a hold. */
export function phaseFor(hold: Hold | undefined, { spec, status }: Omit<Circumstances, "now">): RolloutPhase {
  switch (hold?.undo) {
    case undefined:
      return PROGRESSING;
    case "rollback":
      return { name: "RollingBack", hold };
    case "stop":
      return { name: "Stopping", hold, launches: "known-good", keepsSurge: false };
    case "abort": {
      // Nodes that are kept for the sake of going back return to service; other drains in flight finish.
      const keepsNodes =
        status.canary.name !== "Promoted" && (strategyOf(spec).sideBySide || watchesCanary(spec.settings));
      return { name: "Aborting", hold, finishesDrains: !keepsNodes };
    }
  }
}

function holding(reason: string, failed: boolean, undo: Hold["undo"], it: Circumstances): RolloutPhase {
  return phaseFor({ revision: it.status.run.release.revision, reason, at: it.now, failed, undo }, it);
}

/** `ann`, or `ann: errors are up`. */
function requester({ by, reason }: OperatorEvent): string {
  return shortened(reason ? `${by}: ${reason}` : by, LONGEST_REQUESTER);
}

/** An operator's hold begins with the reason of the hold that it replaces, or with this run's failure. */
function holdingFor(
  event: OperatorEvent,
  undo: Hold["undo"],
  hold: Hold | undefined,
  it: Circumstances,
): RolloutPhase {
  const earlier = hold ?? it.status.run.hold;
  const cause = earlier?.reason ?? it.status.errors?.[0];
  const deed = `${event.kind === "abort" ? "aborted" : "rolled back"} by ${requester(event)}`;
  const reason =
    cause === undefined ? deed : cause.endsWith(deed) ? cause : `${shortened(cause, LONGEST_CAUSE)}; ${deed}`;
  return holding(reason, !!earlier && isFailure(earlier), undo, it);
}

function firstFailure({ blame, message }: Failure, it: Circumstances): RolloutPhase {
  const { spec, status } = it;
  const { upgrades, previous, release } = status.run;
  const isOnTrial = upgrades && previous !== undefined && status.completed !== release.revision;
  if (isOnTrial && blame !== "other") {
    const goesBack =
      blame === "canary" || (spec.settings.onFailure === "rollback" && !obstacleToRollback(it));
    return holding(message, true, goesBack ? "rollback" : "stop", it);
  }
  // An autoscaler must not be left to launch from a template that no node has worked on. But where a group's
  // own template is the only record of the target, it stays.
  const isUnproven = status.canary.name === "Launching" || status.canary.name === "Verifying";
  const isRecorded =
    spec.size.kind !== "adopted" ||
    release.definition !== undefined ||
    spec.groups.every(({ template }) => template !== undefined);
  return {
    name: "Stopping",
    launches: isOnTrial && isUnproven && isRecorded ? "known-good" : "target",
    keepsSurge: false,
  };
}

/** Each further failure leads to a phase that attempts less, so a run that cannot tidy up still ends. */
function afterFailure(phase: RolloutPhase, failure: Failure, it: Circumstances): RolloutPhase {
  const hold = holdOf(phase);
  if (phase.name === "Aborting" && phase.finishesDrains) return { ...phase, finishesDrains: false };
  if (phase.name !== "Stopping")
    return hold ? phaseFor({ ...hold, undo: "stop" }, it) : firstFailure(failure, it);
  return phase.keepsSurge
    ? { name: "Stopped", hold, tidy: false, outOfTime: phase.outOfTime }
    : { ...phase, keepsSurge: true };
}

/** An event that means nothing in a phase gives the same phase back. */
export function transition(phase: RolloutPhase, event: RolloutEvent, it: Circumstances): RolloutPhase {
  if (isOver(phase)) return phase;
  const hold = holdOf(phase);
  switch (event.kind) {
    case "pause":
      return phase.name === "Progressing" || phase.name === "RollingBack"
        ? { name: "Paused", by: requester(event), resumes: phase }
        : phase;
    case "resume":
      return phase.name === "Paused" ? phase.resumes : phase;
    case "abort":
      return holdingFor(event, hold?.undo === "rollback" ? "stop" : "abort", hold, it);
    case "rollback":
      return holdingFor(event, "rollback", hold, it);
    case "fail":
      return afterFailure(phase, event, it);
    case "retargeted":
      return {
        name: "Stopping",
        hold: hold && { ...hold, undo: "stop" },
        launches: "unchanged",
        keepsSurge: false,
      };
    case "out-of-time":
      if (event.keepsNodes) return { name: "Stopped", hold, tidy: false, outOfTime: event.reason };
      return {
        name: "Stopping",
        hold,
        launches: hold ? "known-good" : "target",
        keepsSurge: false,
        outOfTime: event.reason,
      };
    case "done":
      if (phase.name === "Paused") return phase;
      if (phase.name === "Stopping" && (phase.outOfTime || !hold))
        return { name: "Stopped", hold, tidy: true, outOfTime: phase.outOfTime };
      return hold ? { name: "Held", hold } : { name: "Complete" };
  }
}
