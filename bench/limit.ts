// The least time in which any tool that only evicts could replace every node. It is arithmetic on the cluster's
// description and on where its pods begin, and imports nothing of the engine.
import type { App, BenchCluster, Times } from "./clusters";

/** For each node, the number of pods of each app. */
export type Seating = readonly ReadonlyMap<string, number>[];

/** From a pod's eviction until its node no longer needs to exist for it. */
function exit(app: App, times: Times): number {
  return app.stop + (app.stateful ? times.detach : 0);
}

/** From a pod's eviction until its budget has room again. A StatefulSet's next pod waits for the last one. */
function cycle(app: App, times: Times): number {
  return app.start + (app.stateful ? exit(app, times) : 0);
}

/** From the first eviction of so many of its pods until the last. */
function evictionSpan(app: App, pods: number, times: Times): number {
  return (Math.ceil(pods / app.maxUnavailable) - 1) * cycle(app, times);
}

/** No pod leaves before a new node is Ready, and then only as fast as its budget refills. */
function budgetLimit({ apps, times }: BenchCluster): number {
  const last = (app: App): number => Math.max(cycle(app, times), exit(app, times) + times.terminate);
  return times.boot + Math.max(...apps.map((app) => evictionSpan(app, app.replicas, times) + last(app)));
}

/** When the busiest place is done, under the best sharing of the turns among the places. It tries them all. */
function bestSharing([turn, ...rest]: readonly number[], places: readonly number[]): number {
  if (turn === undefined) return Math.max(...places);
  const choices = [...new Set(places)].map((load) => places.with(places.indexOf(load), load + turn));
  return Math.min(...choices.map((choice) => bestSharing(rest, choice)));
}

/**
 * Each node takes up one place of the surge from its replacement's launch until it is gone itself.
 * After the last node of each place, its pods may still have to become Ready.
 */
function surgeLimit({ apps, times, surge }: BenchCluster, seating: Seating): number {
  const nodes = seating.map((pods) => {
    const present = apps.filter(({ name }) => pods.has(name));
    const longest = (end: typeof exit): number =>
      Math.max(
        0,
        ...present.map((app) => evictionSpan(app, pods.get(app.name) ?? 0, times) + end(app, times)),
      );
    const gone = longest(exit) + times.terminate;
    return { turn: times.boot + gone, tail: Math.max(0, longest(cycle) - gone) };
  });
  const turns = nodes.map(({ turn }) => turn);
  return bestSharing(turns, new Array<number>(surge).fill(0)) + Math.min(...nodes.map(({ tail }) => tail));
}

/** A lower bound: a schedule that reaches it need not exist. */
export function limitOf(cluster: BenchCluster, seating: Seating): number {
  return Math.max(budgetLimit(cluster), surgeLimit(cluster, seating));
}
