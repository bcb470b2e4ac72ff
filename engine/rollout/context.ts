import type { Recovery } from "../checks/recovery";
import type { PlanInput } from "../domain/goal";
import type { NodeLists } from "../domain/readings";
import type { RolloutCheck } from "../domain/settings";
import type { CheckStatus } from "../domain/status";
import type { Inventory, Limits } from "../machines/machine";
import type { Strategy } from "../strategies";

export interface WatchedCheck {
  readonly check: RolloutCheck;
  readonly state: CheckStatus;
}

/** How `rollout.checks` stand. With none to read, they allow everything. */
export interface CheckGate {
  /** Those that are read at present. */
  readonly watched: readonly WatchedCheck[];
  /** Absent where none is read. */
  readonly lists?: NodeLists;
  /** Each has a recent reading that passes, so a drain may start and the soak goes on. */
  readonly passing: boolean;
  /** Each has also passed often enough since the last move. */
  readonly confirmed: boolean;
  /** Now, or when the oldest reading ceased to be recent. Absent where none is read. */
  readonly observedUntil?: number;
}

/** The planner's input, and what one pass has worked out from it. Nothing writes to it. */
export interface PlanContext extends PlanInput {
  readonly strategy: Strategy;
  readonly inventory: Inventory;
  readonly limits: Limits;
  readonly recovery: Recovery;
  readonly checks: CheckGate;
}
