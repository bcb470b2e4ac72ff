// What the dynamic resources keep in Pulumi's state. A delete may read it years later: only add fields.
import type { Asked } from "../engine/controller/queue";
import type { StackId } from "../engine/domain/pool-id";
import type { Summary, TurnOutcome } from "../engine/domain/progress";
import type { ClusterRef, PoolSpec, RingWait, VersionTuple } from "../engine/domain/spec";
import type { PreviewOnly } from "./preview-only";

export const STATE_FORMAT = 1;

/** Of the template of a new revision. */
export const TEMPLATE_FORMAT = 2;

/** A fault of the templates before this format. */
export interface TemplateFix {
  readonly format: number;
  readonly fault: string;
}

export interface Stored {
  readonly format: number;
}

export interface PoolState extends Stored {
  readonly cluster: ClusterRef;
  readonly spec: PoolSpec;
}

/** Why a pool is left alone in this run. */
export interface Standstill {
  readonly outcome: "held" | "incomplete";
  readonly reason: string;
  /** The earlier pool that it waits for. Absent: the pool itself is held, or has `ring`. */
  readonly behind?: string;
  /** It waits for a cluster that it follows, and is repaired and resized meanwhile. */
  readonly ring?: RingWait;
}

/** A pool that rolls before this one, or a managed control plane, which only the config can hold. */
export interface EarlierPool {
  readonly name: string;
  readonly cluster: ClusterRef;
  readonly controlPlane: boolean;
  readonly tuple?: VersionTuple;
  /** Its config holds it on purpose, as opposed to a failure or an operator. */
  readonly heldInConfig: boolean;
  /** What its gate decided, which a preview knows. */
  readonly standstill?: Standstill;
  /** How its rollout ended, which a preview may not know. */
  readonly outcome?: TurnOutcome;
}

export interface ProgramOutline {
  /** How many it had declared when this gate's inputs were sent. */
  readonly gates: number;
  /** It declares no more. */
  readonly isComplete: boolean;
}

export type Steering = Pick<PoolSpec, "laterPools" | "otherPools">;

/** The gate's `check` turns these into a `GateState`. */
export interface GateInputs extends PoolState {
  readonly __stack?: StackId;
  readonly preview: boolean;
  readonly position: number;
  readonly earlier: readonly EarlierPool[];
  readonly controlPlaneVersion?: string;
  /** It stands before a template that the user makes, so it cannot see that template yet. */
  readonly beforeTemplate?: boolean;
  readonly program?: ProgramOutline;
  readonly steering?: Steering;
  /** The stack's other pools in this cluster. Only outside a preview. */
  readonly siblings?: readonly Asked[];
  /** Those that concern this pool. Absent: its template has no format. */
  readonly templateFixes?: readonly TemplateFix[];
  /** See `Machines.groupSettings`. */
  readonly groupSettings?: readonly string[];
}

export interface Decision {
  readonly owner: string;
  /** This and `keep` are unknown in a preview where they depend on how an earlier pool's rollout ends. */
  readonly standstill?: Standstill;
  /** By zone: the live template, which a group keeps through a standstill. */
  readonly keep?: Readonly<Record<string, string>>;
  /** Every one of `groupSettings` that the program has given, in this run or an earlier one. */
  readonly managedSettings?: readonly string[];
  /** Absent: 1. */
  readonly templateFormat?: number;
  /** The revisions that the config had before this one, the latest first. */
  readonly earlier?: readonly { readonly revision: string; readonly templateFormat?: number }[];
  /** Only in a preview, from the gate that is checked last: why the preview fails. */
  readonly blocked?: string;
}

export interface GateState extends PoolState {
  readonly decision: Decision;
  /** For `--diff`. */
  readonly nodes?: PreviewOnly;
  /** For `--json`: the plans of all pools, on the gate that is checked last. Pulumi leaves such keys out of `--diff`. */
  readonly __plans?: PreviewOnly;
  /** Likewise: their summary, for the program to print. */
  readonly __report?: PreviewOnly;
}

export interface GuardState extends PoolState {
  readonly groupId: string;
  /** Absent where release 0.1.0 last wrote the guard. It is never a reason to update one. */
  readonly __stack?: StackId;
}

export interface RolloutInputs extends PoolState {
  readonly standstill?: Standstill;
  /** It is never a reason to update the rollout. */
  readonly __stack?: StackId;
  /** Identifies the stack's configured revisions. It is never a reason to update the rollout. */
  readonly __change?: string;
  /** When the program began; only where `maxDuration` needs it. */
  readonly __startedAt?: number;
}

export interface RolloutState extends RolloutInputs {
  readonly summary: Summary;
}

/** What a diff compares. A change to another pool is no change to this one, and nor is more detail of its revision. */
export function essentials(spec: PoolSpec): PoolSpec {
  return { ...spec, laterPools: undefined, otherPools: undefined, details: undefined };
}
