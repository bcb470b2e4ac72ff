import type { CodeEntries } from "./entry";

export const LAUNCH_CODES = {
  "image-missing": {
    severity: "blocker",
    harm: "stall",
    meaning: "The image does not exist, is obsolete, or is not available to this account.",
    fix: "Correct `version.image`.",
  },
  "image-architecture": {
    severity: "blocker",
    harm: "stall",
    meaning: "The image is for x86 and a machine type is Arm, or the reverse.",
    fix: "Give each architecture a pool and an image.",
  },
  "image-old": {
    severity: "warning",
    harm: "advice",
    meaning: "The image was published more than 90 days ago.",
    fix: "Run [`noderoll bump`](fleet.md#keeping-images-current).",
  },
  "image-deprecated": {
    severity: "warning",
    harm: "advice",
    meaning: "The image's publisher has deprecated it, or GKE no longer offers the version.",
    fix: "Run [`noderoll bump`](fleet.md#keeping-images-current).",
  },
} as const satisfies CodeEntries;
