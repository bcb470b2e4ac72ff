import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Instance as Ec2Instance } from "@aws-sdk/client-ec2";
import { UserError } from "../../engine/domain/errors";
import { chunks, type Session } from "./session";

const NAMES_PER_CALL = 50;
const FILTER_VALUES_PER_CALL = 200;

export const TEMPLATE_ID_TAG = "aws:ec2launchtemplate:id";
export const TEMPLATE_VERSION_TAG = "aws:ec2launchtemplate:version";

async function groupPages(session: Session, names: string[] | undefined): Promise<AutoScalingGroup[]> {
  const pages = await session.pages("autoscaling:DescribeAutoScalingGroups", (autoScaling, NextToken) =>
    autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames: names, MaxRecords: 100, NextToken }),
  );
  return pages.flatMap((page) => page.AutoScalingGroups ?? []);
}

export function readAllGroups(session: Session): Promise<AutoScalingGroup[]> {
  return groupPages(session, undefined);
}

/** In the order asked for. No names give no groups, where AWS would give all. */
export async function readGroups(session: Session, names: readonly string[]): Promise<AutoScalingGroup[]> {
  const found = (
    await Promise.all(chunks(names, NAMES_PER_CALL).map((some) => groupPages(session, some)))
  ).flat();
  return names.flatMap((name) => found.find((group) => group.AutoScalingGroupName === name) ?? []);
}

export async function readGroup(session: Session, name: string): Promise<AutoScalingGroup> {
  const [group] = await readGroups(session, [name]);
  if (group) return group;
  throw new UserError(
    `there is no Auto Scaling group ${name} in ${session.ref.region}: check its name and aws:region`,
  );
}

/** By filter, since one unknown id in `InstanceIds` would fail the whole call. */
export async function readMachines(
  session: Session,
  filter: string,
  values: readonly string[],
): Promise<Ec2Instance[]> {
  const pages = await Promise.all(
    chunks(values, FILTER_VALUES_PER_CALL).map((Values) =>
      session.pages("ec2:DescribeInstances", (ec2, NextToken) =>
        ec2.describeInstances({ Filters: [{ Name: filter, Values }], MaxResults: 1000, NextToken }),
      ),
    ),
  );
  return pages
    .flat()
    .flatMap(({ Reservations = [] }) => Reservations.flatMap(({ Instances = [] }) => Instances));
}
