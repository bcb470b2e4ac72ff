// Plans of a whole stack, as a preview makes them.
import type { PoolSpec } from "../../../engine/domain/spec";
import { planStack } from "../../../engine/simulation/forecast";
import type { StackPool } from "../../../engine/simulation/forecast";
import { silentHost } from "../../../engine/simulation/host";
import { simulate } from ".";
import type { Rollouts, Scenario } from ".";
import { Stack } from "./soak/stack";

export async function deployed(scenario: Scenario) {
  const sim = simulate(scenario);
  await sim.finish(new Stack(sim, true).up().result);
  return sim;
}

export function plan(
  { cluster, cloud, clock }: Rollouts,
  pools: Omit<StackPool, "env">[],
  workLimit?: number,
  totalWorkLimit?: number,
) {
  const env = { cluster, cloud, clock, host: silentHost("laptop") };
  const atGate = (spec: PoolSpec) => ({ ...spec, groups: spec.groups.map(({ zone }) => ({ zone })) });
  return planStack(
    pools.map((it) => ({ ...it, env, spec: it.removed ? it.spec : atGate(it.spec) })),
    { readOnly: true, workLimit, totalWorkLimit },
  );
}

export const codesOf = ({ findings }, severity = "blocker") =>
  findings.filter((it) => it.severity === severity).map(({ code }) => code);
