import type { Strategy } from "./strategy";

/** Replaces nodes in a sliding window. */
export const surge: Strategy = {
  maxSurge: ({ maxSurge }) => maxSurge,
};
