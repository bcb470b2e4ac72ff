// The few modules of @pulumi/aws that we use, since its index slows every preview.
import "../user-errors";
import { loadPeer } from "../../engine/ports/peer-dependencies";

/* eslint-disable @typescript-eslint/no-require-imports -- an optional peer dependency */
const load = <Module>(path: string): Module =>
  loadPeer("noderoll/aws", ["@pulumi/aws"], () => require(`@pulumi/aws/${path}`) as Module);

export const { Group } = load<typeof import("@pulumi/aws/autoscaling/group")>("autoscaling/group");
export const { LaunchTemplate } = load<typeof import("@pulumi/aws/ec2/launchTemplate")>("ec2/launchTemplate");
export const { getClusterOutput } = load<typeof import("@pulumi/aws/eks/getCluster")>("eks/getCluster");
export const { getRegionOutput } = load<typeof import("@pulumi/aws/getRegion")>("getRegion");
export const { getCallerIdentityOutput } =
  load<typeof import("@pulumi/aws/getCallerIdentity")>("getCallerIdentity");
