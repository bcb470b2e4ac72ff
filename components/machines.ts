// What a cloud's folder gives `NodePool` and `NodeRollout`.
import type * as pulumi from "@pulumi/pulumi";
import type { Problem } from "../engine/config/problems";
import type { Labels, Taint } from "../engine/domain/objects";
import type { PoolDetails, PoolSpec, VersionTuple } from "../engine/domain/spec";
import type { TemplateFix } from "../providers/state";

/** Picks a driver, which reads the other keys. It is kept in state, so it never holds a credential. */
export interface CloudInput {
  readonly kind: string;
  readonly [key: string]: unknown;
}

export interface TemplateArgs {
  readonly pool: string;
  readonly role: PoolSpec["role"];
  /** Stamp it on the template, for `Cloud.pruneTemplates`. At most 63 of `a-z`, `0-9` and `-`. */
  readonly owner: pulumi.Output<string>;
  /** Stamp it on the template, for `Template.revision`. Lowercase hexadecimal. */
  readonly revision: pulumi.Output<string>;
  /** Ask `hasFix` what the template of this format holds. @default the newest */
  readonly format?: pulumi.Output<number>;
  /** Versions have no leading `v`. */
  readonly tuple: pulumi.Output<VersionTuple>;
  /** What a node registers with: the user's labels, `noderoll/pool` and `noderoll/revision`. */
  readonly labels: pulumi.Output<Labels>;
  readonly taints: readonly Taint[];
}

export interface GroupArgs {
  readonly pool: string;
  readonly role: PoolSpec["role"];
  readonly owner: pulumi.Output<string>;
  readonly zone: string;
  /** A `Template.id`: the new template's, or the group's live one while the pool is left alone. */
  readonly template: pulumi.Output<string>;
  /** For an autoscaler's discovery tags. The engine alone writes the group's sizes. */
  readonly autoscaled: boolean;
  /** Those of `Machines.groupSettings` that the program gives, or once gave. */
  readonly managedSettings?: pulumi.Output<readonly string[]>;
  /** The user's labels and `noderoll/pool`. */
  readonly labels: Labels;
  readonly taints: readonly Taint[];
}

/** The machines of a `NodePool`. Making one creates no resource. */
export interface Machines {
  /** Its values may be Outputs. */
  readonly cloud: CloudInput;
  /** Each gets a group of its own, so that a replacement lands where the old node's volumes are. */
  readonly zones: readonly string[];
  /**
   * The user's inputs that make a machine what it is, as JSON whose values may be Outputs. A change
   * replaces every node, so it holds no rendered text, tag or secret, and a setting at its default is
   * `undefined`. The pool adds the tuple, labels and taints. Plain inputs should stay plain: earlier pools
   * can then steer pods away from this pool's outdated nodes.
   */
  readonly definition: Readonly<Record<string, unknown>>;
  /** What plans are told of the definition. It is kept in state, so it never holds a secret. */
  readonly details?: PoolDetails | pulumi.Output<PoolDetails>;
  /** The optional settings of its groups that the program gives, where one that it drops must be undone. */
  readonly groupSettings?: readonly string[];
  /** The fixes that change this pool's template. Absent: its template has no formats. */
  fixes?(pool: Pick<TemplateArgs, "tuple" | "taints">): pulumi.Output<readonly TemplateFix[]>;
  /** Makes the template with `opts`, which retain it and replace it on any change. Returns its `Template.id`. */
  template(name: string, args: TemplateArgs, opts: pulumi.CustomResourceOptions): pulumi.Output<string>;
  /** Makes one zone's group, empty and with its sizes in `ignoreChanges`. Returns its `Group.id`. */
  group(name: string, args: GroupArgs, opts: pulumi.CustomResourceOptions): pulumi.Output<string>;
}

/** The keys of a pool that a managed service has rules for. */
export interface PoolMarks {
  readonly labels?: Labels;
  readonly taints?: readonly Taint[];
}

/** The machines of a `NodePool` on EKS or GKE. The engine makes their groups, so Pulumi holds none. */
export interface ManagedMachines extends Pick<Machines, "cloud" | "details"> {
  /** One set of groups in each. None: one set across the zones of the adopted group. */
  readonly zones: readonly string[];
  /** As `Machines.definition`. A group never changes, so this holds every setting of one, tags included. */
  readonly definition: Machines["definition"];
  /** It takes over a provider pool, whose size the pool may leave as it is. */
  readonly adopts: boolean;
  /** Absent: the service, or the user, has the template. */
  readonly template?: Machines["template"];
  /** The `GroupSpec.id`. A guard whose id a preview does not know shows as replaced, so use few inputs. */
  setId(owner: string, zone: string | undefined): pulumi.Input<string>;
  /** What the service would refuse. Paths start inside the pool. */
  markProblems(marks: PoolMarks): Problem[];
  versionProblems(tuple: VersionTuple): Problem[];
}

export function isManaged(machines: Machines | ManagedMachines | undefined): machines is ManagedMachines {
  return "setId" in Object(machines);
}

/** Groups that were made elsewhere, for `NodeRollout` and `RolloutGate`. */
export interface ExistingGroups {
  /** Its values may be Outputs. */
  readonly cloud: CloudInput;
  readonly groups: readonly {
    /** A `Group.id`. */
    readonly id: pulumi.Input<string>;
    /** The `Template.id` that it should launch. Absent: its current one, so a preview cannot foresee a change. */
    readonly template?: pulumi.Input<string>;
  }[];
}
