// plan(spec, snapshot, status), called directly. The simulation only supplies its inputs.
import assert from "node:assert/strict";
import { firstStatus } from "../../engine/controller/first-status";
import type { Action } from "../../engine/domain/actions";
import { Collection } from "../../engine/domain/collection";
import type { Snapshot } from "../../engine/domain/snapshot";
import { statusSchema } from "../../engine/domain/status";
import { Observer } from "../../engine/observe/observer";
import { resolvePool } from "../../engine/observe/pool";
import { inOrder } from "../../engine/rollout/order";
import { contextOf, plan } from "../../engine/rollout/plan";
import { TABLE_NAMES, tableOf } from "../../engine/simulation/copy";
import { simulate } from "./support";
import type { Rollouts, Up } from "./support";
import { annotate, MINUTE } from "./support/expect";

const [GROUP, FIRST] = ["workers-a", "workers-a-1"];
const web = { name: "web", replicas: 2, budget: { maxUnavailable: 1 }, on: [FIRST] };

function frozen<T>(value: T): T {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  if (value instanceof Collection) value.toArray().forEach(frozen);
  else Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** What the first pass of a run towards this config would be given. Any write to it throws. */
async function inputsOf(sim: Rollouts, change: Up = {}): Promise<Parameters<typeof plan>> {
  sim.pool().declare(change);
  const { summary } = await sim.run(async (env) => {
    const pool = await resolvePool(sim.pool().spec(), env);
    const snapshot = Object.freeze(new Observer(env, pool).snapshot());
    frozen([snapshot.sets, snapshot.orphanNodes, snapshot.request]);
    for (const name of TABLE_NAMES) frozen([...tableOf(snapshot.cluster, name).values()]);
    return [frozen(pool.spec), snapshot, frozen(firstStatus(pool, env, { purpose: "declared" }))] as const;
  });
  return [...summary];
}

/** Leaves out the marks that only steer pods and autoscalers. */
function told(actions: readonly Action[]): string[] {
  return actions.flatMap((action) => {
    if (action.kind === "patch-node")
      return action.drain ? `${action.drain.starts ? "cordon" : "uncordon"} ${action.node.name}` : [];
    if (action.kind === "grow") return `grow ${action.group} by ${action.by}`;
    if (action.kind === "point") return `point ${action.group} at ${action.template}`;
    if (action.kind === "evict") return `evict ${action.pod.name}`;
    if (action.kind !== "terminate") return action.kind;
    return action.machines.map(
      ({ instance, shrink }) => `terminate ${instance.id}${shrink ? " and shrink" : ""}`,
    );
  });
}

/** A pool of three on image a, with one machine on b that was launched so long ago. */
async function withSurge(ms: number, prepare = (_: Rollouts): unknown => _) {
  const sim = simulate({ workloads: [web] });
  prepare(sim);
  sim.pool().declare({ image: "b" });
  sim.faults.resize(GROUP, 1);
  await sim.wait(ms);
  return sim;
}

/** The inputs after a run has been killed just before its first such call. */
async function killedBefore(method: "evict" | "terminate") {
  const sim = simulate({ workloads: [web] });
  sim.faults.intercept(method, (_, run) => (run.crash(), new Error("it was killed")));
  await sim.up({ image: "b" });
  return inputsOf(sim);
}

describe("the planner", () => {
  it("starts the long drains first, with the zones taking turns among them", async () => {
    const on = ["workers-a-2", "workers-a-3", "workers-a-4", "workers-b-1"];
    const slow = { name: "slow", replicas: 4, on, pod: { gracePeriodSeconds: 120 } };
    const pools = [{ size: 8, zones: ["a", "b"] }];
    const workloads = [slow, { name: "web", replicas: 8, apart: "host" as const }];
    const context = contextOf(...(await inputsOf(simulate({ pools, workloads }), { image: "b" })));
    const order = [...inOrder(context.inventory.queued, context)].map(({ name }) => name.slice(-3));
    assert.deepEqual(order, ["a-2", "b-1", "a-3", "a-4", "b-2", "b-3", "a-1", "b-4"]);
  });

  it("completes at once, with no action, where the pool is as declared", async () => {
    const { actions, waits, status } = plan(...(await inputsOf(simulate({ workloads: [web] }))));
    assert.deepEqual([actions, waits, status.phase], [[], [], { name: "Complete" }]);
  });

  for (const [what, soakMs, by] of [
    ["the whole surge", 0, 3],
    ["one machine where there is a soak", MINUTE, 1],
  ] as const) {
    it(`begins an upgrade with ${what}`, async () => {
      const inputs = await inputsOf(simulate({ workloads: [web] }), {
        image: "b",
        settings: { maxSurge: 3, soakMs },
      });
      const { actions, status } = plan(...inputs);
      assert.deepEqual([told(actions), status.canary.name], [[`grow workers-a by ${by}`], "Launching"]);
    });
  }

  it("begins with a cordon where there is no surge", async () => {
    const settings = { maxSurge: 0, maxUnavailable: 1 };
    const { actions } = plan(...(await inputsOf(simulate({ workloads: [web] }), { image: "b", settings })));
    assert.deepEqual(told(actions), [`cordon ${FIRST}`]);
  });

  it("launches for a node that is annotated to be replaced, before it cordons it", async () => {
    const sim = simulate({ workloads: [web] });
    annotate(sim, FIRST, { "noderoll/replace": "" });
    assert.deepEqual(told(plan(...(await inputsOf(sim))).actions), ["grow workers-a by 1"]);
  });

  it("only waits while the new machine boots", async () => {
    const { actions, waits } = plan(...(await inputsOf(await withSurge(MINUTE / 2))));
    assert.deepEqual([told(actions), waits.map((it) => [it.for, it.node])], [[], [["boot", "workers-a-4"]]]);
  });

  it("cordons a node with a workload once the new one is Ready", async () => {
    const { actions, status } = plan(...(await inputsOf(await withSurge(2 * MINUTE))));
    assert.deepEqual([told(actions), status.canary.name], [[`cordon ${FIRST}`], "TakingLoad"]);
  });

  it("evicts only as many pods as their budget allows", async () => {
    const { actions, waits, status } = plan(...(await killedBefore("evict")));
    assert.deepEqual(told(actions), ["evict web-0"]);
    assert.ok(waits.some((it) => it.for === "budget" && it.pod.name === "web-1"));
    assert.deepEqual(status.recovering, ["Deployment/default/web"]);
  });

  it("gives the surge back by terminating the drained machine", async () => {
    const { actions } = plan(...(await killedBefore("terminate")));
    assert.deepEqual(told(actions), [`terminate ${FIRST} and shrink`]);
  });

  it("starts no drain while it is paused", async () => {
    const sim = await withSurge(2 * MINUTE);
    await sim.request("pause");
    const { actions, waits, status } = plan(...(await inputsOf(sim)));
    assert.deepEqual(
      [told(actions), waits.map((it) => it.for), status.phase.name],
      [[], ["resume"], "Paused"],
    );
  });

  it("reads the time from the snapshot alone", async () => {
    const [spec, snapshot, first] = await inputsOf(simulate({ workloads: [web] }), { image: "b" });
    const [set] = snapshot.sets;
    const ledger = { base: 3, expected: 4, unlaunched: { count: 1, foreign: 0 } };
    const at = (now: number): Snapshot => ({ ...snapshot, now, sets: [{ ...set, ledger }] });
    const { status, wakeAt } = plan(spec, at(snapshot.now), first);
    assert.equal(wakeAt, snapshot.now + spec.settings.joinTimeoutMs);
    assert.equal(plan(spec, at(wakeAt - 1), frozen(status)).status.phase.name, "Progressing");
    assert.equal(plan(spec, at(wakeAt), status).status.phase.name, "Stopping");
  });

  it("gives the same result for the same inputs, with warm caches or cold", async () => {
    for (const inputs of [await killedBefore("evict"), await killedBefore("terminate")]) {
      const result = () => {
        const { actions, waits, status, wakeAt } = plan(...inputs);
        return { actions, waits, status, wakeAt };
      };
      const first = result();
      assert.deepEqual(result(), first);
      inputs[1].cluster.memo.clear();
      assert.deepEqual(result(), first);
      statusSchema.parse(first.status);
    }
  });
});
