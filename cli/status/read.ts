// A stack's status from its file, its records and its Nodes: no Pulumi, no watch, and no list of pods.
import { clusterNameOf } from "../../drivers";
import type { StackFile } from "../../drivers/project/stack-files";
import type { Cluster } from "../../engine/ports/cluster";
import { explainedStatusOf } from "../follow";
import { type PoolStatus, poolStatus } from "./view";

/** One for each pool of the file, without `loosePods`. It throws a `UserError` if the cluster cannot be read. */
export async function readStackStatus(file: StackFile, cluster: Cluster): Promise<PoolStatus[]> {
  const origin = { stack: file.stack, clusterName: clusterNameOf(file.cluster ?? {}) };
  const [nodes, pools] = await Promise.all([
    cluster.listNodes(),
    Promise.all(
      file.pools.map(async (it) => ({ ...it, found: await explainedStatusOf({ pool: it.name, cluster }) })),
    ),
  ]);
  return pools.map(({ name, version, found }) => poolStatus(name, found, nodes, [], { ...origin, version }));
}
