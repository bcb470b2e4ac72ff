import type { Group } from "@pulumi/aws/autoscaling/group";
import type { Stack } from "@pulumi/aws/cloudformation/stack";
import * as pulumi from "@pulumi/pulumi";
import { ROLLER_OFF_TAG, versionId } from "../../drivers/aws/names";
import { UserError } from "../../engine/domain/errors";
import { section } from "../../engine/config/forms";
import { parseArgs } from "../../engine/config/problems";
import { gpuResources } from "../gpu-resources";
import type { ExistingGroups } from "../machines";
import { groupOutputsOf, hasUpdatePolicy } from "./cloudformation";
import { identityOf } from "./identity";
import { ifKnown } from "./inputs";

/** An Auto Scaling group: its name, its resource, or a CloudFormation stack that has its name as an output. */
export type AwsGroup = pulumi.Input<string | Group | Stack>;

export interface AwsGroupsOptions {
  /** @default the stack's default aws provider */
  readonly provider?: pulumi.ProviderResource;
  /** What a node must advertise before it counts. @default the GPUs of its instance type */
  readonly gpuResources?: Readonly<Record<string, number>>;
}

interface Adopted {
  readonly id: pulumi.Input<string>;
  readonly template?: pulumi.Input<string | undefined>;
  readonly rollerOff: pulumi.Input<boolean>;
}

async function refuseRoller(resource: pulumi.Resource, roller: string): Promise<never> {
  const name = (await ifKnown(resource.urn))?.split("::").at(-1);
  throw new UserError(
    `${name}: ${roller} would terminate nodes undrained when the template changes; ` +
      `add \`transforms: [withoutOwnRoller()]\` to the options of this resource or of its node group`,
  );
}

/** The numbered version that the program gives the group. With an alias or several templates, the live group says. */
async function declaredTemplate(group: Group): Promise<pulumi.Input<string | undefined>> {
  const idOf = (template?: string, version = ""): string | undefined =>
    template && /^\d+$/.test(version) ? versionId({ template, version }) : undefined;
  const [policy, plain] = await Promise.all([
    ifKnown(group.mixedInstancesPolicy),
    ifKnown(group.launchTemplate),
  ]);
  if (plain) return idOf(plain.id, plain.version);
  // Unknown in a preview that changes the template, and so is the rollout's input.
  if (!policy) return group.launchTemplate.apply(() => undefined);
  const { launchTemplateSpecification: main, overrides = [] } = policy.launchTemplate;
  return overrides.some((it) => it.launchTemplateSpecification)
    ? undefined
    : idOf(main.launchTemplateId, main.version);
}

/** Where a transform has removed a property, the resource still shows the program's own value for it. */
async function refreshesItself(group: Group): Promise<boolean> {
  if (!(await ifKnown(group.instanceRefresh))) return false;
  const tags = await ifKnown(group.tags);
  // A preview may not know the tags. The update that follows it does.
  if (!tags && pulumi.runtime.isDryRun()) return !(await ifKnown(group.protectFromScaleIn));
  return !tags?.some(({ key }) => key === ROLLER_OFF_TAG);
}

async function adopt(group: string | Group | Stack): Promise<Adopted> {
  if (typeof group === "string") return { id: group, rollerOff: false };
  if ("templateBody" in group) {
    const body = await ifKnown(group.templateBody);
    if (body && hasUpdatePolicy(body)) await refuseRoller(group, "CloudFormation's UpdatePolicy");
    // Only the name of an output is taken from the template, which may hold secrets.
    const id = pulumi.all([pulumi.unsecret(group.templateBody), group.outputs]).apply(([known, outputs]) => {
      // Undefined where `--target` leaves out a stack that does not exist yet.
      if (!known || !outputs) return "";
      const [key, ...others] = groupOutputsOf(known);
      if (key && outputs[key] && others.length === 0) return outputs[key];
      throw new UserError(
        "awsGroups needs a CloudFormation stack with one output that is a Ref to its group",
      );
    });
    return { id, rollerOff: true };
  }
  if (await refreshesItself(group)) await refuseRoller(group, "the group's instanceRefresh");
  return { id: group.id, template: await declaredTemplate(group), rollerOff: true };
}

/**
 * Auto Scaling groups that were made elsewhere, for `NodeRollout`. A resource is better than a name:
 * the preview then foresees a change of template, and sees whether the group's own roller is on.
 */
export function awsGroups(
  groups: AwsGroup | readonly AwsGroup[],
  options: AwsGroupsOptions = {},
): ExistingGroups {
  const { provider, ...rest } = options;
  const { gpuResources: expects } = parseArgs("awsGroups", section({ gpuResources }), rest);
  const adopted = [groups]
    .flat()
    .map((group) => pulumi.output(group).apply((it) => adopt(it as string | Group | Stack)));
  return {
    cloud: {
      ...identityOf(provider),
      expects,
      rollerOff: pulumi
        .all(adopted.map((it) => it.apply(({ rollerOff }) => rollerOff)))
        .apply((each) => each.every(Boolean)),
    },
    groups: adopted.map((it) => ({
      id: it.apply(({ id }) => pulumi.output(id)),
      template: it.apply(({ template }) => template) as pulumi.Output<string>,
    })),
  };
}
