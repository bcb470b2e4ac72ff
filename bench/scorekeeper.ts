import type { ClusterState } from "../engine/domain/cluster-state";
import { HANDOVER, REVISION_LABEL } from "../engine/domain/marks";
import { Census, isStaying } from "./census";
import type { AppCount } from "./census";
import type { BenchCluster } from "./clusters";
import { lowerBoundOf } from "./lower-bound";

/** One timed rollout. */
export interface Sample {
  readonly seconds: number;
  readonly bound: number;
  readonly evicted: number;
  readonly pods: number;
  readonly nodes: number;
  /** Of the app that came closest to its budget's floor. */
  readonly fewestReady: { readonly count: number; readonly floor: number };
  /** For how long some app had fewer Ready pods than replicas. */
  readonly shortSeconds: number;
  /** The most pods that one app had beyond its replicas. As for a Deployment's `maxSurge`, terminating ones do not count. */
  readonly mostExtra: number;
  /** The most machines at once, those that are shutting down included. Only the simulation counts them. */
  readonly machines?: { readonly most: number; readonly allowed: number };
  /** Absent for a model of a peer, whose own requests and memory are not modelled. */
  readonly requests?: number;
  readonly peakMegabytes?: number;
  /** What the plan said beforehand. */
  readonly estimate?: number;
  /** The estimate for a further rollout, which has the measured timings of this one, over what that then took. */
  readonly nextEstimateRatio?: number;
}

/** Watches a rollout from outside, in the same way for every contender. */
export class Scorekeeper {
  private readonly bound: number;
  private readonly census: Census;
  private readonly fewest = new Map<string, number>();
  private readonly moved = new Set<string>();
  private mostExtra = 0;
  private shortMs = 0;
  private shortSince?: number;
  private readonly stop: () => void;

  constructor(
    private readonly state: ClusterState,
    private readonly cluster: BenchCluster,
    private readonly now: () => number,
  ) {
    const seating = [...state.nodes.values()].map(({ name }) => {
      const counts = new Map<string, number>();
      for (const { labels } of state.podsByNode.get(name)) {
        counts.set(labels["app"] ?? "", (counts.get(labels["app"] ?? "") ?? 0) + 1);
      }
      return counts;
    });
    this.bound = lowerBoundOf(cluster, seating);
    this.census = new Census(state, cluster, (app) => this.count(app));
    this.stop = state.pods.subscribe((before, after) => {
      if (before?.labels["app"] !== undefined && !(after && isStaying(after))) this.moved.add(before.uid);
    });
  }

  /** Fails unless the contender did the whole job. */
  score(revision: string, seconds: number): Sample {
    const { apps, nodes } = this.cluster;
    this.stop();
    this.census.stop();
    const revisions = [...this.state.nodes.values()].map(({ labels }) => labels[REVISION_LABEL]);
    if (revisions.length !== nodes || revisions.some((it) => it !== revision)) {
      throw new Error(`the rollout left nodes on ${revisions.join(", ")}`);
    }
    const loose = [...this.state.pods.values()].filter(({ labels }) => HANDOVER in labels);
    if (loose.length > 0)
      throw new Error(`the rollout left ${loose.map(({ name }) => name).join(", ")} loose`);
    const fewestReady = apps
      .map((app) => ({
        count: this.fewest.get(app.name) ?? app.replicas,
        floor: app.replicas - app.maxUnavailable,
      }))
      .reduce((closest, it) => (it.count - it.floor < closest.count - closest.floor ? it : closest));
    const pods = apps.reduce((sum, { replicas }) => sum + replicas, 0);
    const { bound, moved, shortMs, mostExtra } = this;
    return {
      seconds,
      bound,
      evicted: moved.size,
      pods,
      nodes,
      fewestReady,
      shortSeconds: shortMs / 1000,
      mostExtra,
    };
  }

  /** Resolves once every app has all its replicas Ready. */
  whenReady(): Promise<void> {
    return when(this.state, () => this.census.allReady);
  }

  private count({ name, replicas, ready, pods }: AppCount): void {
    const now = this.now();
    this.shortMs += now - (this.shortSince ?? now);
    this.shortSince = this.census.anyShort ? now : undefined;
    this.fewest.set(name, Math.min(this.fewest.get(name) ?? replicas, ready));
    this.mostExtra = Math.max(this.mostExtra, pods - replicas);
  }
}

export function allReady(state: ClusterState, cluster: BenchCluster): boolean {
  const census = new Census(state, cluster);
  census.stop();
  return census.allReady;
}

/** Resolves as soon as a change of the state makes the condition hold. */
export function when(state: ClusterState, condition: () => boolean): Promise<void> {
  return new Promise((resolve) => {
    const check = (): void => {
      if (!condition()) return;
      unsubscribe();
      resolve();
    };
    const unsubscribe = state.subscribe(check);
    check();
  });
}
