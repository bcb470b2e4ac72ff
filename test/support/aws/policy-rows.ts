import { OWNER_TAG } from "../../../drivers/aws/names";
import type { Row } from "./policy";
import type { Group, Region } from "./region";
import type { Call } from "./wire";

function specificationsOf({ LaunchTemplate, MixedInstancesPolicy }: Group) {
  const mixed = MixedInstancesPolicy?.LaunchTemplate;
  const holders = [mixed, ...(mixed?.Overrides ?? [])];
  return [LaunchTemplate, ...holders.map((it) => it?.LaunchTemplateSpecification)].flatMap((it) => it ?? []);
}

/** The rows of the policy that a user would grant, judging by what the call is about. */
export function rowsFor(region: Region, { action, params }: Call): Row[] {
  const named = region.groups.get(params.AutoScalingGroupName);
  const groups = named ? [named] : [...region.groups.values()];
  const template = region.templates.get(params.LaunchTemplateId);
  const applies: Partial<Record<Row, boolean>> = {
    // A call that names neither a group nor a template may be the preview of a pool that is still to be made.
    pool: named
      ? (named.Tags ?? []).some(({ Key }) => Key === OWNER_TAG)
      : !template || OWNER_TAG in template.tags,
    targetGroups: groups.some(({ TargetGroupARNs = [] }) => TargetGroupARNs.length > 0),
    zones: groups.some(({ AvailabilityZones = [] }) => AvailabilityZones.length > 1),
    configuration:
      groups.some((group) => group.LaunchConfigurationName) ||
      [...region.instances.values()].some((instance) => instance.configuration),
    versions: groups.flatMap(specificationsOf).some(({ Version = "$Default" }) => Version.startsWith("$")),
    // Only the call itself shows that the config names one.
    kubeadm: action === "GetParameter",
    reservation: action === "DescribeCapacityReservations",
  };
  return (Object.keys(applies) as Row[]).filter((row) => applies[row]);
}
