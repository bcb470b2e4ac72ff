import { randomUUID } from "node:crypto";
import type {
  AutoScalingGroup,
  LaunchTemplateSpecification,
  UpdateAutoScalingGroupType,
} from "@aws-sdk/client-auto-scaling";
import { parseVersionId } from "./names";
import { UserError } from "../../engine/domain/errors";
import { mainSpecification, parsePlanId } from "./launch-plan";
import type { Session } from "./session";
import { CONFIGURATION, COPY_OF, isAlias, type Source, type Sources } from "./sources";

type Change = Omit<UpdateAutoScalingGroupType, "AutoScalingGroupName">;

/** Changes what a group launches next. */
export class Pointer {
  constructor(
    private readonly session: Session,
    private readonly sources: Sources,
  ) {}

  async point(group: AutoScalingGroup, planId: string): Promise<void> {
    const { AutoScalingGroupName } = group;
    const change = await this.changeFor(group, planId);
    await this.session.once("autoscaling:UpdateAutoScalingGroup", (autoScaling) =>
      autoScaling.updateAutoScalingGroup({ AutoScalingGroupName, ...change }),
    );
  }

  private async changeFor(group: AutoScalingGroup, planId: string): Promise<Change> {
    const { main, byType } = parsePlanId(planId);
    const source = await this.existing(group, main);
    if (main.startsWith(CONFIGURATION)) return { LaunchConfigurationName: main.slice(CONFIGURATION.length) };

    const specification = await this.specify(source, mainSpecification(group));
    const policy = group.MixedInstancesPolicy;
    const ownTypes = source.mixedTypes ?? (policy && [source.instanceType]);
    const overrides = source.stamped
      ? ownTypes?.map((InstanceType) => ({ InstanceType }))
      : policy && (await this.overridesFor(group, byType));
    if (!overrides) return { LaunchTemplate: specification };
    // The distribution goes back unchanged: AWS replaces instances to meet a new share of Spot.
    return {
      MixedInstancesPolicy: {
        InstancesDistribution: policy?.InstancesDistribution,
        LaunchTemplate: {
          LaunchTemplateSpecification: specification,
          Overrides: overrides.length > 0 ? overrides : undefined,
        },
      },
    };
  }

  private async overridesFor(group: AutoScalingGroup, byType: Map<string, string>): Promise<object[]> {
    const overrides = [];
    for (const override of group.MixedInstancesPolicy?.LaunchTemplate?.Overrides ?? []) {
      const own = override.LaunchTemplateSpecification;
      // A type that the release did not know keeps its template: the main one may be of another architecture.
      const id = byType.get(override.InstanceType ?? "");
      const LaunchTemplateSpecification = id
        ? await this.specify(await this.existing(group, id), own)
        : own && { LaunchTemplateId: own.LaunchTemplateId, Version: own.Version };
      overrides.push({ ...override, LaunchTemplateSpecification });
    }
    return overrides;
  }

  private async existing(group: AutoScalingGroup, id: string): Promise<Source> {
    const source = await this.sources.byId(id);
    if (source) return source;
    throw new UserError(
      `group ${group.AutoScalingGroupName} cannot launch from ${id}, which does not exist: ` +
        `put that content back in the Pulumi program and run \`pulumi up\``,
    );
  }

  /**
   * A group that follows `$Latest` or `$Default` keeps following it, and the alias is made to mean the source.
   * Pinned to a number, the group would miss its owner's next version, with nothing in Pulumi's state to show it.
   */
  private async specify(
    source: Source,
    current?: LaunchTemplateSpecification,
  ): Promise<LaunchTemplateSpecification> {
    const { template: LaunchTemplateId, version } = parseVersionId(source.id);
    if (current?.LaunchTemplateId !== LaunchTemplateId || !isAlias(current.Version)) {
      return { LaunchTemplateId, Version: version };
    }
    if ((await this.sources.named(current))?.id !== source.id) {
      if (current.Version === "$Latest") await this.copy(source);
      else {
        await this.session.call("ec2:ModifyLaunchTemplate", (ec2) =>
          ec2.modifyLaunchTemplate({ LaunchTemplateId, DefaultVersion: version }),
        );
      }
    }
    return { LaunchTemplateId, Version: current.Version };
  }

  private async copy(source: Source): Promise<void> {
    const { template: LaunchTemplateId, version } = parseVersionId(source.id);
    const ClientToken = randomUUID();
    await this.session.call("ec2:CreateLaunchTemplateVersion", (ec2) =>
      ec2.createLaunchTemplateVersion({
        LaunchTemplateId,
        ClientToken,
        SourceVersion: version,
        VersionDescription: COPY_OF + version,
        // The call needs some data; this repeats what the source has.
        LaunchTemplateData: { ImageId: source.image },
      }),
    );
  }
}
