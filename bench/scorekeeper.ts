import type { Pod } from "../engine/domain/objects";
import type { ClusterState } from "../engine/domain/cluster-state";
import { REVISION_LABEL } from "../engine/domain/marks";
import type { BenchCluster } from "./clusters";
import { limitOf } from "./limit";

/** One timed rollout. */
export interface Sample {
  readonly seconds: number;
  readonly limit: number;
  readonly evicted: number;
  readonly pods: number;
  readonly nodes: number;
  /** Of the app that came closest to its budget's floor. */
  readonly fewestReady: { readonly count: number; readonly floor: number };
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

function isUp(pod: Pod): boolean {
  return pod.ready && pod.deletionAt === undefined;
}

/** Watches a rollout from outside, in the same way for every contender. */
export class Scorekeeper {
  private readonly limit: number;
  private readonly fewest = new Map<string, number>();
  private readonly moved = new Set<string>();
  private readonly stop: () => void;

  constructor(
    private readonly state: ClusterState,
    private readonly cluster: BenchCluster,
  ) {
    const seating = [...state.nodes.values()].map(({ name }) => {
      const counts = new Map<string, number>();
      for (const { labels } of state.podsByNode.get(name)) {
        counts.set(labels["app"] ?? "", (counts.get(labels["app"] ?? "") ?? 0) + 1);
      }
      return counts;
    });
    this.limit = limitOf(cluster, seating);
    this.stop = state.pods.subscribe((before, after) => {
      const app = before?.labels["app"];
      if (!before || app === undefined || (after && after.deletionAt === undefined && after.ready)) return;
      if (!after || after.deletionAt !== undefined) this.moved.add(before.uid);
      this.fewest.set(app, Math.min(this.fewest.get(app) ?? Infinity, readyOf(state, app)));
    });
  }

  /** Fails unless the contender did the whole job. */
  score(revision: string, seconds: number): Sample {
    const { apps, nodes } = this.cluster;
    this.stop();
    const revisions = [...this.state.nodes.values()].map(({ labels }) => labels[REVISION_LABEL]);
    if (revisions.length !== nodes || revisions.some((it) => it !== revision)) {
      throw new Error(`the rollout left nodes on ${revisions.join(", ")}`);
    }
    const fewestReady = apps
      .map((app) => ({
        count: this.fewest.get(app.name) ?? app.replicas,
        floor: app.replicas - app.maxUnavailable,
      }))
      .reduce((closest, it) => (it.count - it.floor < closest.count - closest.floor ? it : closest));
    const pods = apps.reduce((sum, { replicas }) => sum + replicas, 0);
    return { seconds, limit: this.limit, evicted: this.moved.size, pods, nodes, fewestReady };
  }
}

function readyOf(state: ClusterState, app: string): number {
  return [...state.pods.values()].filter((pod) => pod.labels["app"] === app && isUp(pod)).length;
}

export function allReady(state: ClusterState, { apps }: BenchCluster): boolean {
  return apps.every(({ name, replicas }) => readyOf(state, name) === replicas);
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
