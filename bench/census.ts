import type { ClusterState } from "../engine/domain/cluster-state";
import type { Pod } from "../engine/domain/objects";
import type { BenchCluster } from "./clusters";

export interface AppCount {
  readonly name: string;
  readonly replicas: number;
  pods: number;
  ready: number;
}

export function isStaying(pod: Pod): boolean {
  return pod.deletionAt === undefined;
}

/** Counts each app's pods by the label that a Service would select on, so a loose pod counts, whoever owns it. */
export class Census {
  readonly stop: () => void;
  private readonly apps: Map<string, AppCount>;
  /** Those with more or fewer Ready pods than replicas. */
  private readonly uneven: Set<AppCount>;

  constructor(state: ClusterState, { apps }: BenchCluster, onChange?: (app: AppCount) => void) {
    this.apps = new Map(apps.map(({ name, replicas }) => [name, { name, replicas, pods: 0, ready: 0 }]));
    this.uneven = new Set(this.apps.values());
    for (const pod of state.pods.values()) this.add(pod, 1);
    this.stop = state.pods.subscribe((before, after) => {
      for (const app of new Set([this.add(before, -1), this.add(after, 1)])) if (app) onChange?.(app);
    });
  }

  get allReady(): boolean {
    return this.uneven.size === 0;
  }

  get anyShort(): boolean {
    return [...this.uneven].some(({ ready, replicas }) => ready < replicas);
  }

  private add(pod: Pod | undefined, count: number): AppCount | undefined {
    const app = pod && isStaying(pod) ? this.apps.get(pod.labels["app"] ?? "") : undefined;
    if (!pod || !app) return undefined;
    app.pods += count;
    if (pod.ready) app.ready += count;
    if (app.ready === app.replicas) this.uneven.delete(app);
    else this.uneven.add(app);
    return app;
  }
}
