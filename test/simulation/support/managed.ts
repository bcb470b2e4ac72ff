// A stack of one pool on a managed service, deployed and at rest.
import assert from "node:assert/strict";
import { isWrite, simulate } from ".";
import type { PoolScenario, Scenario } from ".";
import * as engine from "../../../engine";
import type { Purpose } from "../../../engine/domain/status";
import type { PoolConfig } from "./scenario";
import type { Flavour } from "./service";
import { Stack } from "./soak/stack";
import type { UpOptions } from "./soak/stack";

export const web = { name: "web", replicas: 8, budget: { maxUnavailable: 1 } };
/** The size of each group of `deployed`'s pool, before and after an upgrade to image b. */
export const OLD = { "workers-x-a": 2, "workers-y-a": 2 };
export const NEW = { "workers-x-b": 2, "workers-y-b": 2 };

export async function deployed(managed: Flavour, pool: PoolScenario = {}, scenario: Scenario = {}) {
  const sim = simulate({
    managed,
    pools: [{ size: 4, zones: ["x", "y"], ...pool }],
    workloads: [web],
    ...scenario,
  });
  const stack = new Stack(sim, true);
  const start = (change: PoolConfig = {}, options?: UpOptions) => {
    sim.pool().configure(change);
    return stack.up(options);
  };
  const up = (change?: PoolConfig, options?: UpOptions) => sim.finish(start(change, options).result);
  const journal = async () => (await engine.readJournal(sim.cluster, "workers"))!;
  /** As a command does, from the stored spec. */
  const command = async (purpose: Exclude<Purpose, "retire" | "declared">) => {
    const { spec } = await journal();
    const run = sim.spawn((env) => engine.runRollout(spec, env, { purpose }));
    const operation = sim.referee.begin(run, sim.pool(), spec, purpose);
    return sim.finish(run.result.then((ending) => (sim.referee.end(operation, ending), ending)));
  };
  const completes = async (change?: PoolConfig) => {
    const result = await up(change);
    assert.equal(result.error ?? result.summary?.get("workers"), "complete", sim.transcript.text());
    return result;
  };
  const first = await completes();
  return {
    ...{ sim, stack, start, up, completes, first, journal, command },
    service: sim.cloud.providerPools!,
    sizes: () => Object.fromEntries(sim.pool().groups.map(({ id, desired }) => [id, desired])),
    bounds: () =>
      Object.fromEntries(sim.pool().groups.map(({ id, bounds }) => [id, [bounds?.min, bounds?.max]])),
    rollback: async () => (await sim.request("rollback"), command("undo")),
    assertAtRest: async () => {
      const { summary: diff } = await sim.run((env) => engine.diffPool(sim.pool().spec(), env));
      assert.equal(diff?.needsRun, false);
      assert.deepEqual((await up()).calls.filter(isWrite), []);
    },
  };
}

export type Deployed = Awaited<ReturnType<typeof deployed>>;
