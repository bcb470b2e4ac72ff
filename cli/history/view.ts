// A pool's history as data, for `noderoll history` and the report.
import { clusterNameOf } from "../../drivers";
import { stackOf } from "../../drivers/host/stack";
import type { Place } from "../../engine/domain/place";
import type { Control } from "../../engine/domain/records/control-log";
import type { Rollout } from "../../engine/domain/records/rollouts";
import { isoTime } from "../../engine/domain/time";
import { statusOf } from "../follow";
import type { Target } from "../targets";

/** Which pool it is. */
export interface Subject extends Place {
  readonly pool: string;
}

/** Both lists are newest first. */
export interface PoolHistory extends Subject {
  readonly rollouts: readonly Rollout[];
  readonly controls: readonly Control[];
}

export async function subjectOf(target: Target): Promise<Subject> {
  const { pool, ref, clusterName = clusterNameOf(ref), stack } = target;
  const spec = stack === undefined ? (await statusOf(target)).journal?.spec : undefined;
  return { pool, cluster: clusterName, stack: spec ? stackOf(spec) : stack };
}

export function rolloutDocument(rollout: Rollout): object {
  const { failures, undone, runs, held = false } = rollout;
  const span = <T extends Pick<Rollout, "startedAt" | "endedAt" | "outcome">>(it: T): object => ({
    ...it,
    startedAt: isoTime(it.startedAt),
    endedAt: it.outcome === "running" ? undefined : isoTime(it.endedAt),
  });
  return {
    ...span(rollout),
    held,
    failures: failures.map((it) => ({ ...it, at: isoTime(it.at) })),
    undone: undone && { ...undone, at: isoTime(undone.at) },
    runs: runs.map(span),
  };
}

export function historyDocument({ rollouts, controls, ...subject }: PoolHistory): object {
  return {
    ...subject,
    rollouts: rollouts.map(rolloutDocument),
    controls: controls.map(({ kind, by, at, reason, lifted }) => ({
      kind,
      by,
      at: isoTime(at),
      reason,
      lifted,
    })),
  };
}
