// One run on a pool, from its Lease to its summary.
import { isDeepStrictEqual } from "node:util";
import { TransientError, UserError } from "../domain/errors";
import { blockersIn, describeFinding } from "../domain/findings";
import type { Finding } from "../domain/findings";
import { isSameJson } from "../domain/json";
import type { PoolDiff } from "../domain/pool-diff";
import type { Summary } from "../domain/progress";
import type { PoolSpec, RingWait } from "../domain/spec";
import type { Purpose } from "../domain/status";
import { resolvePool, UNREAD_TEMPLATE } from "../observe/pool";
import type { ResolvedPool } from "../observe/pool";
import { sleep } from "../ports/clock";
import type { Environment } from "../ports/environment";
import { writeJournal } from "../ports/records";
import { withRetries } from "../ports/retry";
import { idleSummary } from "../report/summary";
import type { Planner } from "../rollout/plan";
import { deadlinesOf, lastStart } from "../rollout/time-limits";
import type { Deadline } from "../rollout/time-limits";
import { takeOverRepairs } from "./auto-repair";
import { withdrawRemoval } from "./claims";
import { diffOf, hasUndoPending, strayTemplates } from "./diff";
import { conclude } from "./ending";
import { firstStatus } from "./first-status";
import { deleteSpentGroups } from "./group-deletion";
import { upgradeKubeProxy } from "./kube-proxy";
import { withLease } from "./lease";
import type { HeldLease } from "./lease";
import { Loop } from "./loop";
import { mayPatchPods, takeBackAll } from "./loose-pods";
import { awaitResume } from "./pause-after";

export type Preflight = (diff: PoolDiff) => Promise<Finding[]>;

export interface RunOptions {
  /** When the whole `pulumi up` began, for `maxDuration`. */
  readonly startedAt?: number;
  /** Identifies the stack's configured revisions. The journal keeps it when the pool turns to a new release. */
  readonly change?: string;
  /** Repeated under the Lease. */
  readonly preflight: Preflight;
  readonly purpose?: Exclude<Purpose, "retire">;
  /** Why the pool keeps its revision in this run. */
  readonly wait?: RingWait;
  /** Calls back when the clusters that the pool follows stop its rollout. Returns a function that ends the watch. */
  readonly watchRings?: (onStop: (reason: string) => void) => () => void;
  /** In place of `plan`. */
  readonly planner?: Planner;
}

/** Reads only. */
export async function diffPool(spec: PoolSpec, env: Environment): Promise<PoolDiff> {
  return diffOf(await resolvePool(spec, env, { infersGroups: true, forPreflight: true }), env, "declared");
}

/** Commands that run without a checkout work from the stored spec, so it must follow the config. */
function isJournalStale({ stored, journal }: ResolvedPool): boolean {
  return !isSameJson(stored, journal);
}

async function resolveForRun(
  spec: PoolSpec,
  env: Environment,
  lease: HeldLease,
  change?: string,
): Promise<ResolvedPool> {
  const pool = await resolvePool(spec, env, { change, forPreflight: true });
  const missing = pool.spec.groups.find(({ id }) => !pool.groups.some((group) => group.id === id));
  if (missing && !env.cloud.providerPools)
    throw new UserError(
      `pool ${spec.name}: group ${missing.id ?? `for zone ${missing.zone}`} does not exist; \`pulumi up --refresh\` makes it again`,
    );
  const { revision, templates } = pool.journal.release;
  if (!revision.startsWith(UNREAD_TEMPLATE)) return pool;
  for (const [group, template] of Object.entries(templates)) {
    lease.fence();
    await withRetries(env.clock, () => env.cloud.pointAt(group, template));
  }
  await sleep(env.clock, env.cloud.staleMs);
  // A group may report the template under another name than the one it was given.
  return resolvePool(
    { ...spec, groups: spec.groups.map((group) => ({ ...group, template: undefined })) },
    env,
    { change, forPreflight: true },
  );
}

export async function refuseIfBlocked(pool: string, findings: Promise<Finding[]>): Promise<void> {
  const blockers = blockersIn(await findings).map(describeFinding);
  if (blockers.length > 0)
    throw new UserError([`pool ${pool} is blocked, and no node was touched`, ...blockers].join("\n"));
}

async function readDeadlines(
  { settings }: PoolSpec,
  env: Environment,
  startedAt: number,
): Promise<Deadline[]> {
  const expiries = await withRetries(env.clock, () =>
    Promise.all([env.cluster.credentialExpiry(), env.cloud.credentialExpiry()]),
  );
  const known = expiries.filter((at) => at !== undefined);
  const now = env.clock.now();
  return deadlinesOf(settings, startedAt, now, known.length > 0 ? Math.min(...known) : undefined);
}

async function pruneTemplates(
  { spec, journal: { release, previous } }: ResolvedPool,
  env: Environment,
): Promise<void> {
  const declared = spec.groups.flatMap(({ template }) => template ?? []);
  if (spec.size.kind === "adopted") return;
  try {
    await env.cloud.pruneTemplates(spec.owner, [
      ...declared,
      ...Object.values({ ...release.templates }),
      ...Object.values({ ...previous?.templates }),
    ]);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    env.host.log(`warning: ${spec.name}: old templates stay until the next run: ${error.message}`);
  }
}

