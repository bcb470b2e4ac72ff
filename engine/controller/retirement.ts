// What a pool's guards do before Pulumi may delete a group: they empty it.
import type { Group } from "../domain/cloud";
import { StoppedError, UserError } from "../domain/errors";
import type { Departure, PoolDiff } from "../domain/pool-diff";
import { abandonment, describeGroups, groupName, isEmpty } from "../domain/provider-pools";
import type { GroupClaim } from "../domain/records/claims";
import { historyRecordName } from "../domain/records/history";
import { leaseName } from "../domain/records/lease";
import { poolRecordName } from "../domain/records/pool-record";
import { rolloutsRecordName } from "../domain/records/rollouts";
import { timelinesRecordName } from "../domain/records/timelines";
import { DEFAULT_SETTINGS } from "../domain/settings";
import type { PoolSpec } from "../domain/spec";
import { counted } from "../domain/words";
import type { ResolvedPool } from "../observe/pool";
import { describeSets, setsOf } from "../observe/provider-pools";
import type { Environment } from "../ports/environment";
import { dropClaim, readJournal } from "../ports/records";
import { withRetries } from "../ports/retry";
import { upgradesInPlace } from "../strategies";
import { type GuardedGroup, LOST_TOKEN, readClaims } from "./claims";
import { diffOf } from "./diff";
import { conclude } from "./ending";
import { firstStatus } from "./first-status";
import { deleteGroups } from "./group-deletion";
import { withLease } from "./lease";
import { Loop } from "./loop";
import { mayPatchPods, takeBackAll } from "./loose-pods";
import { refuseIfBlocked } from "./run";
import type { Preflight } from "./run";

export interface RetiredGroup extends GuardedGroup {
  /** The program still names it, in a pool with an adopted size. The journal says so only after that pool's run. */
  readonly isAdopted?: boolean;
}

function poolOf(spec: PoolSpec, groups: readonly Group[], stored: ResolvedPool["stored"]): ResolvedPool {
  const release = { revision: groups[0]?.template.revision ?? "", templates: {} };
  return {
    spec,
    groups,
    stored,
    retiring: new Set(setsOf(groups)),
    journal: { format: 1, spec, release, completed: release.revision, ledgers: {} },
  };
}

/** Preflight sees every group that is about to go, so that pods are not moved to a node that goes next. */
async function diffRemoval(
  pool: ResolvedPool,
  siblings: readonly string[],
  env: Environment,
): Promise<PoolDiff> {
  const others = siblings.length > 0 ? await withRetries(env.clock, () => env.cloud.describe(siblings)) : [];
  const diff = diffOf(poolOf(pool.spec, [...pool.groups, ...others], pool.stored), env, "retire");
  const departures = diff.machines.map((machine): Departure => ({ ...machine, reason: "surplus" }));
  return { ...diff, departures };
}

/** A pool that stays gives up a group only once its others have taken over, which a stopped rollout has not done. */
async function refuseIfNeeded(
  { spec, groups, stored }: ResolvedPool,
  claims: readonly GroupClaim[],
  env: Environment,
): Promise<void> {
  const size = stored?.spec.size;
  const own = claims.filter(({ pool, owner }) => pool === spec.name && owner === spec.owner);
  const [set] = setsOf(groups);
  const stays = (id: string): boolean =>
    id !== set && !own.some(({ groupId, retiring }) => retiring && groupId === id);
  const claimed = own.map(({ groupId }) => groupId).filter(stays);
  if (!size || size.kind === "adopted" || claimed.length === 0) return;
  const others = [...new Set([...claimed, ...stored.spec.groups.flatMap(({ id }) => id ?? [])])].filter(
    stays,
  );
  const working = (of: readonly Group[]): number =>
    diffOf(poolOf(spec, of, stored), env, "retire").machines.filter(({ node }) => node?.health === "ready")
      .length;
  const needed = size.kind === "fixed" ? size.size : size.min;
  const left = working(await withRetries(env.clock, () => env.cloud.describe(others)));
  if (left < needed && working(groups) > 0)
    throw new UserError(
      `pool ${spec.name}: ${describeGroups(groups)} is kept, since the pool's other groups have only ${left} of its ${needed} nodes\n` +
        "  fix: let the pool's rollout finish (see `noderoll status`), or put the zone back in the config",
    );
}

async function drainGroup(
  spec: PoolSpec,
  env: Environment,
  groupId: string,
  claims: readonly GroupClaim[],
  preflight: Preflight,
): Promise<void> {
  const { cluster, cloud, clock } = env;
  await cluster.sync();
  await withLease(spec, env, "retire", async (lease) => {
    const groups = await withRetries(clock, () => describeSets(cloud, [groupId]));
    // Another set's guard may have deleted the provider pool that they share.
    if (groups.length === 0) return;
    const stored = await withRetries(clock, () => readJournal(cluster, spec.name));
    // A claim shows as well as a journal does that this is the group's cluster.
    const claimed = claims.some((claim) => claim.groupId === groupId);
    const pool = poolOf(spec, groups, stored ?? (claimed ? { format: 1, spec, ledgers: {} } : undefined));
    try {
      await refuseIfNeeded(pool, claims, env);
      const siblings = claims.filter((it) => it.retiring && it.groupId !== groupId).map((it) => it.groupId);
      const diff = await diffRemoval(pool, siblings, env);
      await refuseIfBlocked(
        spec.name,
        withRetries(clock, () => preflight(diff)),
      );
    } catch (error) {
      await takeBackAll(spec.name, env, lease);
      throw error;
    }
    const webhooks = await withRetries(clock, () => cluster.failClosedWebhooks());
    const terms = { webhooks, mayPatchPods: await mayPatchPods(spec.settings, env) };
    const loop = new Loop(env, pool, lease, firstStatus(pool, env, { purpose: "retire", ...terms }));
    await loop.run();
    const { nodes, reason } = await conclude(loop, false);
    // Pulumi deletes the group next, and with it any machine that the run has left alone.
    if (nodes > 0)
      throw new UserError(
        `pool ${spec.name}: ${describeGroups(groups)} is kept, since it still has ${counted(nodes, "machine")}${reason ? `: ${reason}` : ""}`,
      );
  });
}

