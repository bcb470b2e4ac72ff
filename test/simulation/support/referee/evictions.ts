import type { Node, Pod } from "../../../../engine/domain/objects";
import type { Call } from "../calls";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Operation } from "./operation";
import { hasHome } from "./room";
import type { Report } from "./rules";

/** Invariant 2: which pods and nodes may be disturbed, and how. */
export class Evictions {
  /** By UID: when somebody last changed a pod's marks. */
  private readonly markedAt = new Map<string, number>();
  /** By workload key. */
  private readonly scaledAt = new Map<string, number>();

  constructor(private readonly sim: Simulation) {
    const { state, clock } = sim;
    state.pods.subscribe((before, pod) => {
      if (before && pod && before.annotations !== pod.annotations) this.markedAt.set(pod.uid, clock.now());
    });
    state.workloads.subscribe((before, after) => {
      if (before && after && after.replicas < before.replicas)
        this.scaledAt.set(state.workloads.keyOf(after), clock.now());
    });
  }

  judge(call: Call, operation: Operation, report: Report): void {
    const { method, args } = call;
    const node = this.sim.referee.nodes.takenBy(call);
    if (node) this.judgeDrain(node, operation, report);
    if (method !== "evict" && method !== "deletePod" && method !== "handOver") return;
    const pod = this.sim.state.pods.get(args[0].uid);
    if (!pod || !facts.isActive(pod) || facts.isOurs(pod)) return;
    const passesBudget =
      operation.spec.settings.unhealthyPods === "delete" && !this.sim.referee.workloads.isKnownUp(pod);
    if (method === "deletePod" && !passesBudget) report("eviction", `${pod.name} is deleted, not evicted`);
    if (facts.belongsToNode(pod)) return report("eviction", `${pod.name} belongs to its node and is evicted`);
    const fate = method === "handOver" ? "made loose on" : "evicted from";
    this.judgeCordon(pod, fate, report);
    this.judgeProtection(pod, fate, operation, report);
    if (method === "handOver" || this.sim.referee.handovers.isReplaced(pod)) return;
    this.judgeImpliedBudget(pod, operation, report);
    this.judgeRoom(pod, operation, report);
  }

  /** Such a node goes only where the pool has too many. */
  private judgeDrain(node: Node, { pool, purpose }: Operation, report: Report): void {
    const { capacity, retiring } = this.sim.referee;
    if (!facts.isDoNotDisrupt(node) || purpose === "retire" || retiring || capacity.account(pool).reshaped)
      return;
    const instance = facts.instanceOf(this.sim, node.name);
    if (instance && !capacity.isNewcomer(pool, instance.launchedAt))
      report("protected-node", `${node.name} is annotated do-not-disrupt, and is drained`);
  }

  private judgeCordon({ name, node = "" }: Pod, fate: string, report: Report): void {
    const { state, referee } = this.sim;
    const cordoned = state.nodes.get(node)?.unschedulable ?? true;
    if (!cordoned && referee.nodes.of(node).uncordonedAt < referee.seenUpTo())
      report("eviction", `${name} is ${fate} a node with no cordon`);
  }

  private judgeProtection(pod: Pod, fate: string, operation: Operation, report: Report): void {
    const { referee } = this.sim;
    const why = this.protectionOf(pod, operation);
    if (why && !referee.nodes.isDead(pod.node ?? "", operation))
      report("protected-pod", `${pod.name} ${why}, and is ${fate} ${pod.node}, which is not Dead`);
  }

  private protectionOf(pod: Pod, { spec: { settings } }: Operation): string | undefined {
    const { state, clock, referee } = this.sim;
    const seenUpTo = referee.seenUpTo();
    const mark = facts.protectionOf(pod, clock.now());
    if (mark && (this.markedAt.get(pod.uid) ?? 0) < seenUpTo) return `is marked ${mark}`;
    // In place, the pod gets its disk back.
    const guardsDisks = settings.localVolumes === "block" && settings.strategy !== "in-place";
    if (guardsDisks && state.volumesOf(pod).some(({ local }) => local) && pod.createdAt < seenUpTo)
      return "has a local volume";
    if (pod.annotations[facts.SAFE_TO_EVICT] === "true") return undefined;
    if (!pod.workload && settings.unmanagedPods === "block") return "has no controller";
    const consented = pod.annotations[`${facts.SAFE_TO_EVICT}-local-volumes`]?.split(/\s*,\s*/) ?? [];
    if (settings.emptyDir === "block" && pod.emptyDirs.some((it) => !consented.includes(it)))
      return "has an emptyDir";
    const drainedFor = clock.now() - (referee.nodes.of(pod.node ?? "").drain?.since ?? 0);
    const early =
      drainedFor + (clock.now() - seenUpTo) < Math.min(settings.jobWaitMs, settings.drainTimeoutMs);
    const working = pod.phase === "Running" && (pod.startedAt ?? 0) < seenUpTo;
    const isMachine = pod.workload?.startsWith("VirtualMachineInstance.");
    const runsOnce = facts.isJob(pod) || (pod.runsOnce && !isMachine);
    return runsOnce && working && early ? "is a Job within jobWait" : undefined;
  }

  private judgeImpliedBudget(pod: Pod, operation: Operation, report: Report): void {
    const { state, referee } = this.sim;
    const { workloads } = referee;
    if (
      !facts.isReplica(pod) ||
      (pod.runsOnce && !pod.outlived) ||
      !workloads.isKnownUp(pod) ||
      state.budgetsOf(pod).length > 0
    )
      return;
    const key = pod.workload;
    if ((this.scaledAt.get(key) ?? 0) >= referee.seenUpTo()) return;
    const allowed = Math.max(1, Math.floor(workloads.replicasOf(key) / 4));
    const down = Math.min(workloads.debtsOf(key, operation).length, workloads.missingOf(key)) + 1;
    if (down > allowed)
      report(
        "implied-budget",
        `evicting ${pod.name} takes ${down} replicas of ${key} down, over the implied ${allowed}`,
      );
  }

  /** Pools that are being removed are no place for each other's pods. */
  private judgeRoom(pod: Pod, { purpose, pool }: Operation, report: Report): void {
    const { sim } = this;
    const { removedPools, forgotten, workloads, capacity } = sim.referee;
    if (purpose !== "retire" || !removedPools.has(pool) || !workloads.isKnownUp(pod)) return;
    const staying = sim.pools.filter((it) => it !== pool && (!removedPools.has(it) || forgotten.has(it)));
    // The room may have been there when the removal began.
    if (staying.some((it) => capacity.account(it).lost.length > 0)) return;
    const nodes = staying.flatMap((it) => facts.nodesOf(sim, it));
    if (!hasHome(sim, pod, nodes))
      report("removal-without-room", `${pod.name} is evicted, and fits on no node that stays`);
  }
}
