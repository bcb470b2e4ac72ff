// The one drain: move the pods of a cordoned node that may go now, and say what the others wait for.
import type { Decision } from "../domain/decisions";
import type { PlanInput } from "../domain/goal";
import { CORDON } from "../domain/marks";
import { matchesNode, repellingTaint, tolerates } from "../domain/matching";
import { qualifiedName } from "../domain/objects";
import type { Budget, Node, Pod } from "../domain/objects";
import { MINUTE, SECOND } from "../domain/settings";
import type { Snapshot } from "../domain/snapshot";
import type { Wait } from "../domain/waits";
import { DisruptionBudgets } from "./budgets";
import type { Verdict } from "./budgets";
import { classify, staysOnNode } from "./classify";
import type { Treatment } from "./classify";
import type { Handovers } from "./handover";
import { allowsNothing, hasOperator } from "./operators";
import { PreemptionGuard } from "./preemption";
import { isRaised, raiseSingleReplica } from "./single-replica";
import { isLoose } from "./workloads";
import type { ClusterState } from "../domain/cluster-state";

/** After a node is Ready again, its kubelet has reported its pods within this time. */
const READINESS_LAG = MINUTE;
/** After a grace period, a kubelet has unmounted the pod's volumes and deleted it within this time. */
const EXIT_LAG = 2 * MINUTE;
/** A budget that could have room is given this long to get some, before an eviction is requested all the same. */
const PROBE_AFTER = 30 * SECOND;

export interface Drain {
  readonly node: Node;
  /** When it was cordoned. */
  readonly since: number;
  /** Its pods are lost already, so nothing protects them. */
  readonly dead: boolean;
  readonly inPlace: boolean;
}

function isLeaving(pod: Pod, { evictions }: Snapshot): boolean {
  return pod.deletionAt !== undefined || evictions.stateOf(pod) === "accepted";
}

/** Its containers have stopped, its grace period is over, and only a finalizer keeps the object. */
export function isOnlyFinalizing(
  { deletionAt = Infinity, finalizers, containersRunning }: Pod,
  now: number,
): boolean {
  return deletionAt <= now && finalizers.length > 0 && !containersRunning;
}

/** Its grace period is long over, and its kubelet has not got rid of it. */
export function isStuckTerminating(pod: Pod, now: number): boolean {
  return (pod.deletionAt ?? Infinity) + EXIT_LAG <= now && !isOnlyFinalizing(pod, now);
}

/** Whether there is nothing more to learn from waiting for a pod that is on its way out. */
function isWrittenOff(pod: Pod, { node, dead }: Pick<Drain, "node" | "dead">, now: number): boolean {
  if (dead) return node.health === "unreachable" || (pod.deletionAt ?? Infinity) <= now;
  return isOnlyFinalizing(pod, now);
}

/** No pod is left that an eviction would get rid of, or whose exit is worth waiting for. */
export function isEmptied(drain: Pick<Drain, "node" | "dead">, snapshot: Snapshot): boolean {
  const { cluster, evictions, now } = snapshot;
  return cluster.podsByNode
    .get(drain.node.name)
    .every(
      (pod) =>
        staysOnNode(pod, cluster) ||
        (isLeaving(pod, snapshot) ? isWrittenOff(pod, drain, now) : evictions.keepsComingBack(pod)),
    );
}

/** Pods that no eviction got rid of, and that go when the node's machine does. */
export function podsEndingWith(node: Node | undefined, cluster: ClusterState): Pod[] {
  return cluster.podsByNode
    .get(node?.name ?? "")
    .filter((pod) => pod.deletionAt === undefined && !staysOnNode(pod, cluster));
}

/** A pod that is not Ready takes no room in a budget, so it must not be so only because its node was. */
function readinessWait(pod: Pod, node: Node, { snapshot: { now }, status }: PlanInput): Wait | undefined {
  const until = node.healthSince + READINESS_LAG;
  const mayLag = node.health === "ready" && !pod.ready && (pod.startedAt ?? Infinity) < node.healthSince;
  // A node that keeps blipping must not keep a broken pod for ever.
  const waitedMs = status.timers.readiness?.[pod.uid]?.spentMs ?? 0;
  return mayLag && now < until && waitedMs < READINESS_LAG
    ? { for: "readiness", node: node.name, pod, until }
    : undefined;
}

