import { ClusterState } from "../domain/cluster-state";
import { Budgets } from "./budgets";
import type { VirtualClock } from "./clock";
import { Controllers } from "./controllers";
import { DaemonSets } from "./daemon-sets";
import { Kubelets } from "./kubelets";
import { Nodes } from "./nodes";
import { Scheduler } from "./scheduler";
import type { Timings } from "./timings";
import { Volumes } from "./volumes";
import type { WorldParts } from "./world-parts";

/**
 * A Kubernetes cluster in memory. Its parts follow `state` as the real controllers follow the API server,
 * so whatever is put into `state` comes to life. `ModelCluster` and `ModelCloud` are its two ports.
 */
export class World implements WorldParts {
  readonly state = new ClusterState();
  readonly controllers: Controllers;
  readonly budgets: Budgets;
  readonly nodes: Nodes;
  readonly kubelets: Kubelets;
  readonly volumes: Volumes;
  private serial = 0;

  constructor(
    readonly clock: VirtualClock,
    readonly timings: Timings,
    /** Tells its objects from those of another world that it is seeded from. */
    private readonly prefix = "m",
  ) {
    this.controllers = new Controllers(this);
    this.budgets = new Budgets(this);
    this.nodes = new Nodes(this);
    this.kubelets = new Kubelets(this);
    this.volumes = new Volumes(this);
    new DaemonSets(this).start();
    new Scheduler(this).start();
  }

  /** A UID or resourceVersion that no other object has. */
  nextId(): string {
    return `${this.prefix}${++this.serial}`;
  }

  /** Runs at this instant, once every listener has heard of the change in hand. */
  soon(reaction: () => void): void {
    this.clock.after(0, reaction);
  }
}
