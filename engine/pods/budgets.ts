// Whether a pod's disruption budget has room, worked out from the cache so that an eviction is rarely refused.
import type { PlanInput } from "../domain/goal";
import { qualifiedName } from "../domain/objects";
import type { Budget, Pod } from "../domain/objects";
import { lookUp } from "../domain/sharded-map";
import { impliedBudget, isReplica, onlyHoldsRoom } from "./classify";
import { isRaised } from "./single-replica";
import { shortByPeers, startTimeoutOf, workloadHealth } from "./workloads";
import type { WorkloadHealth } from "./workloads";

export type Verdict =
  | { readonly kind: "go"; readonly budget?: Budget }
  | { readonly kind: "exhausted"; readonly budget: Budget; readonly retryAt?: number; readonly lent: boolean }
  /** The pod is not Ready, and its budget protects it all the same. */
  | { readonly kind: "unhealthy"; readonly budget: Budget }
  | { readonly kind: "overlap"; readonly budgets: readonly Budget[] }
  | {
      readonly kind: "implied";
      readonly workload: string;
      readonly health: WorkloadHealth;
      readonly retryAt?: number;
    };

/** Hands out the room in each budget, real or implied, over one pass of the planner. */
export class DisruptionBudgets {
  private readonly taken = new Map<string, number>();
  private readonly probed = new Set<string>();
  private lent?: Map<string, number>;

  constructor(private readonly input: PlanInput) {}

  health(workload: string): WorkloadHealth {
    return workloadHealth(workload, this.input, lookUp(this.input.status.workloads, workload));
  }

  /** Takes the room if there is any. */
  ask(pod: Pod): Verdict {
    // The API server lets a pod that has not started go, whatever its budgets say.
    if (pod.phase === "Pending") return { kind: "go" };
    const { cluster, evictions } = this.input.snapshot;
    const budgets = cluster.budgetsOf(pod);
    const [budget] = budgets;
    if (budgets.length > 1) return { kind: "overlap", budgets };
    const { workload } = pod;
    const raised = !!workload && isRaised(workload, cluster);
    const implied =
      workload &&
      pod.ready &&
      !pod.handover &&
      isReplica(pod) &&
      !onlyHoldsRoom(pod, cluster) &&
      (!budget || raised);
    // A pod whose eviction got no answer is counted as gone already, so asking again takes no more room.
    const takesRoom = implied && !evictions.stateOf(pod);
    const refusal = takesRoom && this.askImplied(workload, raised);
    if (refusal) return refusal;
    const verdict = budget ? this.askBudget(pod, budget) : ({ kind: "go" } as const);
    if (takesRoom && verdict.kind === "go") this.take(workload);
    return verdict;
  }

  /**
   * Whether to request an eviction that the budget is expected to refuse: for one of its pods at a time, and
   * not just after a refusal. The budget may be gone by then, so the implied one must have room.
   */
  takeProbe(pod: Pod, budget: Budget): boolean {
    const { evictions, now } = this.input.snapshot;
    const key = qualifiedName(budget);
    if (this.probed.has(key) || this.taken.has(key) || evictions.unseen(budget, now)) return false;
    if (this.lentTo(pod, key) > 0) return false;
    const { workload } = pod;
    if (workload && !pod.handover && isReplica(pod) && !evictions.stateOf(pod)) {
      if (this.askImplied(workload, false)) return false;
      this.take(workload);
    }
    this.probed.add(key);
    return true;
  }

  private askImplied(workload: string, raised: boolean): Verdict | undefined {
    const health = this.health(workload);
    const starting = this.startDeadlines(health);
    const missing = raised
      ? health.replicas - health.ready
      : Math.max(health.short, starting.length, shortByPeers(workload, this.input));
    const room = impliedBudget(health.replicas) - missing - (this.taken.get(workload) ?? 0);
    return room > 0 ? undefined : { kind: "implied", workload, health, retryAt: starting[0] };
  }

  /** A replica that is on its way up takes room, whoever took it down. Earliest first. */
  private startDeadlines({ unready }: WorkloadHealth): number[] {
    const timeout = startTimeoutOf(this.input.spec.settings);
    return unready
      .filter(({ problem }) => !problem)
      .map(({ createdAt }) => createdAt + timeout)
      .filter((at) => at > this.input.snapshot.now)
      .sort((a, b) => a - b);
  }

  private askBudget(pod: Pod, budget: Budget): Verdict {
    const { evictions, now } = this.input.snapshot;
    const key = qualifiedName(budget);
    const unseen = evictions.unseen(budget, now);
    const refused = unseen?.count === Infinity;
    const met = budget.currentHealthy >= budget.desiredHealthy && budget.desiredHealthy > 0;
    if (!pod.ready && !refused && (budget.evictsUnhealthy || met)) return { kind: "go", budget };
    const room = budget.observed ? budget.disruptionsAllowed - (unseen?.count ?? 0) : 0;
    if (room - this.lentTo(pod, key) > (this.taken.get(key) ?? 0)) {
      this.take(key);
      return { kind: "go", budget };
    }
    if (!pod.ready && budget.observed && !unseen) return { kind: "unhealthy", budget };
    return { kind: "exhausted", budget, retryAt: unseen?.until, lent: this.lentTo(pod, key) > 0 };
  }

  /** A budget counts both a loose pod and its replacement. That room is for the loose pod alone. */
  private lentTo({ handover }: Pod, key: string): number {
    const { cluster, evictions } = this.input.snapshot;
    if (!this.lent) {
      this.lent = new Map();
      const { loosePodsByPool: index } = cluster;
      const loose = [...index.keys()].flatMap((pool) => index.get(pool));
      for (const pod of loose.filter((it) => it.ready && evictions.stateOf(it) !== "accepted"))
        for (const it of cluster.budgetKeysOf(pod)) this.lent.set(it, (this.lent.get(it) ?? 0) + 1);
    }
    return handover ? 0 : (this.lent.get(key) ?? 0);
  }

  private take(key: string): void {
    this.taken.set(key, (this.taken.get(key) ?? 0) + 1);
  }
}
