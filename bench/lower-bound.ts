// The least time in which a tool could replace every node, if it only evicts, drains a node once its replacement
// is Ready, lets volumes detach, and keeps to the surge. It is arithmetic on the cluster's description and on where
// its pods begin, and imports nothing of the engine.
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

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function longestFirst(values: readonly number[]): number[] {
  return values.toSorted((a, b) => b - a);
}

/** No sharing of the turns among so many places has its busiest place done sooner. */
export function sharingBound(turns: readonly number[], places: number): number {
  const sorted = longestFirst(turns);
  let bound = sum(sorted) / places;
  // Of the longest k × places + 1 turns, some place takes k + 1.
  for (let k = 0; k * places < sorted.length; k++)
    bound = Math.max(bound, sum(sorted.slice(k * places - k, k * places + 1)));
  return bound;
}

/**
 * An app's pods leave only as fast as its budget refills. Until `shortestTurn` has passed k times, at most
 * k × surge nodes have had a replacement, so the pods of the others are all still to go.
 */
function budgetBound(
  app: App,
  counts: number[],
  shortestTurn: number,
  { times, surge }: BenchCluster,
): number {
  const last = Math.max(cycle(app, times), exit(app, times) + times.terminate);
  const fullest = longestFirst(counts);
  let [bound, left] = [0, sum(counts)];
  for (let k = 0; left > 0; k++) {
    bound = Math.max(bound, times.boot + k * shortestTurn + evictionSpan(app, left, times) + last);
    left -= sum(fullest.slice(k * surge, (k + 1) * surge));
  }
  return bound;
}

/** In seconds. A schedule that reaches it need not exist. */
export function lowerBoundOf(cluster: BenchCluster, seating: Seating): number {
  const { times, surge } = cluster;
  const apps = new Map(cluster.apps.map((app) => [app.name, { app, counts: [] as number[] }]));
  // Each node takes up one place of the surge from its replacement's launch until it is gone itself.
  // After the last node of each place, its pods may still have to become Ready.
  const nodes = seating.map((pods) => {
    let [emptied, recovered] = [0, 0];
    for (const [name, count] of pods) {
      const { app, counts } = apps.get(name) ?? {};
      if (!app || !counts) continue;
      counts.push(count);
      emptied = Math.max(emptied, evictionSpan(app, count, times) + exit(app, times));
      recovered = Math.max(recovered, evictionSpan(app, count, times) + cycle(app, times));
    }
    const gone = emptied + times.terminate;
    return { turn: times.boot + gone, tail: Math.max(0, recovered - gone) };
  });
  const turns = nodes.map(({ turn }) => turn);
  const shortest = Math.min(...turns);
  return Math.max(
    sharingBound(turns, surge) + Math.min(...nodes.map(({ tail }) => tail)),
    ...[...apps.values()].map(({ app, counts }) => budgetBound(app, counts, shortest, cluster)),
  );
}
