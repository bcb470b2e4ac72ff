import { ACCOUNT, daysAgo, INSTANCE_TYPES, SECURITY_GROUPS, SNAPSHOTS, SUBNETS } from "./catalog";
import type { FakeAws } from "./index";
import { filtered, page } from "./lists";
import { tagList, type Instance, type Template } from "./region";
import { check, type Actions } from "./wire";

export function ec2(aws: FakeAws): Actions {
  const { region } = aws;
  const tokens = new Set<string>();
  const templateOf = (LaunchTemplateId: string): Template => {
    const template = region.findTemplate({ LaunchTemplateId });
    check(
      template,
      "InvalidLaunchTemplateId.NotFound",
      `The specified launch template, with template ID ${LaunchTemplateId}, does not exist.`,
    );
    return template;
  };
  const versionOf = (template: Template, version: string) => {
    const number = region.versionOf(template, version);
    check(
      template.versions[number - 1],
      "InvalidLaunchTemplateId.VersionNotFound",
      `Could not find launch template version ${version}`,
    );
    return { number, ...template.versions[number - 1] };
  };
  const power = ({ state }: Instance) =>
    ({ Pending: "pending", Terminated: "terminated" })[state] ?? "running";
  return {
    DescribeInstances(params) {
      const found = filtered([...region.instances.values()], params, (it, name) =>
        name === "instance-id" ? it.id : it.tags[name.replace(/^tag:/, "")],
      );
      const [instances, NextToken] = page(aws, found, params, { usual: 1000, most: 1000 });
      const Instances = instances.map((it) => ({
        InstanceId: it.id,
        InstanceState: { Name: power(it) },
        IamInstanceProfile: it.profile && { Arn: it.profile },
        LaunchTime: it.launchedAt,
        NetworkInterfaces:
          it.state === "Terminated" ? [] : [{ Attachment: { DeviceIndex: 0, AttachTime: it.attachedAt } }],
        Tags: tagList(it.tags),
      }));
      return { Reservations: Instances.map((it) => ({ Instances: [it] })), NextToken };
    },
    DescribeLaunchTemplates(params) {
      const all = params.LaunchTemplateId?.map(templateOf) ?? [...region.templates.values()];
      const found = filtered<Template>(all, params, ({ tags }, name) => tags[name.replace(/^tag:/, "")]);
      const [templates, NextToken] = page(aws, found, params, { usual: 200, most: 200 });
      return {
        LaunchTemplates: templates.map(({ id, name, tags }) => ({
          LaunchTemplateId: id,
          LaunchTemplateName: name,
          Tags: tagList(tags),
        })),
        NextToken,
      };
    },
    DescribeLaunchTemplateVersions: ({ LaunchTemplateId, LaunchTemplateVersion }) => ({
      LaunchTemplateVersions: LaunchTemplateVersion.map((version) => {
        const { number, data, description } = versionOf(templateOf(LaunchTemplateId), version);
        return {
          LaunchTemplateId,
          VersionNumber: number,
          VersionDescription: description,
          LaunchTemplateData: data,
        };
      }),
    }),
    CreateLaunchTemplateVersion({
      LaunchTemplateId,
      SourceVersion,
      LaunchTemplateData,
      VersionDescription,
      ClientToken,
    }) {
      check(
        LaunchTemplateData,
        "MissingParameter",
        "The request must contain the parameter LaunchTemplateData",
      );
      const template = templateOf(LaunchTemplateId);
      const inherited = SourceVersion && versionOf(template, SourceVersion).data;
      if (!tokens.has(ClientToken))
        region.addVersion(template, { ...inherited, ...LaunchTemplateData }, VersionDescription);
      tokens.add(ClientToken);
      return undefined;
    },
    ModifyLaunchTemplate({ LaunchTemplateId, SetDefaultVersion }) {
      const template = templateOf(LaunchTemplateId);
      template.defaultVersion = versionOf(template, SetDefaultVersion).number;
      return undefined;
    },
    DeleteLaunchTemplate: ({ LaunchTemplateId }) => void region.deleteTemplate(LaunchTemplateId),
    DescribeImages(params) {
      const { ImageId: ids, Owner: owners, Filter = [], IncludeDeprecated } = params;
      for (const id of ids ?? [])
        check(aws.images.has(id), "InvalidAMIID.NotFound", `The image id '[${id}]' does not exist`);
      const all = [...aws.images].map(([ImageId, { volumes, ...image }]) => {
        return {
          ImageId,
          ImageState: "available",
          ...image,
          BlockDeviceMapping: volumes,
          kubelet: undefined,
        };
      });
      if (ids) return { Images: all.filter(({ ImageId }) => ids.includes(ImageId)) };
      const fields = { name: "Name", architecture: "Architecture", state: "ImageState" };
      const matches = (value: string, pattern: string) =>
        new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`).test(value);
      const found = all
        .filter(({ ImageOwnerId }) => owners?.includes(ImageOwnerId) ?? true)
        // Only its owner is shown a deprecated image unasked.
        .filter((it) => IncludeDeprecated || it.ImageOwnerId === ACCOUNT || it.DeprecationTime > daysAgo(0))
        .filter((it) =>
          Filter.every(({ Name, Value }) => Value.some((one) => matches(it[fields[Name]], one))),
        );
      const [Images, NextToken] = page(aws, found, params, { usual: 1000, most: 1000 });
      return { Images, NextToken };
    },
    DescribeSnapshots: ({ SnapshotId: ids }) => ({
      SnapshotSet: ids.map((SnapshotId) => {
        check(
          SNAPSHOTS[SnapshotId],
          "InvalidSnapshot.NotFound",
          `The snapshot '${SnapshotId}' does not exist.`,
        );
        return { SnapshotId, VolumeSize: SNAPSHOTS[SnapshotId] };
      }),
    }),
    DescribeSecurityGroups(params) {
      const found = filtered(SECURITY_GROUPS, params, (id) => id);
      const [ids, NextToken] = page(aws, found, params, { usual: 1000, most: 1000 });
      return { SecurityGroupInfo: ids.map((GroupId) => ({ GroupId })), NextToken };
    },
    DescribeInstanceTypes: ({ InstanceType: names }) => ({
      InstanceTypes: names.map((InstanceType) => {
        check(
          INSTANCE_TYPES[InstanceType],
          "InvalidInstanceType",
          `The following supplied instance types do not exist: [${InstanceType}]`,
        );
        return { InstanceType, ...INSTANCE_TYPES[InstanceType] };
      }),
    }),
    DescribeSubnets(params) {
      const all = Object.entries(SUBNETS).map(([AvailabilityZone, SubnetId]) => ({
        SubnetId,
        AvailabilityZone,
      }));
      const [Subnets, NextToken] = page(
        aws,
        filtered(all, params, ({ SubnetId }) => SubnetId),
        params,
        { usual: 1000, most: 1000 },
      );
      return { Subnets, NextToken };
    },
    DescribeCapacityReservations: ({ CapacityReservationId: ids }) => ({
      CapacityReservations: ids.map((id) => {
        check(
          aws.reservations.has(id),
          "InvalidCapacityReservationId.NotFound",
          `The capacity reservation ID '${id}' was not found`,
        );
        return aws.reservations.get(id);
      }),
    }),
  };
}