/** Plans the drains of one pass, which share the room in each budget. */
export class Drainer {
  private readonly budgets: DisruptionBudgets;
  private readonly preemption: PreemptionGuard;
  /** The backend of a fail-closed webhook that this pass evicts. */
  private evictedBackend?: string;
  private readonly left = new Map<string, number>();

  constructor(
    private readonly input: PlanInput,
    /** Workloads whose recovery is waited for. */
    private readonly awaited: ReadonlyMap<string, unknown>,
    /** A node's replacement comes before its drain, so its pods can wait for a place to go. */
    private readonly surges: boolean,
    private readonly handovers: Handovers,
  ) {
    const { cluster, evictions } = input.snapshot;
    this.budgets = new DisruptionBudgets(input);
    this.preemption = new PreemptionGuard(cluster, (pod) => evictions.stateOf(pod) !== undefined);
  }

  drain(drain: Drain): Decision[] {
    const { snapshot, spec } = this.input;
    const { cluster, evictions, now } = snapshot;
    const node = drain.node.name;
    const rules = { settings: spec.settings, inPlace: drain.inPlace };
    const decisions: Decision[] = [];
    const present = new Map<Pod, Treatment>();
    for (const pod of cluster.podsByNode.get(node)) {
      const treatment = classify(pod, cluster, rules, now);
      if (treatment.kind === "stay") continue;
      if (isLeaving(pod, snapshot)) {
        const overdue = (pod.deletionAt ?? Infinity) <= now;
        const until = overdue ? undefined : pod.deletionAt;
        if (!isWrittenOff(pod, drain, now)) decisions.push({ for: "exit", node, pod, overdue, until });
      } else if (treatment.kind === "block" && !drain.dead) {
        return [{ for: "consent", node, pod, loss: treatment.loss, setting: treatment.setting }];
      } else if (!evictions.keepsComingBack(pod)) {
        present.set(pod, treatment);
      }
    }
    for (const [pod, treatment] of present) {
      const hold =
        (drain.dead ? undefined : this.protectionOf(pod, treatment, drain)) ??
        readinessWait(pod, drain.node, this.input);
      if (isLoose(pod, snapshot))
        decisions.push(...(this.handovers.carryOn(pod, !hold && !drain.dead) ?? this.evict(pod, node)));
      else decisions.push(...(hold ? [hold] : this.move(pod, present, drain)));
      if (hold?.for === "job") decisions.push(...this.probeJob(pod));
    }
    return decisions;
  }

  /** For an emptied node: a warning for each pod that ends with it, and a wait for each that may not. */
  leaveBehind({ name: node }: Node): Decision[] {
    const { snapshot } = this.input;
    return snapshot.cluster.podsByNode.get(node).flatMap((pod): Decision | Decision[] => {
      if (staysOnNode(pod, snapshot.cluster)) return [];
      if (isOnlyFinalizing(pod, snapshot.now)) {
        const message = `pod ${qualifiedName(pod)} has stopped, and is left to its finalizer ${pod.finalizers.join(", ")}`;
        return { kind: "warn", message };
      }
      if (isLeaving(pod, snapshot)) return [];
      const toleratesCordon = tolerates(pod.placement.tolerations, CORDON);
      if (!toleratesCordon || this.budgets.ask(pod).kind !== "go")
        return { for: "returning", node, pod, toleratesCordon };
      const message = `a pod of ${pod.workload} tolerates the cordon and keeps coming back, so it ends with ${node}`;
      return { kind: "warn", message };
    });
  }

