// What an event does to the status, and the events that come from outside the planner.
import { failure } from "../domain/decisions";
import { entriesOf, withChanges } from "../domain/sharded-map";
import type { Snapshot } from "../domain/snapshot";
import type { PoolSpec } from "../domain/spec";
import type { Status } from "../domain/status";
import { transition as canaryTransition } from "./canary-phase";
import { holdOf, obstacleToRollback, transition } from "./phase";
import type { RolloutEvent } from "./phase";

const CANARY_FAILS = { joined: false, proven: false, load: "pending", healthy: false, failed: true } as const;

export function applyEvent(event: RolloutEvent, spec: PoolSpec, status: Status, now: number): Status {
  const before = status.phase;
  const phase = transition(before, event, { spec, status, now });
  if (phase === before) return status;
  if (event.kind === "pause" || event.kind === "resume" || event.kind === "done") return { ...status, phase };
  // A drain that an abort gives up is no error. An abort that cannot finish is told along with its cause.
  const isAborting = before.name === "Aborting";
  const errors =
    !("message" in event) || (isAborting && before.finishesDrains)
      ? []
      : [...(isAborting ? [before.hold.reason] : []), event.message];
  const hasFailed = event.kind === "fail" && !holdOf(before) && holdOf(phase) !== undefined;
  return {
    ...status,
    phase,
    errors: [...new Set([...status.errors, ...errors])],
    canary: hasFailed ? canaryTransition(status.canary, CANARY_FAILS, 0, now) : status.canary,
    completed: phase.name === "RollingBack" ? status.run.previous?.revision : status.completed,
    // Going back launches and moves anew, so what was counted on the way forward is void.
    ...(phase.name === "RollingBack" && { failedMachines: [], vanished: 0, timers: {} }),
  };
}

function mapValues<T>(record: Readonly<Record<string, T>>, change: (value: T) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}

/** Time in which nothing could be seen counts against nothing. */
function postponed(status: Status, { unobservedMs, now }: Snapshot): Status {
  const lost = unobservedMs - status.unobservedMs;
  if (lost === 0) return status;
  const later = <T extends object>(it: T): T =>
    "since" in it && typeof it.since === "number" ? { ...it, since: Math.min(now, it.since + lost) } : it;
  return {
    ...status,
    unobservedMs,
    canary: later(status.canary),
    timers: mapValues(status.timers, (timers) => mapValues(timers, later)),
    machines: withChanges(
      status.machines,
      entriesOf(status.machines).map(([key, it]) => [key, { ...it, phase: later(it.phase) }]),
    ),
  };
}

/** Takes in an operator's request, and a failure that actuation has met. */
export function withOutsideEvents(spec: PoolSpec, snapshot: Snapshot, before: Status): Status {
  const { now, fatal } = snapshot;
  let status = postponed(before, snapshot);
  if (fatal !== undefined) status = applyEvent(failure("other", fatal), spec, status, now);
  const request = status.run.purpose === "retire" ? undefined : snapshot.request;
  if (request?.kind === "pause") return applyEvent(request, spec, status, now);
  status = applyEvent({ kind: "resume" }, spec, status, now);
  if (!request || request.at === status.obeyedAt) return status;
  const obstacle = request.kind === "rollback" ? obstacleToRollback({ spec, status }) : undefined;
  return applyEvent(
    obstacle ? failure("other", obstacle) : request,
    spec,
    { ...status, obeyedAt: request.at },
    now,
  );
}
