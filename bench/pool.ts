import { POOL_LABEL, REVISION_LABEL } from "../engine/domain/marks";
import { DEFAULT_SETTINGS } from "../engine/domain/settings";
import type { CloudRef, GroupSpec, PoolSpec } from "../engine/domain/spec";
import type { BenchCluster } from "./clusters";

export const POOL = "workers";

export interface Release {
  readonly revision: string;
  readonly tuple: { readonly kubelet: string; readonly kubeProxy: string; readonly image: string };
}

export function release(number: number): Release {
  return {
    revision: `r${number}`,
    tuple: { kubelet: "1.34.3", kubeProxy: "1.34.3", image: `node-${number}` },
  };
}

export function labelsOf({ revision }: Release): Record<string, string> {
  return { [POOL_LABEL]: POOL, [REVISION_LABEL]: revision };
}

export function shareOf({ nodes, zones }: BenchCluster, zone: string): number {
  return Math.ceil((nodes - zones.indexOf(zone)) / zones.length);
}

/** Every setting but the surge is the default, so every safety gate is on. */
export function specOf(
  cluster: BenchCluster,
  target: Release,
  cloud: CloudRef,
  groups: GroupSpec[],
): PoolSpec {
  return {
    name: POOL,
    owner: "bench",
    role: "worker",
    cloud,
    size: { kind: "fixed", size: cluster.nodes },
    groups,
    ...target,
    labels: labelsOf(target),
    taints: [],
    settings: { ...DEFAULT_SETTINGS, maxSurge: cluster.surge },
  };
}
