// The pools of a cluster that noderoll does not run, as its nodes' labels show them.
import { groupBy } from "../domain/group-by";
import { POOL_LABEL } from "../domain/marks";
import type { Node } from "../domain/objects";

export type Manager = "noderoll" | "eks" | "eksctl" | "gke" | "aks" | "karpenter" | "kops" | "cluster-api";

export interface FoundPool {
  /** Unique in the cluster. */
  readonly name: string;
  /** Who runs its nodes, where they say so. */
  readonly manager?: Manager;
  readonly nodes: readonly Node[];
}

export function findPools(nodes: readonly Node[], label = POOL_LABEL): FoundPool[] {
  return [...groupBy(nodes, ({ labels }) => [labels[label] ?? "nodes"])].map(([name, members]) => ({
    name,
    nodes: members,
  }));
}
