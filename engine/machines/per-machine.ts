// Keeps a result for each machine from pass to pass, and works out again only those that may have changed.
import TinyQueue from "tinyqueue";
import { Collection } from "../domain/collection";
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
  readonly compute: (machine: M) => R | undefined;
  /** When the result may change by time alone, or `NEXT_PASS` if it rests on anything else. */
  readonly changesAt: (result: R) => number;
}

export const NEXT_PASS = -Infinity;

interface Expiry {
  readonly key: string;
  readonly at: number;
}

interface Kept<M, R> {
  readonly machines: Collection<M>;
  readonly results: Collection<R>;
  readonly recorded: Status["machines"];
  readonly podsSeen?: number;
  /** Earliest first. The entry of a replaced result stays until it is due, and then costs a needless look. */
  readonly expiries: TinyQueue<Expiry>;
}

export function whileChanging(machine: AssessedMachine): number {
  return isChanging(machine) ? NEXT_PASS : Infinity;
}

export function nameOf({ node, instance }: ObservedMachine): string {
  return node?.name ?? instance.id;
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
    const results = last?.results ?? Collection.empty<R>();
    const expiries =
      last?.expiries ?? new TinyQueue<Expiry>([], (a, b) => (a.at < b.at ? -1 : Number(a.at > b.at)));
    const keys = new Set<string>();
    for (let next = expiries.peek(); next && next.at <= snapshot.now; next = expiries.peek()) {
      keys.add(next.key);
      expiries.pop();
    }
    for (const key of last ? changedKeys(last.recorded, status.machines) : []) keys.add(key);
    for (const { key } of machines.changesSince(last?.machines)) keys.add(key);
    const nodes = pods ? pods.changes.since(last?.podsSeen) : [];
    for (const key of nodes ? [...nodes].flatMap((it) => keysNamed(it, snapshot)) : machines.keys())
      keys.add(key);
    const edits = [...keys].map((key) => {
      const machine = machines.get(key);
      const result = machine && compute(machine);
      const at = result === undefined ? Infinity : changesAt(result);
      const earlier = results.get(key);
      // An entry that was due has just been taken off the queue; a later one is still there.
      const isQueued = at > snapshot.now && earlier !== undefined && changesAt(earlier) === at;
      if (at < Infinity && !isQueued) expiries.push({ key, at });
      return [key, result] as const;
    });
    return {
      machines,
      results: results.with(edits),
      recorded: status.machines,
      podsSeen: pods?.changes.position,
      expiries,
    };
  };
  return snapshot.cluster.memo.update(name, machines.lineage, [goal, pods, ...inputs], update).results;
}
