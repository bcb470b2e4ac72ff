// The actions that the driver uses, with the limits and errors that AWS documents for them.
import { eksActions } from "../eks/api";
import { autoscaling } from "./autoscaling";
import { ec2 } from "./ec2";
import type { FakeAws } from "./index";
import { AwsError, check, type Actions, type Params } from "./wire";

function elasticloadbalancing(aws: FakeAws): Actions {
  const { region } = aws;
  const setTargets = ({ TargetGroupArn, Targets }: Params, standing: "in" | number) => {
    for (const { Id } of Targets) {
      const instance = region.instances.get(Id);
      check(
        instance && instance.state !== "Terminated",
        "InvalidTarget",
        `The following targets are not in a running state: '${Id}'`,
      );
      if (standing === "in" || instance.targets[TargetGroupArn] === "in")
        instance.targets[TargetGroupArn] = standing;
    }
    return undefined;
  };
  return {
    DescribeTargetHealth: ({ TargetGroupArn: arn }) => ({
      TargetHealthDescriptions: [...region.instances.values()]
        .filter(({ targets }) => arn in targets)
        .map(({ id, targets }) => ({
          Target: { Id: id, Port: 30080 },
          HealthCheckPort: "30080",
          TargetHealth: { State: targets[arn] === "in" ? "healthy" : "draining" },
          ...(targets[arn] === "in" && aws.targetHealth.get(id)),
        })),
    }),
    RegisterTargets: (params) => setTargets(params, "in"),
    DeregisterTargets: (params) => setTargets(params, Date.now()),
  };
}

function iam({ region }: FakeAws): Actions {
  return {
    GetInstanceProfile({ InstanceProfileName }) {
      const Arn = region.instanceProfiles.get(InstanceProfileName);
      if (!Arn)
        throw new AwsError("NoSuchEntity", `Instance Profile ${InstanceProfileName} cannot be found.`, 404);
      return { InstanceProfile: { InstanceProfileName, Roles: [{ Arn, RoleName: Arn.split("/").at(-1) }] } };
    },
  };
}

function ssm(aws: FakeAws): Actions {
  return {
    GetParameter({ Name, WithDecryption }) {
      if (aws.publicParameters.has(Name))
        return { Parameter: { Name, Type: "String", Value: aws.publicParameters.get(Name) } };
      check(aws.parameters.has(Name), "ParameterNotFound", "");
      return {
        Parameter: {
          Name,
          Type: "SecureString",
          Value: WithDecryption ? aws.parameters.get(Name) : "AQICAHciphertext",
        },
      };
    },
  };
}

function sts(aws: FakeAws): Actions {
  return {
    GetCallerIdentity: (_, key) => ({ Account: aws.accounts.get(key) }),
    AssumeRole({ RoleArn }) {
      const AccessKeyId = `role-${RoleArn.split("/").at(-1)}`;
      aws.accounts.set(AccessKeyId, RoleArn.split(":")[4]);
      return {
        Credentials: {
          AccessKeyId,
          SecretAccessKey: "fake",
          SessionToken: "fake",
          Expiration: new Date(Date.now() + 3_600_000),
        },
      };
    },
  };
}

/** By the name that a request is signed for. */
export function servicesOf(aws: FakeAws): Record<string, Actions> {
  return {
    autoscaling: autoscaling(aws),
    ec2: ec2(aws),
    eks: eksActions(aws),
    elasticloadbalancing: elasticloadbalancing(aws),
    iam: iam(aws),
    ssm: ssm(aws),
    sts: sts(aws),
  };
}
