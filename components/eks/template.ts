import * as pulumi from "@pulumi/pulumi";
import { versionId } from "../../drivers/aws/names";
import { isAmiId, clusterNameIn } from "../../drivers/eks/names";
import { UserError } from "../../engine/domain/errors";
import { eksCluster } from "../aws/eks-cluster";
import { LaunchTemplate } from "../aws/sdk";
import { disksOf, launchTags, metadataOf, stamped } from "../aws/template";
import { settingsAlone, userData } from "../aws/user-data";
import type { TemplateArgs } from "../machines";
import { bootstrapOf } from "./node-group";
import type { Machine } from "./schema";

/**
 * EKS refuses an instance profile or a subnet in a template, and has the instance types on the node group.
 * Only the user data is made from a key that may be a secret, and so only that is one.
 */
export function launchTemplate(
  name: string,
  withSecrets: pulumi.Output<Machine>,
  { pool, owner, revision, tuple, labels, taints }: TemplateArgs,
  opts: pulumi.CustomResourceOptions,
): pulumi.Output<string> {
  const machine = pulumi.unsecret(withSecrets);
  const clusterName = machine.apply((it) => clusterNameIn(it.clusterName));
  const imageId = tuple.apply(({ image }) => (isAmiId(image) ? image : undefined));
  // EKS adds no user data of its own to a template that names an AMI.
  const cluster = imageId.apply((id) => (id ? eksCluster(clusterName, opts.provider) : undefined));
  const stamp = pulumi.output({ pool, owner, revision });
  const template = new LaunchTemplate(
    name,
    {
      description: pulumi.interpolate`revision ${revision} of pool ${pool}`,
      imageId: imageId as pulumi.Output<string>,
      userData: pulumi.output({ machine: withSecrets, cluster, tuple, labels }).apply((known) => {
        const bootstrap = bootstrapOf(known.machine as Machine);
        try {
          return known.cluster
            ? userData(bootstrap, { ...known, taints }, known.cluster)
            : settingsAlone(bootstrap);
        } catch (error) {
          throw error instanceof UserError ? new UserError(`pool ${pool}: ${error.message}`) : error;
        }
      }) as pulumi.Output<string>,
      vpcSecurityGroupIds: machine.apply(({ securityGroups }) => securityGroups?.toSorted()),
      blockDeviceMappings: machine.apply((it) => disksOf({ disk: it.disk, bootstrap: bootstrapOf(it) })),
      metadataOptions: machine.apply(metadataOf),
      tags: pulumi.all([machine, stamp]).apply(([{ tags }, known]) => stamped(tags, known)),
      tagSpecifications: pulumi
        .all([clusterName, machine, stamp])
        .apply(([clusterName, { tags }, known]) => launchTags({ clusterName }, tags, known)),
    },
    opts,
  );
  return pulumi
    .all([template.id, template.latestVersion])
    .apply(([id, version]) => versionId({ template: id, version: String(version) }));
}
