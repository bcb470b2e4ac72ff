// The pools of any cluster, as its nodes' labels show them.
import { quote, suggestion } from "../config/problems";
import { UserError } from "../domain/errors";
import { groupBy } from "../domain/group-by";
import { CONTROL_PLANE_LABEL, POOL_LABEL } from "../domain/marks";
import { labelOf } from "../domain/matching";
import type { Node } from "../domain/objects";
import type { PoolSpec } from "../domain/spec";

/** The first that a node has names its pool. eksctl puts its label on EKS's managed nodes too. */
export const POOL_LABELS = [
  ["noderoll", POOL_LABEL],
  ["karpenter", "karpenter.sh/nodepool"],
  ["karpenter", "karpenter.sh/provisioner-name"],
  ["eks", "eks.amazonaws.com/nodegroup"],
  ["gke", "cloud.google.com/gke-nodepool"],
  ["aks", "kubernetes.azure.com/agentpool"],
  ["aks", "agentpool"],
  ["kops", "kops.k8s.io/instancegroup"],
  ["cluster-api", "cluster.x-k8s.io/deployment-name"],
  ["cluster-api", "cluster.x-k8s.io/pool-name"],
  ["cluster-api", "cluster.x-k8s.io/set-name"],
  ["eksctl", "alpha.eksctl.io/nodegroup-name"],
] as const;

/** Cluster API's labels reach a Node only if it is told to sync them. This annotation always does. */
const CLUSTER_API_OWNER = "cluster.x-k8s.io/owner-name";

export type Manager = (typeof POOL_LABELS)[number][0];

export interface FoundPool {
  /** Unique in the cluster. */
  readonly name: string;
  readonly role: PoolSpec["role"];
  /** Who runs its nodes, where they all say the same. */
  readonly manager?: Manager;
  readonly nodes: readonly Node[];
}

export function ownerOf({ labels, annotations }: Node): { manager: Manager; name: string } | undefined {
  for (const [manager, key] of POOL_LABELS) if (labels[key]) return { manager, name: labels[key] };
  const name = annotations[CLUSTER_API_OWNER];
  return name ? { manager: "cluster-api", name } : undefined;
}

/** Fargate and virtual-kubelet have no machine to replace. */
export function isVirtual({ labels }: Node): boolean {
  return labels["eks.amazonaws.com/compute-type"] === "fargate" || labels.type === "virtual-kubelet";
}

function roleOf({ labels }: Node): FoundPool["role"] {
  return CONTROL_PLANE_LABEL in labels || "node-role.kubernetes.io/master" in labels
    ? "control-plane"
    : "worker";
}

/** Nodes with the same key are one pool. Nobody can type a name with a space as a label's value. */
function identityOf(node: Node, label: string | undefined): { key: string; name: string } {
  if (roleOf(node) === "control-plane") return { key: " control", name: "control-plane" };
  const owner = label === undefined ? ownerOf(node) : undefined;
  if (owner) return { key: `${owner.manager} ${owner.name}`, name: owner.name };
  const value = label === undefined ? undefined : labelOf(node.labels, label);
  if (value === undefined) return { key: " none", name: "unlabelled" };
  // A role's label has no value.
  return { key: value, name: value || (label?.split("/").at(-1) ?? "") };
}

function requireLabel(nodes: readonly Node[], label: string): void {
  if (nodes.some(({ labels }) => labelOf(labels, label) !== undefined)) return;
  const known = [...new Set(nodes.flatMap(({ labels }) => Object.keys(labels)))];
  const hint = suggestion(label, known) || "; `kubectl get nodes --show-labels` lists theirs";
  throw new UserError(`--group-by: no node has the label ${quote(label)}${hint}`);
}

/** By name. `label` takes the place of the well-known ones. */
export function findPools(nodes: readonly Node[], label?: string): FoundPool[] {
  if (label !== undefined) requireLabel(nodes, label);
  const machines = nodes.filter((node) => !isVirtual(node));
  const taken = new Set<string>();
  return [...groupBy(machines, (node) => [identityOf(node, label).key])]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, members]): FoundPool => {
      const first = members[0] as Node;
      const managers = new Set(members.map((node) => ownerOf(node)?.manager));
      const wanted = identityOf(first, label).name;
      let name = wanted;
      for (let count = 2; taken.has(name); count++) name = `${wanted}-${count}`;
      taken.add(name);
      return {
        name,
        role: roleOf(first),
        manager: managers.size === 1 ? [...managers][0] : undefined,
        nodes: members,
      };
    })
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
