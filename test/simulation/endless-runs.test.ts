// Faults that restart a wait again and again. Each must end the run by its own timeout, with its own words.
import assert from "node:assert/strict";
import { simulate } from "./support";
import { assertFails, callsOf, launches, MINUTE, SECOND } from "./support/expect";

const GROUP = "workers-a";
const web = { name: "web", replicas: 6, budget: { maxUnavailable: 1 } };

describe("a run ends", () => {
  it("and holds the revision where pods flap out of step", async () => {
    const names = ["api", "web"];
    const sim = simulate({ workloads: names.map((name) => ({ name, replicas: 3, apart: "host" })) });
    names.forEach((name, beat) => sim.faults.pods.flapOn(name, "b", 4 * SECOND, beat));
    const result = await sim.up({ image: "b", settings: { recoveryTimeoutMs: 2 * MINUTE } });
    assertFails(result, /Deployment\/default\/(api|web) to recover/, /revision b is held/);
    assert.ok(result.seconds < 15 * 60);
  });

  it("where each new machine vanishes before it joins", async () => {
    const sim = simulate({ workloads: [web] });
    sim.faults.machines.failBoots("b", Infinity, 3 * MINUTE);
    assertFails(await sim.up({ image: "b" }), /3 new machines in a row were terminated/, /held/);
    assert.deepEqual([sim.evictions(), launches(sim), sim.cloud.view(GROUP).desired], [0, ["a"], 3]);
  });

  it("with the cloud's reason where an autoscaler keeps cancelling the launch that it refuses", async () => {
    const sim = simulate({ pools: [{ range: { min: 1, max: 9 } }], workloads: [web] });
    sim.faults.machines.sellOut([GROUP]);
    sim.faults.machines.cancelFailedLaunches(() => sim.pool().groups);
    const result = await sim.up({ image: "b" });
    assertFails(result, /InsufficientInstanceCapacity/);
    assert.doesNotMatch(result.error, /held/);
    assert.ok(result.seconds < 10 * 60);
    assert.deepEqual([sim.evictions(), sim.images()], [0, ["a", "a", "a"]]);
  });

  it("before any launch where the group is left on its old template", async () => {
    const sim = simulate({ pools: [{ size: 4 }], workloads: [web] });
    await sim.converge();
    const old = sim.pool().spec();
    const { revision, tuple, labels, machine } = sim.pool().spec({ image: "b" });
    const result = await sim.up({ spec: { ...old, revision, tuple, labels, machine } });
    assertFails(result, /group workers-a launches revision a/, /--target/);
    assert.deepEqual([callsOf(result, "grow"), sim.evictions()], [[], 0]);
  });

  it("after one machine where the template's stamp is right and its nodes are the old ones", async () => {
    const sim = simulate({ pools: [{ size: 4 }], workloads: [web] });
    const { node } = sim.pool().template();
    sim.pool().declare({ image: "b" });
    const group = sim.cloud.groups.get(GROUP);
    group.template = { ...group.template, node };
    const result = await sim.up();
    assertFails(result, /is labelled with revision a, not b/);
    assert.deepEqual([sim.peak(), callsOf(result, "grow").length, sim.evictions()], [5, 1, 0]);
  });
});
