import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { OWNER_TAG, ROLLER_OFF_TAG } from "../names";
import type { Finding } from "../../../engine/domain/findings";
import { mainSpecification } from "../launch-plan";
import { tagOf, type Session } from "../session";
import { findingsAbout, those } from "./finding";

const ACTIVE_REFRESH = /^(Pending|InProgress|Cancelling|RollbackInProgress|Baking)$/;
const PULUMI_EKS_TEMPLATE = /-launchTemplate-?[0-9a-f]+$/;

/**
 * Whether something else would replace the group's instances. AWS does not show that a Pulumi resource asks
 * for a refresh on update, so a group known only by name is judged by the signs of who made it.
 */
export async function rollerFindings(session: Session, group: AutoScalingGroup): Promise<Finding[]> {
  const { AutoScalingGroupName: name } = group;
  const { blocker } = findingsAbout(`AutoScalingGroup/${name}`);
  const pages = await session.pages("autoscaling:DescribeInstanceRefreshes", (autoScaling, NextToken) =>
    autoScaling.describeInstanceRefreshes({ AutoScalingGroupName: name, MaxRecords: 100, NextToken }),
  );
  const refreshes = pages.flatMap((page) => page.InstanceRefreshes ?? []);
  const active = refreshes.find(({ Status = "" }) => ACTIVE_REFRESH.test(Status));

  const vouchedFor = session.ref.rollerOff || [OWNER_TAG, ROLLER_OFF_TAG].some((key) => tagOf(group, key));
  const sign =
    (tagOf(group, "aws:cloudformation:stack-name") && "belongs to a CloudFormation stack") ||
    (PULUMI_EKS_TEMPLATE.test(mainSpecification(group)?.LaunchTemplateName ?? "") &&
      "comes from pulumi-eks") ||
    (refreshes.length > 0 && "has had instance refreshes");

  return those(
    active &&
      blocker(
        "instance-refresh",
        `group ${name} has an instance refresh that is ${active.Status}, and terminates nodes undrained`,
        `wait for it, or: aws autoscaling cancel-instance-refresh --auto-scaling-group-name ${name}`,
      ),
    !vouchedFor &&
      sign && {
        ...blocker(
          "own-roller",
          `group ${name} ${sign}, so a change of template probably starts a roller that terminates nodes undrained`,
          "give the group `transforms: [withoutOwnRoller()]`, and pass noderoll the resource in place of its name",
        ),
        standing: true,
      },
  );
}