  /** The first step of a pod that nothing protects. */
  private move(pod: Pod, present: ReadonlyMap<Pod, unknown>, drain: Drain): Decision[] {
    const node = drain.node.name;
    const wait = this.webhookWait(pod, present, node) ?? this.destinationWait(pod, node);
    if (wait) return [wait];
    const objection = (): Wait | undefined => this.preemptionWait(pod, node);
    const handover = drain.dead ? undefined : this.handovers.begin(pod, drain.since, objection);
    if (handover) return handover;
    const raise = raiseSingleReplica(pod, this.input);
    return raise ? [raise] : this.evict(pod, node);
  }

  private protectionOf(
    pod: Pod,
    treatment: Treatment,
    { node: { name: node }, since }: Drain,
  ): Wait | undefined {
    if (treatment.kind === "protected")
      return { for: "protected", node, pod, mark: treatment.mark, until: treatment.until };
    if (treatment.kind === "unmanaged-job") return { for: "unmanaged-job", node, pod };
    const { jobWaitMs, drainTimeoutMs } = this.input.spec.settings;
    const until = since + Math.min(jobWaitMs, drainTimeoutMs);
    return treatment.kind === "job" && this.input.snapshot.now < until
      ? { for: "job", node, pod, until }
      : undefined;
  }

  /**
   * While a fail-closed webhook has no backend, no pod can be created. So its one pod goes last on its node,
   * and nothing else goes until it is back.
   */
  private webhookWait(pod: Pod, present: ReadonlyMap<Pod, unknown>, node: string): Wait | undefined {
    const backends = this.input.status.run.webhookBackends;
    if (backends.length === 0 || !pod.ready) return undefined;
    const isBackend = ({ workload = "" }: Pod): boolean => backends.includes(workload);
    let workload = backends.find((it) => it !== pod.workload && this.budgets.health(it).short > 0);
    // Two that were away together could each keep the other from coming back.
    if (isBackend(pod)) workload ??= this.evictedBackend;
    if (isBackend(pod) && ![...present.keys()].every(isBackend)) workload ??= pod.workload;
    return workload === undefined ? undefined : { for: "webhook", node, pod, workload };
  }

  private destinationWait(pod: Pod, node: string): Wait | undefined {
    if (pod.claims.length === 0 || !this.surges || !pod.ready) return undefined;
    const { cluster } = this.input.snapshot;
    const bound = cluster.volumesOf(pod).filter(({ nodeTerms, local }) => nodeTerms && !local);
    if (!bound[0]) return undefined;
    const suits = (other: Node | undefined): boolean =>
      other?.health === "ready" &&
      !other.unschedulable &&
      !repellingTaint(pod.placement.tolerations, other.taints) &&
      bound.every(({ nodeTerms }) => matchesNode(nodeTerms, other));
    const search = (): string => [...cluster.nodes.values()].find(suits)?.name ?? "";
    const found = cluster.memo.get("destination", pod, [], search, (name) => suits(cluster.nodes.get(name)));
    return found ? undefined : { for: "destination", node, pod, volume: bound[0].name };
  }

  private evict(pod: Pod, node: string): Decision[] {
    const { spec } = this.input;
    const verdict = this.budgets.ask(pod);
    if (verdict.kind === "unhealthy" && spec.settings.unhealthyPods === "delete")
      return [{ kind: "delete-pod", pod }];
    const objection = verdict.kind === "go" && pod.ready ? this.preemptionWait(pod, node) : undefined;
    if (objection) return [objection];
    if (verdict.kind === "go")
      return [
        this.request(pod, verdict.budget),
        { for: "eviction", node, pod, refusal: this.refusalOf(pod) },
      ];
    const wait = this.budgetWait(verdict, pod, node);
    if (verdict.kind !== "exhausted" || wait.for !== "budget" || wait.recovering) return [wait];
    // Some operators move a pod only once a webhook has seen its eviction requested.
    const probeAt =
      wait.allowsNothing && !pod.handover ? 0 : this.waitingSince(pod, wait.progress) + PROBE_AFTER;
    const { now } = this.input.snapshot;
    const probe = now < probeAt ? [] : this.probe(pod, verdict.budget);
    const until = wait.until ?? (now < probeAt ? probeAt : now + PROBE_AFTER);
    return [...probe, { ...wait, until, refusal: this.refusalOf(pod) }];
  }

