import assert from "node:assert/strict";
import { messageOf } from "../../engine/domain/errors";
import { isWrite, simulate } from "./support";
import type { Scenario, Up } from "./support";

const SMALL: Scenario = {
  pools: [{ size: 2, settings: { maxSurge: 1, leaseDurationMs: 60_000 } }],
  workloads: [
    { name: "web", replicas: 2, budget: { maxUnavailable: 1 } },
    { name: "db", kind: "StatefulSet", volume: "zonal" },
    { name: "lone" },
  ],
  timings: { bootMs: 10_000, podStartMs: 3000 },
};

const ROLLOUTS: Record<string, Up> = {
  "a surge": { image: "b", settings: { singleReplica: "scale-up" } },
  "a rollout without surge": { image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } },
  "a blue-green rollout": { image: "b", settings: { strategy: "blue-green", soakMs: 10_000 } },
  "an upgrade in place": { kubelet: "1.34.2", settings: { strategy: "in-place" } },
};

describe("a crash at every call to a port", () => {
  for (const [name, up] of Object.entries(ROLLOUTS)) {
    it(`leaves ${name} for the next run to finish, with no node replaced twice`, async function () {
      this.timeout(600_000);
      const { calls } = await simulate(SMALL).converge(up);
      // A read has no effect, so dying after it is dying before the next call.
      const points = calls.flatMap((call, index) => [
        { call: index + 1, when: "before" as const },
        ...(isWrite(call) ? [{ call: index + 1, when: "after" as const }] : []),
      ]);
      for (const crashAt of points) {
        try {
          const sim = simulate(SMALL);
          assert.ok((await sim.up({ ...up, crashAt })).crashed);
          await sim.converge();
          assert.deepEqual(
            sim.nodes().map((node) => node.name),
            up.image ? ["workers-a-3", "workers-a-4"] : ["workers-a-1", "workers-a-2"],
          );
          assert.equal(sim.pods("lone").length, 1);
        } catch (error) {
          assert.fail(
            `${crashAt.when} call ${crashAt.call} (${calls[crashAt.call - 1]?.method}): ${messageOf(error)}`,
          );
        }
      }
    });
  }
});
