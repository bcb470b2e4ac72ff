// A pool's progress, kept in the cluster. Only the holder of the pool's Lease writes it.
import { z } from "zod";
import { cloudRefSchema, specSchema, taintsSchema, tupleSchema } from "../spec-schema";
import { time } from "../time";

const text = z.string();
const count = z.number().nonnegative();

/** See `ImageFacts`. */
const imageSchema = z.object({ name: text, createdAt: time.optional() });

/** A target together with the template that launches it, by `GroupSpec.id`. */
export const releaseSchema = z.object({
  revision: text,
  tuple: tupleSchema.optional(),
  /** What the cloud said of the tuple's image. Absent where it was not asked, or could not tell. */
  image: imageSchema.optional(),
  machine: text.optional(),
  templates: z.record(text, text),
  /** See `Target.fields`. */
  fields: z.object({ values: z.record(text, text), partial: z.boolean().optional() }).optional(),
  /** On a managed service: the rest of its `GroupDefinition`, and the revision that its config hashed to. */
  definition: z
    .object({
      declaredAs: text.optional(),
      cloud: cloudRefSchema,
      labels: z.record(text, text).optional(),
      taints: taintsSchema.optional(),
    })
    .optional(),
});

/** Our account of a `GroupSet`'s size while we are changing it. */
const ledgerSchema = z.object({
  /** The size without our surge. */
  base: count,
  /** The desired size that the cloud should report. */
  expected: count,
  /** A change that reads have not confirmed yet: the desired size is somewhere from `from` to `expected`. */
  doubt: z.object({ from: count, since: time }).optional(),
  /** An adopted group's own maximum, and what we raised it to. */
  max: z.object({ own: count, raised: count }).optional(),
  /** With an adopted size on a managed service: the owner's bounds, which pass to whichever group launches. */
  own: z.object({ min: count, max: count }).optional(),
  /** Launches that had produced no instance at the last read, and how many of those somebody else asked for. */
  unlaunched: z.object({ count, foreign: count }).optional(),
});

/** How a workload stood before we moved its pods. */
export const baselineSchema = z.object({
  /** Replicas that were not Ready. */
  tolerated: count,
  /** Apart from those, replicas that fitted nowhere. The surge may house them, but only while it lasts. */
  unplaced: count.optional(),
  /** Its pod count. Stands in where the controller's replica count is unknown, and shows growth where not. */
  pods: count,
  /** When its newest pod was created. No pod up to then is a replacement for one that we moved. */
  newest: time.optional(),
  /** The hash of its pods' template. */
  template: text.optional(),
});

export const displacementSchema = baselineSchema.extend({
  /** The node that it was last moved off. */
  node: text,
  /** A run towards another revision left it short, so replacing that run's nodes may be its cure. */
  inherited: z.boolean().optional(),
  /** Since when more replicas than `tolerated` have been down by no doing of ours. */
  brokenSince: time.optional(),
});

const displaced = z.record(text, displacementSchema);

/** A rollout that has begun and not ended. */
const runSchema = z.object({
  /** Empty for a repair. */
  revision: text,
  startedAt: time,
  /** The node whose pods try the revision, and their workloads. */
  canary: text.optional(),
  canaryWorkloads: z.array(text).readonly().optional(),
  /** Earlier canaries that proved nothing, since none of their pods landed on the revision. */
  inconclusive: z.array(text).readonly().optional(),
  /** The revision has carried moved pods, through the soak. */
  trusted: z.boolean().optional(),
  /** When the present stretch of the soak began, and whether any has. */
  soakingSince: time.optional(),
  soaked: z.boolean().optional(),
  /** Time that counts from before that stretch. With checks, only this outlives a run. */
  soakedMs: count.optional(),
  /** Nodes that have been replaced or upgraded so far. */
  replaced: count.optional(),
  /** How many machines each zone had at the start, where a group spans zones. */
  zoneSizes: z.record(text, count).optional(),
  /** By workload key: those that are not back yet. A node's drain mark has the rest of its own. */
  displaced,
});

export const holdSchema = z.object({
  revision: text,
  reason: text,
  at: time,
  /** The revision failed, as opposed to an operator stopping it. See `isFailure`. */
  failed: z.boolean().optional(),
  /** What is still to do: give back the surge, or take the pool back. Absent once that is done. */
  undo: z.enum(["stop", "abort", "rollback"]).optional(),
});

/** The change of the stack's config that turned a pool to its release. */
const changeSchema = z.object({
  id: text,
  at: time,
  /** When the change before it reached this pool. An id comes back when a config does, and this tells the two apart. */
  previousAt: time.optional(),
});

/** A version that has reached every node. */
const finishedSchema = releaseSchema.pick({ tuple: true, image: true }).extend({
  /** Since when the pool has run it. Absent once it has finished another. */
  since: time.optional(),
  /** For how long it ran it before that. */
  ranMs: count,
});

export const journalSchema = z.object({
  format: z.literal(1),
  /** As of the last run, so that commands need no checkout. */
  spec: specSchema,
  /** The latest release that a run set out for. */
  release: releaseSchema.optional(),
  /** Absent where release 0.1.0, or a run outside `pulumi up`, turned the pool to `release`. */
  change: changeSchema.optional(),
  /** The release to go back to. */
  previous: releaseSchema.optional(),
  /** The revision of the last rollout that reached every node. */
  completed: text.optional(),
  /** See `finishedBy`. Absent where release 0.1.0 last wrote the journal. */
  finished: z.array(finishedSchema).readonly().optional(),
  /** The adopted provider pool, while it stands. It has no stamp, so only `adopt` leads to it. */
  original: text.optional(),
  run: runSchema.optional(),
  hold: holdSchema.optional(),
  /** Left for the next run by one that stopped short: the workloads that were not back, and when it began. */
  stopped: z.object({ displaced, held: z.boolean(), startedAt: time.optional() }).optional(),
  /** Of the rollout to `release`, over all its runs. `domain/status.ts` explains the fields. */
  checks: z
    .object({
      drained: z.boolean(),
      tried: z.boolean(),
      unwatched: z.boolean().optional(),
      /** By a hash of the check's name and source. */
      baselines: z.record(text, z.array(text).readonly()).optional(),
    })
    .optional(),
  ledgers: z.record(text, ledgerSchema),
  /** Medians that earlier rollouts measured. */
  timings: z
    .object({
      bootMs: time.optional(),
      terminateMs: time.optional(),
      podStopMs: time.optional(),
      upgradeMs: time.optional(),
      /** By workload key, for the few whose pods take far longer than that. */
      slowStopsMs: z.record(text, time).optional(),
    })
    .optional(),
});

export type Release = Readonly<z.infer<typeof releaseSchema>>;
export type Finished = Readonly<z.infer<typeof finishedSchema>>;
export type Change = Readonly<z.infer<typeof changeSchema>>;
export type Ledger = Readonly<z.infer<typeof ledgerSchema>>;
export type Baseline = Readonly<z.infer<typeof baselineSchema>>;
export type Displacement = Readonly<z.infer<typeof displacementSchema>>;
export type Run = Readonly<z.infer<typeof runSchema>>;
export type Hold = Readonly<z.infer<typeof holdSchema>>;
export type Journal = Readonly<z.infer<typeof journalSchema>>;

/** A hold with no `failed` field tells an operator's doing only by its reason. */
export function isFailure({ failed, reason }: Hold): boolean {
  return failed ?? !/^(aborted|rolled back) by /.test(reason);
}

/** The revision that the release's config hashed to. */
export function declaredRevision(release: Release | undefined): string | undefined {
  return release?.definition?.declaredAs ?? release?.revision;
}
