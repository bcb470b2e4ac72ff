// The planner's output: what to do now, and what everything else is waiting for.
import type { Autoscaler, Budget, Node, Pod, Workload } from "../domain/objects";
import type { Bounds, Instance, Vacancies } from "../ports/cloud";
import type { NodeChange, UpgradeOrder } from "../ports/cluster";
import type { EtcdMember } from "../ports/control-plane";
import type { HookCall } from "../ports/environment";
import type { Step, Wait } from "../domain/progress";
import type { Run } from "../domain/records/journal";
import type { Hook } from "../domain/settings";

export interface Termination {
  readonly instance: Instance;
  readonly node?: Node;
  readonly shrink: boolean;
  /** UIDs of the pods that the planner saw on the node and accepted. Any other calls the termination off. */
  readonly knownPods: ReadonlySet<string>;
}

export type GroupAction = { readonly group: string } & (
  | { readonly kind: "point"; readonly template: string }
  | { readonly kind: "bound"; readonly bounds: Bounds }
  | {
      readonly kind: "grow";
      readonly desired: number;
      readonly bounds?: Bounds;
      readonly vacancies: Vacancies;
    }
  | { readonly kind: "cancel-launches"; readonly desired: number }
  | { readonly kind: "terminate"; readonly machines: readonly Termination[] }
);

export type ClusterAction =
  | { readonly kind: "mark"; readonly node: Node; readonly change: NodeChange }
  | { readonly kind: "evict"; readonly pod: Pod; readonly budget?: Budget }
  | { readonly kind: "delete-pod"; readonly pod: Pod }
  | { readonly kind: "delete-node"; readonly node: Node }
  | { readonly kind: "upgrade"; readonly node: Node; readonly order: UpgradeOrder }
  | {
      readonly kind: "scale";
      readonly workload: Workload;
      readonly replicas: number;
      readonly raise: boolean;
    }
  | {
      readonly kind: "scale-floor";
      readonly autoscaler: Autoscaler;
      readonly min: number;
      readonly raise: boolean;
    };

export type SideAction =
  | { readonly kind: "serve"; readonly group: string; readonly instance: Instance; readonly serving: boolean }
  | { readonly kind: "snapshot"; readonly from: EtcdMember }
  | { readonly kind: "remove-member"; readonly member: EtcdMember }
  | { readonly kind: "hook"; readonly hook: Hook; readonly call: HookCall; readonly node: Node };

export type Action = (GroupAction | ClusterAction | SideAction) & { readonly why: string };

/**
 * Whose fault a failure is. `canary`: the revision never produced a working node. `revision`: workloads
 * do not run on it. `capacity`: the cloud cannot launch. `other`: the revision is not to blame.
 */
export type Blame = "canary" | "revision" | "capacity" | "other";

export interface Failure {
  readonly blame: Blame;
  readonly message: string;
}

export interface TimedWait extends Wait {
  /** The clock runs for as long as a wait with this key lasts, so progress changes the key. */
  readonly key: string;
  /** Absent where it ends by itself, or hangs on another wait that has one. */
  readonly limit?: { readonly ms: number; readonly fix: string; readonly blame?: Blame };
}

/** Collects one pass's results. */
export class Sheet {
  readonly actions: Action[] = [];
  readonly waits: TimedWait[] = [];
  /** By machine name, for those on their way out. */
  readonly steps = new Map<string, Step>();
  /** Provider ids to ask the cloud about: is the machine off? */
  readonly probes: string[] = [];
  /** Things that the user should hear of, once each. */
  readonly notes: string[] = [];
  failure?: Failure;
  /** Changes to the journal's run. */
  run?: Partial<Run>;
  wakeAt = Infinity;

  act(action: Action): void {
    this.actions.push(action);
  }

  wait(wait: TimedWait): void {
    this.waits.push(wait);
  }

  wake(at: number): void {
    this.wakeAt = Math.min(this.wakeAt, at);
  }

  fail(blame: Blame, message: string): void {
    this.failure ??= { blame, message };
  }
}
