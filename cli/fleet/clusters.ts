// Reads a stack's pools from its clusters. It lists no pod, so a cluster's size hardly matters.
import { openCluster } from "../../drivers";
import type { StackFile } from "../../drivers/project/stack-files";
import { UserError } from "../../engine/domain/errors";
import { groupBy } from "../../engine/domain/group-by";
import { ownerOf } from "../../engine/domain/pool-id";
import { journalIn, poolOf } from "../../engine/domain/records/pool-record";
import { ifIntact } from "../../engine/domain/records/stored";
import { contentHash } from "../../engine/domain/revision";
import { SECOND } from "../../engine/domain/settings";
import type { ClusterRef } from "../../engine/domain/spec";
import { formatDuration } from "../../engine/domain/words";
import type { Cluster } from "../../engine/ports/cluster";
import { readStackStatus } from "../status/read";
import type { PoolStatus } from "../status/view";
import { distinctPools } from "../targets";
import type { Member } from "./members";

type Open = (ref: ClusterRef) => Promise<Cluster>;

/** A pool that has left the file is the stack's until `pulumi up` has removed it. */
async function ownedPools(cluster: Cluster, file: StackFile): Promise<string[]> {
  return (await cluster.listRecords()).flatMap((record) => {
    const journal = poolOf(record) === undefined ? undefined : ifIntact(() => journalIn(record));
    if (!journal) return [];
    const { owner, name } = journal.spec;
    return owner === ownerOf(file, name) ? name : [];
  });
}

/** The pools of the stack's file, and these besides. */
function statusesIn(
  cluster: Cluster,
  ref: ClusterRef,
  member: Member,
  names: string[],
): Promise<PoolStatus[]> {
  const { stack, file = { project: "", stack, path: "", config: {}, follows: [], pools: [] } } = member;
  const others = names.filter((name) => !file.pools.some((it) => it.name === name));
  const pools = [...file.pools, ...others.map((name) => ({ name, version: {} }))];
  return readStackStatus({ ...file, cluster: ref, pools }, cluster);
}

async function read(member: Member, open: Open): Promise<PoolStatus[]> {
  const { file, stored } = member;
  if (file?.cluster && !stored) {
    const cluster = await open(file.cluster);
    return statusesIn(cluster, file.cluster, member, await ownedPools(cluster, file));
  }
  const places = (stored ?? []).map(({ pool, ref }) => {
    if (ref) return { pool, ref };
    throw new UserError(
      `the cluster of pool ${pool} is a Pulumi secret; give Pulumi the stack's passphrase or key`,
    );
  });
  const clusters = [...groupBy(distinctPools(places), ({ ref }) => [contentHash(ref)]).values()];
  const statuses = clusters.map(async (pools) => {
    const ref = pools[0]?.ref ?? {};
    return statusesIn(
      await open(ref),
      ref,
      member,
      pools.map(({ pool }) => pool),
    );
  });
  return (await Promise.all(statuses)).flat();
}

export async function poolsOf(member: Member, timeoutMs = 20 * SECOND): Promise<PoolStatus[]> {
  const opened: Promise<Cluster>[] = [];
  const open: Open = (ref) => {
    const cluster = openCluster(ref);
    opened.push(cluster);
    return cluster;
  };
  let timer: NodeJS.Timeout | undefined;
  const late = new UserError(`its cluster did not answer within ${formatDuration(timeoutMs)}`);
  try {
    return await Promise.race([
      read(member, open),
      new Promise<never>((_, reject) => (timer = setTimeout(reject, timeoutMs, late))),
    ]);
  } finally {
    clearTimeout(timer);
    await Promise.allSettled(opened.map(async (cluster) => (await cluster).close()));
  }
}
