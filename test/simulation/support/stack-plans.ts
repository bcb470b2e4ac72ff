// Plans of a whole stack, as a preview makes them.
import type { PoolSpec } from "../../../engine/domain/spec";
import { planStack } from "../../../engine/simulation/forecast";
import type { StackPool } from "../../../engine/simulation/forecast";
import { silentHost } from "../../../engine/simulation/host";
import { simulate } from ".";
import type { Rollouts, Scenario, WorkloadScenario } from ".";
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

/** For a pool `first` of one node, whose pods leave the six `workers`, labelled `tier: web`, no room to roll. */
export const CROWDING: WorkloadScenario[] = [
  {
    name: "guest",
    replicas: 2,
    cpu: 1800,
    on: ["first-a-1", "first-a-1"],
    budget: { maxUnavailable: 2 },
  },
  {
    name: "big",
    replicas: 2,
    cpu: 1800,
    on: ["workers-a-2", "workers-a-2"],
    nodeSelector: { tier: "web" },
    budget: { maxUnavailable: 1 },
  },
  { name: "tiny", cpu: 10, on: ["workers-a-2"] },
  {
    name: "fill",
    replicas: 40,
    cpu: 250,
    on: [3, 4, 5, 6].flatMap((it) => Array(10).fill(`workers-a-${it}`)),
    budget: { maxUnavailable: 10 },
  },
];
