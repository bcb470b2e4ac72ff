// All that the planner remembers between passes. It is plain JSON, and is never edited in place.
import { z } from "zod";
import { NEW_NODES, OUTCOMES } from "./readings";
import { displacementSchema, holdSchema, releaseSchema } from "./records/journal";
import { shardedMapOf } from "./sharded-map";

const time = z.number();
const names = z.array(z.string()).readonly();

function phase<Name extends string, Shape extends z.ZodRawShape>(
  name: Name,
  shape: Shape,
): z.ZodObject<{ name: z.ZodLiteral<Name> } & Shape> {
  return z.object({ name: z.literal(name), ...shape });
}

/** `machines/phase.ts` has the transitions. */
const machinePhase = z.discriminatedUnion("name", [
  /** `again`: it has been in service, and its Node was deleted. */
  phase("Provisioning", { since: time, again: z.literal(true).optional() }),
  /** `again`: it has been in service, and a check has lapsed. `admitting`: see `MachineFacts`. `lapses`: from that. */
  phase("Verifying", {
    since: time,
    again: z.boolean(),
    admitting: z.literal(true).optional(),
    lapses: z.number().optional(),
  }),
  phase("InService", {}),
  phase("Draining", {}),
  phase("Detaching", {}),
  phase("Standby", {}),
  phase("Upgrading", {}),
  phase("Terminating", {}),
]);

const machineStatus = z.object({
  phase: machinePhase,
  /** This run has upgraded it in place, so it is checked like a new machine. */
  upgraded: z.boolean(),
  /** When this run began to take it out of service. */
  leavingSince: time.optional(),
  /** It was kept on purpose, so its time says nothing of how long a drain takes. */
  kept: z.boolean().optional(),
});

const trial = {
  /** The old node whose pods try the revision, and their workloads. */
  trial: z.object({ node: z.string(), workloads: names }).optional(),
  /** Earlier such nodes. None of their pods landed on the revision. */
  inconclusive: names,
};

/** `rollout/canary-phase.ts` has the transitions. */
const canaryPhase = z.discriminatedUnion("name", [
  phase("Launching", trial),
  phase("Verifying", trial),
  phase("TakingLoad", trial),
  /** `since`: all has been healthy since then, and for `soakedMs` before. `begun`: it has been at some time. */
  phase("Soaking", { ...trial, since: time.optional(), soakedMs: z.number().optional(), begun: z.boolean() }),
  phase("Promoted", {}),
  phase("Failed", {}),
]);

const progressing = phase("Progressing", {});
const rollingBack = phase("RollingBack", { hold: holdSchema });

/** `rollout/phase.ts` has the transitions. */
const rolloutPhase = z.discriminatedUnion("name", [
  progressing,
  phase("Paused", { by: z.string(), resumes: z.discriminatedUnion("name", [progressing, rollingBack]) }),
  phase("Aborting", { hold: holdSchema, finishesDrains: z.boolean() }),
  rollingBack,
  phase("Stopping", {
    hold: holdSchema.optional(),
    /** Which release the groups are left to launch. */
    launches: z.enum(["known-good", "target", "unchanged"]),
    keepsSurge: z.boolean(),
    /** Why the run ends with work left for the next. */
    outOfTime: z.string().optional(),
  }),
  phase("Held", { hold: holdSchema }),
  /** `tidy`: our marks are gone, and so is the surge that could go. */
  phase("Stopped", { hold: holdSchema.optional(), tidy: z.boolean(), outOfTime: z.string().optional() }),
  phase("Complete", {}),
]);

/** `declared` is `pulumi up`. `repair` also finishes a run that was cut short; `undo` only an abort or rollback. */
const purpose = z.enum(["declared", "repair", "undo", "retire"]);

/** What is fixed when a run begins. */
const run = z.object({
  purpose,
  /** It replaces outdated nodes. A repair does not. */
  upgrades: z.boolean(),
  startedAt: time,
  /** When the first run of this rollout began. Machines that came later are new. */
  rolloutStartedAt: time,
  /** When the whole `pulumi up` began. */
  commandStartedAt: time,
  /** No drain starts that would not be over by `at`. A closed window still lets broken nodes be replaced. */
  deadlines: z
    .array(z.object({ at: time, reason: z.string(), admits: z.enum(["broken", "none"]) }))
    .readonly(),
  release: releaseSchema,
  previous: releaseSchema.optional(),
  /** What the groups launched at the start. */
  launched: releaseSchema,
  /** A hold that an earlier run placed and saw through. */
  hold: holdSchema.optional(),
  /** Keys of the taints on the pool's old nodes. Absent when it had none to learn from. */
  usualTaints: names.optional(),
  /** The keys of the DaemonSets that there were. */
  daemonSets: names,
  /** Workloads whose one pod serves a fail-closed webhook. */
  webhookBackends: names,
  /** By workload key: how many of its pods fitted nowhere. */
  unplaced: z.record(z.string(), z.number()),
  /** Absent: it may, or nobody has asked. */
  mayPatchPods: z.boolean().optional(),
  /** The node that this process runs on. */
  ownNode: z.string().optional(),
});

