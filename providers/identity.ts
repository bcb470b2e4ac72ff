import { clusterIdOf } from "../drivers";
import type { PoolId } from "../engine/domain/pool-id";
import type { ClusterRef } from "../engine/domain/spec";
import type { PoolState } from "./state";
import { hasUnknowns } from "./unknowns";

export function idOf(cluster: ClusterRef, name: string): PoolId {
  return { cluster: hasUnknowns(cluster) ? undefined : clusterIdOf(cluster), name };
}

export function poolIdOf({ cluster, spec }: PoolState): PoolId {
  return idOf(cluster, spec.name);
}
