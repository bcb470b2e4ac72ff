import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fieldsOf, lost, releases, type State } from "../support/compatibility/fixtures";
import { type Restored, useSnapshot } from "../support/compatibility/restored";
import { Operator } from "../support/operator";
import { DESTROY } from "../support/pulumi";
import { isReady, until } from "../support/sandbox";

// test/support/compatibility/scenes.ts says how each state came about.
const STRATEGIES = ["surge", "blue-green", "in-place"];
const each = (pools: string[], value: string) => Object.fromEntries(pools.map((pool) => [pool, value]));

for (const release of releases()) {
  const given = (state: State, title: string, tests: (restored: Restored) => void) =>
    describe(`the pools that release ${release} left ${title}`, function () {
      this.timeout(600_000);
      this.bail(true);
      tests(useSnapshot(release, state));
    });

  given("at-rest", "at rest", (restored) => {
    it("open in status and report", () => restored.opens());

    it("lose no node and no pod to pulumi up, and call no hook", async () => {
      await restored.leavesAlone(STRATEGIES, () => restored.stack.up());
      assert.deepEqual(await restored.outcomes(), each(STRATEGIES, "complete"));
      assert.deepEqual(restored.listener.hooks, []);
    });

    it("are still guarded", () =>
      restored.leavesAlone(STRATEGIES, () => restored.stack.fail(DESTROY, /NODEROLL_ABANDON=/)));
  });

  given("held", "held", (restored) => {
    it("open in status and report", () => restored.opens());

    it("are left alone by pulumi up, but for the one whose hold was lifted", async () => {
      await restored.leavesAlone(STRATEGIES, () =>
        restored.takes(["lifted"], "release", () => restored.stack.up()),
      );
      assert.deepEqual(await restored.outcomes(), { ...each(STRATEGIES, "held"), lifted: "complete" });
    });

    it("finish after resume, once their workloads are mended", async () => {
      const { sandbox, stack } = restored;
      const crash = "sandbox.noderoll/fails-on-image";
      for (const pool of STRATEGIES) {
        const template = { metadata: { annotations: { [crash]: null } } };
        await sandbox.api.patch(`/apis/apps/v1/namespaces/default/deployments/${pool}`, {
          spec: { template },
        });
      }
      await until("the mended pods", async () =>
        (await sandbox.pods()).every((pod) => isReady(pod) && !pod.metadata.annotations?.[crash]),
      );
      await Promise.all(STRATEGIES.map((pool) => sandbox.untilReady(pool, 4)));

      await restored.takes(STRATEGIES, "release", async () => {
        await Promise.all(STRATEGIES.map((pool) => restored.operator(pool).succeed("resume")));
        await stack.up();
      });
    });
  });

  given("held", "held, with only a kubeconfig", (restored) => {
    it("roll back from their records, with the hooks on record, and stay held", async () => {
      await restored.takes(STRATEGIES, "previous", () =>
        Promise.all(STRATEGIES.map((pool) => restored.operator(pool).succeed("rollback", "--run-hooks"))),
      );
      assert.ok(restored.listener.hooks.some(({ hook }) => hook === "beforeTerminate"));
      const states = (await restored.operator().status()).map(({ pool, state }) => [pool, state]);
      assert.deepEqual(Object.fromEntries(states), { ...each(STRATEGIES, "held"), lifted: "partial" });
    });
  });

  given("paused", "paused", (restored) => {
    const pools = [...STRATEGIES, "pause-after"];

    it("open in status and report", () => restored.opens());

    it("stay paused through pulumi up", async () => {
      await restored.leavesAlone(pools, () => restored.stack.up());
      assert.deepEqual(await restored.outcomes(), each(pools, "incomplete"));
      const states = (await restored.operator().status()).map(({ pool, state }) => [pool, state]);
      assert.deepEqual(Object.fromEntries(states), each(pools, "paused"));
    });

    it("finish after resume", async () => {
      await restored.takes(pools, "release", async () => {
        await Operator.withStack(restored.sandbox, restored.stack).succeed("resume");
        await restored.stack.up();
      });
      assert.deepEqual(await restored.outcomes(), each(pools, "complete"));
    });
  });

  given("killed", "in mid-drain, when it was killed", (restored) => {
    const pools = [...STRATEGIES, "upgrading"];
    const { sandbox, listener } = restored;
    const has = (value: unknown, fields: object) =>
      assert.deepEqual(lost(fieldsOf(fields), fieldsOf(value)), []);
    let old: { node: string; id: string };

    it("open in status and report", () => restored.opens());

    it("are planned as far as they are left to do", async () => {
      const plan = await Operator.withStack(sandbox, restored.stack).plan();
      const planned = [];
      for (const pool of pools) {
        const { revision } = restored.target(pool);
        const left = (await restored.nodes([pool])).filter((node) => node.revision !== revision);
        const { nodes } = plan.pools.find((it) => it.pool === pool)!;
        assert.deepEqual(nodes.map(({ name }) => name).sort(), left.map(({ name }) => name).sort());
        planned.push({ pool, verdict: "ready", to: { revision }, size: { after: 2 } });
      }
      has(plan, { format: 1, verdict: "ready", pools: planned, removedPools: [] });
    });

    it("are finished by pulumi up", async () => {
      const { revision } = restored.target("surge");
      old = (await sandbox.cloud.listInstances()).find(
        (it) => it.pool === "surge" && it.revision !== revision,
      )!;
      await restored.takes(pools, "release", () => restored.stack.up());
      assert.deepEqual(await restored.outcomes(), each(pools, "complete"));
      await restored.stack.up(["--expect-no-changes"]);
    });

    it("get back the autoscaler's size and bounds, and the lone replica's count", async () => {
      const group = (await sandbox.cloud.listGroups()).find(({ pool }) => pool === "surge");
      has(group, { min: 1, desired: 2, max: 4 });
      has(await sandbox.api.get("/apis/apps/v1/namespaces/default/deployments/lone"), {
        spec: { replicas: 1 },
      });
    });

    it("tell their hooks and their webhook what the release would have", () => {
      const [pool, { revision }] = ["surge", restored.target("surge")];
      has(
        listener.hooks.find((it) => it.pool === pool && it.hook === "beforeTerminate"),
        { node: old.node, instance: old.id, revision },
      );
      const log = readFileSync(join(sandbox.dir, "hooks.log"), "utf8");
      const upgraded = restored.target("upgrading").revision;
      assert.match(log, new RegExp(`^beforeDrain upgrading upgrading-a-\\d+ i-\\d+ ${upgraded}$`, "m"));
      const notice = listener.notices.findLast((it) => it.pool === pool);
      has(notice, { event: "completion", revision });
      assert.ok(notice!.message);
    });
  });
}
