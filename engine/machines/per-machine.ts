// Keeps a result for each machine from pass to pass, and works out again only those that may have changed.
import TinyQueue from "tinyqueue";
import { Collection } from "../domain/collection";
import type { Change, Edit } from "../domain/collection";
import type { PlanInput } from "../domain/goal";
import type { Pod } from "../domain/objects";
import { changedKeys } from "../domain/sharded-map";
import type { ObservedMachine, Snapshot } from "../domain/snapshot";
import type { Status } from "../domain/status";
import type { Index } from "../domain/table";
import { isChanging } from "./machine";
import type { AssessedMachine } from "./machine";

/** Apart from the goal, the machine and its entry in the status, `inputs` and `pods` must cover all that `compute` reads. */
export interface PerMachine<M, R> {
  readonly name: string;
  /** A change of one of these concerns every machine. */
  readonly inputs: readonly unknown[];
  /** By node: the pods that it reads. */
  readonly pods?: Index<Pod>;
  /** `earlier`: the last result for this very machine. If that comes back, nothing made from it is worked out again. */
  readonly compute: (machine: M, earlier: R | undefined) => R | undefined;
  /** When the result may change by time alone, or `NEXT_PASS` if it rests on anything else. */
  readonly changesAt: (result: R) => number;
}

export const NEXT_PASS = -Infinity;

interface Expiry {
  readonly key: string;
  readonly at: number;
}

interface Entry<M, R> {
  readonly machine: M;
  readonly result: R | undefined;
  readonly at: number;
}

interface Kept<M, R> {
  readonly machines: Collection<M>;
  readonly results: Collection<R>;
  /** Both of those by key, since a look-up in a collection compares many strings. */
  readonly entries: Map<string, Entry<M, R>>;
  /** The keys whose results hold for one pass only. */
  readonly unsettled: Set<string>;
  readonly recorded: Status["machines"];
  readonly podsSeen?: number;
  /** Earliest first. The entry of a replaced result stays until it is due, and then costs a needless look. */
  readonly expiries: TinyQueue<Expiry>;
}

export function whileChanging(machine: AssessedMachine): number {
  return isChanging(machine) ? NEXT_PASS : Infinity;
}

/** The earlier object, if each of its fields is the same. */
export function unlessChanged<T extends object>(earlier: T | undefined, next: T): T {
  if (!earlier || earlier === next) return next;
  for (const field in next) if (earlier[field] !== next[field]) return next;
  for (const field in earlier) if (!(field in next)) return next;
  return earlier;
}

export function nameOf({ node, instance }: ObservedMachine): string {
  return node?.name ?? instance.id;
}

/** A machine takes another name when it gets or loses its Node, so both count. */
export function namesIn(changes: readonly Change<ObservedMachine>[]): Set<string> {
  return new Set(changes.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()).map(nameOf));
}

/** A machine that is being terminated can share its name with the one that takes its place. */
export function keysNamed(name: string, { machines }: Snapshot): string[] {
  return machines.groupBy(nameOf).get(name)?.keys() ?? [];
}

export function perMachine<M extends ObservedMachine, R>(
  machines: Collection<M>,
  { name, inputs, pods, compute, changesAt }: PerMachine<M, R>,
  { snapshot, status, goal }: PlanInput,
): Collection<R> {
  const update = (last: Kept<M, R> | undefined): Kept<M, R> => {
    const entries = last?.entries ?? new Map<string, Entry<M, R>>();
    const expiries = last?.expiries ?? new TinyQueue<Expiry>([], (a, b) => a.at - b.at);
    const keys = last?.unsettled ?? new Set<string>();
    for (let next = expiries.peek(); next && next.at <= snapshot.now; next = expiries.peek()) {
      keys.add(next.key);
      expiries.pop();
    }
    for (const key of last ? changedKeys(last.recorded, status.machines) : []) keys.add(key);
    const replaced = new Map(machines.changesSince(last?.machines).map(({ key, after }) => [key, after]));
    for (const key of replaced.keys()) keys.add(key);
    const nodes = pods ? pods.changes.since(last?.podsSeen) : [];
    for (const key of nodes ? [...nodes].flatMap((it) => keysNamed(it, snapshot)) : machines.keys())
      keys.add(key);
    const edits: Edit<R>[] = [];
    for (const key of keys) {
      const earlier = entries.get(key);
      const machine = replaced.has(key) ? replaced.get(key) : earlier?.machine;
      const result = machine && compute(machine, machine === earlier?.machine ? earlier.result : undefined);
      const at = result === undefined ? Infinity : changesAt(result);
      if (at > snapshot.now) keys.delete(key);
      // An earlier expiry that is not due yet is still on the queue.
      if (at > snapshot.now && at < Infinity && at !== earlier?.at) expiries.push({ key, at });
      if (machine) entries.set(key, { machine, result, at });
      else entries.delete(key);
      if (result !== earlier?.result) edits.push([key, result]);
    }
    return {
      machines,
      results: (last?.results ?? Collection.empty<R>()).with(edits),
      entries,
      recorded: status.machines,
      podsSeen: pods?.changes.position,
      unsettled: keys,
      expiries,
    };
  };
  return snapshot.cluster.memo.update(name, machines.lineage, [goal, pods, ...inputs], update).results;
}
