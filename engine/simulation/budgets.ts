import type { Budget, Pod } from "../domain/objects";
import type { EvictionAnswer } from "../ports/cluster";
import { isActive, isHealthy, kindOf } from "./pods";
import type { WorldParts } from "./world-parts";

interface Tally {
  pods: number;
  healthy: number;
  loose: number;
  readonly workloads: Set<string>;
}

const UNSCALABLE = new Set(["Job", "DaemonSet"]);

function scaled(amount: number | string, total: number): number {
  if (typeof amount === "number") return amount;
  return amount.endsWith("%") ? Math.ceil((Number.parseFloat(amount) * total) / 100) : Number(amount);
}

/** Keeps each budget's status current, and answers evictions as the API server does. */
export class Budgets {
  private readonly tallies = new Map<string, Tally>();
  private batching = false;
  /** Hears of each eviction that a budget refuses, as an operator's webhook would. */
  onRefusal?: (pod: Pod, budget: Budget) => void;

  constructor(private readonly world: WorldParts) {
    const { state } = world;
    state.pods.subscribe((before, after) => this.podChanged(before, after));
    state.workloads.subscribe((_, after) => {
      const [pod] = after ? state.podsByWorkload.get(state.workloads.keyOf(after)) : [];
      for (const key of pod ? state.budgetKeysOf(pod) : []) this.publish(key);
    });
    state.budgets.subscribe((before, after) => {
      if (!after) return;
      const key = state.budgets.keyOf(after);
      if (before?.selector !== after.selector) this.recount(key);
      if (before?.minAvailable !== after.minAvailable || before?.maxUnavailable !== after.maxUnavailable) {
        world.soon(() => this.publish(key));
      }
    });
  }

  /** Writes each status once, after all the changes. */
  inOneStep(changes: () => void): void {
    this.batching = true;
    changes();
    this.batching = false;
    for (const key of this.tallies.keys()) this.publish(key);
  }

  /** What an eviction of this pod would be told now. */
  answer(pod: Pod): EvictionAnswer {
    if (!isActive(pod) || pod.phase === "Pending") return { kind: "accepted" };
    const [budget, another] = this.world.state.budgetsOf(pod);
    if (!budget) return { kind: "accepted" };
    if (another) {
      const message =
        "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
      return { kind: "refused", message };
    }
    const met = budget.desiredHealthy > 0 && budget.currentHealthy >= budget.desiredHealthy;
    const free = !pod.ready && (budget.evictsUnhealthy || met);
    if (free || budget.disruptionsAllowed > 0) return { kind: "accepted" };
    this.onRefusal?.(pod, budget);
    return { kind: "budget-exhausted" };
  }

  private podChanged(before: Pod | undefined, after: Pod | undefined): void {
    const { state } = this.world;
    if (before && after && isHealthy(before) === isHealthy(after) && before.labels === after.labels) return;
    const from = before ? state.budgetKeysOf(before) : [];
    const to = after ? state.budgetKeysOf(after) : [];
    if (before) for (const key of from) this.count(key, before, -1);
    if (after) for (const key of to) this.count(key, after, 1);
    for (const key of from) this.publish(key);
    if (to !== from) for (const key of to) this.publish(key);
  }

  private count(key: string, pod: Pod, sign: 1 | -1): void {
    const tally = this.tallies.get(key);
    if (!tally) return;
    tally.pods += sign;
    if (pod.handover) tally.loose += sign;
    if (isHealthy(pod)) tally.healthy += sign;
    if (pod.workload !== undefined) tally.workloads.add(pod.workload);
  }

  // Visits every pod, so budgets are best added before them.
  private recount(key: string): void {
    const { state } = this.world;
    this.tallies.set(key, { pods: 0, healthy: 0, loose: 0, workloads: new Set() });
    for (const pod of state.pods.values()) if (state.budgetKeysOf(pod).includes(key)) this.count(key, pod, 1);
  }

  private publish(key: string): void {
    if (this.batching) return;
    const { budgets } = this.world.state;
    const budget = budgets.get(key);
    const tally = this.tallies.get(key);
    if (!budget || !tally) return;
    const expectedPods = this.expectedPods(budget, tally);
    const desiredHealthy =
      budget.maxUnavailable === undefined
        ? scaled(budget.minAvailable ?? 0, expectedPods)
        : Math.max(0, expectedPods - scaled(budget.maxUnavailable, expectedPods));
    const unchanged =
      budget.observed &&
      budget.expectedPods === expectedPods &&
      budget.desiredHealthy === desiredHealthy &&
      budget.currentHealthy === tally.healthy;
    const disruptionsAllowed = expectedPods > 0 ? Math.max(0, tally.healthy - desiredHealthy) : 0;
    if (unchanged && budget.disruptionsAllowed === disruptionsAllowed) return;
    budgets.set({
      ...budget,
      resourceVersion: this.world.nextId(),
      observed: true,
      expectedPods,
      desiredHealthy,
      currentHealthy: tally.healthy,
      disruptionsAllowed,
    });
  }

  private expectedPods(budget: Budget, tally: Tally): number {
    if (typeof budget.minAvailable === "number") return tally.pods;
    // It finds a workload's scale only through a pod that has a controller.
    if (tally.loose > 0 && tally.loose === tally.pods) return 0;
    let total = 0;
    for (const workload of tally.workloads) {
      // The disruption controller cannot find their scale, and then allows nothing.
      if (UNSCALABLE.has(kindOf(workload))) return 0;
      total += this.world.controllers.scaleOf(workload);
    }
    return total;
  }
}