export function removalSpecOf(declared: PoolSpec): PoolSpec {
  // Nothing may be left out of a removal, or put off.
  const settings = {
    ...declared.settings,
    only: undefined,
    hold: false,
    windows: [],
    maxDurationMs: undefined,
  };
  const strategy = upgradesInPlace(settings) ? DEFAULT_SETTINGS.strategy : settings.strategy;
  return {
    ...declared,
    size: { kind: "fixed", size: 0 },
    settings: { ...settings, strategy },
    tuple: undefined,
  };
}

/** A pool whose size keys were taken out loses its guards, and keeps its provider pools. */
async function hasAdoptedSize(
  { name }: PoolSpec,
  { cluster, clock }: Environment,
  set: string,
): Promise<boolean> {
  const spec = (await withRetries(clock, () => readJournal(cluster, name)))?.spec;
  return spec?.size.kind === "adopted" && spec.groups.some(({ id }) => id === set);
}

/** The Lease is held only for the calls, since the pool's other guards wait for it. */
async function deleteSet(
  spec: PoolSpec,
  env: Environment,
  set: string,
  claims: readonly GroupClaim[],
): Promise<void> {
  const read = (sets = [set]): Promise<Group[]> => withRetries(env.clock, () => env.cloud.describe(sets));
  const guarded = new Set([set, ...claims.filter(({ pool }) => pool === spec.name).map((it) => it.groupId)]);
  await deleteGroups(spec.name, await read(), env, {
    underLease: (work) => withLease(spec, env, "retire", work),
    // No run comes after the last guard. A provider pool with a machine in another set is left to that one's.
    insistsOn: async (group) =>
      (await read([...guarded])).every((it) => groupName(it) !== groupName(group) || isEmpty(it)),
  });
  const kept = (await read()).find((group) => !isEmpty(group));
  if (kept)
    throw new UserError(
      `pool ${spec.name}: ${describeGroups([kept])} is kept, since it has machines again; run this again`,
    );
}

/**
 * Drains the group and brings it to zero, unless a newer guard has claimed it. On a managed service it does that to
 * all the groups of the set, and deletes them.
 */
export async function retireGroup(
  declared: PoolSpec,
  env: Environment,
  { groupId, token, isAdopted }: RetiredGroup,
  preflight: Preflight,
): Promise<void> {
  const claims = await readClaims(env);
  const claim = claims.find((it) => it.groupId === groupId);
  if (claim && ![token, LOST_TOKEN].includes(claim.token)) return;
  const spec = removalSpecOf(declared);
  const isManaged = env.cloud.providerPools !== undefined;
  const isHandedBack = isManaged && (isAdopted || (await hasAdoptedSize(spec, env, groupId)));
  const groups = isHandedBack ? [] : await withRetries(env.clock, () => describeSets(env.cloud, [groupId]));
  try {
    // Deleting even an empty provider pool can do harm that preflight knows of, and its autoscaler may be on.
    const deletes = isManaged && groups.length > 0;
    if (deletes || !groups.every(isEmpty)) await drainGroup(spec, env, groupId, claims, preflight);
    if (deletes) await deleteSet(spec, env, groupId, claims);
  } catch (error) {
    if (!(error instanceof UserError) || error instanceof StoppedError) throw error;
    throw new UserError(
      `${error.message}\n  to ${abandonment(isManaged)}, set NODEROLL_ABANDON=${spec.name}`,
    );
  }
  if (claim) await withRetries(env.clock, () => dropClaim(env.cluster, groupId));
}

/** Removes what is left of a pool, unless one of its groups still stands or the name has passed to another. */
export async function forgetPool({ name, owner, size }: PoolSpec, env: Environment): Promise<void> {
  const { cluster, cloud, clock } = env;
  const claims = (await readClaims(env)).filter(({ pool }) => pool === name);
  const standing = claims.length > 0 ? await cloud.describe(claims.map(({ groupId }) => groupId)) : [];
  const journal = await readJournal(cluster, name);
  if (standing.length > 0 || (journal && journal.spec.owner !== owner)) return;
  if (size.kind !== "adopted") await withRetries(clock, () => cloud.pruneTemplates(owner, []));
  for (const { groupId } of claims) await dropClaim(cluster, groupId);
  for (const nameOf of [historyRecordName, timelinesRecordName, rolloutsRecordName, poolRecordName])
    await cluster.deleteRecord(nameOf(name));
  await cluster.deleteLease(leaseName(name));
}