  /** The scheduler honours budgets only where it can, so the eviction is the last chance to keep them. */
  private preemptionWait(pod: Pod, node: string): Wait | undefined {
    const isToBeReplaced =
      pod.workload !== undefined && !pod.handover && !this.input.snapshot.evictions.stateOf(pod);
    const guard = isToBeReplaced ? this.preemption.take(pod)?.object : undefined;
    return guard ? { for: "preemption", node, pod, guard } : undefined;
  }

  /** A virtual machine looks like a run-once pod. Where the budget rules an eviction out, it is safe to ask at once. */
  private probeJob(pod: Pod): Decision[] {
    const [budget, another] = hasOperator(pod) && pod.ready ? this.input.snapshot.cluster.budgetsOf(pod) : [];
    return budget && !another && allowsNothing(budget) ? this.probe(pod, budget) : [];
  }

  private probe(pod: Pod, budget: Budget): Decision[] {
    const mayAsk = this.budgets.takeProbe(pod, budget) && !this.preemptionWait(pod, pod.node ?? "");
    return mayAsk ? [this.request(pod, budget)] : [];
  }

  private request(pod: Pod, budget: Budget | undefined): Decision {
    if (this.input.status.run.webhookBackends.includes(pod.workload ?? ""))
      this.evictedBackend = pod.workload;
    return { kind: "evict", pod, budget };
  }

  private refusalOf({ uid }: Pod): string | undefined {
    const { failingCalls } = this.input.snapshot;
    return failingCalls.size > 0 ? failingCalls.get(`evict ${uid}`) : undefined;
  }

  /** How many pods of its workload are on cordoned nodes. */
  private leftToMove({ workload = "" }: Pod): number {
    const { nodes, podsByWorkload } = this.input.snapshot.cluster;
    const count =
      this.left.get(workload) ??
      podsByWorkload.get(workload).filter(({ node = "" }) => nodes.get(node)?.unschedulable).length;
    this.left.set(workload, count);
    return count;
  }

  /** Since when the pod has waited for a budget under which nothing was evicted. */
  private waitingSince({ uid }: Pod, progress: number): number {
    const timer = this.input.status.timers.budget?.[uid];
    return (timer?.progress === progress ? timer.since : undefined) ?? this.input.snapshot.now;
  }

  private budgetWait(verdict: Exclude<Verdict, { kind: "go" }>, pod: Pod, node: string): Wait {
    if (verdict.kind === "overlap") return { for: "one-budget", node, pod, budgets: verdict.budgets };
    const budget = verdict.kind === "implied" ? verdict.workload : qualifiedName(verdict.budget);
    const evicted = this.input.snapshot.evictions.of(budget)?.count ?? 0;
    // An operator's own moves are no evictions, and are progress all the same.
    const isOperated =
      verdict.kind === "exhausted" && (hasOperator(pod) || verdict.budget.owner !== undefined);
    const progress = isOperated ? evicted - this.leftToMove(pod) : evicted;
    const recovering = this.awaited.has(pod.workload ?? "");
    if (verdict.kind === "unhealthy")
      return { for: "unhealthy-app", node, pod, budget, progress, recovering: false };
    const until = verdict.retryAt;
    if (verdict.kind === "implied") {
      const { ready, replicas } = verdict.health;
      const raised = isRaised(budget, this.input.snapshot.cluster);
      return {
        for: "implied-budget",
        node,
        pod,
        budget,
        progress,
        recovering,
        ready,
        replicas,
        raised,
        until,
      };
    }
    const { currentHealthy: healthy, desiredHealthy: needed } = verdict.budget;
    return {
      for: "budget",
      node,
      pod,
      budget,
      progress,
      recovering,
      healthy,
      needed,
      until,
      allowsNothing: allowsNothing(verdict.budget),
      ...(verdict.lent && { lent: true }),
    };
  }
}
