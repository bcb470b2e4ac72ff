// A first look at a pool, from which its plan can carry on.
import { diffPool } from "../../controller/run";
import type { PoolDiff } from "../../domain/pool-diff";
import { SECOND } from "../../domain/settings";
import type { PoolSpec } from "../../domain/spec";
import type { Environment } from "../../ports/environment";
import type { PoolPlan } from "../../report/pool-plan";
import { poolPlanOf } from "./pool-plan";

/** No watch tells of a change in the cloud, so only its age says whether to ask again. */
const CURRENT_FOR = 5 * SECOND;

export interface Outline {
  /** What would change, with no check and no dry run. */
  readonly plan: PoolPlan;
  readonly diff: PoolDiff;
  /** Of the cluster's state, as the diff saw it. */
  readonly generation: number;
}

export async function outlinePool(spec: PoolSpec, env: Environment): Promise<Outline> {
  const diff = await diffPool(spec, env);
  return { plan: poolPlanOf({ diff, removed: false }, []), diff, generation: diff.state.generation };
}

/** Preflight needs the cluster's state to be as the diff saw it. `outline` is of the same spec. */
export async function currentDiff(spec: PoolSpec, env: Environment, outline?: Outline): Promise<PoolDiff> {
  const isCurrent =
    outline?.generation === env.cluster.state.generation && env.clock.now() - outline.diff.now < CURRENT_FOR;
  return isCurrent ? outline.diff : diffPool(spec, env);
}
