// Which guard speaks for each group, and which groups are about to be removed.
import { CLAIMS_RECORD, claimsIn, retiringClaims } from "../domain/records/claims";
import type { GroupClaim } from "../domain/records/claims";
import type { PoolSpec } from "../domain/spec";
import type { Environment } from "../ports/environment";
import { writeClaims } from "../ports/records";
import { withRetries } from "../ports/retry";

/** A group, and the token that tells its guard from an earlier one. */
export type GuardedGroup = Pick<GroupClaim, "groupId" | "token">;

/** Of a claim that was made again after its record was deleted. Any guard of the group may act on it. */
export const LOST_TOKEN = "";

export async function readClaims({ cluster, clock }: Environment): Promise<GroupClaim[]> {
  return claimsIn(await withRetries(clock, () => cluster.readRecord(CLAIMS_RECORD)));
}

export async function claimGroup(
  { name, owner }: PoolSpec,
  { cluster, clock }: Environment,
  claim: GuardedGroup,
): Promise<void> {
  await withRetries(clock, () => writeClaims(cluster, [{ format: 1, pool: name, owner, ...claim }]));
}

/** Tells the guards that none of the pool's groups is a place to move pods to. It drains nothing. */
export async function announceRetirement(spec: PoolSpec, env: Environment): Promise<void> {
  const { name, owner, size, groups } = spec;
  const claimed = (await readClaims(env)).map(({ groupId }) => groupId);
  for (const { id } of size.kind === "adopted" ? [] : groups)
    if (id && !claimed.includes(id)) await claimGroup(spec, env, { groupId: id, token: LOST_TOKEN });
  await announceRemovals(env, (claim) => claim.pool === name && claim.owner === owner);
}

/** The same for any groups, of any pool. `isKept`: an earlier announcement of these was called off. */
export async function announceRemovals(
  env: Environment,
  isRemoved: (claim: GroupClaim) => boolean,
  isKept: (claim: GroupClaim) => boolean = () => false,
): Promise<void> {
  const claims = (await readClaims(env))
    .filter((claim) => (claim.retiring ? isKept(claim) : isRemoved(claim)))
    .map((claim) => ({ ...claim, retiring: claim.retiring ? undefined : true }));
  if (claims.length > 0) await withRetries(env.clock, () => writeClaims(env.cluster, claims));
}

/** A removal that was announced and then called off must not keep other pools from counting on this one's room. */
export async function withdrawRemoval(spec: PoolSpec, { cluster, clock }: Environment): Promise<void> {
  const claims = retiringClaims(cluster.state.records.get(CLAIMS_RECORD), spec.groups).map((claim) => ({
    ...claim,
    retiring: undefined,
  }));
  if (claims.length > 0) await withRetries(clock, () => writeClaims(cluster, claims));
}
