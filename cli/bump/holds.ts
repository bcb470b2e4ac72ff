// The versions that clusters have given up.
import { clusterNameOf } from "../../drivers";
import type { Offer } from "../../drivers/catalog";
import { UserError } from "../../engine/domain/errors";
import type { StoredRecord } from "../../engine/domain/objects";
import { journalIn, poolOf } from "../../engine/domain/records/pool-record";
import {
  givenUp,
  rolloutsIn,
  rolloutsRecordName,
  type RolloutVersion,
} from "../../engine/domain/records/rollouts";
import { DamagedRecordError, orDamage } from "../../engine/domain/records/stored";
import { contentHash } from "../../engine/domain/revision";
import type { ClusterRef } from "../../engine/domain/spec";
import { isSameImage, isSameVersion, type Described } from "../../engine/domain/version-meaning";
import { compareBuilds, sameVersion } from "../../engine/domain/versions";
import type { Cluster } from "../../engine/ports/cluster";

export type OpenCluster = (ref: ClusterRef) => Promise<Pick<Cluster, "listRecords" | "close">>;

export interface Held extends Described {
  /** Completes "is held in". */
  readonly where: string;
  readonly reason?: string;
  /** What the pool ran before. */
  readonly from?: Described;
}

export interface Holds {
  readonly held: readonly Held[];
  /** What could not be read. */
  readonly unchecked: readonly string[];
}

function described({ tuple, imageName }: RolloutVersion): Described {
  return { tuple, image: imageName === undefined ? undefined : { name: imageName } };
}

function heldIn(
  pool: string,
  where: string,
  records: readonly StoredRecord[],
): (Held[] | DamagedRecordError)[] {
  const ofJournal = (): Held[] => {
    const { hold, release, previous } = journalIn(records.find((it) => poolOf(it) === pool)) ?? {};
    const held = hold && [release, previous].find((it) => it?.revision === hold.revision);
    const from = held === release ? previous : undefined;
    return held ? [{ tuple: held.tuple, image: held.image, where, reason: hold.reason, from }] : [];
  };
  const ofHistory = (): Held[] =>
    givenUp(rolloutsIn(records.find(({ name }) => name === rolloutsRecordName(pool)))).map(
      ({ to, from, cause }) => ({ ...described(to), where, reason: cause, from: from && described(from) }),
    );
  return [orDamage(ofJournal), orDamage(ofHistory)];
}

/** A hold on a new image counts against that image with any kubelet. */
export function isHeld(held: Held, { image, name }: Offer, kubelet: string): boolean {
  if (!held.tuple) return false;
  // A revision that changed only a label or a disk says nothing against its version.
  if (held.from && held.from.tuple?.image === held.tuple.image && isSameVersion(held, held.from))
    return false;
  // GKE's version is all that there is, down to its build.
  if (image === undefined) return compareBuilds(held.tuple.kubelet, kubelet) === 0;
  if (!isSameImage(held, { tuple: { ...held.tuple, image }, image: { name } })) return false;
  return !held.from || !isSameImage(held, held.from) || sameVersion(held.tuple.kubelet, kubelet);
}

/** Reads each cluster once. */
export class HoldReader {
  private readonly known = new Map<string, Promise<Holds>>();

  constructor(private readonly open: OpenCluster) {}

  async in(clusters: readonly ClusterRef[]): Promise<Holds> {
    const distinct = new Map(clusters.map((ref) => [contentHash(ref), ref]));
    const found = await Promise.all(
      [...distinct].map(([key, ref]) => {
        const holds = this.known.get(key) ?? this.read(ref);
        this.known.set(key, holds);
        return holds;
      }),
    );
    return {
      held: found.flatMap(({ held }) => held),
      unchecked: found.flatMap(({ unchecked }) => unchecked),
    };
  }

  private async read(ref: ClusterRef): Promise<Holds> {
    const name = `cluster ${clusterNameOf(ref) ?? ref.context ?? ref.kubeconfig ?? "of this pod"}`;
    const unchecked = ({ message }: Error): string => `holds were not checked in ${name}: ${message}`;
    try {
      const cluster = await this.open(ref);
      const records = await cluster.listRecords().finally(() => cluster.close());
      const pools = records.flatMap((record) => poolOf(record) ?? []);
      const found = pools.flatMap((pool) => heldIn(pool, `pool ${pool} of ${name}`, records));
      return {
        held: found.flatMap((it) => (it instanceof DamagedRecordError ? [] : it)),
        unchecked: found.filter((it) => it instanceof DamagedRecordError).map(unchecked),
      };
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return { held: [], unchecked: [unchecked(error)] };
    }
  }
}
