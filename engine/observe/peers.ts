// What the pools that one process drives in one cluster know of each other.
import type { Status } from "../domain/status";
import type { Environment } from "../ports/environment";
import { EvictionLog } from "./evictions";

export class Peers {
  evictions = new EvictionLog();
  /** By run. Its last status stays, since the next run must not add to what it left short. */
  private readonly statuses = new Map<string, Status>();
  private readonly listeners = new Set<() => void>();

  private static readonly byId = new Map<string, Peers>();
  private static readonly byCache = new WeakMap<object, Peers>();

  static of({ clusterId, cluster: { state } }: Environment): Peers {
    const peers =
      (clusterId === undefined ? Peers.byCache.get(state) : Peers.byId.get(clusterId)) ?? new Peers();
    if (clusterId === undefined) Peers.byCache.set(state, peers);
    else Peers.byId.set(clusterId, peers);
    return peers;
  }

  /** For the length of a run. Returns a function that ends it. */
  join(onChange: () => void): () => void {
    this.listeners.add(onChange);
    return () => {
      this.listeners.delete(onChange);
      if (this.listeners.size === 0) this.evictions = new EvictionLog();
    };
  }

  /** Wakes every run, after a change that no cache shows. */
  notify(): void {
    for (const listener of this.listeners) listener();
  }

  publish(run: string, status: Status): void {
    this.statuses.set(run, status);
  }

  othersThan(run: string): Status[] {
    return [...this.statuses].flatMap(([name, status]) => (name === run ? [] : status));
  }
}