const timer = z.object({
  /** The time that it had run before `since`. */
  spentMs: z.number(),
  /** Absent while its wait is not there. */
  since: time.optional(),
  /** A change starts it afresh. */
  progress: z.union([z.string(), z.number()]).optional(),
});

const groupStatus = z.object({
  /** The template that we have seen it take, and since when it has had another. */
  template: z.string().optional(),
  strayedAt: time.optional(),
  /** Why its last launch failed, and how many it had launched by then. */
  refusal: z.object({ message: z.string(), launched: z.number() }).optional(),
});

const checkStatus = z.object({
  /** The latest reading as it was judged, and when it was asked for. */
  last: z
    .object({ at: time, outcome: z.enum(OUTCOMES), text: z.string(), value: z.number().optional() })
    .optional(),
  /** That reading had no data, and none was to be expected on the nodes that it names. */
  excused: z.boolean().optional(),
  /** The words of the latest reading that did not pass, until enough have passed since. */
  lastTrouble: z.string().optional(),
  /** In a row. An unknown reading changes neither. Only passes after the last move count. */
  passes: z.number(),
  failures: z.number(),
  /** When the failing streak began. The revision answers only for one that began `on-revision`. */
  began: z.enum(["before-pods", "between-runs", "on-revision"]).optional(),
  /** The last run ended in order, and the check has not passed since. */
  unwatched: z.boolean().optional(),
  /** In this run it has passed on moved pods, with every list that it names in use. */
  judged: z.boolean().optional(),
  baseline: names.optional(),
});

const checks = z.object({
  /** This rollout, in any of its runs, has begun to drain a working node. */
  drained: z.boolean(),
  /** Since when it has also had a proven node, so that moved pods may run on the revision. */
  triedAt: time.optional(),
  /** It only moves forward, and only where a check names the new nodes. */
  newNodes: z.enum(NEW_NODES),
  /** Absent while pods are on the move. */
  restingSince: time.optional(),
  /** In the order of `rollout.checks`. */
  each: z.array(checkStatus).readonly(),
});

export const statusSchema = z.object({
  run,
  phase: rolloutPhase,
  canary: canaryPhase,
  /** Only in an upgrade of a pool that has `rollout.checks`. */
  checks: checks.optional(),
  /** What went wrong, first cause first. */
  errors: names,
  /** The revision of the last rollout that reached every node. */
  completed: z.string().optional(),
  /** When the last abort or rollback that was taken up was asked for. */
  obeyedAt: time.optional(),
  /** The snapshot's, as of the last pass. */
  unobservedMs: z.number(),

  /** By `machineKey`. An old machine that is in service is left out. */
  machines: shardedMapOf(machineStatus),
  /** Keys of new machines that failed. */
  failedMachines: names,
  /** New machines that vanished before they were verified, since one last was. */
  vanished: z.number(),
  /** Nodes that the rollout has replaced, removed or upgraded. */
  done: z.number(),
  /** The longest that a node has taken from its cordon to its end. */
  longestDepartureMs: z.number(),
  /** How many machines each zone had at the start, where a group spans zones. */
  zoneSizes: z.record(z.string(), z.number()).optional(),
  /** By `machineKey`: the round in which a queued node is to drain. Empty where their names give as good an order. */
  rounds: z.record(z.string(), z.number()).optional(),
  /** By `GroupSet.id`. */
  groups: z.record(z.string(), groupStatus),

  /** By workload key: those that have had a pod on a node that we drained. */
  workloads: shardedMapOf(displacementSchema),
  /** Those of them that have not been whole since we last moved one of their pods. */
  recovering: names,
  /** Pod UIDs and workload keys: their handover found no room, so they are evicted. */
  noRoom: names.optional(),
  /** Keys of DaemonSets that run on none of the nodes that the rollout found. */
  brokenDaemonSets: names,

  /** By a wait's kind and its `Timeout.subject`. */
  timers: z.record(z.string(), z.record(z.string(), timer)),
});

export type Status = Readonly<z.infer<typeof statusSchema>>;
export type RunFacts = Readonly<z.infer<typeof run>>;
export type Purpose = z.infer<typeof purpose>;
export type MachinePhase = Readonly<z.infer<typeof machinePhase>>;
export type MachineStatus = Readonly<z.infer<typeof machineStatus>>;
export type CanaryPhase = Readonly<z.infer<typeof canaryPhase>>;
export type RolloutPhase = Readonly<z.infer<typeof rolloutPhase>>;
export type GroupStatus = Readonly<z.infer<typeof groupStatus>>;
export type Timer = Readonly<z.infer<typeof timer>>;
export type CheckStatus = Readonly<z.infer<typeof checkStatus>>;
export type ChecksStatus = Readonly<z.infer<typeof checks>>;
