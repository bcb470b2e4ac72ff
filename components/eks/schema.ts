// The keys of a pool's node groups, shared by `eksMachines` and the stack config.
import type { z } from "zod";
import { AMI_TYPES } from "../../drivers/eks/names";
import { either, expected, flag, form, oneOf, Refusal, section, text } from "../../engine/config/forms";
import { suggestion } from "../../engine/config/problems";
import { id, machineKeys as awsKeys, nodeSettings, placementKeys } from "../aws/schema";

export { nodeGroupNameIn } from "../../drivers/eks/names";

const NAME = "[0-9A-Za-z][\\w-]";
const ARN = "arn:[\\w-]+:eks:[\\w-]+:\\d+";

const amiType = form<string, string>({ form: "AMI type", type: "string" }, (value) => {
  const known = oneOf(AMI_TYPES).safeParse(value).data;
  if (known) return known;
  if (/^custom$/i.test(String(value)))
    return new Refusal(
      "cannot be CUSTOM: leave it out, and name the AMI in version.image or in launchTemplate",
    );
  const { message } = expected("one of EKS's AMI types, such as AL2023_x86_64_STANDARD", value);
  return new Refusal(message + suggestion(String(value), AMI_TYPES));
});

const capacityType = oneOf(["SPOT", "ON_DEMAND"]);

const templateVersion = form<string, number | string>(
  { form: "version number", type: ["integer", "string"] },
  (value) =>
    typeof value !== "object" && /^[1-9]\d{0,9}$/.test(String(value))
      ? String(value)
      : expected("a version's number, since what $Latest and $Default stand for can change", value),
);

export const clusterName = text({
  pattern: new RegExp(`^(${ARN}:cluster/)?${NAME}{0,99}$`),
  is: "a cluster's name or ARN",
}).describe("The EKS cluster.");

export const subnets = placementKeys.subnets
  .optional()
  .describe("A subnet id by zone. Changing a zone's subnet makes a new node group, and drains the old one.");

export const machineKeys = {
  adopt: text({
    pattern: new RegExp(`^(${NAME}{0,62}|${ARN}:nodegroup/${NAME}*/${NAME}*/[\\w-]+)$`),
    is: "a node group's name or ARN",
  })
    .optional()
    .describe(
      "A node group to [take over](strategies.md#adopting-one). Only this pool's own keys go over its settings, and a size is optional.",
    ),
  nodeRole: text({
    pattern: /^arn:[\w-]+:iam::\d+:role\/[\w+=,.@/-]+$/,
    is: "a role's ARN, like arn:aws:iam::123456789012:role/nodes",
  })
    .optional()
    .describe("The nodes' IAM role. Required, except with `adopt`."),
  instanceTypes: awsKeys.instanceTypes
    .optional()
    .describe(
      "Of one architecture. On-Demand tries them in this order. Required, except with `adopt` or `launchTemplate`.",
    ),
  spot: either(
    (value) => capacityType.safeParse(value).success,
    capacityType.transform((type) => type === "SPOT"),
    flag,
  )
    .optional()
    .describe("Launch Spot instances."),
  amiType: amiType
    .optional()
    .describe(
      `Left out: the Amazon Linux 2023 that fits the instance types. Where \`version.image\` is an AMI id, it says what that is built on.`,
    ),
  launchTemplate: section({
    id: id("lt", "a launch template").describe("The template."),
    version: templateVersion.describe("Its version."),
  })
    .optional()
    .describe("Your own, in place of `disk`, `securityGroups`, `metadataHops` and `bootstrap`."),
  disk: awsKeys.disk,
  securityGroups: awsKeys.securityGroups
    .optional()
    .describe("Left out: the cluster's own. EKS does not add that to a list, so name it too."),
  metadataHops: awsKeys.metadataHops,
  bootstrap: section({ settings: nodeSettings }).optional().describe("What to add to the nodes' user data."),
  tags: placementKeys.tags.describe(
    "For node groups, and with noderoll's launch template for instances and volumes. A change replaces the nodes.",
  ),
};

/** These go into the launch template that noderoll makes. */
export const TEMPLATE_KEYS = ["disk", "securityGroups", "metadataHops", "bootstrap"] as const;

/** It reaches only the template's user data, so it may be a Pulumi secret. */
export const SECRET_KEYS = ["bootstrap.settings"];

export type Machine = z.output<z.ZodObject<typeof machineKeys>> & { readonly clusterName: string };

/** Whether noderoll makes the launch template. It looks only at which keys are given. */
export function makesTemplate({
  adopt,
  launchTemplate,
}: {
  adopt?: unknown;
  launchTemplate?: unknown;
}): boolean {
  return !adopt && !launchTemplate;
}
