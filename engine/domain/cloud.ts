// What a cloud reports of its groups and their machines.
import { REVISION_LABEL } from "./marks";
import type { Node, Resources } from "./objects";
import type { PoolSpec } from "./spec";

export interface Instance {
  readonly id: string;
  /** Tells apart machines that were given the same id one after the other, as on GCE. */
  readonly incarnation?: string;
  readonly zone: string;
  /** States that the driver does not know are `starting`. `parked` is outside the group's size: standby, or retained. */
  readonly state: "starting" | "running" | "terminating" | "parked";
  /** The cloud's own words, where they explain a wait: a lifecycle hook, say. */
  readonly detail?: string;
  /** Of the template that it was launched from; see `Template.revision`. Absent: unknown, so outdated. */
  readonly revision?: string;
  readonly template?: string;
  /** It is in a provider pool. The engine sets this as it reads; a driver need not. */
  readonly managed?: true;
  /** Only in groups that are attached to a load balancer. */
  readonly balancer?: "joining" | "serving" | "draining" | "out";
  /** When it was made. A stop and start must not move it, or an old machine would pass for a new one. */
  readonly launchedAt?: number;
  /** When it was last started, where the cloud tells. */
  readonly bootedAt?: number;
}

export interface Template {
  /** What `pointAt` takes. It always names fixed content: a version number, never an alias. */
  readonly id: string;
  /** The stamp on one of ours. For any other, a hash of the content that defines the machine. */
  readonly revision: string;
  /** Extended resources that its machines must advertise before they count, such as GPUs. */
  readonly expects?: Resources;
  /** The keys of labels that the cloud may give a Node only after it has joined. It counts once it has them. */
  readonly lateLabels?: readonly string[];
  /** Its machines may be preempted. Only needed beside `Group.autoRepair`. */
  readonly spot?: boolean;
}

/** What the cloud's catalogue says of a type. */
export interface MachineType {
  readonly name: string;
  /** As Nodes report it: `amd64`, `arm64`. */
  readonly architecture?: string;
  /** Its nominal `cpu` and `memory`, and its GPUs. */
  readonly resources: Resources;
  /** How many pods its network interfaces have addresses for. */
  readonly eniPods?: number;
}

/** By zone: how many machines that leave have no replacement there yet. */
export type Vacancies = Readonly<Record<string, number>>;

export interface Bounds {
  readonly min: number;
  readonly max: number;
}

/** A group of a provider pool: an EKS managed node group, or one zone of a GKE node pool. */
export interface ManagedGroup {
  /** The `GroupSpec.id` that the old and the new group share. */
  readonly set: string;
  /** Of the provider pool, as the service's console shows it. Several groups may share it. */
  readonly name: string;
  /** Only a `ready` one takes orders. A `failed` one never became ready, and has its reason as `launchError`. */
  readonly state: "creating" | "ready" | "deleting" | "failed";
  /** Only where the pool is adopted: its version and settings are what the spec asks, whatever its revision. */
  readonly fitsSpec?: boolean;
  /** Where the service has an autoscaler of its own. `asDeclared`: as `setAutoscaling` would turn it on. */
  readonly autoscaling?: { readonly on: boolean; readonly asDeclared: boolean };
}

/** All that a provider pool is made from. Plain JSON: the journal keeps the previous revision's, for a rollback. */
export interface GroupDefinition extends Pick<PoolSpec, "cloud" | "tuple" | "labels" | "taints"> {
  readonly revision: string;
  /** The `GroupSpec.template`, where Pulumi makes one. */
  readonly template?: string;
}

export interface Group {
  readonly id: string;
  readonly desired: number;
  /** Absent in clouds whose groups have none. */
  readonly bounds?: Bounds;
  /** What it launches now. */
  readonly template: Template;
  /** Only on a managed service, where a group keeps its template and each revision gets one of its own. */
  readonly managed?: ManagedGroup;
  /** Its one zone. It tells a plan which zone an empty group serves, where the journal is lost. */
  readonly zone?: string;
  /** Only in a plan: the group is not known, and this is what its labelled Nodes show of it. */
  readonly inferred?: boolean;
  /**
   * Where a group can itself recreate a machine that stops, with an empty disk. `toggle` is the command that
   * turns that off, or on.
   */
  readonly autoRepair?: { readonly on: boolean; readonly toggle: string };
  /** Terminated ones are left out. */
  readonly instances: readonly Instance[];
  /** It protects new instances from scale-in, and has older ones that it could still pick; see `Cloud.protect`. */
  readonly unprotected?: boolean;
  /** The latest failed launch in the cloud's own words, while the group is short of instances that run. */
  readonly launchError?: { readonly at: number; readonly message: string };
}

/** Tells a machine from any other, including an earlier one with the same id. */
export function machineKey({ id, incarnation }: Instance): string {
  return incarnation ? `${id}#${incarnation}` : id;
}

/** An upgrade in place moves the label. A service's own leaves it behind, so there the cloud knows better. */
export function revisionOfMachine({
  node,
  instance,
}: {
  node?: Node;
  instance: Instance;
}): string | undefined {
  const labelled = node?.labels[REVISION_LABEL];
  return instance.managed ? (instance.revision ?? labelled) : (labelled ?? instance.revision);
}

export function lastBootOf({ bootedAt, launchedAt }: Instance): number | undefined {
  return bootedAt ?? launchedAt;
}

/** What a cloud knows of a machine image. */
export interface ImageFacts {
  /** As its publisher names it: the same in every region and account, although it may name an architecture. */
  readonly name: string;
  readonly createdAt?: number;
  /** If its publisher has deprecated it: what to say after its name, such as `is deprecated`. */
  readonly deprecation?: string;
}
