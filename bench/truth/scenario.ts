// A seed's stack, its change and its workloads.
import type { V1PodSpec } from "@kubernetes/client-node";
import type { Taint } from "../../engine/domain/objects";
import type { Amount } from "../../engine/domain/settings";
import { POOL_LABEL } from "../../engine/domain/marks";
import { HAZARDS, SYSTEMS } from "../corpus";
import type { HazardName, SystemName } from "../corpus";
import type { Labels } from "../corpus/manifests";
import { Random } from "../corpus/random";
import type { System } from "../corpus/system";

export type PodMoves = "evict" | "handover";

export interface PoolConfig {
  readonly name: string;
  readonly size: number;
  readonly zones: readonly string[];
  readonly version: { readonly kubelet: string; readonly image: string };
  readonly cores: number;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  /** All the pools that roll before it. */
  readonly after: readonly string[];
  readonly rollout: {
    readonly strategy?: string;
    readonly maxSurge?: Amount;
    readonly maxUnavailable?: Amount;
    readonly podMoves?: PodMoves;
  };
}

export interface Scenario {
  readonly seed: number;
  readonly change: Change;
  readonly before: readonly PoolConfig[];
  readonly after: readonly PoolConfig[];
  /** By name, hazards first. */
  readonly systems: ReadonlyMap<string, System>;
}

/** How large a scenario may be, and which hazards the cluster cannot stage. */
export interface Scale {
  readonly mostNodes: number;
  readonly mostSystems: number;
  readonly without: readonly HazardName[];
}

const OLD = { kubelet: "1.34.1", image: "node-1" };
const NEW = { kubelet: "1.34.3", image: "node-2" };
const PLATFORM_TAINT = { key: "platform", value: "only", effect: "NoSchedule" } as const;

type Pools = readonly PoolConfig[];

function bumped(pools: Pools, random: Random, version: typeof NEW, rollout: PoolConfig["rollout"]): Pools {
  // Now and then the last pool goes alone.
  const first = random.chance(0.2) ? pools.length - 1 : 0;
  return pools.map((pool, index) => (index < first ? pool : { ...pool, version, rollout }));
}

function withLast(pools: Pools, replace: (last: PoolConfig) => PoolConfig[]): Pools {
  return pools.flatMap((pool, index) => (index === pools.length - 1 ? replace(pool) : pool));
}

function successorOf(pool: PoolConfig): PoolConfig {
  return { ...pool, name: "successor", version: NEW };
}

const CHANGES = {
  surge: (pools, random) => bumped(pools, random, NEW, { maxSurge: random.pick(["10%", 1, 2, "50%"]) }),
  "no-surge": (pools, random) => bumped(pools, random, NEW, { maxSurge: 0, maxUnavailable: 1 }),
  "blue-green": (pools, random) => bumped(pools, random, NEW, { strategy: "blue-green" }),
  "in-place": (pools, random) =>
    bumped(pools, random, { ...NEW, image: OLD.image }, { strategy: "in-place" }),
  "smaller-machines": (pools) => withLast(pools, (last) => [{ ...last, cores: 2, size: last.size + 1 }]),
  resize: (pools, random) =>
    withLast(pools, (last) => [{ ...last, size: last.size + random.pick([-1, -1, 2]) }]),
  "add-and-shrink": (pools, random) =>
    withLast(pools, (last) => [
      successorOf(last),
      { ...last, size: random.pick([0, 1]), after: [...last.after, "successor"] },
    ]),
  "add-and-remove": (pools) => withLast(pools, (last) => [successorOf(last)]),
} satisfies Record<string, (pools: Pools, random: Random) => Pools>;

type Change = keyof typeof CHANGES;

const USUAL_CHANGES: readonly Change[] = [
  ...(["surge", "surge", "surge", "surge", "no-surge", "blue-green", "in-place"] as const),
  ...(["resize", "add-and-shrink", "add-and-remove"] as const),
];

/** The changes that some hazards come with. */
const HAZARDOUS_CHANGES: Partial<Record<HazardName, Change>> = {
  tightWithPriorities: "no-surge",
  selectorForRemovedPool: "add-and-remove",
  smallerMachines: "smaller-machines",
};

/** Of all scenarios, for each hazard. About a quarter have one or more. */
const HAZARD_SHARE = 0.03;

