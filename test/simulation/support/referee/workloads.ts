import type { Pod } from "../../../../engine/domain/objects";
import type { Pool } from "../pool";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Operation } from "./operation";
import type { Report } from "./rules";

/** How many replicas of each workload are down by our doing: for implied budgets, and for invariant 8. */
export class Workloads {
  /** By workload key. */
  readonly evictions = new Map<string, number>();
  readonly fewestReady = new Map<string, number>();
  /** By workload key: for each Ready replica that we took down and that is not back, who did. */
  private readonly debts = new Map<string, Operation[]>();
  /** By pod name: who last took it down. A StatefulSet's pod comes back under its name. */
  private readonly takers = new Map<string, Operation>();

  private readonly readyAtFirst = new Map<string, number>();
  /** By operation and workload key: the Ready replicas just before it first moved one. */
  private readonly readyBefore = new Map<Operation, Map<string, number>>();
  /** Of `POOL WORKLOAD`: the workload has had a pod in the pool, or we have moved one from there. */
  private readonly hosted = new Set<string>();
  private readonly moved = new Set<string>();

  constructor(private readonly sim: Simulation) {
    const host = ({ node, workload }: Pod) =>
      node && this.hosted.add(`${facts.poolOfNode(sim, node)?.name} ${workload}`);
    for (const pod of sim.state.pods.values()) host(pod);
    for (const { workload = "" } of sim.state.pods.values())
      this.readyAtFirst.set(workload, this.readyOf(workload));
    // A replica that its owner no longer wants is not owed.
    sim.state.workloads.subscribe((before, after) => {
      if (!before || !after || after.replicas >= before.replicas) return;
      const key = sim.state.workloads.keyOf(after);
      this.debts.get(key)?.splice(Math.max(0, this.missingOf(key)));
    });
    sim.state.pods.subscribe((before, after) => {
      const pod = after ?? before;
      const key = pod?.workload;
      if (!pod || !key || facts.belongsToNode(pod)) return;
      if (!before?.node) host(pod);
      const [wasUp, isUp] = [before, after].map((it) => it !== undefined && facts.isUp(it));
      if (isUp && !wasUp) this.settle(key, pod);
      if (wasUp && !isUp)
        this.fewestReady.set(key, Math.min(this.fewestReady.get(key) ?? Infinity, this.readyOf(key)));
    });
  }

  hasRunIn(pool: Pool, key: string): boolean {
    return this.hosted.has(`${pool.name} ${key}`);
  }

  wasMovedFrom(pool: Pool, key: string): boolean {
    return this.moved.has(`${pool.name} ${key}`);
  }

  /** A fault has struck the pod. If it was on its way back, its absence is no longer our doing. */
  excuse(pod: Pod): void {
    if (pod.workload !== undefined && !facts.isUp(pod)) this.settle(pod.workload, pod);
  }

  /** No later run can know what was taken down in this pool. */
  forget(pool: Pool): void {
    for (const [key, debts] of this.debts) {
      this.debts.set(
        key,
        debts.filter((it) => it.pool !== pool),
      );
    }
  }

  /** Whether the run must know that the pod is Ready. */
  isKnownUp(pod: Pod): boolean {
    return facts.isUp(pod) && (pod.readyAt ?? 0) < this.sim.referee.seenUpTo();
  }

  /** Its replacement runs, or fails, by our doing. */
  madeLoose({ workload }: Pod, { pool }: Operation): void {
    this.moved.add(`${pool.name} ${workload}`);
  }

