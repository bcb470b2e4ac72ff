import { loadPeer } from "../../engine/ports/peer-dependencies";
import type { Cloud } from "../../engine/ports/cloud";
import type { Cluster } from "../../engine/ports/cluster";
import type { CloudRef } from "../../engine/domain/spec";
import { parseRef } from "./ref";

const SDK_PACKAGES = [
  "@aws-sdk/client-auto-scaling",
  "@aws-sdk/client-ec2",
  "@aws-sdk/client-elastic-load-balancing-v2",
  "@aws-sdk/client-ssm",
  "@aws-sdk/client-sts",
  "@aws-sdk/credential-providers",
];

// eslint-disable-next-line @typescript-eslint/no-require-imports -- the SDK is an optional peer dependency
const loadCloud = (): typeof import("./cloud") => require("./cloud");

export function openCloud(ref: CloudRef, cluster: Cluster): Cloud {
  const { AwsCloud } = loadPeer("a pool on AWS", SDK_PACKAGES, loadCloud);
  return new AwsCloud(parseRef(ref), cluster);
}
