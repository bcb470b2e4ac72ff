// Pods that come back to a node that is being drained. They are told by UID, since clocks disagree.
import type { Pod } from "../domain/objects";

const MOST_RETURNS = 3;

interface Drain {
  readonly seen: Set<string>;
  /** By workload. Pods that arrive together, as they may just after a cordon, count once. */
  readonly counts: Map<string | undefined, number>;
}

export class ReturningPods {
  private readonly drains = new Map<string, Drain>();

  /** `neighbours`: the node's pods when the eviction was sent. */
  noteEviction({ node = "", uid, workload }: Pod, neighbours: readonly Pod[]): void {
    const drain = this.drains.get(node);
    if (!drain) {
      this.drains.set(node, { seen: new Set(neighbours.map((pod) => pod.uid)), counts: new Map() });
    } else if (!drain.seen.has(uid)) {
      drain.counts.set(workload, (drain.counts.get(workload) ?? 0) + 1);
      for (const pod of neighbours) if (pod.workload === workload) drain.seen.add(pod.uid);
    }
  }

  keepsComingBack({ node = "", uid, workload }: Pod): boolean {
    const drain = this.drains.get(node);
    return !!drain && !drain.seen.has(uid) && (drain.counts.get(workload) ?? 0) >= MOST_RETURNS;
  }

  forget(node: string): void {
    this.drains.delete(node);
  }
}
