// Whether a pod's budget has room, worked out from the cache so that an eviction is rarely refused.
import { qualifiedName } from "../domain/objects";
import type { Budget, Pod } from "../domain/objects";
import { SCALED_UP } from "../domain/marks";
import type { World } from "../planner/world";
import { MINUTE } from "../domain/settings";
import type { RolloutSettings } from "../domain/settings";
import { impliedBudget, isJobPod } from "../pods/classify";
import { healthOf } from "./health";
import type { Health } from "./health";

export type Verdict =
  | { readonly kind: "go"; readonly budget?: Budget }
  | { readonly kind: "exhausted"; readonly budget: Budget; readonly retryAt?: number }
  /** The pod is not Ready, and its budget protects it all the same. */
  | { readonly kind: "unhealthy"; readonly budget: Budget }
  | { readonly kind: "overlap"; readonly budgets: readonly Budget[] }
  | {
      readonly kind: "implied";
      readonly workload: string;
      readonly health: Health;
      readonly retryAt?: number;
    };

/** A pod that is not Ready after this long counts as broken, not as starting. */
const LONGEST_START = 5 * MINUTE;

/** Hands out the room in each budget, real or implied, over one pass of the planner. */
export class Allowance {
  private readonly taken = new Map<string, number>();

  constructor(
    private readonly world: World,
    private readonly settings: RolloutSettings,
  ) {}

  health(workload: string): Health {
    return healthOf(workload, this.world, this.world.run.displaced[workload]);
  }

  /** Takes the room if there is any. */
  ask(pod: Pod): Verdict {
    // The API server lets a pod that has not started go, whatever its budgets say.
    if (pod.phase === "Pending") return { kind: "go" };
    const budgets = this.world.state.budgetsOf(pod);
    const [budget] = budgets;
    if (budgets.length > 1) return { kind: "overlap", budgets };
    const { workload } = pod;
    const raised = workload && this.world.state.workloads.get(workload)?.annotations[SCALED_UP];
    const implied = workload && pod.ready && !isJobPod(pod) && (!budget || raised);
    if (implied) {
      const health = this.health(workload);
      const starting = this.startDeadlines(health);
      const short = raised ? health.replicas - health.ready : Math.max(health.short, starting.length);
      const room = impliedBudget(health.replicas) - short - (this.taken.get(workload) ?? 0);
      if (room <= 0) return { kind: "implied", workload, health, retryAt: starting[0] };
    }
    const verdict = budget ? this.askBudget(pod, budget) : ({ kind: "go" } as const);
    if (implied && verdict.kind === "go") this.take(workload);
    return verdict;
  }

  /** A replica that is on its way up takes room, whoever took it down. Earliest first. */
  private startDeadlines({ unready }: Health): number[] {
    const patience = Math.min(LONGEST_START, this.settings.drainTimeoutMs / 2);
    const { now } = this.world;
    return unready
      .filter(({ problem }) => !problem)
      .map(({ createdAt }) => createdAt + patience)
      .filter((at) => at > now)
      .sort((a, b) => a - b);
  }

  private askBudget(pod: Pod, budget: Budget): Verdict {
    const key = qualifiedName(budget);
    const spent = this.world.memory.spent.get(key);
    const unseen =
      spent?.resourceVersion === budget.resourceVersion && spent.until > this.world.now ? spent : undefined;
    const refused = unseen?.count === Infinity;
    const met = budget.currentHealthy >= budget.desiredHealthy && budget.desiredHealthy > 0;
    if (!pod.ready && !refused && (budget.evictsUnhealthy || met)) return { kind: "go", budget };
    const room = budget.observed ? budget.disruptionsAllowed - (unseen?.count ?? 0) : 0;
    if (room > (this.taken.get(key) ?? 0)) {
      this.take(key);
      return { kind: "go", budget };
    }
    if (!pod.ready && budget.observed && !unseen) return { kind: "unhealthy", budget };
    return { kind: "exhausted", budget, retryAt: unseen?.until };
  }

  private take(key: string): void {
    this.taken.set(key, (this.taken.get(key) ?? 0) + 1);
  }
}
