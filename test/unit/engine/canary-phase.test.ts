import assert from "node:assert/strict";
import type { CanaryPhase } from "../../../engine/domain/status";
import { transition } from "../../../engine/rollout/canary-phase";
import type { CanaryFacts } from "../../../engine/rollout/canary-phase";

const [SOAK, NOW] = [60, 1000];
const trial = { node: "old-1", workloads: ["Deployment/default/web"] };

const NOTHING: CanaryFacts = { joined: false, proven: false, load: "pending", healthy: false, failed: false };
const PROVEN = { joined: true, proven: true };
const CARRIED = { ...PROVEN, trial, load: "carried", healthy: true } as const;

const open = (name: "Launching" | "Verifying" | "TakingLoad", more = {}) => ({
  name,
  inconclusive: [],
  ...more,
});
const soaking = (since?: number, begun = true) =>
  ({ name: "Soaking", trial, inconclusive: [], since, begun }) as const;
const [PROMOTED, FAILED] = [{ name: "Promoted" }, { name: "Failed" }] as const;
const plain = (phase: CanaryPhase) => JSON.parse(JSON.stringify(phase));

describe("the canary's phase", () => {
  const rows: [what: string, from: CanaryPhase, facts: Partial<CanaryFacts>, to: CanaryPhase][] = [
    ["waits for a node", open("Launching"), {}, open("Launching")],
    ["verifies one that has joined", open("Launching"), { joined: true }, open("Verifying")],
    ["goes back when that node has gone", open("Verifying"), {}, open("Launching")],
    ["takes load on one that is proven", open("Launching"), PROVEN, open("TakingLoad")],
    ["names the old node", open("TakingLoad"), { ...PROVEN, trial }, open("TakingLoad", { trial })],
    ["needs an old node's pods", open("TakingLoad"), { ...CARRIED, trial: undefined }, open("TakingLoad")],
    [
      "counts no load while no node is proven",
      open("TakingLoad", { trial }),
      { ...CARRIED, proven: false },
      open("TakingLoad", { trial }),
    ],
    [
      "tries another node after one whose pods went elsewhere",
      open("TakingLoad", { trial }),
      { ...CARRIED, load: "inconclusive" },
      open("TakingLoad", { inconclusive: ["old-1"] }),
    ],
    ["soaks once the load is carried", open("TakingLoad"), CARRIED, soaking(NOW)],
    [
      "begins no soak while something is unhealthy",
      open("TakingLoad"),
      { ...CARRIED, healthy: false },
      soaking(undefined, false),
    ],
    ["soaks to the end", soaking(NOW - SOAK + 1), CARRIED, soaking(NOW - SOAK + 1)],
    ["is promoted at the end", soaking(NOW - SOAK), CARRIED, PROMOTED],
    ["loses its soak to a workload", soaking(NOW - SOAK), { ...CARRIED, healthy: false }, soaking()],
    ["loses its soak to a lapsed check", soaking(NOW - SOAK), { ...CARRIED, proven: false }, soaking()],
    ["begins a lost soak anew", soaking(), CARRIED, soaking(NOW)],
    ["fails before a node has joined", open("Launching"), { failed: true }, FAILED],
    ["fails at the end of its soak", soaking(NOW - SOAK), { ...CARRIED, failed: true }, FAILED],
    ["stays failed", FAILED, CARRIED, FAILED],
    ["stays promoted", PROMOTED, { failed: true }, PROMOTED],
  ];
  for (const [what, from, facts, to] of rows) {
    it(what, () => assert.deepEqual(plain(transition(from, { ...NOTHING, ...facts }, SOAK, NOW)), plain(to)));
  }

  it("is promoted in one step where there is no soak", () => {
    assert.deepEqual(transition(open("Launching"), { ...NOTHING, ...CARRIED }, 0, NOW), PROMOTED);
  });

  it("stays the same object while nothing changes", () => {
    const phase = soaking(NOW);
    assert.equal(transition(phase, { ...NOTHING, ...CARRIED }, SOAK, NOW + 1), phase);
  });
});
