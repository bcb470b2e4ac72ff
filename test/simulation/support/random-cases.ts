// Random clusters of one pool, each of which a rollout can finish, and the parts that the soak builds on.
import * as fc from "fast-check";
import { MINUTE, SECOND } from "../../../engine/domain/settings";
import type { RolloutSettings } from "../../../engine/domain/settings";
import type { PoolScenario, Scenario, WorkloadScenario } from "./scenario";

export const between = (min: number, max: number) => fc.integer({ min, max });
export const seconds = (...choices: number[]) => fc.constantFrom(...choices.map((it) => it * SECOND));
const plain = { noNullPrototype: true } as const;

/** Absent but for one time in so many. */
export function rarely<T>(value: fc.Arbitrary<T>, oneIn = 4): fc.Arbitrary<T | undefined> {
  return fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary: value, weight: 1 });
}

export function fields<T extends object>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }): fc.Arbitrary<T> {
  return fc
    .record(model, plain)
    .map((all) => Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined)) as T);
}

export const workload = fields({
  kind: fc.constantFrom("Deployment", "Deployment", "StatefulSet", "DaemonSet", "Job", "Cluster.example.com"),
  replicas: between(1, 8),
  budget: rarely(fc.constantFrom("one", "quarter", "floor"), 2),
  startMs: seconds(1, 10, 45),
  stopMs: seconds(0, 2, 25),
  volume: rarely(fc.constant("zonal" as const), 2),
  hpa: rarely(fc.constant(true)),
}).map(({ kind, replicas, budget, volume, hpa, ...times }): Omit<WorkloadScenario, "name"> => {
  const budgets = {
    one: { maxUnavailable: 1 },
    quarter: { maxUnavailable: "25%" },
    floor: { minAvailable: replicas - 1 },
  };
  const scalable = kind !== "Job" && kind !== "DaemonSet";
  return {
    kind,
    replicas,
    ...times,
    ...(budget && scalable && { budget: budgets[budget] }),
    ...(volume && kind === "StatefulSet" && { volume }),
    ...(hpa && kind === "Deployment" && { autoscaler: { minReplicas: replicas, maxReplicas: replicas + 3 } }),
    ...(kind === "Job" && { runMs: 4 * MINUTE }),
  };
});

const hook = fc.constant({ command: ["true"], timeoutMs: 30 * SECOND });

const settings = fields<Partial<RolloutSettings>>({
  strategy: rarely(fc.constantFrom("blue-green", "in-place"), 3),
  maxSurge: fc.constantFrom(1, 2, 3, "10%", "50%", 0),
  maxUnavailable: fc.constantFrom(1, 2, "34%"),
  joinTimeoutMs: seconds(300),
  drainTimeoutMs: seconds(900),
  jobWaitMs: seconds(0, 120),
  repairMaxUnhealthy: fc.constant("100%"),
  soakMs: rarely(seconds(60)),
  loadBalancerDelayMs: rarely(seconds(20), 6),
  onFailure: rarely(fc.constant("rollback"), 2),
  onNoCapacity: rarely(fc.constant("drain-first")),
  singleReplica: rarely(fc.constant("scale-up")),
  waves: rarely(fc.constant(true), 6),
  oneZoneAtATime: rarely(fc.constant(true), 6),
  hooks: rarely(
    fc.constantFrom("afterJoin", "beforeDrain", "beforeTerminate").chain((name) => fields({ [name]: hook })),
    6,
  ),
});

/** Without a surge, a node's pods need another in its zone. */
export function leastPerZone({ strategy, maxSurge }: Partial<RolloutSettings> = {}): number {
  return strategy === "in-place" || (maxSurge === 0 && strategy !== "blue-green") ? 2 : 1;
}

const pool = fields({
  size: between(1, 8),
  zones: between(1, 3),
  sizing: fc.constantFrom("fixed", "fixed", "range", "adopted"),
  unbounded: rarely(fc.constant(true)),
  balancer: rarely(fc.constant({ admitMs: 15 * SECOND, drainMs: 30 * SECOND }), 6),
  settings,
}).map(({ sizing, zones, ...rest }): PoolScenario => {
  const adopted = sizing === "adopted" && rest.settings.strategy !== "in-place";
  const count = Math.min(zones, rest.size);
  const least = count * leastPerZone(rest.settings);
  const size = Math.max(least, rest.size);
  return {
    ...rest,
    size,
    zones: ["a", "b", "c"].slice(0, count),
    ...(adopted && { adopted, namesTemplate: zones > 1 }),
    ...(sizing === "range" && { range: { min: least, max: size + 6 } }),
  };
});

export const scenarios: fc.Arbitrary<Scenario> = fields({
  pools: pool.map((it) => [it]),
  workloads: fc
    .array(workload, { maxLength: 4 })
    .map((all) => all.map((it, index) => ({ name: `app${index}`, ...it }))),
  timings: fields({
    bootMs: seconds(5, 60),
    terminateMs: seconds(0, 5, 70),
    callMs: fc.constantFrom(20, 400),
  }),
  pollMs: rarely(seconds(5)),
  nodeRemovalMs: rarely(seconds(5, 90), 2),
  // An adopted group's old Nodes have no label of ours, so only a cloud controller can clear a lost one away.
}).map((scenario) => (scenario.pools[0]?.adopted ? { nodeRemovalMs: MINUTE, ...scenario } : scenario));

/** What the pool's config says in a release. Zero is the one that it began on. */
export function releaseOf({ settings, adopted, namesTemplate, image = "a" }: PoolScenario, release: number) {
  const images = image < "x" ? ["a", "b", "c"] : ["x", "y", "z"];
  // Where the config names no template, a revert looks just like our own rollback.
  if (adopted && !namesTemplate) return { image: images[1] };
  return settings?.strategy === "in-place"
    ? { kubelet: ["1.34.3", "1.34.4", "1.34.5"][release] }
    : { image: images[release] };
}