  /** The eviction or deletion went through; `pod` is as it was before. One that was `replaced` is not missed. */
  removed(pod: Pod, operation: Operation, replaced: boolean): void {
    if (facts.isOurs(pod) || pod.deletionAt !== undefined) return;
    const key = pod.workload ?? `Pod/${pod.namespace}/${pod.name}`;
    this.evictions.set(key, (this.evictions.get(key) ?? 0) + 1);
    this.moved.add(`${operation.pool.name} ${key}`);
    if (!facts.isReplica(pod) || (pod.runsOnce && !pod.outlived) || !this.isKnownUp(pod)) return;
    if (replaced || facts.holdsSpareRoom(this.sim, pod)) return;
    this.debts.set(key, [...(this.debts.get(key) ?? []), operation]);
    this.takers.set(pod.name, operation);
    const before = this.readyBefore.get(operation) ?? new Map<string, number>();
    this.readyBefore.set(operation, before.has(key) ? before : before.set(key, this.readyOf(key) + 1));
    // Its machine must end before a pod with a local volume can start anywhere else.
    const tied = this.sim.state.volumesOf(pod).some(({ local }) => local);
    if (this.readyOf(key) === 0 && !tied) this.sim.referee.nodes.of(pod.node ?? "").drain?.outages.add(key);
  }

  /** Those that its own run took down in any pool, and those that a killed run of the same rollout did. */
  debtsOf(key: string, { run, pool, revision }: Operation): Operation[] {
    const debts = (this.debts.get(key) ?? []).filter(
      (it) => it.run === run || (it.run.state === "crashed" && it.pool === pool && it.revision === revision),
    );
    return debts.slice(0, Math.max(0, this.missingOf(key)));
  }

  /** Whether a replica that it took down is not back. */
  isShortBy(operation: Operation): boolean {
    return [...this.debts.keys()].some((key) => this.debtsOf(key, operation).length > 0);
  }

  isOwed(key: string): boolean {
    if (this.sim.referee.handovers.hasLoosePod(key)) return true;
    return (this.debts.get(key) ?? []).some(({ endedAt }) => endedAt === undefined);
  }

  /** The operation has ended with its run alive, so to the next run these replicas were already down. */
  ended(operation: Operation): void {
    for (const [key, debts] of this.debts) {
      const kept = debts.filter((it) => it.pool !== operation.pool || it.run === operation.run);
      if (operation.changes > 0) this.debts.set(key, kept);
    }
  }

  judgeCompletion(operation: Operation, report: Report): void {
    for (const key of this.debts.keys()) {
      const own = this.debtsOf(key, operation).filter(({ pool }) => pool === operation.pool);
      const ready = this.readyOf(key);
      const was = Math.min(...own.map((it) => this.readyBefore.get(it)?.get(key) ?? Infinity));
      // A replica that only the surge had room for is no loss.
      const unplaced = this.sim.state.podsByWorkload.get(key).filter(({ node }) => !node).length;
      const spared = ready < (this.readyAtFirst.get(key) ?? Infinity) ? 0 : unplaced;
      const short = Math.min(own.length - spared, was - ready);
      if (short > 0 && this.isAwaited(key))
        report("not-recovered", `${key} is ${short} short of what it was`);
    }
  }

  /** Some controllers never replace a pod, so a missing one of theirs is awaited only for a while. */
  isAwaited(key: string): boolean {
    const { workloads, podsByWorkload } = this.sim.state;
    return !!workloads.get(key) || podsByWorkload.get(key).some((pod) => facts.isActive(pod) && !pod.ready);
  }

  readyOf(key: string): number {
    return this.sim.state.podsByWorkload.get(key).filter(facts.isUp).length;
  }

  /** Without a replica that we added ourselves. */
  replicasOf(key: string): number {
    return this.sim.workloadOf(key)?.replicas ?? 1;
  }

  missingOf(key: string): number {
    return this.replicasOf(key) - this.readyOf(key);
  }

  /** Replicas are alike, so whichever comes up makes good one that we took down. */
  private settle(key: string, { name }: Pod): void {
    const debts = this.debts.get(key) ?? [];
    // A replacement with a new name is more likely that of a run under way than of one that gave up on it.
    const taker = this.takers.get(name);
    const index = taker ? debts.indexOf(taker) : debts.findIndex(({ endedAt }) => endedAt === undefined);
    debts.splice(Math.max(0, index), 1);
    for (const { name } of this.sim.state.nodes.values())
      this.sim.referee.nodes.of(name).drain?.outages.delete(key);
  }
}
