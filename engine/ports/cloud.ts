import type { Resources } from "../domain/objects";
import type { Finding } from "../domain/findings";
import type { PoolSpec } from "../domain/spec";

export interface Instance {
  readonly id: string;
  /** Tells apart machines that were given the same id one after the other, as on GCE. */
  readonly incarnation?: string;
  readonly zone: string;
  /** States that the driver does not know are `starting`. `parked` is outside the group's size: standby. */
  readonly state: "starting" | "running" | "terminating" | "parked";
  /** The cloud's own words, where they explain a wait: a lifecycle hook, say. */
  readonly detail?: string;
  /** Of the template that it was launched from; see `Template.revision`. Absent: unknown, so outdated. */
  readonly revision?: string;
  readonly template?: string;
  /** Only in groups that are attached to a load balancer. */
  readonly balancer?: "joining" | "serving" | "draining" | "out";
  readonly launchedAt?: number;
}

export interface Template {
  /** What `pointAt` takes. It always names fixed content: a version number, never an alias. */
  readonly id: string;
  /** The stamp on one of ours. For any other, a hash of the content that defines the machine. */
  readonly revision: string;
  /** Extended resources that its machines must advertise before they count, such as GPUs. */
  readonly expects?: Resources;
}

/** By zone: how many machines that leave have no replacement there yet. */
export type Vacancies = Readonly<Record<string, number>>;

export interface Bounds {
  readonly min: number;
  readonly max: number;
}

export interface Group {
  readonly id: string;
  readonly desired: number;
  /** Absent in clouds whose groups have none. */
  readonly bounds?: Bounds;
  /** What it launches now. */
  readonly template: Template;
  /** Terminated ones are left out. */
  readonly instances: readonly Instance[];
  /** The latest failed launch in the cloud's own words, while the group is short of instances. */
  readonly launchError?: { readonly at: number; readonly message: string };
}

/**
 * The engine's view of a cloud. Calls throw `TransientError` when a retry may help and `UserError` when
 * it cannot. A write is never repeated blindly: after a failure, the engine reads again and decides anew.
 */
export interface Cloud {
  /** How often to describe the groups during a rollout. */
  readonly pollMs: number;
  /** For how long after a write a read may still show the state before it. */
  readonly staleMs: number;
  /** The cluster outlives its last control-plane node, because another API server steps in. */
  readonly hasStandbyControlPlane?: boolean;
  /** How long a termination takes, where that is known without having measured one. For forecasts. */
  readonly shutdownMs?: number;
  /** Where the cloud can tell of changes. Returns a function that stops it. */
  watch?(onChange: () => void): () => void;

  /** Groups that do not exist are left out. A failed read throws; it never gives a shorter list. */
  describe(groupIds: readonly string[]): Promise<Group[]>;
  /** The `Instance.id` that a Node's providerID names, or nothing if it is not of this cloud. */
  instanceIdOf(providerId: string): string | undefined;
  /** Asks about the machine itself: one that has left its group may still be running. */
  isOff(providerId: string): Promise<boolean>;
  /**
   * What this cloud knows against the rollout: a roller of its own, a warm pool, an image of the wrong
   * architecture, a lapsed join token. Reads only. Groups that do not exist yet are not passed.
   */
  preflight(spec: PoolSpec, groups: readonly Group[]): Promise<Finding[]>;
  credentialExpiry(): Promise<number | undefined>;

  /**
   * Raises the desired size to this number, and sets the bounds with it. Never lowers it. A group in several
   * zones launches where there are vacancies, if it can choose.
   */
  grow(groupId: string, desired: number, bounds?: Bounds, vacancies?: Vacancies): Promise<void>;
  /**
   * Lowers the desired size to this number, to call off launches that have produced no instance. It must
   * never remove one: with more instances than that, it does nothing. A launch that fails is never
   * listed as an instance, even where the cloud gives it a name.
   */
  cancelLaunches?(groupId: string, desired: number): Promise<void>;
  /** Refuses bounds that would move the desired size. */
  setBounds(groupId: string, bounds: Bounds): Promise<void>;
  /**
   * With `shrink`, the desired size falls by one in the same call; without, the group launches another.
   * An instance that is already terminating or gone is left alone, and the size with it.
   */
  terminate(groupId: string, instanceId: string, options: { shrink: boolean }): Promise<void>;
  /** Starts taking the instance out of the group's load balancers, or puts it back. */
  setServing(groupId: string, instanceId: string, serving: boolean): Promise<void>;
  /** Changes what the group launches next, and removes nothing. */
  pointAt(groupId: string, templateId: string): Promise<void>;
  /** Deletes this owner's templates, except those listed and any that a group or instance uses. */
  pruneTemplates(owner: string, keep: readonly string[]): Promise<void>;
}
