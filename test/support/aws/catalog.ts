// What the fake's region offers.
import type { InstanceTypeInfo } from "@aws-sdk/client-ec2";

export const REGION = "eu-west-1";
export const ACCOUNT = "111111111111";
export const OTHER_ACCOUNT = "222222222222";

export const SECRET_KEY = "fake-secret-access-key";

/** Credentials that may do anything: for a test that plays the user, or another tool. */
export const ADMINISTRATOR = { accessKeyId: "administrator-key", secretAccessKey: SECRET_KEY };

export const SUBNETS = {
  "eu-west-1a": "subnet-0000000a",
  "eu-west-1b": "subnet-0000000b",
  "eu-west-1c": "subnet-0000000c",
};

export const SECURITY_GROUPS = ["sg-00000001", "sg-00000002"];
export const INSTANCE_PROFILES = ["nodes"];

/** Sizes in GiB. An image may give a volume more than its snapshot has. */
export const SNAPSHOTS = { "snap-al2023": 20, "snap-ubuntu": 8, "snap-os": 2, "snap-data": 1 };

export const zoneOf = (subnet: string) => Object.keys(SUBNETS).find((zone) => SUBNETS[zone] === subnet);

export const AMI = {
  old: "ami-00000133",
  early: "ami-0000e134",
  new: "ami-00000134",
  patched: "ami-00010134",
  arm: "ami-0000a134",
  gpu: "ami-0000c134",
  bottlerocket: "ami-0000b134",
  ubuntu: "ami-0000d000",
};

const volume = (
  DeviceName: string,
  SnapshotId: keyof typeof SNAPSHOTS,
  VolumeSize = SNAPSHOTS[SnapshotId],
) => ({
  DeviceName,
  Ebs: { SnapshotId, VolumeSize },
});

function contentOf(name: string, kubelet = "") {
  if (name.startsWith("ubuntu"))
    return { Description: "Canonical, Ubuntu, 24.04", volumes: [volume("/dev/sda1", "snap-ubuntu")] };
  if (name.startsWith("bottlerocket"))
    return {
      Description: name,
      volumes: [volume("/dev/xvda", "snap-os"), volume("/dev/xvdb", "snap-data", 20)],
    };
  return {
    Description: `EKS-optimized Kubernetes node based on Amazon Linux 2023, (k8s: ${kubelet.split("-")[0]}, containerd: 2.*)`,
    volumes: [volume("/dev/xvda", "snap-al2023")],
  };
}

/** The account that publishes EKS's images in this region. */
const PUBLISHER = "602401143452";

export const daysAgo = (days: number) => new Date(Date.now() - days * 24 * 3600_000).toISOString();

/** Whatever its name says, it is never old, so that no test depends on the calendar. */
export const image = (
  Name: string,
  kubelet?: string,
  Architecture = "x86_64",
  RootDeviceName = "/dev/xvda",
) => ({
  Name,
  Architecture,
  RootDeviceName,
  ImageOwnerId: PUBLISHER,
  CreationDate: daysAgo(10),
  DeprecationTime: daysAgo(-720),
  kubelet,
  ...contentOf(Name, kubelet),
});

export const IMAGES = {
  [AMI.old]: image("amazon-eks-node-al2023-x86_64-standard-1.33-v20260101", "1.33.4-eks-abc123"),
  [AMI.early]: image("amazon-eks-node-al2023-x86_64-standard-1.34-v20251103", "1.34.1-eks-bcd234"),
  [AMI.new]: image("amazon-eks-node-al2023-x86_64-standard-1.34-v20260601", "1.34.3-eks-def456"),
  [AMI.patched]: image("amazon-eks-node-al2023-x86_64-standard-1.34-v20260701", "1.34.3-eks-def789"),
  [AMI.arm]: image("amazon-eks-node-al2023-arm64-standard-1.34-v20260601", "1.34.3-eks-def456", "arm64"),
  [AMI.gpu]: image("amazon-eks-node-al2023-x86_64-nvidia-1.34-v20260601", "1.34.3-eks-def456"),
  [AMI.bottlerocket]: image("bottlerocket-aws-k8s-1.34-x86_64-v1.52.0-0a1b2c3d", "1.34.3-eks-def456"),
  [AMI.ubuntu]: image(
    "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260601",
    undefined,
    "x86_64",
    "/dev/sda1",
  ),
};

const type = (architecture: "x86_64" | "arm64", gpus = 0): InstanceTypeInfo => ({
  ProcessorInfo: { SupportedArchitectures: [architecture] },
  GpuInfo: gpus > 0 ? { Gpus: [{ Manufacturer: "NVIDIA", Count: gpus }] } : undefined,
});

export const INSTANCE_TYPES: Record<string, InstanceTypeInfo> = {
  "m6i.large": type("x86_64"),
  "m7i.large": type("x86_64"),
  "t3.medium": {
    ...type("x86_64"),
    VCpuInfo: { DefaultVCpus: 2 },
    MemoryInfo: { SizeInMiB: 4096 },
    NetworkInfo: { MaximumNetworkInterfaces: 3, Ipv4AddressesPerInterface: 6 },
  },
  "m7g.large": type("arm64"),
  "g5.xlarge": type("x86_64", 1),
  "g5.12xlarge": type("x86_64", 4),
};

export const EKS_CLUSTER = {
  name: "prod",
  endpoint: "https://prod.eks.invalid",
  certificateAuthorities: [{ data: Buffer.from("a certificate").toString("base64") }],
  kubernetesNetworkConfigs: [{ ipFamily: "ipv4", serviceIpv4Cidr: "172.20.0.0/16" }],
};
