export { StuckError, VirtualClock } from "./clock";
export { ModelCloud } from "./cloud";
export type { ModelGroup, ModelTemplate } from "./cloud";
export { ModelCluster } from "./cluster";
export { copyState } from "./copy";
export type { NodeShape } from "./nodes";
export type { Timings } from "./timings";
export { World } from "./world";
