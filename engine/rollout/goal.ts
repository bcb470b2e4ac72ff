// What each phase of the rollout asks of the one planner.
import type { Goal } from "../domain/goal";
import type { Release } from "../domain/records/journal";
import type { Snapshot } from "../domain/snapshot";
import type { PoolSpec } from "../domain/spec";
import type { RolloutPhase, Status } from "../domain/status";
import { holdOf } from "./phase";
import { cutoffOf } from "./time-limits";
import type { Deadline } from "./time-limits";

/** The release that is known to work: the declared one, unless that is still on trial. */
export function knownGoodRelease(
  { release, previous }: { release: Release; previous?: Release },
  completed: string | undefined,
): Release {
  if (completed === release.revision || !previous) return release;
  // A zone that was added since has no template of its own from that time.
  const [any] = Object.values(previous.templates);
  const added = any === undefined ? [] : Object.keys(release.templates).map((id) => [id, any] as const);
  return { ...previous, templates: { ...Object.fromEntries(added), ...previous.templates } };
}

function goalIn(phase: RolloutPhase, spec: PoolSpec, status: Status, cutoff: Deadline | undefined): Goal {
  const { run } = status;
  const hold = holdOf(phase) ?? run.hold;
  const target = run.upgrades ? run.release : run.launched;
  const knownGood = knownGoodRelease(run, status.completed);
  const undoing = { replaces: "none", repairs: false, resizes: false, admits: "all", hold } as const;
  switch (phase.name) {
    case "Paused":
      return { ...goalIn(phase.resumes, spec, status, cutoff), admits: "none" };
    case "RollingBack":
      return {
        ...undoing,
        direction: "back",
        release: knownGood,
        replaces: { revision: phase.hold.revision },
      };
    case "Aborting": {
      const givesBack = {
        revision: phase.hold.revision,
        movesPods: true,
        finishesDrains: phase.finishesDrains,
      };
      return { ...undoing, direction: "stop", release: knownGood, givesBack };
    }
    case "Stopping": {
      const release = { "known-good": knownGood, target, unchanged: { ...target, templates: {} } }[
        phase.launches
      ];
      const revision = phase.keepsSurge ? undefined : run.release.revision;
      return {
        ...undoing,
        direction: "stop",
        release,
        givesBack: { revision, movesPods: false, finishesDrains: false },
      };
    }
    default:
      return {
        direction: "forward",
        release: target,
        replaces: run.upgrades ? "all" : "none",
        repairs: spec.settings.repair && run.purpose !== "retire",
        resizes: !hold,
        admits: cutoff?.admits ?? "all",
        hold,
      };
  }
}

/** The same object comes back until the goal changes, so it can key a cache. */
export function goalOf(spec: PoolSpec, { cluster, now }: Snapshot, status: Status): Goal {
  const cutoff = cutoffOf(status, now);
  const inputs = [spec, status.phase, status.completed, cutoff];
  return cluster.memo.get("goal", status.run, inputs, () => goalIn(status.phase, spec, status, cutoff));
}
