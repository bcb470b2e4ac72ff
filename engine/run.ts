import { isDeepStrictEqual } from "node:util";
import { UserError } from "./domain/errors";
import { conclude, summaryOf } from "./executor/ending";
import { HeldLease, StoppedError } from "./executor/lease";
import { hasUndoPending, look, strayTemplates } from "./executor/look";
import { awaitResume } from "./executor/pause-after";
import { patiently } from "./executor/retry";
import { Session } from "./executor/session";
import { assess, UNREAD_TEMPLATE } from "./executor/situation";
import type { Situation } from "./executor/situation";
import { TimeLimit } from "./executor/time-limit";
import { blockersIn, describeFinding } from "./domain/findings";
import type { Finding } from "./domain/findings";
import { upgradeKubeProxy } from "./controller/kube-proxy";
import { REVISION_LABEL } from "./domain/marks";
import { sleep } from "./ports/clock";
import type { Environment } from "./ports/environment";
import { preflight } from "./preflight";
import type { Summary } from "./domain/progress";
import { writeJournal } from "./domain/records/pool-record";
import type { PoolSpec } from "./domain/spec";
import type { PoolDiff } from "./domain/pool-diff";

export interface RunOptions {
  /** When the whole `pulumi up` began, for `maxDuration`. */
  readonly startedAt?: number;
  /** Identifies the stack's configured revisions. The journal keeps it when the pool turns to a new release. */
  readonly change?: string;
  /** Repeated under the Lease. */
  readonly preflight?: (diff: PoolDiff) => Promise<Finding[]>;
  /** `declared` is `pulumi up`. `repair` also finishes a run that was cut short; `undo` only an abort or rollback. */
  readonly purpose?: "declared" | "repair" | "undo";
}

/** Reads only. */
export async function diffPool(spec: PoolSpec, env: Environment): Promise<PoolDiff> {
  return look(await assess(spec, env), env, "declared");
}

function idleSummary(diff: PoolDiff): Summary {
  const { machines, target } = diff;
  const outdated = machines.filter(
    ({ node, instance }) => (node?.labels[REVISION_LABEL] ?? instance.revision) !== target.revision,
  );
  return summaryOf(diff, outdated.length);
}

/** Commands that run without a checkout work from the stored spec, so it must follow the config. */
function isJournalStale({ stored, journal }: Situation): boolean {
  const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));
  return !isDeepStrictEqual(plain(stored), plain(journal));
}

async function assessForRun(
  spec: PoolSpec,
  env: Environment,
  lease: HeldLease,
  change?: string,
): Promise<Situation> {
  const situation = await assess(spec, env, change);
  const missing = situation.spec.groups.find(({ id }) => !situation.groups.some((group) => group.id === id));
  if (missing)
    throw new UserError(
      `pool ${spec.name}: group ${missing.id ?? `for zone ${missing.zone}`} does not exist; \`pulumi up --refresh\` makes it again`,
    );
  const { revision, templates } = situation.journal.release;
  if (!revision.startsWith(UNREAD_TEMPLATE)) return situation;
  for (const [group, template] of Object.entries(templates)) {
    lease.fence();
    await patiently(env.clock, () => env.cloud.pointAt(group, template));
  }
  await sleep(env.clock, env.cloud.staleMs);
  // A group may report the template under another name than the one it was given.
  return assess(
    { ...spec, groups: spec.groups.map((group) => ({ ...group, template: undefined })) },
    env,
    change,
  );
}

export async function refuseIfBlocked(pool: string, findings: Promise<Finding[]>): Promise<void> {
  const blockers = blockersIn(await findings).map(describeFinding);
  if (blockers.length > 0)
    throw new UserError([`pool ${pool} is blocked, and no node was touched`, ...blockers].join("\n"));
}

async function timeLimitOf({ settings }: PoolSpec, env: Environment, startedAt: number): Promise<TimeLimit> {
  const expiries = await patiently(env.clock, () =>
    Promise.all([env.cluster.credentialExpiry(), env.cloud.credentialExpiry()]),
  );
  const known = expiries.filter((at) => at !== undefined);
  const now = env.clock.now();
  return new TimeLimit(settings, startedAt, now, known.length > 0 ? Math.min(...known) : undefined);
}

