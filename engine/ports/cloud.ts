import type { Bounds, Group, GroupDefinition, ImageFacts, MachineType, Vacancies } from "../domain/cloud";
import type { Finding } from "../domain/findings";
import type { Labels } from "../domain/objects";
import type { PoolSpec } from "../domain/spec";

export type {
  Bounds,
  Group,
  GroupDefinition,
  Instance,
  MachineType,
  Template,
  Vacancies,
} from "../domain/cloud";

/**
 * The provider pools of a managed service. Pulumi never holds one, so it can neither delete one that has nodes nor
 * start the service's own roller. Each call returns once the service has accepted it, and `describe` shows the
 * rest. A service that is busy with another operation throws `TransientError`.
 */
export interface ProviderPools {
  /** The Node labels that name the provider pool, and so change with each revision. */
  readonly nameLabels: readonly string[];
  /** The `GroupSpec.id` of the pool's set in that zone. A gate plans before Pulumi has named any. */
  setIdOf(owner: string, zone?: string): string;
  /**
   * Makes an empty group in the set. It does nothing if the set has one of that revision, in any state. An adopted
   * pool's is a copy of the oldest. For the revision which that one replaced, the copy has the settings of then.
   */
  create(setId: string, definition: GroupDefinition): Promise<void>;
  /**
   * Reads the provider pool afresh, and does nothing unless all its groups have a desired size of 0 and no
   * instance. Says whether it is gone or going.
   */
  deleteIfEmpty(groupId: string): Promise<boolean>;
  /** See `ManagedGroup.autoscaling`. On: as the spec's size says, or for an adopted size as the set has it. */
  setAutoscaling?(groupId: string, on: boolean): Promise<void>;
}

/**
 * The engine's view of a cloud. Calls throw `TransientError` when a retry may help and `UserError` when
 * it cannot. A write is never repeated blindly: after a failure, the engine reads again and decides anew.
 *
 * On a managed service, a set may have an old and a new group at once. The engine counts them as one,
 * launches only from the one that has the wanted revision, and shrinks the other machine by machine.
 */
export interface Cloud {
  /** How often to describe the groups during a rollout. */
  readonly pollMs: number;
  /** For how long after a write a read may still show the state before it. */
  readonly staleMs: number;
  /** The cluster outlives its last control-plane node, because another API server steps in. */
  readonly hasStandbyControlPlane?: boolean;
  /** Its machines serve nobody, so it does not matter whether their release still gets patches. */
  readonly forTrials?: boolean;
  /** How long a termination takes, where that is known without having measured one. For forecasts. */
  readonly shutdownMs?: number;
  /** Where the cloud can tell of changes. Returns a function that stops it. */
  watch?(onChange: () => void): () => void;

  /** Only on a managed service. */
  readonly providerPools?: ProviderPools;

  /**
   * Groups that do not exist are left out. A failed read throws; it never gives a shorter list. With
   * `providerPools` the ids are those of sets, and each gives its groups of every revision, the oldest first.
   */
  describe(groupIds: readonly string[]): Promise<Group[]>;
  /** The `Instance.id` that a Node's providerID names, or nothing if it is not of this cloud. */
  instanceIdOf(providerId: string): string | undefined;
  /** The `Template.id` of a template that was declared under another name. Valid after `describe`. */
  templateIdOf?(declared: string): string;
  /** Asks about the machine itself: one that has left its group may still be running. Another cloud's is never off. */
  isOff(providerId: string): Promise<boolean>;
  /**
   * What this cloud knows against the rollout: a roller of its own, a warm pool, an image of the wrong
   * architecture, a lapsed join token. Reads only. Groups that do not exist yet are not passed.
   * A spec that `isRemoval` launches nothing, so only its groups are checked.
   * `serverVersion` is only given in a preview: what the control plane will run by this pool's turn, with a patch.
   */
  preflight(spec: PoolSpec, groups: readonly Group[], serverVersion?: string): Promise<Finding[]>;
  /** The types that the pool's next machines may have. One that the cloud does not know is left out. */
  machineTypes?(spec: PoolSpec, groups: readonly Group[]): Promise<MachineType[]>;
  /** A template's settings under the cloud's own names, for a plan to compare. What may be secret is `hidden`. */
  templateFields?(templateId: string): Promise<Labels | undefined>;
  /** Of the image that the spec's tuple names. Nothing where it names none, or one that the cloud does not know. */
  describeImage?(spec: PoolSpec): Promise<ImageFacts | undefined>;
  credentialExpiry(): Promise<number | undefined>;

  /**
   * Raises the desired size to this number, and sets the bounds with it. Never lowers it. A group in several
   * zones launches where there are vacancies, if it can choose.
   */
  grow(groupId: string, desired: number, bounds?: Bounds, vacancies?: Vacancies): Promise<void>;
  /**
   * Lowers the desired size to this number, to call off launches that have produced no instance. It must
   * never remove one: with more instances than that, it does nothing. A launch that is known to have
   * failed is never listed as an instance, even where the cloud gives it a name.
   */
  cancelLaunches?(groupId: string, desired: number): Promise<void>;
  /** Gives the instances of an `unprotected` group the protection from scale-in that its new ones get. */
  protect?(groupId: string): Promise<void>;
  /** Refuses bounds that would move the desired size. */
  setBounds(groupId: string, bounds: Bounds): Promise<void>;
  /**
   * With `shrink`, the desired size falls by one in the same call; without, the group launches another.
   * An instance that is already terminating or gone is left alone, and the size with it.
   */
  terminate(groupId: string, instanceId: string, options: { shrink: boolean }): Promise<void>;
  /** Starts taking the instance out of the group's load balancers, or puts it back. */
  setServing(groupId: string, instanceId: string, serving: boolean): Promise<void>;
  /** Changes what the group launches next, and removes nothing. Never called on a `managed` group. */
  pointAt(groupId: string, templateId: string): Promise<void>;
  /** See `Group.autoRepair`. A machine that stops then stays in the group, stopped. */
  turnOffAutoRepair?(groupId: string): Promise<void>;
  /** Deletes this owner's templates, except those listed and any that a group or instance uses. */
  pruneTemplates(owner: string, keep: readonly string[]): Promise<void>;
}
