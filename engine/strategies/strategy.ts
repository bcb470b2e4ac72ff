// What a strategy decides. Everything else is the same for all of them: the order, the drain, the canary, the limits.
import type { Check } from "../checks/check";
import type { Collection } from "../domain/collection";
import type { Decision } from "../domain/decisions";
import type { PlanInput } from "../domain/goal";
import type { Amount, RolloutSettings } from "../domain/settings";
import type { Inventory, JoinedMachine, Machine } from "../machines/machine";

/** What a strategy allows in one pass, on top of the limits. */
export interface Clearance {
  readonly decisions: readonly Decision[];
  /** Whether a drain may begin. */
  readonly drains: boolean;
  /** How many machines may be launched. */
  readonly launches: number;
  /** The run is not over. */
  readonly busy: boolean;
}

export interface Strategy {
  /** How many machines the pool may have beyond its size. With none, `maxUnavailable` nodes go first instead. */
  maxSurge(settings: Pick<RolloutSettings, "maxSurge">): Amount;
  /**
   * Every new node is up before the first drain, and the drained nodes are kept until the soak is over, so that
   * going back needs no boot. Otherwise the soak is the canary's, and each old node goes once it is drained.
   */
  readonly sideBySide?: boolean;
  /** Upgrades a drained node where it stands, and returns it to service. Absent: its machine is replaced. */
  upgradeInPlace?(machine: JoinedMachine, input: PlanInput): readonly Decision[];

  /** The most nodes that may be away, or extra, at once. */
  readonly mostAtOnce?: number;
  /** A node goes only after its replacement is up, even while the cloud refuses to launch. */
  readonly neverDrainsFirst?: boolean;
  /** `next`: the queued nodes that may leave at present. */
  clear?(inventory: Inventory, next: Collection<JoinedMachine>, input: PlanInput): Clearance;
  /** Whether the node can be spared now. It is asked before the cordon, and again before the termination. */
  checkCanSpare?(machine: Machine, input: PlanInput): Check;
  /** The node must go before its replacement can come. */
  leavesFirst?(machine: Machine, input: PlanInput): boolean;
}
