// Which guard answers for which group. A claim also proves that this is the cluster that the group serves.
import { createHash } from "node:crypto";
import type { StoredRecord } from "../objects";
import type { Cluster } from "../../ports/cluster";
import { parseStored } from "./stored";

export const CLAIMS_RECORD = "claims";

export interface Claim {
  readonly format: 1;
  readonly groupId: string;
  readonly pool: string;
  readonly owner: string;
  readonly token: string;
  /** The whole pool is being removed. */
  readonly retiring?: boolean;
}

/** A group's id may hold characters that a ConfigMap key may not. */
function keyOf(groupId: string): string {
  return createHash("sha256").update(groupId).digest("hex").slice(0, 20);
}

export function claimsIn(record: StoredRecord | undefined): Claim[] {
  return Object.keys(record?.data ?? {}).flatMap((key) => parseStored<Claim>(record, key) ?? []);
}

export function writeClaims(cluster: Cluster, claims: readonly Claim[]): Promise<void> {
  const entries = claims.map((claim) => [keyOf(claim.groupId), JSON.stringify(claim)] as const);
  return cluster.writeRecord(CLAIMS_RECORD, Object.fromEntries(entries));
}

export function dropClaim(cluster: Cluster, groupId: string): Promise<void> {
  return cluster.writeRecord(CLAIMS_RECORD, { [keyOf(groupId)]: null });
}
