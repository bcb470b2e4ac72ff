import type { ImageFacts } from "../../../engine/domain/cloud";
import { TransientError } from "../../../engine/domain/errors";
import { NOW, table, type Case } from "./support";

const DAY = 24 * 3600_000;
const booting = (facts: Partial<ImageFacts>, more = {}): Case => ({
  cloud: { describeImage: async () => ({ name: "node-1", ...facts }), ...more },
});
const idle: Case = { nodes: [{ fate: "stays" }], pointed: true, diff: { needsRun: false } };

describe("preflight: the image's age", () => {
  table([
    ["an image of 90 days", booting({ createdAt: NOW - 90 * DAY }), []],
    ["an image of unknown age", booting({}), []],
    [
      "an older one",
      booting({ createdAt: NOW - 91 * DAY }),
      ["warning image-old"],
      /node-1 is of 2025-10-02/,
    ],
    [
      "a deprecated one",
      booting({ deprecation: "is deprecated" }),
      ["warning image-deprecated"],
      /noderoll bump/,
    ],
    ["an idle pool's", { ...idle, ...booting({ createdAt: 0 }) }, ["warning image-old"]],
    [
      "an idle pool's, which blockOn does not turn into a blocker",
      { ...idle, ...booting({ createdAt: 0 }), settings: { blockOn: ["image-old"] } },
      ["warning image-old"],
    ],
    ["a sandbox's", booting({ createdAt: 0 }, { forTrials: true }), []],
    [
      "a cloud that does not answer",
      { cloud: { describeImage: () => Promise.reject(new TransientError("down")) } },
      [],
    ],
  ]);
});
