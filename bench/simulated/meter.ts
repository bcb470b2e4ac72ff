// Counts what a run asks of a cluster, and how large what it stores there gets.
import type { Labels } from "../../engine/domain/objects";
import type { Cluster, Lease } from "../../engine/ports/cluster";

export interface Usage {
  /** By the port's method. */
  readonly requests: Record<string, number>;
  /** By the kind of object: the most bytes of data or annotations that one ever held. */
  readonly largest: Record<string, number>;
}

/** The port's methods that make no request of their own. */
const LOCAL = new Set(["sync", "staleness", "close", "watchLease", "credentialExpiry"]);

export class Meter {
  readonly usage: Usage = { requests: {}, largest: {} };
  /** The same port, metered. */
  readonly cluster: Cluster;

  constructor(cluster: Cluster) {
    const { requests } = this.usage;
    const { nodes, records } = cluster.state;
    nodes.subscribe((_, node) => this.measure("Node annotations", node?.annotations));
    records.subscribe((_, record) => this.measure(`ConfigMap ${record?.name}`, record?.data));
    this.cluster = new Proxy(cluster, {
      get: (target, name: string) => {
        const member: unknown = Reflect.get(target, name);
        if (typeof member !== "function" || LOCAL.has(name)) return member;
        return (...args: unknown[]): unknown => {
          requests[name] = (requests[name] ?? 0) + 1;
          if (name === "writeLease") this.measure("Lease annotations", (args[0] as Lease).annotations);
          return member.apply(target, args);
        };
      },
    });
  }

  private measure(kind: string, keys: Labels | undefined): void {
    if (!keys) return;
    const { largest } = this.usage;
    const bytes = Object.entries(keys).reduce(
      (sum, [key, value]) => sum + key.length + Buffer.byteLength(value),
      0,
    );
    largest[kind] = Math.max(largest[kind] ?? 0, bytes);
  }
}
