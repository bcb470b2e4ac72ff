import type { ClusterState } from "../domain/cluster-state";
import type { Node, Pod } from "../domain/objects";
import type { VirtualClock } from "./clock";
import type { PodTemplate } from "./pods";
import type { Timings } from "./timings";

/** What the parts of a `World` ask of each other. Through this, none has to import another. */
export interface WorldParts {
  readonly state: ClusterState;
  readonly clock: VirtualClock;
  readonly timings: Timings;
  readonly controllers: {
    scaleOf(workload: string): number;
    create(template: PodTemplate, node?: string): Pod;
  };
  readonly nodes: {
    isAlive(name: string): boolean;
    isOutOfService(name: string): boolean;
    update(name: string, change: Partial<Node>): void;
  };
  readonly kubelets: {
    delete(pod: Pod): void;
    resume(pod: Pod): void;
    reportReady(pod: Pod): void;
  };
  readonly volumes: {
    attach(pod: Pod, node: string): boolean;
    release(node: string): void;
  };
  nextId(): string;
  soon(reaction: () => void): void;
}
