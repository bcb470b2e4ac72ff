import type { Recovery } from "../checks/recovery";
import type { PlanInput } from "../domain/goal";
import type { Inventory, Limits } from "../machines/machine";
import type { Strategy } from "../strategies";

/** The planner's input, and what one pass has worked out from it. Nothing writes to it. */
export interface PlanContext extends PlanInput {
  readonly strategy: Strategy;
  readonly inventory: Inventory;
  readonly limits: Limits;
  readonly recovery: Recovery;
}
