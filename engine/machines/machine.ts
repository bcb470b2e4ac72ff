// A pool's machines as one pass of the planner sees them.
import type { Group } from "../domain/cloud";
import type { Collection } from "../domain/collection";
import type { Goal } from "../domain/goal";
import type { Node, Pod } from "../domain/objects";
import type { Reason } from "../domain/progress";
import type { DrainMark } from "../domain/records/drain-mark";
import type { GroupSet, ObservedMachine } from "../domain/snapshot";
import type { MachinePhase, MachineStatus } from "../domain/status";

export type Health =
  | { readonly name: "Healthy" }
  /** It is down or still starting, and may be back at any moment. Its pods keep every protection. */
  | { readonly name: "Suspect"; readonly deadAt: number }
  | { readonly name: "Dead"; readonly since: number };

export type Disposition =
  | { readonly name: "Keep" }
  /** `inPlace`: the machine itself comes back upgraded. `failedAt`: when it was found to be faulty. */
  | {
      readonly name: "Replace";
      readonly reason: Reason;
      readonly inPlace: boolean;
      readonly failedAt?: number;
    }
  /** It leaves, and nothing takes its place. */
  | { readonly name: "Remove" }
  | { readonly name: "Skip"; readonly why: string };

/** Why a node does not pass its readiness checks. */
export interface NotReady {
  /** Completes a sentence that begins with the node's name. */
  readonly reason: string;
  /** The pod of the DaemonSet that does not run. */
  readonly agent?: Pod;
  /** All that it lacks is the afterJoin hook. */
  readonly awaitsHook?: boolean;
  /** When the check may pass by time alone. */
  readonly until?: number;
}

/** All that is known of a machine before it is decided whether it leaves. */
export interface AssessedMachine extends ObservedMachine {
  /** Its node's, or else its instance's id. */
  readonly name: string;
  /** What the status held for it before this pass. */
  readonly recorded?: MachineStatus;
  readonly revision?: string;
  /** On the goal's revision. */
  readonly current: boolean;
  /** It was launched, or has joined, since this rollout began. */
  readonly isNew: boolean;
  /** It counts only while its readiness checks pass: it is new, or the rollout has upgraded it. */
  readonly watched: boolean;
  /** Its group has left the config, or has a successor. */
  readonly retired: boolean;
  readonly mark?: DrainMark;
  readonly phase: MachinePhase;
  readonly health: Health;
  /** Only for a machine on the goal's revision. */
  readonly notReady?: NotReady;
  /** In service, Ready and schedulable: it counts as capacity. */
  readonly serving: boolean;
}

export interface Machine extends AssessedMachine {
  readonly disposition: Disposition;
}

export type JoinedMachine = Machine & { readonly node: Node };

export interface SetInventory {
  readonly set: GroupSet;
  /** The group from which it launches. */
  readonly launcher: Group;
  /** How many machines it should end with. */
  readonly size: number;
  /** Without those that the cloud is terminating. */
  readonly machines: Collection<Machine>;
  /** Launches that the cloud owes us. */
  readonly unlaunched: number;
}

export interface Limits {
  readonly surge: number;
  readonly unavailable: number;
}

/** How many nodes may be on their way out at once. */
export function widthOf({ surge, unavailable }: Limits): number {
  return Math.max(surge, unavailable);
}

export interface Inventory {
  readonly sets: readonly SetInventory[];
  /** The pool's size without a surge. */
  readonly size: number;
  /** Without those that the cloud is terminating. */
  readonly machines: Collection<Machine>;
  readonly terminating: readonly ObservedMachine[];
  /** See `isChanging`. They include `inFlight`, `nodeless` and `arriving`. */
  readonly changing: readonly Machine[];
  /** Leaving and cordoned, longest first. */
  readonly inFlight: readonly JoinedMachine[];
  /** The names of `inFlight`. */
  readonly draining: ReadonlySet<string>;
  /** Leaving, with a Node, and not yet touched. */
  readonly queued: Collection<JoinedMachine>;
  /** Leaving, with no Node to drain. */
  readonly nodeless: readonly Machine[];
  /** Staying, and in the phase Provisioning or Verifying. */
  readonly arriving: readonly Machine[];
  /** How many nodes in service pass every readiness check on the goal's revision. */
  readonly proven: number;
  byName(name: string | undefined): Machine | undefined;
}

export function reasonOf({ disposition }: Machine): Reason | undefined {
  if (disposition.name === "Remove") return "surplus";
  return disposition.name === "Replace" ? disposition.reason : undefined;
}

export function isLeaving({ disposition: { name } }: Machine): boolean {
  return name === "Replace" || name === "Remove";
}

export function hasFault({ disposition }: Machine): boolean {
  return disposition.name === "Replace" && disposition.failedAt !== undefined;
}

export function isInPlace({ disposition }: Machine): boolean {
  return disposition.name === "Replace" && disposition.inPlace;
}

/** It leaves, and its machine does not come back. */
export function isTerminated(machine: Machine): boolean {
  return isLeaving(machine) && !isInPlace(machine);
}

export function isStaying(machine: Machine): boolean {
  return !isTerminated(machine);
}

export function isCurrent({ current }: Machine): boolean {
  return current;
}

export function isServing({ serving }: Machine): boolean {
  return serving;
}

/** It is on the goal's revision, and does not leave. */
export function isUpToDate(machine: Machine): boolean {
  return machine.current && !isLeaving(machine);
}

/** It is unhealthy, not in service, or only just in it. Nothing about any other machine changes by time alone. */
export function isChanging({ phase, health, isNew, recorded }: AssessedMachine): boolean {
  if (phase.name !== "InService" || health.name !== "Healthy") return true;
  return recorded ? recorded.phase.name !== "InService" : isNew;
}

/** It has no Node yet, and still has time to get one. */
export function isBooting(
  machine: AssessedMachine,
): machine is AssessedMachine & { health: { name: "Suspect" } } {
  return !machine.node && machine.health.name === "Suspect";
}

/** This rollout launched it for the goal's revision, whatever revision its Node has turned out to have. */
export function isLaunchedFor({ release }: Goal, { isNew, current, instance }: AssessedMachine): boolean {
  return isNew && (current || instance.revision === release.revision);
}

export function isDead({ health }: AssessedMachine): boolean {
  return health.name === "Dead";
}

/** It goes for its revision alone, and its node is alive. Only such a node can be a canary, or waits for one. */
export function isBeingUpgraded(machine: Machine): boolean {
  const reason = reasonOf(machine);
  // A request to replace a node does not get its pods past the canary.
  return (reason === "outdated" || (reason === "requested" && !machine.current)) && !isDead(machine);
}

export function isSurplus(machine: Machine): boolean {
  return reasonOf(machine) === "surplus";
}