async function runUnderLease(
  declared: PoolSpec,
  env: Environment,
  lease: HeldLease,
  options: RunOptions,
  continued = false,
): Promise<Summary> {
  const { clock, cluster, cloud } = env;
  const { purpose = "declared", startedAt = clock.now() } = options;
  const resolve = (): Promise<ResolvedPool> => resolveForRun(declared, env, lease, options.change);
  let pool = await resolve();
  if (purpose === "declared" && (await takeOverRepairs(pool, env, lease))) pool = await resolve();
  const { spec, journal } = pool;
  const diff = diffOf(pool, env, purpose);
  const undoing = hasUndoPending(pool);
  const lastMoment = async (): Promise<number> => {
    const hard = (await readDeadlines(spec, env, startedAt)).filter(({ admits }) => admits === "none");
    return Math.min(...hard.map((it) => lastStart(it, startedAt, 0)));
  };
  const tidyUp = (): Promise<void> => deleteSpentGroups(declared, env, lease, lastMoment);
  let summary = idleSummary(diff);
  if (undoing || (diff.needsRun && !diff.held)) {
    if (!undoing)
      await refuseIfBlocked(
        spec.name,
        withRetries(clock, () => options.preflight(diff)),
      ).catch(async (error: unknown) => {
        await takeBackAll(spec.name, env, lease);
        throw error;
      });
    const webhooks =
      diff.departures.length > 0 ? await withRetries(clock, () => cluster.failClosedWebhooks()) : [];
    const deadlines = await readDeadlines(spec, env, startedAt);
    const status = firstStatus(pool, env, {
      purpose,
      commandStartedAt: startedAt,
      deadlines,
      webhooks,
      mayPatchPods: await mayPatchPods(spec.settings, env),
    });
    const loop = new Loop(env, pool, lease, status, options.planner);
    const endWatch = options.watchRings?.((reason) => loop.halt(reason));
    await loop.run().finally(endWatch);
    summary = await conclude(loop, undoing && !continued, options.wait).catch(async (error: unknown) => {
      if (error instanceof UserError && !(error instanceof TransientError)) await tidyUp();
      throw error;
    });
    // A pool that waits has a template in Pulumi's state that nothing here names.
    const isAsDeclared = purpose === "declared" && !spec.keepsRevision;
    if (isAsDeclared) await pruneTemplates(pool, env);
    if (isAsDeclared && summary.outcome === "complete") await upgradeKubeProxy(spec, env, lease);
  } else {
    await takeBackAll(spec.name, env, lease);
    for (const [group, template] of diff.needsRun && !spec.settings.hold ? strayTemplates(pool) : []) {
      await withRetries(clock, () => cloud.pointAt(group, template));
    }
    // A pool that is held in config has not been turned towards anything.
    const kept =
      spec.settings.hold && pool.stored
        ? { ...pool.stored, spec: { ...pool.stored.spec, settings: spec.settings } }
        : journal;
    if (purpose === "declared") await withRetries(clock, () => writeJournal(cluster, kept));
  }
  const mayPause = purpose === "declared" && summary.outcome !== "incomplete";
  const request = mayPause
    ? await awaitResume(env, lease, summary, async () => {
        const last = await lastMoment();
        return Math.min(clock.now() + spec.settings.pauseTimeoutMs, last);
      })
    : undefined;
  if (request?.kind === "pause")
    return {
      ...summary,
      outcome: "incomplete",
      reason: "it is done, and the pools after it wait for `noderoll resume`",
    };
  if (request) return runUnderLease(declared, env, lease, options, true);
  await tidyUp();
  return summary;
}

/** It needs no Lease: it changes no size, and a repeat changes nothing. */
async function protectInstances(
  { spec, groups }: ResolvedPool,
  { cloud, clock, host }: Environment,
): Promise<void> {
  for (const { id } of groups.filter(({ unprotected }) => unprotected)) {
    try {
      await withRetries(clock, async () => cloud.protect?.(id));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      host.log(
        `warning: ${spec.name}: group ${id} keeps instances that a scale-in could remove: ${error.message}`,
      );
    }
  }
}

/** Brings a pool to its spec. With nothing to do, it writes nothing. */
export async function runRollout(spec: PoolSpec, env: Environment, options: RunOptions): Promise<Summary> {
  const { purpose = "declared" } = options;
  const pool = await resolvePool(spec, env);
  const diff = diffOf(pool, env, purpose);
  if (purpose === "declared") {
    await withdrawRemoval(pool.spec, env);
    await protectInstances(pool, env);
  }
  const stale =
    purpose === "declared" && (spec.settings.hold ? !pool.stored?.spec.settings.hold : isJournalStale(pool));
  if (!diff.needsRun && !stale && !diff.repairsToTakeOver?.length) return idleSummary(diff);
  return withLease(spec, env, purpose, async (lease) => {
    // The config may have moved on while a command waited for the Lease.
    const latest = purpose === "declared" ? spec : ((await resolvePool(spec, env)).stored?.spec ?? spec);
    if (!isDeepStrictEqual(latest.groups, spec.groups) || latest.revision !== spec.revision) {
      throw new UserError(`pool ${spec.name} was changed by another run just now; run this again`);
    }
    return runUnderLease(spec, env, lease, options);
  });
}
