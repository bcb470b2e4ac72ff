import type { InstanceGroupManager } from "@pulumi/gcp/compute/instanceGroupManager";
import type { RegionInstanceGroupManager } from "@pulumi/gcp/compute/regionInstanceGroupManager";
import type { Provider } from "@pulumi/gcp/provider";
import * as pulumi from "@pulumi/pulumi";
import { pathOf } from "../../drivers/gcp/names";
import { UserError } from "../../engine/domain/errors";
import { section } from "../../engine/config/forms";
import { parseArgs } from "../../engine/config/problems";
import { gpuResources } from "../gpu-resources";
import type { ExistingGroups } from "../machines";
import { accountOf, cloudOf, TEMPLATE_TYPE } from "./account";

/** A managed instance group by its name, with its `zone` or, for a regional one, its `region`. */
export interface GcpGroupName {
  readonly name: pulumi.Input<string>;
  readonly zone?: pulumi.Input<string>;
  readonly region?: pulumi.Input<string>;
  /** @default the provider's */
  readonly project?: pulumi.Input<string>;
  /**
   * The URL of the template that it should launch.
   * @default its current one, so a preview cannot foresee a change
   */
  readonly template?: pulumi.Input<string>;
}

export type GcpGroup = InstanceGroupManager | RegionInstanceGroupManager | GcpGroupName;

export interface GcpGroupsOptions {
  /** @default that of the first group, or else the stack's default provider */
  readonly provider?: Provider;
  /**
   * The URL of the template that the rollout gives the groups, where Pulumi ignores changes to their `versions`.
   * @default each group's own
   */
  readonly template?: pulumi.Input<string>;
  /** What a node must advertise before it counts. @default the GPUs of its machine */
  readonly gpuResources?: Readonly<Record<string, number>>;
}

function isResource(group: GcpGroup): group is InstanceGroupManager | RegionInstanceGroupManager {
  return pulumi.CustomResource.isInstance(group);
}

function templateId(url: pulumi.Input<string>, project: pulumi.Output<string>): pulumi.Output<string> {
  return pulumi.all([url, project]).apply(([written, id]) => {
    const path = pathOf(written);
    if (path.startsWith("projects/")) return path;
    return `projects/${id}/${path.includes("/") ? path : `global/instanceTemplates/${path}`}`;
  });
}

function identify(
  group: GcpGroup,
  project: pulumi.Output<string>,
  shared?: pulumi.Input<string>,
): ExistingGroups["groups"][number] {
  if (isResource(group)) {
    // Several versions are refused by preflight, with the reason.
    const versions: pulumi.Output<{ instanceTemplate: string }[]> = group.versions;
    const url = shared ?? versions.apply(([first]) => first?.instanceTemplate ?? "");
    return { id: group.id, template: templateId(url, project) };
  }
  const { name, zone, region, template = shared } = group;
  if (!name || !zone === !region) {
    throw new UserError(
      "gcpGroups: give each group as its resource, or as a name with either a zone or a region",
    );
  }
  const location = pulumi.interpolate`${zone ? "zones" : "regions"}/${zone ?? region}`;
  return {
    id: pulumi.interpolate`projects/${group.project ?? project}/${location}/instanceGroupManagers/${name}`,
    template: template ? templateId(template, project) : undefined,
  };
}

/** Zonal or regional managed instance groups that were made elsewhere, for `NodeRollout` and `RolloutGate`. */
export function gcpGroups(
  groups: GcpGroup | readonly GcpGroup[],
  options: GcpGroupsOptions = {},
): ExistingGroups {
  const list: readonly GcpGroup[] = Array.isArray(groups) ? groups : [groups];
  const [first] = list;
  if (!first) throw new UserError("gcpGroups: give at least one managed instance group");
  const { provider, template, ...rest } = options;
  const { gpuResources: expects } = parseArgs("gcpGroups", section({ gpuResources }), rest);
  const inherited = isResource(first)
    ? (first.getProvider(TEMPLATE_TYPE) as Provider | undefined)
    : undefined;
  const account = accountOf(provider ?? inherited, first.project);
  return {
    cloud: { ...cloudOf(account), expects },
    groups: list.map((group) => identify(group, account.project, template)),
  };
}
