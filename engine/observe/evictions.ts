// Our own evictions and handovers, for as long as the caches may not show them.
import { ChangeLog } from "../domain/change-log";
import { qualifiedName } from "../domain/objects";
import type { Budget, Pod } from "../domain/objects";
import { SECOND } from "../domain/settings";
import type { EvictionCount, Evictions, UnansweredHandover } from "../domain/snapshot";
import { ReturningPods } from "./returning-pods";

/** A budget's status follows an eviction within moments. If it has not by now, we ask again. */
const BUDGET_LAG = 10 * SECOND;
/** A quota's usage follows a pod's end within this time. */
const QUOTA_LAG = 10 * SECOND;

export class EvictionLog implements Evictions {
  readonly changes = new ChangeLog();
  readonly returns = new ReturningPods();
  readonly unansweredHandovers = new Map<string, UnansweredHandover>();
  private readonly handoverRefusals = new Map<string, string>();
  private readonly quotaFreed = new Map<string, number>();
  /** By node and pod UID. Most pods that are asked about are on nodes that have had no eviction. */
  private readonly states = new Map<string | undefined, Map<string, "sent" | "accepted">>();
  private readonly counts = new Map<string, EvictionCount>();
  private readonly spent = new Map<string, { resourceVersion: string; count: number; until: number }>();

  stateOf({ node, uid }: Pod): "sent" | "accepted" | undefined {
    return this.states.get(node)?.get(uid);
  }

  of(key: string): EvictionCount | undefined {
    return this.counts.get(key);
  }

  unseen(budget: Budget, now: number): { count: number; until: number } | undefined {
    const spent = this.spent.get(qualifiedName(budget));
    return spent?.resourceVersion === budget.resourceVersion && now < spent.until ? spent : undefined;
  }

  keepsComingBack(pod: Pod): boolean {
    return this.returns.keepsComingBack(pod);
  }

  handoverRefusalOf({ uid }: Pod): string | undefined {
    return this.handoverRefusals.get(uid);
  }

  quotaFreedAt(namespace: string): number | undefined {
    return this.quotaFreed.get(namespace);
  }

  handoverSent(pod: Pod, write: UnansweredHandover): void {
    this.unansweredHandovers.set(pod.uid, write);
    this.count(pod.workload, 0);
  }

  handoverAnswered(pod: Pod, refusal?: string): void {
    this.unansweredHandovers.delete(pod.uid);
    if (refusal !== undefined) this.handoverRefusals.set(pod.uid, refusal);
    this.count(pod.workload, 0);
  }

  sent(pod: Pod, now: number): void {
    if (!this.stateOf(pod)) this.setState(pod, "sent");
    this.count(pod.workload, 0, now);
  }

  /** The eviction did not happen. */
  withdrawn(pod: Pod): void {
    if (this.stateOf(pod) !== "sent") return;
    this.states.get(pod.node)?.delete(pod.uid);
    this.count(pod.workload, 0);
  }

  /** `moved`: it was still there, so this eviction counts. */
  accepted(pod: Pod, budget: Budget | undefined, moved: boolean, now: number): void {
    this.setState(pod, "accepted");
    this.count(pod.workload, Number(moved), now);
    this.count(budget && qualifiedName(budget), Number(moved), now);
    if (budget && moved && pod.ready) this.spend(budget, 1, now);
    this.unansweredHandovers.delete(pod.uid);
    // A ReplicaSet that is refused doubles its delay each time, so it may take as long again as the pod did.
    const freedAt = now + 2 * (pod.gracePeriodSeconds * SECOND + QUOTA_LAG);
    if (pod.handover) this.quotaFreed.set(pod.namespace, freedAt);
  }

  refusedBy(budget: Budget, now: number): void {
    this.spend(budget, Infinity, now);
  }

  private setState({ node, uid }: Pod, state: "sent" | "accepted"): void {
    this.states.set(node, (this.states.get(node) ?? new Map<string, typeof state>()).set(uid, state));
  }

  private spend(budget: Budget, count: number, now: number): void {
    const total = count + (this.unseen(budget, now)?.count ?? 0);
    this.spent.set(qualifiedName(budget), {
      resourceVersion: budget.resourceVersion,
      count: total,
      until: now + BUDGET_LAG,
    });
  }

  private count(key: string | undefined, more: number, at?: number): void {
    if (key === undefined) return;
    const known = this.counts.get(key);
    this.changes.note(key);
    this.counts.set(key, { count: (known?.count ?? 0) + more, at: at ?? known?.at ?? 0 });
  }
}
