import type { Strategy } from "./strategy";

/** Builds a whole second pool, and keeps the first until the second has carried the load. */
export const blueGreen: Strategy = {
  maxSurge: () => "100%",
  sideBySide: true,
};
