// How the engine makes and deletes the groups of a managed service, which is slow and may refuse.
import assert from "node:assert/strict";
import { diffPool } from "../../engine";
import { shortPlan } from "../../engine/report/plan-text";
import { assertFails, callsOf, MINUTE } from "./support/expect";
import { deployed, NEW, OLD } from "./support/managed";
import type { Deployed } from "./support/managed";

const HOUR = 60 * MINUTE;

function states({ sim }: Deployed): (string | undefined)[] {
  return sim.pool().groups.map(({ managed }) => managed?.state);
}

describe("making provider pools", () => {
  it("rides out a service that is busy for most of an hour, and says so", async () => {
    const { sim, service, completes, sizes } = await deployed("eks");
    service.busyUntil = sim.clock.now() + 55 * MINUTE;
    const { log } = await completes({ image: "b" });
    assert.match(
      log.join("\n"),
      /waiting for the service to accept .* revision b in x: the cluster is running/,
    );
    assert.deepEqual(sizes(), NEW);
  });

  it("gives up after its timeout, and holds nothing", async () => {
    const { sim, service, up, journal, sizes } = await deployed("eks");
    sim.referee.waived.add("no-progress").add("needless-failure");
    service.busyUntil = sim.clock.now() + 2 * HOUR;
    assertFails(await up({ image: "b" }), /gave up after 1h ?30m of waiting for the service to accept/);
    assert.deepEqual([sizes(), (await journal()).hold], [OLD, undefined]);
  });

  it("waits for preflight, and for a hold in the config to go", async () => {
    const { sim, up, sizes } = await deployed("eks");
    sim.referee.waived.add("needless-outcome");
    assert.equal((await up({ image: "b", settings: { hold: true } })).summary?.get("workers"), "held");
    sim.cloud.findings = [
      { code: "version-refused", severity: "blocker", message: "no", fix: "", objects: [] },
    ];
    assertFails(await sim.up({ settings: { hold: false } }), /no node was touched/);
    assert.deepEqual(sizes(), OLD);
  });

  for (const kind of ["refusals", "failures"] as const) {
    it(`tells the service's ${kind} in its words, and leaves no new group`, async () => {
      const { sim, service, up, completes, sizes } = await deployed("eks");
      sim.referee.waived.add("needless-failure");
      service[kind].set("b", "the subnet has no free address");
      assertFails(await up({ image: "b" }), /could not be made: the subnet has no free address/);
      assert.deepEqual([Object.keys(sizes()).includes("workers-x-b"), sim.evictions()], [false, 0]);
      service[kind].clear();
      await completes();
      assert.deepEqual(sizes(), NEW);
    });
  }

  it("stops for an abort, and deletes what it had asked for", async () => {
    const { sim, up, sizes, assertAtRest } = await deployed("eks");
    sim.at(30_000, () => sim.request("abort"));
    const result = await up({ image: "b" });
    assertFails(result, /aborted by operator/);
    assert.deepEqual([sizes(), callsOf(result, "grow")], [OLD, []]);
    await assertAtRest();
  });

  for (const [request, image, zones] of [
    ["abort", "a", ["x", "z"]],
    ["abort", "a", ["z", "w"]],
    ["rollback", "b", ["x", "z"]],
  ] as const) {
    it(`keeps the old zones' nodes, and adds none, at an early ${request} of a move to ${zones}`, async () => {
      const { sim, up, sizes } = await deployed("eks");
      sim.at(30_000, () => sim.request(request));
      const { error } = await up({ image, zones: [...zones] });
      assert.match(String(error), /by operator/);
      assert.doesNotMatch(String(error), /gave up/);
      assert.deepEqual(Object.fromEntries(Object.entries(sizes()).filter(([, size]) => size > 0)), OLD);
    });
  }

  it("keeps a node in the old zone at an early abort of a move that also shrinks the pool", async () => {
    const { sim, up, sizes } = await deployed("eks");
    sim.at(30_000, () => sim.request("abort"));
    const { error } = await up({ size: 2, zones: ["x", "z"] });
    assert.doesNotMatch(String(error), /gave up/);
    assert.deepEqual(sizes(), { "workers-x-a": 1, "workers-y-a": 1, "workers-z-a": 0 });
  });

  it("asks for no more in a pause, and goes on after it", async () => {
    const { sim, completes, sizes } = await deployed("eks");
    let paused = {};
    sim.at(30_000, () => sim.request("pause"));
    sim.at(10 * MINUTE, () => ((paused = sizes()), sim.request("resume")));
    await completes({ image: "b" });
    assert.deepEqual([paused, sizes()], [{ ...OLD, "workers-x-b": 0 }, NEW]);
  });

  it("ends as incomplete when the run's time is up", async () => {
    const { sim, service, sizes } = await deployed("eks");
    service.busyUntil = sim.clock.now() + HOUR;
    const { summary, seconds } = await sim.up({ image: "b", settings: { maxDurationMs: 20 * MINUTE } });
    assert.deepEqual([summary?.outcome, seconds < 20 * 60, sizes()], ["incomplete", true, OLD]);
  });

  it("makes one again that somebody is deleting", async () => {
    const it = await deployed("eks", {}, { nodeRemovalMs: 1000 });
    for (const { name } of it.sim.nodes()) it.sim.referee.excuseNode(name);
    it.service.delete("workers-x-a");
    const { log } = await it.completes();
    assert.match(log.join("\n"), /provider pool workers-x-a to be deleted, so that it can be made again/);
    assert.deepEqual([it.sizes(), states(it)], [OLD, ["ready", "ready"]]);
  });

  it("replaces the machines of one that the service has upgraded itself, whatever their labels say", async () => {
    const { sim, completes, sizes } = await deployed("gke", { zones: ["x"], size: 2 });
    const group = sim.cloud.groups.get("workers-x-a")!;
    const upgraded = { ...group, id: "workers-x-auto", template: { ...group.template, revision: "auto" } };
    for (const it of group.instances.values()) group.instances.set(it.id, { ...it, revision: "auto" });
    sim.cloud.groups.delete(group.id);
    sim.pool().noteGroup(upgraded.id, upgraded.template);
    sim.cloud.addGroup({ ...upgraded, managed: { set: "workers-x", name: upgraded.id, state: "ready" } });
    const { summary } = await sim.run((env) => diffPool(sim.pool().spec(), env));
    assert.deepEqual(
      summary?.departures.map(({ reason }) => reason),
      ["outdated", "outdated"],
    );
    await completes();
    assert.deepEqual(sizes(), { "workers-x-a": 2 });
  });
});

