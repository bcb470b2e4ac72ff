// Read-only connections to the clusters that a stack follows. They last as long as the run.
import { clusterIdOf, clusterNameOf } from "../drivers";
import { Rings } from "../drivers/project/rings";
import { readStackFiles } from "../drivers/project/stack-files";
import type { Following } from "../engine/controller/following";
import { UserError } from "../engine/domain/errors";
import { contentHash } from "../engine/domain/revision";
import type { RolloutSettings } from "../engine/domain/settings";
import type { ClusterRef } from "../engine/domain/spec";
import type { Cluster } from "../engine/ports/cluster";
import type { FollowedCluster } from "../engine/rings/admission";
import { connect } from "./connections";

/** Not those of the program's own pools, which a rollout closes as it ends. */
const connections = new Map<string, Promise<Cluster>>();

/** A kubeconfig that a cloud's tool or the sandbox wrote has the same context in every file. */
function nameOf(ref: ClusterRef): string {
  return ref.context ?? ref.kubeconfig ?? clusterNameOf(ref) ?? "in-cluster";
}

async function readerOf(ref: ClusterRef, bakeMs?: number): Promise<() => FollowedCluster> {
  const known = { name: nameOf(ref), id: clusterIdOf(ref), bakeMs };
  const key = contentHash(ref);
  const connection = connections.get(key) ?? connect(ref);
  connections.set(key, connection);
  try {
    const cluster = await connection;
    return () => ({ ...known, state: cluster.staleness() ?? cluster.state });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return () => ({ ...known, state: error.message });
  }
}

/** The clusters that those follow in turn, as far as the project's stack files tell. */
function earlierRings(follows: readonly ClusterRef[]): ClusterRef[] {
  const rings = new Rings(readStackFiles());
  return rings.before({ follows }).flatMap((stack) => stack.follows);
}

export async function follow(
  own: ClusterRef | undefined,
  { follows = [] }: Pick<RolloutSettings, "follows">,
): Promise<Following> {
  const readers = await Promise.all([
    ...follows.map(({ cluster, bakeMs }) => readerOf(cluster, bakeMs)),
    ...earlierRings(follows.map(({ cluster }) => cluster)).map((cluster) => readerOf(cluster)),
  ]);
  return { ownId: own && clusterIdOf(own), read: () => readers.map((read) => read()) };
}
