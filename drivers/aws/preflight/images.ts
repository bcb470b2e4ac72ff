import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Image } from "@aws-sdk/client-ec2";
import type { Finding } from "../../../engine/domain/findings";
import type { PoolSpec } from "../../../engine/domain/spec";
import { minorText, parseVersion, sameVersion } from "../../../engine/domain/versions";
import { contentsOf, parameterIn, readImage } from "../images";
import type { InstanceTypes } from "../instance-types";
import { isDeleted, type LaunchPlan } from "../launch-plan";
import type { Launches } from "../ref";
import type { Session } from "../session";
import { findingsAbout, ifPossible, those } from "./finding";

/** AWS's own images say in their names how they boot and which Kubernetes they hold. */
const FAMILIES = [
  { bootstrap: "nodeadm", name: /^amazon-eks-node-al2023-.*-(\d+\.\d+)-v\d+/, lacksGpuDriver: /-standard-/ },
  { bootstrap: "bottlerocket", name: /^bottlerocket-aws-k8s-(\d+\.\d+)-/, lacksGpuDriver: /^(?!.*-nvidia-)/ },
];

export function unknownTypeFindings(session: Session, image: string, unknown: readonly string[]): Finding[] {
  return those(
    unknown.length > 0 &&
      findingsAbout(`Image/${image}`).blocker(
        "instance-type-unknown",
        `${session.ref.region} has no instance type ${unknown.join(", ")}`,
        "correct the instance types",
      ),
  );
}

/** Only AWS's own images say which kubelet they hold. */
export function kubeletFindings(
  { ImageId: id, Name: name = "", Description }: Image,
  wanted: string,
): Finding[] {
  const minor = FAMILIES.map((family) => family.name.exec(name)?.[1]).find(Boolean);
  // Bottlerocket's description gives no patch.
  const exact = contentsOf({ Description }).kubelet;
  const kubelet = parseVersion(wanted);
  if (!minor || !kubelet || (exact ? sameVersion(exact, wanted) : minor === minorText(kubelet))) return [];
  return [
    findingsAbout(`Image/${id}`).blocker(
      "image-version",
      `image ${id} (${name}) holds kubelet ${exact ?? minor}, and version.kubelet is ${wanted}`,
      exact
        ? `set version.kubelet to ${exact}, or choose another version.image`
        : "change version.image and version.kubelet together",
    ),
  ];
}

/** Whether the image exists, and every one of the instance types can boot it. */
export async function launchFindings(
  session: Session,
  types: InstanceTypes,
  id: string,
  names: readonly string[],
): Promise<{ image?: Image; findings: Finding[] }> {
  const { region } = session.ref;
  const { blocker } = findingsAbout(`Image/${id}`);
  const [image, infos] = await Promise.all([readImage(session, id), Promise.all(names.map(types.named))]);
  const unknown = names.filter((_, index) => !infos[index]);
  const unfit = infos.filter(
    (info) =>
      info && image && !info.ProcessorInfo?.SupportedArchitectures?.some((it) => it === image.Architecture),
  );
  const findings = those(
    !image &&
      blocker(
        "image-missing",
        `image ${id} is not available to this account in ${region}`,
        "use an AMI id of this region: each region has its own",
      ),
    ...unknownTypeFindings(session, id, unknown),
    unfit.length > 0 &&
      blocker(
        "image-architecture",
        `image ${id} is ${image?.Architecture}, which ${unfit.map((info) => info?.InstanceType).join(", ")} cannot run`,
        "give each architecture its own pool, with its own version.image",
      ),
  );
  return { image, findings };
}

/** An image's volume is at least as large as its snapshot, and only the snapshot's size is a limit. */
async function diskFindings(
  session: Session,
  image: Image,
  { disk }: Launches,
  isAl2023: boolean,
): Promise<Finding[]> {
  const volume = image.BlockDeviceMappings?.find(({ DeviceName }) => DeviceName === disk?.device)?.Ebs;
  const { SnapshotId, VolumeSize = 0 } = volume ?? {};
  if (!disk || !SnapshotId || disk.sizeGiB >= VolumeSize) return [];
  // EKS builds its image at the volume's size.
  const { Snapshots = [] } = isAl2023
    ? { Snapshots: [{ VolumeSize }] }
    : await session.call("ec2:DescribeSnapshots", (ec2) =>
        ec2.describeSnapshots({ SnapshotIds: [SnapshotId] }),
      );
  const least = Snapshots[0]?.VolumeSize ?? 0;
  return those(
    disk.sizeGiB < least &&
      findingsAbout(`Image/${image.ImageId}`).blocker(
        "image-disk-size",
        `image ${image.ImageId} needs a disk of ${least} GiB, and the pool's has ${disk.sizeGiB}`,
        `set the pool's disk.sizeGiB to ${least} or more`,
      ),
  );
}

