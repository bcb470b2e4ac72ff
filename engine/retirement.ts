// What a pool's guards do: claim a group, and empty it before Pulumi may delete it.
import { UserError } from "./domain/errors";
import { conclude } from "./executor/ending";
import { leaseName, StoppedError } from "./executor/lease";
import { look } from "./executor/look";
import { patiently } from "./executor/retry";
import { Session } from "./executor/session";
import type { Situation } from "./executor/situation";
import type { Group } from "./ports/cloud";
import type { Environment } from "./ports/environment";
import { preflight } from "./preflight";
import { CLAIMS_RECORD, claimsIn, dropClaim, writeClaims } from "./domain/records/claims";
import type { Claim } from "./domain/records/claims";
import { historyRecordName } from "./domain/records/history";
import { journalIn, poolRecordName } from "./domain/records/pool-record";
import { refuseIfBlocked, withLease } from "./run";
import type { PoolSpec } from "./domain/spec";
import type { Departure, PoolDiff } from "./domain/pool-diff";

export interface GroupClaim {
  readonly groupId: string;
  readonly token: string;
}

async function readClaims({ cluster, clock }: Environment): Promise<Claim[]> {
  return claimsIn(await patiently(clock, () => cluster.readRecord(CLAIMS_RECORD)));
}

export async function claimGroup(
  { name, owner }: PoolSpec,
  { cluster, clock }: Environment,
  claim: GroupClaim,
): Promise<void> {
  await patiently(clock, () => writeClaims(cluster, [{ format: 1, pool: name, owner, ...claim }]));
}

/** Tells the guards that none of the pool's groups is a place to move pods to. It drains nothing. */
export function announceRetirement({ name, owner }: PoolSpec, env: Environment): Promise<void> {
  return announceRemovals(env, (claim) => claim.pool === name && claim.owner === owner);
}

/** The same for any groups, of any pool. */
export async function announceRemovals(
  env: Environment,
  isRemoved: (claim: Claim) => boolean,
): Promise<void> {
  const claims = (await readClaims(env)).filter((claim) => !claim.retiring && isRemoved(claim));
  if (claims.length > 0)
    await patiently(env.clock, () =>
      writeClaims(
        env.cluster,
        claims.map((claim) => ({ ...claim, retiring: true })),
      ),
    );
}

function situationOf(spec: PoolSpec, groups: readonly Group[], stored: Situation["stored"]): Situation {
  const release = { revision: groups[0]?.template.revision ?? "", templates: {} };
  return {
    spec,
    groups,
    stored,
    retiring: { groups: new Set(groups.map(({ id }) => id)), only: true },
    journal: { format: 1, spec, release, completed: release.revision, ledgers: {} },
  };
}

/** Preflight sees every group that is about to go, so that pods are not moved to a node that goes next. */
async function diffRemoval(
  situation: Situation,
  siblings: readonly string[],
  env: Environment,
): Promise<PoolDiff> {
  const others = siblings.length > 0 ? await patiently(env.clock, () => env.cloud.describe(siblings)) : [];
  const diff = look(
    situationOf(situation.spec, [...situation.groups, ...others], situation.stored),
    env,
    "retire",
  );
  const departures = diff.machines.map((machine): Departure => ({ ...machine, reason: "surplus" }));
  return { ...diff, departures };
}

async function drainGroup(
  spec: PoolSpec,
  env: Environment,
  groupId: string,
  claims: readonly Claim[],
): Promise<void> {
  const { cluster, cloud, clock } = env;
  await cluster.sync();
  await withLease(spec, env, "retire", async (lease) => {
    const groups = await patiently(clock, () => cloud.describe([groupId]));
    const stored = journalIn(await patiently(clock, () => cluster.readRecord(poolRecordName(spec.name))));
    // A claim shows as well as a journal does that this is the group's cluster.
    const claimed = claims.some((claim) => claim.groupId === groupId);
    const situation = situationOf(
      spec,
      groups,
      stored ?? (claimed ? { format: 1, spec, ledgers: {} } : undefined),
    );
    const siblings = claims.filter((it) => it.retiring && it.groupId !== groupId).map((it) => it.groupId);
    const diff = await diffRemoval(situation, siblings, env);
    await refuseIfBlocked(
      spec.name,
      patiently(clock, () => preflight(diff, env)),
    );
    const webhooks = await patiently(clock, () => cluster.failClosedWebhooks());
    const session = new Session(env, { situation, purpose: "retire", lease, webhooks });
    await session.drive();
    await conclude(session, "retire", false);
  });
}

/** Drains the group and brings it to zero, unless a newer guard has claimed it. */
export async function retireGroup(
  declared: PoolSpec,
  env: Environment,
  { groupId, token }: GroupClaim,
): Promise<void> {
  const claims = await readClaims(env);
  const claim = claims.find((it) => it.groupId === groupId);
  if (claim && claim.token !== token) return;
  const [group] = await patiently(env.clock, () => env.cloud.describe([groupId]));
  // Nothing may be left out of a removal, or put off.
  const settings = {
    ...declared.settings,
    only: undefined,
    hold: false,
    windows: [],
    maxDurationMs: undefined,
  };
  const strategy = settings.strategy === "in-place" ? "surge" : settings.strategy;
  const spec = {
    ...declared,
    size: { kind: "fixed", size: 0 },
    settings: { ...settings, strategy },
    tuple: undefined,
  } as const;
  try {
    if (group && (group.desired > 0 || group.instances.length > 0))
      await drainGroup(spec, env, groupId, claims);
  } catch (error) {
    if (!(error instanceof UserError) || error instanceof StoppedError) throw error;
    throw new UserError(
      `${error.message}\n  to delete its machines undrained, set NODEROLL_ABANDON=${spec.name}`,
    );
  }
  if (claim) await patiently(env.clock, () => dropClaim(env.cluster, groupId));
}

/** Removes what is left of a pool, unless one of its groups still stands or the name has passed to another. */
export async function forgetPool({ name, owner, size }: PoolSpec, env: Environment): Promise<void> {
  const { cluster, cloud, clock } = env;
  const claims = (await readClaims(env)).filter(({ pool }) => pool === name);
  const standing = claims.length > 0 ? await cloud.describe(claims.map(({ groupId }) => groupId)) : [];
  const journal = journalIn(await cluster.readRecord(poolRecordName(name)));
  if (standing.length > 0 || (journal && journal.spec.owner !== owner)) return;
  if (size.kind !== "adopted") await patiently(clock, () => cloud.pruneTemplates(owner, []));
  for (const { groupId } of claims) await dropClaim(cluster, groupId);
  await cluster.deleteRecord(historyRecordName(name));
  await cluster.deleteRecord(poolRecordName(name));
  await cluster.deleteLease(leaseName(name));
}
