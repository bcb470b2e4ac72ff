// A node is Dead only after repairAfter. Until then its pods keep every protection.
import assert from "node:assert/strict";
import { simulate } from "./support";
import { assertFails, cordoned, cordons, MINUTE, NO_PREFLIGHT, SECOND } from "./support/expect";

const FIRST = "workers-a-1";
const settings = { drainTimeoutMs: 4 * MINUTE };

describe("a short spell of NotReady", () => {
  for (const health of ["not-ready", "unreachable"] as const) {
    for (const [what, workload] of [
      ["is marked do-not-disrupt", { pod: { annotations: { "karpenter.sh/do-not-disrupt": "true" } } }],
      ["its budget protects", { budget: { minAvailable: 1 } }],
    ] as const) {
      it(`(${health}) voids no protection of a pod that ${what}`, async () => {
        const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "training", ...workload }] });
        const { uid } = sim.pod("training-0");
        sim.when(
          () => cordoned(sim).length > 0,
          () => sim.faults.machines.blip(FIRST, health, 90 * SECOND),
        );
        assertFails(await sim.up({ image: "b", settings, options: NO_PREFLIGHT }), /training/);
        assert.deepEqual([sim.pod("training-0").uid, sim.evictions(), cordoned(sim)], [uid, 0, []]);
      });
    }
  }

  it("does not cut a Job's wait short", async () => {
    const sim = simulate({
      pools: [{ size: 1 }],
      workloads: [{ name: "batch", kind: "Job", runMs: 8 * MINUTE }],
    });
    sim.when(
      () => cordoned(sim).length > 0,
      () => sim.faults.machines.blip(FIRST, "not-ready", 5 * SECOND),
    );
    await sim.converge({ image: "b" });
    assert.equal(sim.evictions(), 0);
  });

  it("takes no node past a pod that would be lost", async () => {
    const sim = simulate({ pools: [{ size: 1 }], workloads: [{ name: "bare", kind: "Pod" }] });
    sim.at(50 * SECOND, () => sim.faults.machines.blip(FIRST, "not-ready", MINUTE));
    const result = await sim.up({ image: "b", options: NO_PREFLIGHT });
    assertFails(result, /unmanagedPods/);
    assert.deepEqual([cordons(result).some(({ node }) => node === FIRST), sim.evictions()], [false, 0]);
  });
});
