// The annotation on a node that is being drained. It records what we changed, so that only that is ever undone.
import { z } from "zod";
import { DRAINING, TERMINATING } from "../marks";
import type { Labels, Node } from "../objects";
import { REASONS } from "../progress";
import { baselineSchema } from "./journal";
import { decode, fitting } from "./stored";

/** A node's annotations hold 256 KiB in all. */
const WORKLOAD_BYTES = 48_000;

const drainMarkSchema = z.object({
  format: z.literal(1),
  pool: z.string(),
  reason: z.enum(REASONS),
  since: z.number(),
  /** Whether the cordon and the load balancer label are ours. */
  cordoned: z.boolean(),
  excluded: z.boolean(),
  /** By workload key: how those with a pod on the node stood at the cordon. */
  workloads: z.record(z.string(), baselineSchema).optional(),
  /** It is drained and kept through a soak, so it does not count towards `maxClusterDrains`. */
  standby: z.boolean().optional(),
  /** Its machine stayed on, in no group of ours. That does not count either. */
  abandoned: z.boolean().optional(),
});

export type DrainMark = Readonly<z.infer<typeof drainMarkSchema>>;

const decoded = new WeakMap<Labels, DrainMark | undefined>();

/** A damaged mark counts as none, so its node's cordon is taken for somebody else's. */
export function drainMarkOf({ annotations }: Pick<Node, "annotations">): DrainMark | undefined {
  const text = annotations[DRAINING];
  if (text === undefined) return undefined;
  if (!decoded.has(annotations)) {
    const result = decode(text, drainMarkSchema);
    decoded.set(annotations, "value" in result ? result.value : undefined);
  }
  return decoded.get(annotations);
}

export function encodeDrainMark({ workloads = {}, ...mark }: DrainMark): string {
  return JSON.stringify({
    ...mark,
    workloads: Object.fromEntries(fitting(Object.entries(workloads), WORKLOAD_BYTES)),
  });
}

/** Past the point of no return: nothing uncordons such a node. */
export function isMarkedTerminating(node: Node): boolean {
  return TERMINATING in node.annotations;
}