export async function mixedGpuFindings(
  session: Session,
  types: InstanceTypes,
  pool: string,
  names: readonly string[],
  image: string,
): Promise<Finding[]> {
  const withGpus = await types.withGpus(names);
  if (session.ref.expects || withGpus.length === 0 || (await types.commonGpus(names))) return [];
  return [
    findingsAbout(`Image/${image}`).warning(
      "mixed-gpu-types",
      `the instance types of pool ${pool} have no kind of GPU in common, so no node is checked for its GPUs`,
      `put ${withGpus.join(", ")} in a pool of their own`,
    ),
  ];
}

export async function imageFindings(
  session: Session,
  types: InstanceTypes,
  spec: PoolSpec,
  launches: Launches,
): Promise<Finding[]> {
  const id = spec.tuple?.image;
  if (!id) return [];
  const { blocker } = findingsAbout(`Image/${id}`);
  const { image, findings } = await launchFindings(session, types, id, launches.instanceTypes);
  if (!image) return findings;

  const name = image.Name ?? "";
  const family = FAMILIES.find((it) => it.name.test(name));
  const withGpus = await types.withGpus(launches.instanceTypes);
  const judgesGpus = session.ref.expects === undefined && withGpus.length > 0;
  const bootsWrongly =
    family &&
    launches.bootstrap !== family.bootstrap &&
    [family.bootstrap, launches.bootstrap].includes("bottlerocket");

  return findings.concat(
    await ifPossible(
      "the disk's size was",
      diskFindings(session, image, launches, family?.bootstrap === "nodeadm"),
    ),
    those(
      image.RootDeviceName !== launches.rootDevice &&
        blocker(
          "image-root-device",
          `image ${id} boots from ${image.RootDeviceName}, so the pool's disk size and encryption would miss it`,
          `set the pool's disk.rootDevice to ${image.RootDeviceName}`,
        ),
      bootsWrongly &&
        blocker(
          "image-bootstrap",
          `image ${id} (${name}) cannot read a ${launches.bootstrap} bootstrap`,
          `set bootstrap.type to ${family.bootstrap}, or choose another image`,
        ),
      ...(family?.bootstrap === launches.bootstrap ? kubeletFindings(image, spec.tuple.kubelet) : []),
      judgesGpus &&
        family?.lacksGpuDriver.test(name) &&
        blocker(
          "image-gpu-driver",
          `image ${id} (${name}) has no GPU driver, so a ${withGpus.join(" or ")} would not advertise its GPUs`,
          "use the nvidia variant of the image; where an operator installs the driver, set the pool's gpuResources",
        ),
      ...(await mixedGpuFindings(session, types, spec.name, launches.instanceTypes, id)),
    ),
  );
}

export async function adoptedImageFindings(
  session: Session,
  types: InstanceTypes,
  group: AutoScalingGroup,
  plan: LaunchPlan,
): Promise<Finding[]> {
  const name = group.AutoScalingGroupName;
  const { blocker } = findingsAbout(`AutoScalingGroup/${name}`);
  const each = plan.sources.map(async (source): Promise<Finding[]> => {
    if (isDeleted(source)) {
      return [
        blocker(
          "template-missing",
          `group ${name} launches from ${source.id}, which is gone`,
          "give it a launch template",
        ),
      ];
    }
    const parameter = parameterIn(source.image);
    if (parameter) {
      return [
        blocker(
          "moving-image",
          `group ${name} looks up its image at each launch, so its nodes change while its template does not`,
          `put the answer in the template: aws ssm get-parameter --region ${session.ref.region} --name ${parameter} --query Parameter.Value`,
        ),
      ];
    }
    const names = plan.choices
      .filter((choice) => choice.source === source)
      .map(({ instanceType }) => instanceType);
    return source.image ? (await launchFindings(session, types, source.image, names)).findings : [];
  });
  return (await Promise.all(each)).flat();
}
