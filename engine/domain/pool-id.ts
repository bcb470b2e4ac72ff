import { contentHash } from "./revision";

export interface PoolId {
  /** Equal for all references to one cluster. Absent where the cluster is not known, or its kubeconfig is gone. */
  readonly cluster?: string;
  readonly name: string;
}

/** A cluster that is not known may be any. */
export function mayShareCluster(a: Pick<PoolId, "cluster">, b: Pick<PoolId, "cluster">): boolean {
  return a.cluster === undefined || b.cluster === undefined || a.cluster === b.cluster;
}

export function mayBeSamePool(a: PoolId, b: PoolId): boolean {
  return a.name === b.name && mayShareCluster(a, b);
}

export interface StackId {
  readonly project: string;
  readonly stack: string;
}

/** The `PoolSpec.owner` of a pool that this stack has made. */
export function ownerOf({ project, stack }: StackId, pool: string): string {
  return `${pool}-${contentHash([project, stack, pool])}`;
}
