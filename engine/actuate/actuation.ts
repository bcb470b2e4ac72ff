import type { ClusterEvent } from "../ports/cluster";
import type { Node, Pod } from "../domain/objects";
import type { PoolSpec } from "../domain/spec";
import type { Observer } from "../observe/observer";
import type { Environment } from "../ports/environment";
import type { Etcd } from "./etcd";
import type { LaunchGuard } from "./launch-guard";

/** What the run that actions are carried out for must supply. */
export interface RunServices {
  readonly env: Environment;
  readonly spec: PoolSpec;
  readonly observer: Observer;
  readonly rolloutStartedAt: number;
  readonly launchGuard: LaunchGuard;
  /** Call just before each change. Throws if this run may no longer act. */
  fence(): void;
  saveLedgers(): Promise<void>;
  onEvicted(pod: Pod): void;
}

export interface Actuation extends RunServices {
  readonly etcd?: Etcd;
}

export function recordEvent({ env }: Actuation, about: Node | Pod, reason: string, message: string): void {
  const kind: Pick<ClusterEvent["about"], "kind" | "namespace"> =
    "namespace" in about ? { kind: "Pod", namespace: about.namespace } : { kind: "Node" };
  env.cluster.recordEvent({ about: { ...kind, name: about.name, uid: about.uid }, reason, message });
}
