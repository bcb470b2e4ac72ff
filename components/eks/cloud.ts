import * as pulumi from "@pulumi/pulumi";
import { clusterNameIn, parseArn } from "../../drivers/eks/names";
import { UserError } from "../../engine/domain/errors";
import { identityOf } from "../aws/identity";
import type { CloudInput } from "../machines";

/** Tells the driver its cluster, and who the provider is. `clusterName` may be an ARN. */
export function eksCloud(clusterName: pulumi.Input<string>, provider?: pulumi.ProviderResource): CloudInput {
  const identity = identityOf(provider);
  const cluster = pulumi
    .all([clusterName, identity.region, identity.account as pulumi.Output<string>])
    .apply(([name, region, account]) => {
      // Another region or account may have a cluster of the same name.
      const arn = parseArn(name);
      if (!arn || (arn.region === region && arn.account === account)) return clusterNameIn(name);
      throw new UserError(
        `clusterName is ${name}, and the aws provider is for account ${account} in ${region}: correct it, or set aws:region and the credentials`,
      );
    });
  return { ...identity, kind: "eks", cluster };
}
