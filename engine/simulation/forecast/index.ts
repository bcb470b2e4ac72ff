export { outlinePool } from "./outline";
export type { Outline } from "./outline";
export { planPool, planStack } from "./stack";
export type { PlanOptions, StackPool } from "./stack";
