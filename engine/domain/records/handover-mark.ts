// The annotation on a pod that has left its ReplicaSet while its replacement starts. It records how to undo that.
import { z } from "zod";
import { HANDOVER } from "../marks";
import type { HandoverMark, Labels } from "../objects";
import { decode } from "./stored";

const handoverMarkSchema: z.ZodType<HandoverMark> = z.object({
  format: z.literal(1),
  pool: z.string(),
  hash: z.string(),
  since: z.number(),
  before: z.object({ newest: z.number(), tied: z.array(z.string()) }).optional(),
});

/** A damaged mark counts as none, so its pod is taken for one that has no controller. */
export function handoverMarkIn(annotations: Labels | undefined): HandoverMark | undefined {
  const text = annotations?.[HANDOVER];
  const result = text === undefined ? undefined : decode(text, handoverMarkSchema);
  return result && "value" in result ? result.value : undefined;
}