async function pruneTemplates(
  { spec, journal: { release, previous } }: Situation,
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
  const situation = await assessForRun(declared, env, lease, options.change);
  const { spec, journal } = situation;
  const diff = look(situation, env, purpose);
  const undoing = hasUndoPending(situation);
  let summary = idleSummary(diff);
  if (undoing || (diff.needsRun && !diff.held)) {
    const check = options.preflight ?? ((it: PoolDiff) => preflight(it, env));
    if (!undoing)
      await refuseIfBlocked(
        spec.name,
        patiently(clock, () => check(diff)),
      );
    const webhooks =
      diff.departures.length > 0 ? await patiently(clock, () => cluster.failClosedWebhooks()) : [];
    const session = new Session(env, {
      situation,
      purpose,
      lease,
      webhooks,
      timeLimit: await timeLimitOf(spec, env, startedAt),
    });
    await session.drive();
    summary = await conclude(session, purpose, undoing && !continued);
    if (purpose === "declared") await pruneTemplates(situation, env);
    if (purpose === "declared" && summary.outcome === "complete") await upgradeKubeProxy(spec, env, lease);
  } else {
    for (const [group, template] of diff.needsRun ? strayTemplates(situation) : []) {
      await patiently(clock, () => cloud.pointAt(group, template));
    }
    // A pool that is held in config has not been turned towards anything.
    const kept =
      spec.settings.hold && situation.stored
        ? { ...situation.stored, spec: { ...situation.stored.spec, settings: spec.settings } }
        : journal;
    if (purpose === "declared") await patiently(clock, () => writeJournal(cluster, kept));
  }
  if (purpose !== "declared" || summary.outcome === "incomplete") return summary;
  const request = await awaitResume(env, lease, summary, async () => {
    const { endsAt } = await timeLimitOf(spec, env, startedAt);
    return Math.min(clock.now() + spec.settings.pauseTimeoutMs, endsAt);
  });
  if (request?.kind === "pause")
    return {
      ...summary,
      outcome: "incomplete",
      reason: "it is done, and the pools after it wait for `noderoll resume`",
    };
  return request ? runUnderLease(declared, env, lease, options, true) : summary;
}

export async function withLease<T>(
  spec: PoolSpec,
  env: Environment,
  purpose: Parameters<typeof HeldLease.acquire>[2],
  work: (lease: HeldLease) => Promise<T>,
): Promise<T> {
  const lease = await HeldLease.acquire(env, spec, purpose);
  try {
    // Reads of the cloud may not show yet what the last run wrote.
    const unsettledMs = env.cloud.staleMs - Math.max(0, env.clock.now() - lease.vacatedAt);
    if (unsettledMs > 0) await sleep(env.clock, unsettledMs);
    return await work(lease);
  } catch (error) {
    throw error instanceof StoppedError
      ? new StoppedError(`pool ${spec.name}: ${error.message}; the next run carries on from here`)
      : error;
  } finally {
    await lease.release();
  }
}

/** Brings a pool to its spec. With nothing to do, it writes nothing. */
export async function runRollout(
  spec: PoolSpec,
  env: Environment,
  options: RunOptions = {},
): Promise<Summary> {
  const { purpose = "declared" } = options;
  const situation = await assess(spec, env);
  const diff = look(situation, env, purpose);
  const stale =
    purpose === "declared" &&
    (spec.settings.hold ? !situation.stored?.spec.settings.hold : isJournalStale(situation));
  if (!diff.needsRun && !stale) return idleSummary(diff);
  return withLease(spec, env, purpose, async (lease) => {
    // The config may have moved on while a command waited for the Lease.
    const latest = purpose === "declared" ? spec : ((await assess(spec, env)).stored?.spec ?? spec);
    if (!isDeepStrictEqual(latest.groups, spec.groups) || latest.revision !== spec.revision) {
      throw new UserError(`pool ${spec.name} was changed by another run just now; run this again`);
    }
    return runUnderLease(spec, env, lease, options);
  });
}
