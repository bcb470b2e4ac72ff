// On a managed service a group keeps its template, so the engine makes one for each revision and deletes the last.
import assert from "node:assert/strict";
import { shortPlan } from "../../engine/report/plan-text";
import { isWrite } from "./support";
import { annotate, assertFails, callsOf, cordoned, MINUTE } from "./support/expect";
import { deployed, NEW, OLD, web } from "./support/managed";

const db = { name: "db", kind: "StatefulSet", replicas: 2, volume: "zonal" } as const;
const ROLLS_BACK = { onFailure: "rollback", recoveryTimeoutMs: 5 * MINUTE } as const;

for (const flavour of ["eks", "gke"] as const) {
  describe(`provider pools, as on ${flavour}`, () => {
    it("are made for a new pool, and deleted with it", async () => {
      const { sim, stack, up, sizes, assertAtRest } = await deployed(
        flavour,
        { empty: true },
        { workloads: [] },
      );
      assert.deepEqual(sizes(), OLD);
      await assertAtRest();
      stack.declared.clear();
      sim.referee.removedPools.add(sim.pool());
      assert.equal((await up()).error, undefined);
      assert.deepEqual(
        [sizes(), sim.state.nodes.size, await sim.cluster.readRecord("pool-workers")],
        [{}, 0, undefined],
      );
    });

    for (const [settings, peak] of [
      [{ maxSurge: 1 }, 5],
      [{ maxSurge: 0, maxUnavailable: 1 }, 4],
      [{ strategy: "blue-green" }, 8],
    ] as const) {
      it(`share one size, and peak at ${peak} machines with ${JSON.stringify(settings)}`, async () => {
        const { sim, completes, sizes, assertAtRest } = await deployed(flavour, {}, { workloads: [web, db] });
        await completes({ image: "b", settings });
        assert.deepEqual([sizes(), sim.peak(), sim.fewestReady("web")], [NEW, peak, 7]);
        await assertAtRest();
      });
    }

    it("leave the old ones whole, and the new ones deleted, when no new machine joins", async () => {
      const { sim, up, sizes, assertAtRest } = await deployed(flavour);
      sim.faults.neverJoins("b");
      assertFails(await up({ image: "b" }), /has not joined/, /held/);
      assert.deepEqual([sizes(), sim.evictions()], [OLD, 0]);
      await assertAtRest();
    });

    it("go back in a rollout by growing the old ones again", async () => {
      const picky = { name: "picky", replicas: 2, failsOn: "b", on: ["workers-y-a-2"] };
      const { sim, up, completes, sizes } = await deployed(flavour, {}, { workloads: [web, picky] });
      const result = await up({ image: "b", settings: ROLLS_BACK });
      assertFails(result, /picky/, /rolled back to revision a/);
      assert.ok(callsOf(result, "create").every(({ args }) => args[1].revision === "b"));
      assert.deepEqual(sizes(), OLD);
      assert.ok(sim.pods("picky").every(({ ready }) => ready));
      assert.deepEqual(callsOf(await completes({ image: "a" }), "create"), []);
    });

    it("are finished by the next run after a crash in mid-drain", async () => {
      const { sim, start, completes, sizes } = await deployed(flavour);
      const run = start({ image: "b" });
      sim.when(
        () => cordoned(sim).length > 0,
        () => run.crash(),
      );
      assert.ok((await sim.finish(run.result)).crashed);
      await completes();
      assert.deepEqual([sizes(), sim.peak()], [NEW, 5]);
    });

    it("are repaired and resized where they stand", async () => {
      const { sim, command, completes, sizes } = await deployed(flavour);
      annotate(sim, "workers-x-a-1", { "noderoll/replace": "true" });
      assert.equal((await command("repair")).summary?.removed, 1);
      await completes({ size: 1 });
      assert.deepEqual(sizes(), { "workers-x-a": 1, "workers-y-a": 0 });
    });
  });
}

