// The benchmark's clusters. Times are in seconds.
import { createHash } from "node:crypto";

export interface Times {
  readonly boot: number;
  readonly terminate: number;
  readonly podStart: number;
  readonly podStop: number;
  readonly detach: number;
}

export interface App {
  readonly name: string;
  readonly replicas: number;
  /** Of its PodDisruptionBudget. */
  readonly maxUnavailable: number;
  /** Millicores; a node has 4,000. */
  readonly cpu: number;
  readonly start: number;
  readonly stop: number;
  /** Its termination grace period. */
  readonly grace: number;
  /** A StatefulSet with a zonal volume for each pod. Otherwise a Deployment, with the default `maxSurge` of 25%. */
  readonly stateful?: boolean;
  /** At most one pod on a node. */
  readonly apart?: boolean;
}

export interface BenchCluster {
  readonly nodes: number;
  readonly zones: readonly string[];
  readonly surge: number;
  readonly times: Times;
  readonly apps: readonly App[];
}

export const TIMES = {
  short: { boot: 6, terminate: 0.2, podStart: 3, podStop: 1, detach: 1 },
  production: { boot: 90, terminate: 30, podStart: 20, podStop: 5, detach: 8 },
} satisfies Record<string, Times>;

const QUICK: Times = { boot: 3, terminate: 0.2, podStart: 1, podStop: 0.5, detach: 1 };
const WIDE: Times = { ...QUICK, podStart: 2, podStop: 1 };
const THIRTY: Times = { ...TIMES.short, boot: 20 };

function apps(
  count: number,
  times: Times,
  app: Partial<App> & Pick<App, "replicas" | "maxUnavailable">,
): App[] {
  const usual = { cpu: 100, grace: 30, start: times.podStart, stop: times.podStop };
  return Array.from({ length: count }, (_, index) => ({
    ...usual,
    ...app,
    name: `${app.name ?? "web"}${index + 1}`,
  }));
}

function budgetBound(times: Times): BenchCluster {
  return {
    nodes: 6,
    zones: ["a"],
    surge: 3,
    times,
    apps: apps(3, times, { replicas: 12, maxUnavailable: 1 }),
  };
}

/** A share from 1 − `by` to 1 + `by`, that depends only on the text. */
function factorOf(text: string, by: number): number {
  const draw = createHash("sha256").update(text).digest().readUInt32BE() / 2 ** 32;
  return 1 + by * (2 * draw - 1);
}

/**
 * Ten pods a node in three zones, with a surge of 20% and budgets of 25%. A tenth of the pods have volumes.
 * Each app's start and stop differ from the usual ones by up to half.
 */
function mixed(nodes: number): (times: Times) => BenchCluster {
  return (times) => ({
    nodes,
    zones: ["a", "b", "c"],
    surge: Math.ceil(nodes / 5),
    times,
    apps: [
      ...apps(Math.round(nodes * 0.3), times, { replicas: 30, maxUnavailable: 8 }),
      ...apps(Math.round(nodes / 3), times, { name: "db", replicas: 3, maxUnavailable: 1, stateful: true }),
    ].map((app) => ({
      ...app,
      start: app.start * factorOf(`${app.name} start`, 0.5),
      stop: app.stop * factorOf(`${app.name} stop`, 0.5),
    })),
  });
}

export const CLUSTERS = {
  /** The budget-bound cluster with the quickest pods, whatever the timings. */
  quick: () => budgetBound(QUICK),
  budgets: budgetBound,
  boot: (times) => ({
    nodes: 8,
    zones: ["a"],
    surge: 2,
    times,
    apps: apps(2, times, { replicas: 8, maxUnavailable: 4 }),
  }),
  packed: (times) => ({
    nodes: 6,
    zones: ["a"],
    surge: 2,
    times,
    apps: apps(2, times, { replicas: 12, maxUnavailable: 2, cpu: 950 }),
  }),
  zonal: (times) => ({
    nodes: 6,
    zones: ["a", "b", "c"],
    surge: 3,
    times,
    apps: apps(2, times, { name: "db", replicas: 6, maxUnavailable: 1, stateful: true }),
  }),
  "slow-pods": (times) => ({
    nodes: 9,
    zones: ["a"],
    surge: 3,
    times,
    apps: [
      ...apps(2, times, { replicas: 9, maxUnavailable: 3 }),
      ...apps(1, times, {
        name: "slow",
        replicas: 3,
        maxUnavailable: 2,
        stop: 2.5 * times.boot,
        grace: 300,
        apart: true,
      }),
    ],
  }),
  small: (times) => ({
    nodes: 3,
    zones: ["a"],
    surge: 3,
    times,
    apps: apps(1, times, { replicas: 6, maxUnavailable: 1 }),
  }),
  /** One budget sets the whole pace of eviction. Its timings are its own. */
  wide: () => ({
    nodes: 3,
    zones: ["a"],
    surge: 3,
    times: WIDE,
    apps: apps(1, WIDE, { replicas: 36, maxUnavailable: 1 }),
  }),
  /** Five turns of the surge. Its timings are its own. */
  thirty: () => ({
    nodes: 30,
    zones: ["a"],
    surge: 6,
    times: THIRTY,
    apps: apps(10, THIRTY, { replicas: 30, maxUnavailable: 8 }),
  }),
  "mixed-6": mixed(6),
  "mixed-30": mixed(30),
  "mixed-100": mixed(100),
  "mixed-1000": mixed(1000),
} satisfies Record<string, (times: Times) => BenchCluster>;

export type ClusterName = keyof typeof CLUSTERS;
export type TimesName = keyof typeof TIMES;

const VARIATION = 0.15;

/** Moves each timing on its own, by a share that depends only on the seed. Seed 0 moves none. */
export function varied(times: Times, seed: number): Times {
  if (seed === 0) return times;
  const vary = (name: keyof Times): number => times[name] * factorOf(`${seed} ${name}`, VARIATION);
  return {
    boot: vary("boot"),
    terminate: vary("terminate"),
    podStart: vary("podStart"),
    podStop: vary("podStop"),
    detach: vary("detach"),
  };
}

/** Nodes of 30 pods, in three zones, with one Deployment of 30 replicas for each node. */
export function hugeCluster(nodes: number, podsPerNode = 30): BenchCluster {
  const times = TIMES.production;
  const app = { replicas: podsPerNode, maxUnavailable: Math.floor(podsPerNode / 4) };
  return {
    nodes,
    zones: ["a", "b", "c"],
    surge: Math.ceil(nodes / 10),
    times,
    apps: apps(nodes, times, app),
  };
}
