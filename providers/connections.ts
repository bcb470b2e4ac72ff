// All dynamic resources of a run share one process, and so one synced connection for each cluster.
import { clusterNameOf, environmentOn, openCluster } from "../drivers";
import { UserError } from "../engine/domain/errors";
import type { Cluster } from "../engine/ports/cluster";
import type { Environment } from "../engine/ports/environment";
import { contentHash } from "../engine/domain/revision";
import type { ClusterRef } from "../engine/domain/spec";
import { engineDeath } from "./engine-watch";
import { print } from "./output";
import type { PoolState } from "./state";

export class UnreachableError extends UserError {}

interface Connection {
  readonly cluster: Promise<Cluster>;
  users: number;
  closeWhenIdle: boolean;
}

const connections = new Map<string, Connection>();

/** One that is not shared, and that nothing here closes. */
export async function connect(ref: ClusterRef): Promise<Cluster> {
  let cluster: Cluster | undefined;
  try {
    cluster = await openCluster(ref);
    await cluster.sync();
    return cluster;
  } catch (error) {
    await cluster?.close();
    throw error instanceof UserError ? new UnreachableError(error.message) : error;
  }
}

/**
 * With `close`, queued Events are sent before this returns: Pulumi ends the process without notice.
 * A failure to connect stands for the rest of the run, unless it is `tentative`.
 */
export async function withCluster<Result>(
  ref: ClusterRef,
  work: (cluster: Cluster) => Promise<Result>,
  { close = false, tentative = false } = {},
): Promise<Result> {
  const key = contentHash(ref);
  const connection = connections.get(key) ?? { cluster: connect(ref), users: 0, closeWhenIdle: false };
  connections.set(key, connection);
  connection.users++;
  connection.closeWhenIdle ||= close;
  const cluster = await connection.cluster.catch((error: unknown) => {
    if (tentative && connections.get(key) === connection) connections.delete(key);
    throw error;
  });
  try {
    return await work(cluster);
  } finally {
    if (--connection.users === 0 && connection.closeWhenIdle) {
      connections.delete(key);
      await cluster.close();
    }
  }
}

export function withEnvironment<Result>(
  { cluster: ref, spec }: PoolState,
  work: (env: Environment) => Promise<Result>,
  options?: Parameters<typeof withCluster>[2],
): Promise<Result> {
  const host = { log: print, stopReason: engineDeath, cluster: clusterNameOf(ref) };
  return withCluster(ref, async (cluster) => work(await environmentOn(cluster, spec, host)), options);
}
