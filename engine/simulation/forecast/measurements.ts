import { qualifiedName } from "../../domain/objects";
import type { Budget, Node, Pod } from "../../domain/objects";
import { hasFinished, isUpgradePod } from "../../pods/classify";
import { DRAINING } from "../../domain/marks";
import { isHealthy } from "../pods";
import type { Model } from "./seed";

export interface Passage {
  readonly startMs: number;
  endMs?: number;
}

/** Takes notes while a rollout runs against a model. Times count from its start. */
export class Measurements {
  /** By node name, or by instance id where there is no node, in the order in which they begin to leave. */
  readonly passages = new Map<string, Passage>();
  /** By workload. */
  readonly moves = new Map<string, number>();
  readonly fewestReady = new Map<string, number>();
  /** By budget: for how long it has had no room, up to the last time that it had some. */
  readonly exhaustedMs = new Map<string, number>();
  private readonly exhaustedSince = new Map<string, number>();
  podsMoved = 0;
  nodesDone = 0;
  peak = 0;
  private readonly ready = new Map<string, number>();
  private readonly startedAt: number;
  private extra = { instances: 0, since: 0, instanceMs: 0 };

  /** `size`: instances beyond it are extra. `nodeless`: instances that leave with no Node. */
  constructor(
    private readonly model: Model,
    private readonly size: number,
    private readonly nodeless: Set<string>,
  ) {
    const { state, clock } = model.world;
    this.startedAt = clock.now();
    for (const node of state.nodes.values()) this.nodeChanged(undefined, node);
    for (const pod of state.pods.values()) this.countReady(undefined, pod);
    this.cloudChanged();
    state.nodes.subscribe((before, after) => this.nodeChanged(before, after));
    state.pods.subscribe((before, after) => this.podChanged(before, after));
    state.budgets.subscribe((_, after) => after && this.budgetChanged(after));
    model.cloud.watch(() => this.cloudChanged());
  }

  get elapsedMs(): number {
    return this.model.world.clock.now() - this.startedAt;
  }

  get extraInstanceMs(): number {
    const { instances, since, instanceMs } = this.extra;
    return instanceMs + instances * (this.elapsedMs - since);
  }

  private nodeChanged(before: Node | undefined, after: Node | undefined): void {
    const name = after?.name ?? before?.name ?? "";
    const passage = this.passages.get(name);
    const draining = after !== undefined && DRAINING in after.annotations;
    if (draining && !passage) this.passages.set(name, { startMs: this.elapsedMs });
    if (draining || !passage || passage.endMs !== undefined) return;
    passage.endMs = this.elapsedMs;
    this.nodesDone++;
  }

  private podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const ready = this.countReady(before, after);
    if (before?.node === undefined || before.deletionAt !== undefined || after?.deletionAt === undefined)
      return;
    if (!this.passages.has(before.node) || hasFinished(before) || isUpgradePod(before)) return;
    const key = workloadOf(before);
    this.podsMoved++;
    this.moves.set(key, (this.moves.get(key) ?? 0) + 1);
    this.fewestReady.set(key, Math.min(this.fewestReady.get(key) ?? ready, ready));
  }

  private budgetChanged(budget: Budget): void {
    const key = qualifiedName(budget);
    const since = this.exhaustedSince.get(key);
    if (budget.disruptionsAllowed === 0) return void this.exhaustedSince.set(key, since ?? this.elapsedMs);
    if (since === undefined) return;
    this.exhaustedSince.delete(key);
    this.exhaustedMs.set(key, (this.exhaustedMs.get(key) ?? 0) + this.elapsedMs - since);
  }

  private countReady(before: Pod | undefined, after: Pod | undefined): number {
    const pod = after ?? before;
    if (!pod) return 0;
    const key = workloadOf(pod);
    const ready = (this.ready.get(key) ?? 0) + Number(isHealthy(after)) - Number(isHealthy(before));
    this.ready.set(key, ready);
    return ready;
  }

  private cloudChanged(): void {
    const groups = [...this.model.cloud.groups.values()];
    const count = groups.reduce((sum, { instances }) => sum + instances.size, 0);
    const desired = groups.reduce((sum, group) => sum + group.desired, 0);
    this.peak = Math.max(this.peak, desired);
    const instances = Math.max(0, count - this.size);
    this.extra = { instances, since: this.elapsedMs, instanceMs: this.extraInstanceMs };
    for (const id of this.nodeless) {
      if (groups.some((group) => group.instances.has(id))) continue;
      this.nodeless.delete(id);
      this.passages.set(id, { startMs: this.elapsedMs, endMs: this.elapsedMs });
    }
  }
}

/** A pod with no controller is a workload of its own. */
export function workloadOf(pod: Pod): string {
  return pod.workload ?? `Pod/${pod.namespace}/${pod.name}`;
}
