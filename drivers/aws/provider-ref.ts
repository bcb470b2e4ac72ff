// Who a stack's default AWS provider is, by its config. `components/aws/identity` asks the provider itself.
import { z } from "zod";
import { flag } from "../../engine/config/forms";
import { UserError } from "../../engine/domain/errors";
import type { StackSettings } from "../catalog";
import { providerSetting } from "../settings";
import { awsRef, type AwsRef } from "./ref";

const role = z
  .looseObject({ roleArn: z.string().optional(), webIdentityTokenFile: z.unknown().optional() })
  .transform((it) =>
    it.roleArn ? { ...it, arn: it.roleArn, tokenFile: it.webIdentityTokenFile } : undefined,
  );

export function providerRef(stack: StackSettings): AwsRef {
  const { AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  const read = <T>(key: string, schema: z.ZodType<T>): T | undefined =>
    providerSetting(stack, `aws:${key}`, schema);
  const region = read("region", z.string()) || AWS_REGION || AWS_DEFAULT_REGION;
  if (!region) throw new UserError("the AWS region is not set: run `pulumi config set aws:region REGION`");
  const { data, error } = awsRef.safeParse({
    region,
    profile: read("profile", z.string()),
    configFile: read("sharedConfigFiles", z.array(z.string()))?.[0],
    credentialsFile: read("sharedCredentialsFiles", z.array(z.string()))?.[0],
    fips: read("useFipsEndpoint", flag),
    roles: read("assumeRoles", z.array(role))?.filter(Boolean),
    webIdentity: read("assumeRoleWithWebIdentity", role),
  });
  if (data) return data;
  const keys = error.issues.map(({ path }) => path.join(".")).join(", ");
  throw new UserError(`the aws: keys give no valid ${keys} as plain text: correct them`);
}