describe("deleting provider pools", () => {
  it("is finished by the next run after a crash", async () => {
    const it = await deployed("eks");
    const run = it.start({ image: "b" });
    it.sim.when(
      () => states(it).includes("deleting"),
      () => run.crash(),
    );
    await it.sim.finish(run.result);
    await it.sim.wait(10 * MINUTE);
    assert.deepEqual(it.sizes(), { "workers-y-a": 0, ...NEW });
    const [plan] = (await it.stack.plan())!;
    assert.match(shortPlan(plan!).join("\n"), /up to date[^]*deletes provider pool workers-y-a once empty/);
    await it.completes();
    assert.deepEqual(it.sizes(), NEW);
    await it.assertAtRest();
  });

  it("leaves an empty old one until the whole pool has moved", async () => {
    const { sim, up, sizes, assertAtRest } = await deployed("eks");
    sim.referee.waived.add("needless-outcome");
    const only = { names: ["workers-x-a-1", "workers-x-a-2"], selectors: [] };
    assert.equal((await up({ image: "b", settings: { only } })).summary?.get("workers"), "partial");
    assert.deepEqual(sizes(), { "workers-x-a": 0, "workers-x-b": 2, "workers-y-a": 2, "workers-y-b": 0 });
    await assertAtRest();
  });

  it("is not asked for one that still has a machine, though no release needs it", async () => {
    const { sim, up, sizes } = await deployed("eks", { zones: ["x"], size: 2 }, { workloads: [] });
    sim.referee.waived.add("needless-outcome");
    const only = (name: string) => ({ only: { names: [name], selectors: [] } });
    await up({ image: "b", settings: only("workers-x-a-1") });
    await up({ image: "c", settings: only("workers-x-a-2") });
    assert.deepEqual(sizes(), { "workers-x-a": 0, "workers-x-b": 1, "workers-x-c": 1 });
  });

  it("waits for `noderoll resume` after rollout.pauseAfter", async () => {
    const { sim, completes, sizes } = await deployed("eks");
    let paused = {};
    sim.at(40 * MINUTE, () => ((paused = sizes()), sim.request("resume")));
    await completes({ image: "b", settings: { pauseAfter: true } });
    assert.deepEqual([paused, sizes()], [{ "workers-x-a": 0, "workers-y-a": 0, ...NEW }, NEW]);
  });

  it("is not put off by a stale read that still shows the last machine", async () => {
    const { sim, completes, sizes } = await deployed("eks", { zones: ["x"], size: 1 }, { workloads: [] });
    let age = 0;
    sim.cloud.serveStaleReads(3000, () => age);
    sim.when(
      () => !sim.state.nodes.get("workers-x-a-1"),
      () => (age = 2900),
    );
    await completes({ image: "b" });
    assert.deepEqual(sizes(), { "workers-x-b": 1 });
  });

  it("follows a zone's removal", async () => {
    const { sim, completes, sizes } = await deployed("gke");
    await completes({ zones: ["x"] });
    assert.deepEqual([sizes(), sim.peak()], [{ "workers-x-a": 4 }, 5]);
  });

  it("takes every revision of a pool that is removed in mid-rollout", async () => {
    const { sim, stack, up, sizes } = await deployed("gke", { range: { min: 2, max: 8 } }, { workloads: [] });
    sim.referee.waived.add("needless-outcome");
    await up({ image: "b", settings: { only: { names: ["workers-x-a-1"], selectors: [] } } });
    stack.declared.clear();
    sim.referee.removedPools.add(sim.pool());
    assert.deepEqual([(await up()).error, sizes()], [undefined, {}]);
  });

  it("passes preflight even for a removed pool that has no machine", async () => {
    const empty = { size: 0, range: { min: 0, max: 2 }, zones: ["x"] };
    const { sim, stack, up, sizes } = await deployed("gke", empty, { workloads: [] });
    stack.declared.clear();
    const finding = { code: "shared-node-role", message: "others use its role", fix: "", objects: [] };
    sim.cloud.findings = [{ ...finding, severity: "blocker", standing: true }];
    assertFails(await up(), /others use its role/);
    assert.deepEqual(sizes(), { "workers-x-a": 0 });
    sim.cloud.findings = [];
    assert.deepEqual([(await up()).error, sizes()], [undefined, {}]);
  });

  it("goes on, for a removed pool, while the driver leaves an empty one standing", async () => {
    const { sim, stack, service, up, sizes } = await deployed("gke", { size: 0 }, { workloads: [] });
    const deleteIfEmpty = service.deleteIfEmpty.bind(service);
    const settlesAt = sim.clock.now() + MINUTE;
    service.deleteIfEmpty = async (id) => sim.clock.now() >= settlesAt && deleteIfEmpty(id);
    stack.declared.clear();
    assert.deepEqual([(await up()).error, sizes()], [undefined, {}]);
  });

  it("tells why the service could not, without waiting out the timeout", async () => {
    const { sim, service, completes } = await deployed("eks", { zones: ["x"] });
    service.deleteIfEmpty = async (id) => {
      const group = sim.cloud.groups.get(id)!;
      group.managed = { ...group.managed!, state: "failed" };
      group.launchError = { at: 0, message: "its security group is in use" };
      sim.cloud.touch(group);
      return true;
    };
    const { log, seconds } = await completes({ image: "b" });
    assert.match(
      log.at(-1)!,
      /stays until the next run: .*workers-x-a could not be deleted: its security group/,
    );
    assert.ok(seconds < 20 * 60);
  });
});
