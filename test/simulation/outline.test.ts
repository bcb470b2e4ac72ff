import assert from "node:assert/strict";
import { MINUTE } from "../../engine/domain/settings";
import { outlinePool, planPool } from "../../engine/simulation/forecast";
import { silentHost } from "../../engine/simulation/host";
import { simulate } from "./support";
import type { Rollouts } from "./support";

/** Plans a new image from an outline, and counts what the cloud was asked for both. */
async function planAfter(meanwhile: (sim: Rollouts) => void) {
  const sim = simulate({ pools: [{ size: 2 }] });
  await sim.converge();
  const asked = { groups: 0, image: 0 };
  const cloud = Object.assign(Object.create(sim.cloud), {
    forTrials: false,
    describe: (ids) => (asked.groups++, sim.cloud.describe(ids)),
    describeImage: async () => (asked.image++, { name: "b", deprecation: "is deprecated" }),
  });
  const env = { cluster: sim.cluster, cloud, clock: sim.clock, host: silentHost("laptop") };
  const spec = sim.pool().spec({ image: "b" });
  const outline = await outlinePool(spec, env);
  meanwhile(sim);
  return { asked, plan: await planPool(spec, env, { outline }) };
}

describe("a plan that follows an outline", () => {
  it("asks the cloud for the groups and the image once", async () => {
    const { asked, plan } = await planAfter(() => {});
    assert.deepEqual(asked, { groups: 1, image: 1 });
    assert.ok(plan.findings.some(({ code }) => code === "image-deprecated"));
  });

  it("looks again once the cluster has changed", async () => {
    const { asked } = await planAfter(({ state: { nodes } }) => {
      const [node] = nodes.values();
      nodes.set({ ...node, unschedulable: true });
    });
    assert.equal(asked.groups, 2);
  });

  it("looks again once the cloud's answer is old", async () => {
    assert.equal((await planAfter(({ clock }) => clock.skip(MINUTE))).asked.groups, 2);
  });
});