describe("an autoscaler beside provider pools", () => {
  const range = { min: 2, max: 8 };

  it("has no room in the old group while that is emptied, and its bounds in the new one", async () => {
    const { sim, completes, bounds } = await deployed("eks", { range });
    const seen: number[] = [];
    sim.cloud.onLaunch.add(({ managed }) => {
      const old = sim.cloud.groups.get(`${managed?.set}-a`)!;
      seen.push(old.bounds!.min, old.bounds!.max - Math.max(1, old.desired));
    });
    await completes({ image: "b" });
    assert.deepEqual(
      [new Set(seen), bounds()],
      [new Set([0]), { "workers-x-b": [1, 4], "workers-y-b": [1, 4] }],
    );
  });

  it("gets the old group's bounds back in a rollback", async () => {
    const { sim, up, bounds } = await deployed("eks", { range });
    sim.faults.neverJoins("b");
    assertFails(await up({ image: "b" }), /held/);
    assert.deepEqual(bounds(), { "workers-x-a": [1, 4], "workers-y-a": [1, 4] });
  });

  it("of the service's own moves to the new group before that grows, and follows the config", async () => {
    const { sim, service, completes, assertAtRest } = await deployed("gke", { range, zones: ["x"] });
    const seen = new Set<string>();
    sim.cloud.onLaunch.add(() => seen.add([...service.autoscalers.keys()].join()));
    const switches = callsOf(await completes({ image: "b" }), "setAutoscaling").map(({ args }) =>
      args.join(" "),
    );
    assert.deepEqual(
      [...new Set(switches), ...seen],
      ["workers-x-b true", "workers-x-a false", "workers-x-b"],
    );
    await completes({ range: { min: 3, max: 9 } });
    assert.deepEqual([...service.autoscalers], [["workers-x-b", { min: 3, max: 9 }]]);
    await completes({ range: undefined });
    assert.equal(service.autoscalers.size, 0);
    await assertAtRest();
  });

  it("of the service's own moves back in a rollback", async () => {
    const { sim, service, up, sizes } = await deployed("gke", { range });
    sim.faults.neverJoins("b");
    assertFails(await up({ image: "b" }), /held/);
    assert.deepEqual([[...service.autoscalers.keys()].sort(), sizes()], [Object.keys(OLD), OLD]);
  });
});

describe("going back on a managed service", () => {
  it("makes the old groups again after a finished upgrade", async () => {
    const { sim, completes, rollback, sizes, assertAtRest } = await deployed("eks");
    await completes({ image: "b" });
    assert.equal((await rollback()).summary?.outcome, "held");
    assert.deepEqual([sizes(), sim.images()], [OLD, ["a", "a", "a", "a"]]);
    await assertAtRest();
  });

  it("changes nothing where the service refuses the old version", async () => {
    const { sim, service, completes, rollback, sizes, journal, assertAtRest } = await deployed("eks");
    await completes({ image: "b" });
    // The first zone's group is made, and the second's is refused.
    sim.at(MINUTE, () => service.refusals.set("a", "1.33 is not the cluster's version"));
    const result = await rollback();
    assertFails(result, /nothing was rolled back, since .* could not be made again: 1.33 is not/);
    const { hold, completed } = await journal();
    assert.deepEqual([hold, completed, sizes(), callsOf(result, "patchNode")], [undefined, "b", NEW, []]);
    await assertAtRest();
  });

  it("needs no old group in a zone that the change added", async () => {
    const { sim, service, up, sizes } = await deployed("eks");
    sim.faults.neverJoins("b");
    service.refusals.set("a", "1.33 is not the cluster's version");
    assertFails(await up({ image: "b", zones: ["x", "y", "z"] }), /rolled back to revision a/);
    assert.deepEqual(sizes(), { ...OLD, "workers-z-b": 0 });
  });

  it("gives back a node that was drained first, when its replacement finds no capacity", async () => {
    const { sim, up, sizes } = await deployed("eks");
    sim.faults.machines.sellOut(Object.keys(NEW));
    assertFails(
      await up({ image: "b", settings: { maxSurge: 0, maxUnavailable: 1 } }),
      /provider pool workers-x-b to launch/,
    );
    assert.deepEqual(sizes(), { ...OLD, "workers-x-b": 0, "workers-y-b": 0 });
  });

  it("repairs a held pool from the last good revision", async () => {
    const { sim, up, command, sizes } = await deployed("eks");
    sim.faults.neverJoins("b");
    await up({ image: "b" });
    annotate(sim, "workers-x-a-1", { "noderoll/replace": "true" });
    const result = await command("repair");
    assert.deepEqual([result.summary?.removed, callsOf(result, "create"), sizes()], [1, [], OLD]);
  });
});

