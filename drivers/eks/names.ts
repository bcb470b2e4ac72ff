// The names that the EKS components and the EKS driver both read. The ids are stored formats: never change one.
import { minorText, parseVersion } from "../../engine/domain/versions";

/** The node groups, one for each revision, that share a size. */
export interface NodeGroupSet {
  readonly cluster: string;
  readonly owner: string;
  /** These two are absent for an adopted node group, which keeps its subnets. */
  readonly zone?: string;
  readonly subnet?: string;
}

export function setId({ cluster, owner, zone, subnet }: NodeGroupSet): string {
  return [cluster, owner, ...(zone ? [zone, subnet] : [])].join("/");
}

export function parseSetId(id: string): NodeGroupSet {
  const [cluster = "", owner = "", zone, subnet] = id.split("/");
  return { cluster, owner, zone, subnet };
}

/** Of a cluster, or of one of its node groups. */
export interface EksArn {
  readonly region: string;
  readonly account: string;
  readonly cluster: string;
  readonly nodeGroup?: string;
}

export function parseArn(text: string): EksArn | undefined {
  const [, region, account, resource = ""] = /^arn:[\w-]+:eks:([\w-]+):(\d+):(.+)$/.exec(text) ?? [];
  const [, cluster, nodeGroup] = resource.split("/");
  return region && account && cluster ? { region, account, cluster, nodeGroup } : undefined;
}

export const clusterNameIn = (nameOrArn: string): string => parseArn(nameOrArn)?.cluster ?? nameOrArn;

export const nodeGroupNameIn = (nameOrArn: string): string => parseArn(nameOrArn)?.nodeGroup ?? nameOrArn;

export const AMI_TYPES = [
  ...["STANDARD", "NVIDIA", "NEURON"].map((kind) => `AL2023_x86_64_${kind}`),
  ...["STANDARD", "NVIDIA"].map((kind) => `AL2023_ARM_64_${kind}`),
  ...["x86_64", "ARM_64"].flatMap((cpu) =>
    ["", "_FIPS", "_NVIDIA", "_NVIDIA_FIPS"].map((kind) => `BOTTLEROCKET_${cpu}${kind}`),
  ),
  ...["x86_64", "x86_64_GPU", "ARM_64"].map((kind) => `AL2_${kind}`),
  ...["CORE", "FULL"].flatMap((kind) => [2019, 2022, 2025].map((year) => `WINDOWS_${kind}_${year}_x86_64`)),
];

export const isAmiId = (image: string | undefined): boolean => /^ami-[0-9a-f]{8,17}$/.test(image ?? "");

/** As a node group's `version` has it: 1.34. */
export function minorOf({ kubelet }: { readonly kubelet: string }): string {
  const version = parseVersion(kubelet);
  return version ? minorText(version) : kubelet;
}

/** Only Amazon Linux's releases name one: `1.34.1-20251103`. Bottlerocket's end in a commit, which may be all digits. */
export function kubeletOf(release: string | undefined): string | undefined {
  return /^(\d+\.\d+\.\d+)-20\d{6}$/.exec(release ?? "")?.[1];
}

/** The day that an Amazon Linux or Windows release is named for. */
export function dayOf(release: string): number | undefined {
  const [, year, month, day] = /^\d+\.\d+(?:\.\d+)?-(20\d\d)\.?(\d\d)\.?(\d\d)$/.exec(release) ?? [];
  return Date.parse(`${year}-${month}-${day}`) || undefined;
}

/** What a release means, whatever the architecture and drivers: `AL2023 1.34.1-20251103`. Journals keep it. */
export function releaseName(amiType: string, release: string): string {
  return `${amiType.replace(/_(x86|ARM)_64.*/, "")} ${release}`;
}

/** The public SSM parameter that holds the version of this release, or else of the latest. Windows has none. */
export function releaseParameter(amiType: string, minor: string, release?: string): string | undefined {
  const architecture = amiType.includes("ARM_64") ? "arm64" : "x86_64";
  const suffix = amiType.split("_64")[1]?.toLowerCase().replaceAll("_", "-") ?? "";
  const [number, date] = release?.split("-") ?? [];
  const amazonLinux = (family: string, name: string): string => {
    const leaf = release ? `amazon-eks-${name}-${minor}-v${date}` : "recommended";
    return `/aws/service/eks/optimized-ami/${minor}/${family}/${leaf}/release_version`;
  };
  if (amiType.startsWith("AL2023_"))
    return amazonLinux(
      `amazon-linux-2023/${architecture}/${suffix.slice(1)}`,
      `node-al2023-${architecture}${suffix}`,
    );
  if (amiType.startsWith("AL2_")) {
    const kind = architecture === "arm64" ? "-arm64" : suffix;
    return amazonLinux(`amazon-linux-2${kind}`, `${kind}-node`.slice(1));
  }
  return amiType.startsWith("BOTTLEROCKET_")
    ? `/aws/service/bottlerocket/aws-k8s-${minor}${suffix}/${architecture}/${number ?? "latest"}/image_version`
    : undefined;
}

/** Likewise, the one that holds its AMI's id. */
export function imageParameter(amiType: string, minor: string, release?: string): string | undefined {
  return releaseParameter(amiType, minor, release)?.replace(/\w+$/, "image_id");
}

/** To end a message that asks for a release. */
export function releaseHint(amiType: string, tuple: { readonly kubelet: string }): string {
  const parameter = releaseParameter(amiType, minorOf(tuple));
  return parameter ? `; find it with: aws ssm get-parameter --name ${parameter} --query Parameter.Value` : "";
}
