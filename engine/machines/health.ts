import type { Node } from "../domain/objects";
import { countOf } from "../domain/settings";
import type { RolloutSettings } from "../domain/settings";
import type { MachinePhase } from "../domain/status";
import type { Health } from "./machine";
import { isStarting } from "./phase";

const HEALTHY: Health = { name: "Healthy" };

/** When a node that is not Ready will have been so for long enough to be given up. */
export function deadAt({ healthSince }: Node, { repairAfterMs }: RolloutSettings): number {
  return healthSince + repairAfterMs;
}

/** More nodes down than this have a common cause. */
export function mostDown({ repairMaxUnhealthy }: RolloutSettings, size: number): number {
  return Math.max(1, countOf(repairMaxUnhealthy, size, "up"));
}

function untilDead(at: number, now: number): Health {
  return now < at ? { name: "Suspect", deadAt: at } : { name: "Dead", since: at };
}

/** The first rule that applies decides. */
export function healthOf(
  node: Node | undefined,
  phase: MachinePhase,
  settings: RolloutSettings,
  now: number,
): Health {
  if (node?.health === "ready") return HEALTHY;
  const joinsBy = "since" in phase && isStarting(phase) ? phase.since + settings.joinTimeoutMs : -Infinity;
  if (!node) return untilDead(joinsBy, now);
  return untilDead(Math.max(joinsBy, deadAt(node, settings)), now);
}