describe("a plan on a managed service", () => {
  it("plays a revision whose groups do not exist yet, and writes nothing", async () => {
    const { sim, stack, sizes } = await deployed("gke", { range: { min: 2, max: 8 } });
    sim.pool().configure({ image: "b", settings: { maxSurge: 2 } });
    const [plan] = (await stack.plan())!;
    const { verdict, change, size, nodes, outcome } = plan!;
    assert.deepEqual(
      [verdict, change, size, nodes.length, outcome, sizes()],
      ["ready", "upgrade", { before: 4, after: 4, peak: 6 }, 4, "complete", OLD],
    );
    assert.match(
      shortPlan(plan!).join("\n"),
      /makes 2 provider pools, and deletes provider pools workers-x-a/,
    );
  });

  it("plays a new pool, and a removed one", async () => {
    const pools = [{}, { name: "next", size: 2, zones: ["x", "y"], absent: true }];
    const { sim, stack } = await deployed("eks", {}, { pools });
    stack.declared.clear();
    stack.declared.add(sim.pool("next"));
    assert.deepEqual(
      (await stack.plan())?.map((it) => [it.change, it.size.after, it.outcome, it.providerPools]),
      [
        ["create", 2, "complete", { made: 2, deleted: [] }],
        ["resize", 0, "complete", { made: 0, deleted: ["workers-a-a"] }],
      ],
    );
  });
});

describe("kube-proxy on a managed service", () => {
  it("is left to the service", async () => {
    const proxy = {
      name: "kube-proxy",
      namespace: "kube-system",
      kind: "DaemonSet",
      pod: { image: "kube-proxy:v1.33.0" },
    };
    const { stack, up } = await deployed("eks", {}, { workloads: [proxy] });
    const [plan] = (await stack.plan())!;
    assert.deepEqual(
      [plan?.verdict, plan?.findings.map(({ code }) => code)],
      ["no-change", ["kube-proxy-behind"]],
    );
    assert.deepEqual((await up()).calls.filter(isWrite), []);
  });

  it("may be a static pod of another version than the kubelet's", async () => {
    const { sim, completes } = await deployed("gke");
    sim.state.nodes.subscribe((before, node) => {
      if (before || !node) return;
      const pod = {
        namespace: "kube-system",
        name: `kube-proxy-${node.name}`,
        image: "kube-proxy:v1.34.0-gke.1",
      };
      sim.world.controllers.create({ ...pod, mirror: true, labels: { component: "kube-proxy" } }, node.name);
    });
    await completes({ image: "b" });
  });
});

describe("a provider pool whose service labels nodes after they join", () => {
  it("has no pod evicted until a new node has its labels", async () => {
    const { sim, start } = await deployed("eks", { size: 1, zones: ["x"] });
    const { cloud, state } = sim;
    const read = cloud.describe.bind(cloud);
    cloud.describe = async (ids) =>
      (await read(ids)).map((it) => ({ ...it, template: { ...it.template, lateLabels: ["tier"] } }));
    let evictedBefore: number | undefined;
    const labelNodes = () => {
      evictedBefore = sim.evictions();
      for (const node of [...state.nodes.values()])
        state.nodes.set({ ...node, labels: { ...node.labels, tier: "web" } });
    };
    sim.when(
      () => state.nodes.size === 2,
      () => sim.clock.after(3 * MINUTE, labelNodes),
    );
    const { summary } = await sim.finish(start({ image: "b" }).result);
    assert.deepEqual([evictedBefore, summary?.get("workers")], [0, "complete"]);
  });
});
