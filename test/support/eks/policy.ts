import { ADMINISTRATOR } from "../aws/catalog";
import type { FakeAws } from "../aws/index";
import type { PolicyFile } from "../aws/policy";

export const EKS_POLICY: PolicyFile = { path: "examples/iam/eks.json", rowOf: (name) => name };

/** The rows that a user would grant, judging by what the region holds. Any other row counts as always granted. */
export function eksRowsFor({ region, role, calls }: FakeAws): string[] {
  const created = region.log
    .filter((line) => line.startsWith("create pool "))
    .map((line) => line.split(" ")[2]);
  const asked = calls
    .filter(({ action, key }) => action === "CreateNodegroup" && key !== ADMINISTRATOR.accessKeyId)
    .map(({ params }) => params.nodegroupName);
  const applies: Record<string, boolean> = {
    AdoptedGroupInSeveralZones: created.some((name) => !asked.includes(name)),
    TargetGroups: [...region.groups.values()].some(({ TargetGroupARNs = [] }) => TargetGroupARNs.length > 0),
  };
  return Object.keys(role.documented).filter((row) => applies[row] ?? true);
}
