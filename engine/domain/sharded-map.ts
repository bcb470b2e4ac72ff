// An immutable map that is plain JSON. It is split into shards, so that an update copies only a small part.
import { z } from "zod";
import { dictionary } from "./dictionary";

export type ShardedMap<V> = Readonly<Record<string, Readonly<Record<string, V>>>>;

const SHARDS = 256;

export function shardedMapOf<V>(value: z.ZodType<V>): z.ZodType<ShardedMap<V>> {
  return z.record(z.string(), z.record(z.string(), value));
}

function shardOf(key: string): number {
  let hash = 0;
  // Keys share their beginnings, so the end tells them apart.
  for (let index = Math.max(0, key.length - 12); index < key.length; index++)
    hash = (hash * 31 + key.charCodeAt(index)) & (SHARDS - 1);
  return hash;
}

export function lookUp<V>(map: ShardedMap<V>, key: string): V | undefined {
  const shard = map[shardOf(key)];
  return shard && Object.hasOwn(shard, key) ? shard[key] : undefined;
}

export function entriesOf<V>(map: ShardedMap<V>): [string, V][] {
  return Object.values(map).flatMap((shard) => Object.entries(shard));
}

/** The keys whose values differ. Shards that the two maps share are not looked into. */
export function changedKeys<V>(before: ShardedMap<V>, after: ShardedMap<V>): string[] {
  const keys: string[] = [];
  for (let shard = 0; shard < SHARDS && before !== after; shard++) {
    if (before[shard] === after[shard]) continue;
    const [from, to] = [before[shard] ?? {}, after[shard] ?? {}];
    for (const key in from) if (from[key] !== to[key]) keys.push(key);
    for (const key in to) if (!Object.hasOwn(from, key)) keys.push(key);
  }
  return keys;
}

/** `undefined` removes a key. With no change, the same map comes back. */
export function withChanges<V>(
  map: ShardedMap<V>,
  changes: Iterable<readonly [string, V | undefined]>,
): ShardedMap<V> {
  const copies: Record<string, Record<string, V>> = {};
  let changed = false;
  for (const [key, value] of changes) {
    const index = shardOf(key);
    const shard = (copies[index] ??= Object.assign(dictionary<V>(), map[index]));
    if (value === undefined) Reflect.deleteProperty(shard, key);
    else shard[key] = value;
    changed = true;
  }
  return changed ? { ...map, ...copies } : map;
}
