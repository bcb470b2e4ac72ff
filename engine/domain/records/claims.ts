// Which guard answers for which group. A claim also proves that this is the cluster that the group serves.
import { createHash } from "node:crypto";
import { z } from "zod";
import type { StoredRecord } from "../objects";
import { DamagedRecordError, orDamage, parseStored } from "./stored";

export const CLAIMS_RECORD = "claims";

const claimSchema = z.object({
  format: z.literal(1),
  groupId: z.string(),
  pool: z.string(),
  owner: z.string(),
  token: z.string(),
  /** The whole pool is being removed. */
  retiring: z.boolean().optional(),
});

export type GroupClaim = Readonly<z.infer<typeof claimSchema>>;

/** A group's id may hold characters that a ConfigMap key may not. */
export function claimKey(groupId: string): string {
  return createHash("sha256").update(groupId).digest("hex").slice(0, 20);
}

function claimAt(record: StoredRecord | undefined, key: string): GroupClaim | undefined {
  return parseStored(record, key, claimSchema, "its group is drained before removal all the same");
}

export function claimOf(record: StoredRecord | undefined, groupId: string): GroupClaim | undefined {
  return claimAt(record, claimKey(groupId));
}

/** All pools share the record, so a damaged claim is left out here. `claimOf` reports it for its own group. */
export function claimsIn(record: StoredRecord | undefined): GroupClaim[] {
  return Object.keys(record?.data ?? {}).flatMap((key) => {
    const claim = orDamage(() => claimAt(record, key));
    return claim instanceof DamagedRecordError ? [] : (claim ?? []);
  });
}
