// What EKS would refuse, or would take and then launch nodes that never work.
import { isAmiId, kubeletOf, releaseHint, clusterNameIn, parseArn } from "../../drivers/eks/names";
import { type Problem, quote } from "../../engine/config/problems";
import type { VersionTuple } from "../../engine/domain/spec";
import { sameVersion } from "../../engine/domain/versions";
import { diskProblems } from "../aws/schema";
import { brokenRules, type Rule } from "../config/rules";
import type { PoolMarks } from "../machines";
import { type Machine, makesTemplate, TEMPLATE_KEYS } from "./schema";

const LONGEST_KEY = 63;
const MOST_TAINTS = 50;
const RESERVED_PREFIX = /^(kubernetes\.io|k8s\.io|eks\.amazonaws\.com)\//;

/** Rules across a machine's keys. */
export function machineProblems(machine: Machine): Problem[] {
  const { adopt, nodeRole, instanceTypes, amiType, clusterName } = machine;
  const ownsTemplate = makesTemplate(machine);
  const adoptedIn = parseArn(adopt ?? "")?.cluster;
  const misplaced = adopt
    ? "does not go with adopt, which keeps the node group's launch template; set it in a version of that, and give launchTemplate"
    : "does not go with launchTemplate; set it in that template";
  return [
    ...brokenRules([
      [!adopt && !nodeRole, "nodeRole", "is required, unless the pool adopts a node group"],
      [ownsTemplate && !instanceTypes, "instanceTypes", "is required, or else adopt or launchTemplate"],
      [
        adoptedIn && adoptedIn !== clusterNameIn(clusterName),
        "adopt",
        `is a node group of cluster ${adoptedIn}, not of ${clusterNameIn(clusterName)}`,
      ],
      ...TEMPLATE_KEYS.map((key): Rule => [!ownsTemplate && machine[key], key, misplaced]),
      [
        ownsTemplate && amiType && !/^(AL2023|BOTTLEROCKET)_/.test(amiType),
        "amiType",
        `${amiType} needs a launchTemplate of your own; noderoll makes one for Amazon Linux 2023 and Bottlerocket`,
      ],
    ]),
    ...diskProblems(machine.disk),
  ];
}

export function markProblems({ labels = {}, taints = [] }: PoolMarks): Problem[] {
  const ofKey = (key: string): string | undefined => {
    const [prefix] = RESERVED_PREFIX.exec(key) ?? [];
    if (prefix) return `starts with ${prefix}, which EKS keeps for itself; use a prefix of your own`;
    return key.length > LONGEST_KEY
      ? `has a key of more than ${LONGEST_KEY} characters, which EKS refuses`
      : undefined;
  };
  const at = (path: Problem["path"], message: string | undefined): Problem[] =>
    message ? [{ path, message }] : [];
  return [
    ...Object.entries(labels).flatMap(([key, value]) =>
      at(["labels", key], ofKey(key) ?? (value ? undefined : "is empty, which EKS refuses; give it a value")),
    ),
    ...taints.flatMap(({ key }, index) => at(["taints", index], ofKey(key))),
    ...brokenRules([
      [taints.length > MOST_TAINTS, "taints", `has ${taints.length}, and EKS allows ${MOST_TAINTS}`],
    ]),
  ];
}

function imageProblem(
  { kubelet, image }: VersionTuple,
  ownsTemplate: boolean,
  amiType = "AL2023_x86_64_STANDARD",
): string | undefined {
  const find = releaseHint(amiType, { kubelet });
  if (!image) return ownsTemplate ? `is required: the AMI's release version, or an AMI id${find}` : undefined;
  if (isAmiId(image)) return undefined;
  if (!/^\d+\.\d+(\.\d+)?-[\w.]+$/.test(image))
    return `must be a release version such as 1.34.1-20251103, or an AMI id, not ${quote(image)}${find}`;
  const packaged = kubeletOf(image);
  return packaged && !sameVersion(packaged, kubelet)
    ? `${image} has kubelet ${packaged}, and version.kubelet is ${kubelet}; change both together`
    : undefined;
}

export function versionProblems(tuple: VersionTuple, ownsTemplate: boolean, amiType?: string): Problem[] {
  const message = imageProblem(tuple, ownsTemplate, amiType);
  return message ? [{ path: ["version", "image"], message }] : [];
}
