// IAM, for a role that has what a policy in examples/iam grants and no more.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../root";
import { AwsError, type Call } from "./wire";

/** A row is the statements for one use. Each has the Sid `Preview` or `Change`, this name, and perhaps `OnSomething`. */
const ROWS = {
  EveryStack: "always",
  NodePool: "pool",
  EksCluster: "eks",
  Kubeadm: "kubeadm",
  TargetGroups: "targetGroups",
  CapacityReservation: "reservation",
  CloudWatchCheck: "alarms",
  AdoptedGroupInSeveralZones: "zones",
  AdoptedLaunchConfiguration: "configuration",
  RollbackOfLatestOrDefaultVersion: "versions",
  WithoutOwnRoller: "transform",
} as const;

export type Row = (typeof ROWS)[keyof typeof ROWS];
export type Policy = Partial<Record<string, { preview: string[]; change: string[] }>>;

export interface PolicyFile {
  readonly path: string;
  /** The key of the row with this name. */
  rowOf(name: string): string | undefined;
}

export const AWS_POLICY: PolicyFile = { path: "examples/iam/aws.json", rowOf: (name) => ROWS[name] };

export function statementsOf({ path }: PolicyFile): { Sid: string; Action: string[]; Resource: string }[] {
  return JSON.parse(readFileSync(join(ROOT, path), "utf8")).Statement;
}

function documentedPolicy(file: PolicyFile): Policy {
  const policy: Policy = {};
  for (const { Sid, Action } of statementsOf(file)) {
    const [, use, name] = /^(Preview|Change)(\w+?)(?:On[A-Z]\w+)?$/.exec(Sid) ?? [];
    const row = name && file.rowOf(name);
    assert.ok(row, `${file.path} has a statement ${Sid}: say in policy.ts when it applies`);
    (policy[row] ??= { preview: [], change: [] })[use === "Preview" ? "preview" : "change"].push(...Action);
  }
  return policy;
}

/** That release's page had one list to a row, and asked for a preview role that only reads. */
function releasedPolicy(): Policy {
  const rows = JSON.parse(readFileSync(join(ROOT, "test/fixtures/aws-role-0.1.0.json"), "utf8"));
  return Object.fromEntries(
    Object.entries<string[]>(rows).map(([row, change]) => [
      row,
      { preview: change.filter((action) => /:(Describe|Get)/.test(action)), change },
    ]),
  );
}

export const DOCUMENTED_POLICY = documentedPolicy(AWS_POLICY);
export const RELEASED_POLICY = releasedPolicy();

/** What AWS checks besides the call's own action. Every template is taken to have tags and an instance profile. */
function dependentActions({ action, params }: Call): string[] {
  if (action === "CreateLaunchTemplate") return params.TagSpecification ? ["ec2:CreateTags"] : [];
  if (action === "CreateNodegroup") {
    return [
      ...["iam:PassRole", "iam:GetRole", "iam:ListAttachedRolePolicies", "ec2:DescribeSubnets"],
      ...(params.tags ? ["eks:TagResource"] : []),
      ...(params.launchTemplate
        ? ["ec2:RunInstances", "ec2:CreateTags", "ec2:DescribeLaunchTemplateVersions"]
        : []),
    ];
  }
  if (/^(Create|Update)Addon$/.test(action)) return params.serviceAccountRoleArn ? ["iam:PassRole"] : [];
  if (!/^(Create|Update)AutoScalingGroup$/.test(action)) return [];
  return [
    ...(params.LaunchTemplate || params.MixedInstancesPolicy
      ? ["ec2:RunInstances", "ec2:CreateTags", "iam:PassRole"]
      : []),
    ...(params.LaunchConfigurationName ? ["iam:PassRole"] : []),
    ...(params.Tags ? ["autoscaling:CreateOrUpdateTags"] : []),
    ...(action.startsWith("Create") ? ["iam:CreateServiceLinkedRole"] : []),
  ];
}

export function accessDenied(service: string, permission: string): AwsError {
  const message = `User is not authorized to perform: ${permission}`;
  if (service === "ssm") return new AwsError("AccessDeniedException", message);
  if (service === "eks") return new AwsError("AccessDeniedException", message, 403);
  return new AwsError(service === "ec2" ? "UnauthorizedOperation" : "AccessDenied", message, 403);
}

export class Role {
  /** A test may put an older one in its place. What only that one lacks is refused without failing the test. */
  policy: Policy;
  /** Each permission that was refused. */
  readonly refused = new Set<string>();
  private readonly undocumented = new Set<string>();
  readonly documented: Policy;

  constructor(private readonly file = AWS_POLICY) {
    this.policy = this.documented = documentedPolicy(file);
  }

  /** Takes permissions away, as from a role that is narrower than the file. */
  revoke(...permissions: string[]): void {
    const kept = (actions: string[] = []) => actions.filter((it) => !permissions.includes(it));
    this.policy = Object.fromEntries(
      Object.entries(this.policy).map(([row, it]) => [
        row,
        { preview: kept(it?.preview), change: kept(it?.change) },
      ]),
    );
  }

  /** Throws AWS's refusal. `rows` are those that apply to the stack, besides the first. */
  authorize(call: Call, rows: readonly string[], preview: boolean): void {
    const { service, action } = call;
    // GetCallerIdentity needs no permission, and AssumeRole is a matter of the other role's trust.
    if (service === "sts") return;
    const own = `${service}:${action}`;
    const lacking = (policy: Policy) => {
      const granted = (["always", ...rows] as const).flatMap((row) => [
        ...(policy[row]?.preview ?? []),
        ...(preview ? [] : (policy[row]?.change ?? [])),
      ]);
      return [own, ...dependentActions(call)].filter((permission) => !granted.includes(permission));
    };
    for (const permission of lacking(this.documented)) {
      const when = [preview ? "in a preview" : "", permission === own ? "" : `for ${own}`];
      this.undocumented.add([permission, ...when].filter(Boolean).join(" "));
    }
    const [missing] = lacking(this.policy);
    if (!missing) return;
    this.refused.add(missing);
    if (missing === own || service !== "autoscaling") throw accessDenied(service, missing);
    throw new AwsError("AccessDenied", "You are not authorized to use launch template", 403);
  }

  /** Fails for any call since the last time that the file does not grant, whatever the caller made of the refusal. */
  assertDocumented(): void {
    const calls = [...this.undocumented];
    this.undocumented.clear();
    assert.ok(calls.length === 0, `${this.file.path} does not grant this stack ${calls.join(", ")}`);
  }
}