/** With several pools, the first is for the cluster's own services. */
function poolsOf(
  sizes: readonly number[],
  zones: readonly string[],
  inOrder: boolean,
  tainted: boolean,
): Pools {
  const names = sizes.length === 1 ? ["general"] : ["system", "general", "compute"];
  return sizes.map((size, index) => {
    const name = names[index] ?? "";
    const isSystem = name === "system";
    return {
      name,
      size,
      zones,
      version: OLD,
      cores: 4,
      labels: { tier: isSystem ? "platform" : "apps" },
      taints: isSystem && tainted ? [PLATFORM_TAINT] : [],
      after: inOrder ? names.slice(0, index) : [],
      rollout: {},
    };
  });
}

function pinnedTo(tier: string): Partial<V1PodSpec> {
  return { nodeSelector: { tier }, tolerations: tier === "platform" ? [PLATFORM_TAINT] : [] };
}

export function scenarioOf(seed: number, { mostNodes, mostSystems, without }: Scale): Scenario {
  const random = new Random(`${seed}`);
  const hazards = (Object.keys(HAZARDS) as HazardName[]).filter(
    (name) => random.fork(`has ${name}`).chance(HAZARD_SHARE) && !without.includes(name),
  );
  const usual = random.pick(USUAL_CHANGES);
  const change = hazards.map((name) => HAZARDOUS_CHANGES[name]).find(Boolean) ?? usual;
  const count = random.integer(1, Math.min(3, Math.floor(mostNodes / 2)));
  const sizes = Array.from({ length: count }, () =>
    random.integer(2, Math.min(6, Math.floor(mostNodes / count))),
  );
  const zones = ["a", "b", "c"].slice(0, random.integer(1, Math.min(3, ...sizes)));
  const tainted = count > 1 && random.chance(0.3);
  const before = poolsOf(sizes, zones, random.chance(0.7), tainted);
  const platform = tainted || (count > 1 && random.chance(0.4)) ? pinnedTo("platform") : {};
  const apps = random.chance(0.3) ? pinnedTo("apps") : {};
  const nodes = sizes.reduce((sum, size) => sum + size);
  const most = Math.min(mostSystems, nodes + 1);
  const names = random.sample(Object.keys(SYSTEMS) as SystemName[], random.integer(2, most));
  const last = { pool: before.at(-1)?.name ?? "", nodes: sizes.at(-1) ?? 0, poolLabel: POOL_LABEL };
  const systems = new Map<string, System>([
    ...hazards.map(
      (name) => [name, HAZARDS[name]({ random: random.fork(name), platform, apps, ...last })] as const,
    ),
    ...names.map((name) => [name, SYSTEMS[name]({ random: random.fork(name), platform, apps })] as const),
  ]);
  return { seed, change, before, after: CHANGES[change](before, random), systems };
}

/** The same, with this setting in every pool. One that is removed drains by the settings that it had. */
export function movingBy(podMoves: PodMoves, scenario: Scenario): Scenario {
  const set = (pools: Pools): Pools =>
    pools.map((pool) => ({ ...pool, rollout: { ...pool.rollout, podMoves } }));
  return { ...scenario, before: set(scenario.before), after: set(scenario.after) };
}

/** Every system and no hazard, on nine nodes in three pools, all of which take a new version. */
export function wholeCorpus(): Scenario {
  const random = new Random("whole");
  const before = poolsOf([3, 3, 3], ["a", "b", "c"], true, false);
  const systems = Object.entries(SYSTEMS).map(
    ([name, install]) => [name, install({ random: random.fork(name), platform: {}, apps: {} })] as const,
  );
  const after = before.map((pool) => ({ ...pool, version: NEW }));
  return { seed: 0, change: "surge", before, after, systems: new Map(systems) };
}

export function describeScenario({ seed, change, before, after, systems }: Scenario): string {
  const line = ({ name, size, zones, version, cores, taints, rollout, after }: PoolConfig): string =>
    `  ${name}: ${size} nodes of ${cores} cores in ${zones.join(",")}, ${version.kubelet} on ${version.image}` +
    `${taints.length > 0 ? ", tainted" : ""}, after [${after.join(", ")}], ${JSON.stringify(rollout)}`;
  const head = `Seed ${seed}: ${change}, with ${[...systems.keys()].join(", ")}`;
  return [head, "Before:", ...before.map(line), "After:", ...after.map(line)].join("\n");
}
