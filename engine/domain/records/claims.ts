// Which `Guard` resource answers for which group. A claim also proves that this is the cluster that the group serves.
import { createHash } from "node:crypto";
import { z } from "zod";
import type { StoredRecord } from "../objects";
import { decode } from "./stored";

export const CLAIMS_RECORD = "claims";

const claimSchema = z.object({
  format: z.literal(1),
  groupId: z.string(),
  pool: z.string(),
  owner: z.string(),
  token: z.string(),
  /** The group is about to be removed. */
  retiring: z.boolean().optional(),
});

export type GroupClaim = Readonly<z.infer<typeof claimSchema>>;

/** A group's id may hold characters that a ConfigMap key may not. */
export function claimKey(groupId: string): string {
  return createHash("sha256").update(groupId).digest("hex").slice(0, 20);
}

/** A damaged claim counts as none: all pools share the record, and a group with no claim is still drained. */
export function claimsIn(record: StoredRecord | undefined): GroupClaim[] {
  return Object.values(record?.data ?? {}).flatMap((text) => {
    const decoded = decode(text, claimSchema);
    return "value" in decoded ? decoded.value : [];
  });
}

/** Those of these groups whose removal was announced. For a group that is declared, it has been called off. */
export function retiringClaims(
  record: StoredRecord | undefined,
  groups: readonly { id?: string }[],
): GroupClaim[] {
  return claimsIn(record).filter(
    ({ retiring, groupId }) => retiring && groups.some(({ id }) => id === groupId),
  );
}
