// IAM, for a role that has what docs/aws-permissions.md grants and no more.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../root";
import { AwsError, type Call } from "./wire";

const PAGE = "docs/aws-permissions.md";

/** The page's rows, by their first cell. */
const ROWS = {
  "Every stack": "always",
  "A `NodePool`": "pool",
  EKS: "eks",
  kubeadm: "kubeadm",
  "Target groups": "targetGroups",
  "A reservation": "reservation",
  "A CloudWatch check": "alarms",
  "An adopted group in several zones": "zones",
  "An adopted group with a launch configuration": "configuration",
  "Rolling back an adopted group on `$Latest` or `$Default`": "versions",
  "`withoutOwnRoller`": "transform",
} as const;

export type Row = (typeof ROWS)[keyof typeof ROWS];
export type Policy = Partial<Record<Row, { preview: string[]; change: string[] }>>;

const actionsIn = (cell: string): string[] => cell.match(/(?<=`)\w+:[A-Z]\w+(?=`)/g) ?? [];

function documentedPolicy(): Policy {
  const lines = readFileSync(join(ROOT, PAGE), "utf8").split("\n");
  const rows = lines.filter((line) => line.startsWith("|")).slice(2);
  return Object.fromEntries(
    rows.map((line) => {
      const [, title, preview, change] = line.split("|").map((cell) => cell.trim());
      assert.ok(title in ROWS, `${PAGE} has a row "${title}": say in policy.ts when it applies`);
      return [ROWS[title], { preview: actionsIn(preview), change: actionsIn(change) }];
    }),
  );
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

export const DOCUMENTED_POLICY = documentedPolicy();
export const RELEASED_POLICY = releasedPolicy();

/** What AWS checks besides the call's own action. Every template is taken to have tags and an instance profile. */
function dependentActions({ action, params }: Call): string[] {
  if (action === "CreateLaunchTemplate") return params.TagSpecification ? ["ec2:CreateTags"] : [];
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
  return new AwsError(service === "ec2" ? "UnauthorizedOperation" : "AccessDenied", message, 403);
}

export class Role {
  /** A test may put an older one in its place. What only that one lacks is refused without failing the test. */
  policy = DOCUMENTED_POLICY;
  /** Each permission that was refused. */
  readonly refused = new Set<string>();
  private readonly undocumented = new Set<string>();

  /** Throws AWS's refusal. `rows` are those that apply to the stack, besides the first. */
  authorize(call: Call, rows: readonly Row[], preview: boolean): void {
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
    for (const permission of lacking(DOCUMENTED_POLICY)) {
      const when = [preview ? "in a preview" : "", permission === own ? "" : `for ${own}`];
      this.undocumented.add([permission, ...when].filter(Boolean).join(" "));
    }
    const [missing] = lacking(this.policy);
    if (!missing) return;
    this.refused.add(missing);
    if (missing === own || service !== "autoscaling") throw accessDenied(service, missing);
    throw new AwsError("AccessDenied", "You are not authorized to use launch template", 403);
  }

  /** Fails for any call since the last time that the page does not grant, whatever the caller made of the refusal. */
  assertDocumented(): void {
    const calls = [...this.undocumented];
    this.undocumented.clear();
    assert.ok(calls.length === 0, `${PAGE} does not grant this stack ${calls.join(", ")}`);
  }
}
