import type * as pulumi from "@pulumi/pulumi";
import { NAMESPACE } from "../../engine/domain/marks";
import type { Permission } from "../../engine/ports/cluster";
import { k8s } from "./sdk";

const RBAC = "rbac.authorization.k8s.io";

interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

function rulesOf(permissions: readonly Permission[]): Rule[] {
  const rules = new Map<string, Rule>();
  for (const { group, resource, name, verb } of permissions) {
    const key = [group, resource, name].join(" ");
    const rule = rules.get(key) ?? {
      apiGroups: [group],
      resources: [resource],
      resourceNames: name ? [name] : undefined,
      verbs: [],
    };
    if (!rule.verbs.includes(verb)) rule.verbs.push(verb);
    rules.set(key, rule);
  }
  return [...rules.values()];
}

/** Gives one of our service accounts, and the groups, exactly these permissions. All objects take its name. */
export function grant(
  prefix: string,
  account: string,
  groups: readonly string[],
  permissions: readonly Permission[],
  options: pulumi.CustomResourceOptions,
): pulumi.Resource[] {
  const subjects = [
    { kind: "ServiceAccount", namespace: NAMESPACE, name: account },
    ...groups.map((name) => ({ apiGroup: RBAC, kind: "Group", name })),
  ];
  const { ClusterRole, ClusterRoleBinding, Role, RoleBinding } = k8s.rbac.v1;
  return [...new Set(permissions.map(({ namespace }) => namespace))].map((namespace) => {
    const name = [prefix, account, namespace].filter(Boolean).join("-");
    const metadata = { name: account, namespace };
    const rules = rulesOf(permissions.filter((permission) => permission.namespace === namespace));
    const role = new (namespace ? Role : ClusterRole)(name, { metadata, rules }, options);
    const roleRef = { apiGroup: RBAC, kind: namespace ? "Role" : "ClusterRole", name: role.metadata.name };
    return new (namespace ? RoleBinding : ClusterRoleBinding)(name, { metadata, roleRef, subjects }, options);
  });
}
