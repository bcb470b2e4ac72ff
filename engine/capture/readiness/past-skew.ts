// People ask about a release before their control plane has it. Skew then blocks every pool, and so its dry run.
import { FORECAST_CODES } from "../../domain/finding-codes/forecast";
import { blockersIn } from "../../domain/findings";
import type { PoolPlan } from "../../report/pool-plan";
import { planStack } from "../../simulation/forecast";
import type { StackPool } from "../../simulation/forecast";

const SKEW = "version-skew";

function isBlockedBySkewAlone({ verdict, findings }: PoolPlan): boolean {
  return verdict === "blocked" && blockersIn(findings).every(({ code }) => code === SKEW);
}

function ignoringSkew(pool: StackPool): StackPool {
  const { settings } = pool.spec;
  return { ...pool, spec: { ...pool.spec, settings: { ...settings, ignore: [...settings.ignore, SKEW] } } };
}

/** As `planStack`. A pool that only skew blocks stays blocked, and has the findings of a dry run all the same. */
export async function planPastSkew(pools: readonly StackPool[]): Promise<PoolPlan[]> {
  const plans = await planStack(pools, { readOnly: true });
  if (!plans.some(isBlockedBySkewAlone)) return plans;
  const later = await planStack(pools.map(ignoringSkew), { readOnly: true });
  return plans.map((plan, index) => {
    const found = later[index]?.findings.filter(({ code }) => Object.hasOwn(FORECAST_CODES, code)) ?? [];
    return isBlockedBySkewAlone(plan) ? { ...plan, findings: [...plan.findings, ...found] } : plan;
  });
}
