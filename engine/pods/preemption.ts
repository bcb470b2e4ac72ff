// Whether the pods that a moved pod preempts are more than their budgets, real or implied, allow.
import type { ClusterState } from "../domain/cluster-state";
import { HOSTNAME_LABEL } from "../domain/marks";
import { qualifiedName } from "../domain/objects";
import type { Node, Pod } from "../domain/objects";
import { SchedulerCache } from "../scheduling/cache";
import { PodFilters } from "../scheduling/filters";
import type { NodeInfo } from "../scheduling/node-info";
import { Preemption, isPlaceholder, mayPreempt } from "../scheduling/preemption";
import { hasFinished, impliedBudget, isJobPod } from "./classify";

export interface Preempted {
  readonly pod: Pod;
  /** The moved pod that began it. */
  readonly by: Pod;
  /** Its own replacement fits on some node. */
  readonly findsRoom: boolean;
}

/** What limits how many pods like this one may be down. */
export interface Guard {
  /** As `Finding.objects` names it: a PodDisruptionBudget, or the workload whose budget is implied. */
  readonly object: string;
  readonly allowed: number;
}

export function guardOf(pod: Pod, state: ClusterState): Guard | undefined {
  const [budget] = state.budgetsOf(pod).sort((a, b) => a.disruptionsAllowed - b.disruptionsAllowed);
  if (budget)
    return { object: `PodDisruptionBudget/${qualifiedName(budget)}`, allowed: budget.disruptionsAllowed };
  const { workload } = pod;
  if (!workload || isJobPod(pod) || isPlaceholder(pod, state)) return undefined;
  const replicas = state.workloads.get(workload)?.replicas ?? state.podsByWorkload.get(workload).length;
  return { object: workload, allowed: impliedBudget(replicas) };
}

/** Whether the pods of other nodes can be left unread. A spread that held on its own node holds in the same domains. */
function isSimplePlace(
  { placement: { spread = [], affinity, antiAffinity } }: Pod,
  node: Node,
  own?: Node,
): boolean {
  return (
    !affinity &&
    antiAffinity.every(({ topologyKey }) => topologyKey === HOSTNAME_LABEL) &&
    spread.every(({ topologyKey: key }) => node.labels[key] === own?.labels[key])
  );
}

/**
 * Places, over one pass, the replacements of the pods that may preempt, so that no two count on the same room or
 * budget. It costs nothing for a pod that can preempt none, and reads every node only where the newest have no room.
 */
export class PreemptionGuard {
  private readonly cache = new SchedulerCache();
  private readonly down = new Map<string, number>();
  private newestFirst?: Node[];
  private lowest?: number;

  constructor(
    private readonly state: ClusterState,
    /** Its eviction has been requested. */
    private readonly isEvicted: (pod: Pod) => boolean,
  ) {}

  /** The guard that the pod's replacement would break, if the pod were evicted now. With none, it takes its place. */
  take(pod: Pod): Guard | undefined {
    if (!this.mayHarm(pod)) return undefined;
    if (!this.newestFirst) {
      const usable = [...this.state.nodes.values()].filter(
        (it) => it.health === "ready" && !it.unschedulable,
      );
      this.newestFirst = usable.sort((a, b) => b.createdAt - a.createdAt);
      // Nodes are read as they are needed, but these pods keep others off more nodes than their own.
      for (const name of this.state.widelyRepellingPods.keys()) {
        const host = this.state.nodes.get(name);
        if (host) this.infoOf(host);
      }
      for (const other of this.onTheirWay()) this.place(other);
    }
    return this.place(pod);
  }

  /** A pod of the usual priority can harm only one of a negative priority that has a guard. */
  private mayHarm(pod: Pod): boolean {
    const { state } = this;
    const index = state.podsByNegativePriority;
    const guarded = (): string[] =>
      [...index.keys()].filter((key) => index.some(key, (it) => !!guardOf(it, state)));
    return mayPreempt(pod, (this.lowest ??= Math.min(0, ...guarded().map(Number))));
  }

  /** Replacements that the scheduler has yet to see, and evicted pods whose replacement has yet to be made. */
  private onTheirWay(): Pod[] {
    const { unreadyPodsByWorkload: unready, drainingNodes, podsByNode } = this.state;
    const unbound = [...unready.keys()].flatMap((key) =>
      unready.get(key).filter((it) => !it.node && !it.problem),
    );
    const isUnreplaced = (pod: Pod): boolean =>
      pod.deletionAt === undefined
        ? !pod.handover && this.isEvicted(pod)
        : !pod.workload?.startsWith("Deployment/");
    const evicted = drainingNodes.flatMap(({ name }) => podsByNode.get(name).filter(isUnreplaced));
    return [...unbound, ...evicted].filter((pod) => pod.workload !== undefined && this.mayHarm(pod));
  }

  private infoOf(node: Node): NodeInfo {
    const pods = (): Pod[] => this.state.podsByNode.get(node.name).filter((it) => !hasFinished(it));
    return this.cache.get(node.name) ?? this.cache.addNode(node, pods());
  }

  private place(pod: Pod): Guard | undefined {
    const { state, cache } = this;
    const own = state.nodes.get(pod.node ?? "");
    if (own) cache.removePod(this.infoOf(own), pod);
    const others = (this.newestFirst ?? []).filter((node) => node !== own);
    const filters = new PodFilters(pod, state, cache.topology);
    const hasRoom = (info: NodeInfo): boolean =>
      !filters.checkNode(info) && !filters.checkConflicts(info) && !filters.checkExistingAntiAffinity(info);
    const near = others.find((node) => isSimplePlace(pod, node, own) && hasRoom(this.infoOf(node)));
    if (near) return void cache.addPod(this.infoOf(near), pod);

    for (const node of state.nodes.values()) this.infoOf(node);
    const infos = others.map((node) => this.infoOf(node));
    const complete = new PodFilters(pod, state, cache.topology);
    const free = infos.find((info) => complete.passes(info));
    if (free) return void cache.addPod(free, pod);
    const chosen = new Preemption(state, cache).choose(pod, infos);
    if (!chosen) return undefined;
    const broken = this.count(chosen.victims);
    if (broken) return broken;
    for (const victim of chosen.victims) cache.removePod(chosen.info, victim);
    return void cache.addPod(chosen.info, pod);
  }

  /** Counts the victims as down, unless that breaks a guard. */
  private count(victims: readonly Pod[]): Guard | undefined {
    const down = new Map<string, number>();
    for (const victim of victims) {
      const guard = victim.ready && victim.deletionAt === undefined ? guardOf(victim, this.state) : undefined;
      if (!guard) continue;
      const count = (down.get(guard.object) ?? this.down.get(guard.object) ?? 0) + 1;
      if (count > guard.allowed) return guard;
      down.set(guard.object, count);
    }
    for (const [object, count] of down) this.down.set(object, count);
    return undefined;
  }
}
