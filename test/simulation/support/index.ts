import assert from "node:assert/strict";
import { runRollout, sendRequest, diffPool } from "../../../engine";
import type { Summary } from "../../../engine/domain/progress";
import type { PoolSpec } from "../../../engine/domain/spec";
import { isChange } from "./calls";
import type { Result, Run, RunOptions } from "./run";
import type { PoolConfig, Scenario } from "./scenario";
import { Simulation } from "./simulation";

export { isChange, isWrite } from "./calls";
export type { PoolScenario, Scenario, WorkloadScenario } from "./scenario";
export { START } from "./simulation";

export interface Up extends PoolConfig, RunOptions {
  /** By default the first. */
  pool?: string;
  /** Overrides parts of the spec, such as `laterPools`. */
  spec?: Partial<PoolSpec>;
  options?: Parameters<typeof runRollout>[2];
}

/** A simulation that the engine drives. */
export class Rollouts extends Simulation {
  /** Does as `pulumi up` does: points the groups at the new template, and runs the rollout. */
  up(up: Up = {}): Promise<Result<Summary>> {
    return this.finish(this.start(up).result);
  }

  /** As `up`, without waiting: `await sim.finish(run.result)`. */
  start({ pool: name, spec, options, crashAt, hostname, ...change }: Up = {}): Run & {
    result: Promise<Result<Summary>>;
  } {
    const pool = this.pool(name);
    pool.declare(change);
    const declared = { ...pool.spec(), ...spec };
    const run = this.spawn((env) => runRollout(declared, env, options), { crashAt, hostname });
    const operation = this.referee.begin(run, pool, declared, options?.purpose ?? "declared");
    this.transcript.add(`${run.name}: ${pool.name} to revision ${pool.revision}`);
    const result = run.result.then((ending) => {
      this.transcript.add(`${run.name}: ${ending.summary?.outcome ?? ending.error ?? "crashed"}`);
      this.referee.end(operation, ending);
      return ending;
    });
    return Object.assign(run, { result });
  }

  /** Does as `noderoll pause` and its like do. */
  async request(request: Parameters<typeof sendRequest>[2], pool?: string): Promise<void> {
    this.transcript.note(`somebody asks to ${request}`);
    this.referee.requested(this.pool(pool), request);
    await sendRequest(this.cluster, this.pool(pool).name, request, "operator", this.clock.now());
  }

  /** Invariant 7: a run completes, and one more finds nothing to do. */
  async converge(up: Up = {}): Promise<Result<Summary>> {
    const result = await this.up(up);
    const ending = result.summary?.outcome ?? result.error;
    assert.equal(ending, "complete", `invariant 7: the run ends as: ${ending}\n\n${this.transcript.text()}`);
    await this.assertAtRest(up.pool);
    return result;
  }

  async assertAtRest(pool?: string): Promise<void> {
    if (this.cloud.staleMs > 0) await this.wait(this.cloud.staleMs);
    const { summary: diff } = await this.run((env) => diffPool(this.pool(pool).spec(), env));
    const { calls } = await this.up({ pool });
    const changes = calls.filter(isChange).map(({ method }) => method);
    assert.deepEqual(changes, [], `invariant 7: a further run changes things\n\n${this.transcript.text()}`);
    assert.equal(diff?.needsRun, false, "invariant 7: a preview still shows a change");
  }
}

export function simulate(scenario: Scenario = {}): Rollouts {
  return new Rollouts(scenario);
}
