import type { Node } from "../../../../engine/domain/objects";
import type { Call } from "../calls";
import type { Pool } from "../pool";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Report } from "./facts";

/** The least and the most that the pool's size has been meant to be since it was last at rest. */
interface Account {
  least: number;
  most: number;
  surge: number;
  resizedAt?: number;
  declaredAt?: number;
  /** When nodes were lost to faults. */
  readonly losses: number[];
  readonly proven: Set<string>;
  readonly terminatedByUs: Set<string>;
}

/** Invariants 1 and 4: the ceiling, the floor and the canary. */
export class Capacity {
  readonly peaks = new Map<string, number>();
  private readonly wasProven = new Set<string>();
  private readonly accounts = new Map<Pool, Account>();

  constructor(
    private readonly sim: Simulation,
    private readonly report: Report,
  ) {
    for (const pool of sim.pools) this.rest(pool);
    sim.cloud.watch(() => sim.pools.forEach((pool) => this.checkCeiling(pool)));
    sim.state.nodes.subscribe((_, node) => node && this.noteProof(node.name));
    sim.state.pods.subscribe((_, pod) => pod?.node && facts.belongsToNode(pod) && this.noteProof(pod.node));
  }

  rest(pool: Pool): void {
    const size = pool.groups.reduce((sum, { desired }) => sum + desired, 0);
    const most = Math.max(size, facts.liveInstancesOf(pool).length);
    const { proven = new Set<string>(), losses = [] } = this.accounts.get(pool) ?? {};
    this.accounts.set(pool, { least: size, most, surge: 0, losses, proven, terminatedByUs: new Set() });
    for (const node of facts.nodesOf(this.sim, pool)) this.noteProof(node.name);
  }

  declared(pool: Pool): void {
    const account = this.account(pool);
    const { adopted, range, size } = pool.config;
    account.declaredAt = this.sim.clock.now();
    if (!adopted) {
      account.least = Math.min(account.least, range?.max ?? size);
      account.most = Math.max(account.most, range?.min ?? size);
    }
    this.resized(pool, 0);
  }

  resized(pool: Pool, by: number): void {
    const account = this.account(pool);
    const { strategy, maxSurge } = pool.spec().settings;
    if (by !== 0) account.resizedAt = this.sim.clock.now();
    if (by > 0) account.most += by;
    else account.least += by;
    const surge = facts.share(strategy === "blue-green" ? "100%" : maxSurge, account.most, Math.ceil);
    account.surge = Math.max(account.surge, surge);
  }

  lost(pool: Pool): void {
    this.account(pool).losses.push(this.sim.clock.now());
  }

  /** Whether a fault struck too recently for the engine to have seen it. */
  isDisturbed(pool: Pool): boolean {
    const { losses, resizedAt = 0 } = this.account(pool);
    return Math.max(resizedAt, ...losses) >= this.sim.clock.now() - this.sim.referee.blindMs() - 1000;
  }

  /** At the end of a complete rollout: no surge is left, and nothing is missing. */
  judgeSize(pool: Pool, launchesPending: boolean): void {
    const { adopted, range, size } = pool.config;
    const { least, most } = adopted || range ? this.account(pool) : { least: size, most: size };
    const desired = pool.groups.reduce((sum, group) => sum + group.desired, 0);
    for (const count of launchesPending ? [desired] : [desired, facts.liveInstancesOf(pool).length]) {
      if (count < least || count > most)
        this.report(8, `complete at a size of ${count}, not ${least} to ${most}`);
    }
  }

  judge({ method, args }: Call, report: Report): void {
    if (method === "grow") this.judgeGrowth(args[0], args[1], report);
    if (method === "terminate") {
      const pool = facts.poolOfGroup(this.sim, args[0]);
      if (pool) this.account(pool).terminatedByUs.add(args[1]);
      if (this.sim.cloud.groupOf(args[1])?.instances.get(args[1])?.state === "terminating") return;
      this.judgeWithdrawal(this.sim.state.nodes.get(args[1]), report);
    }
    if (method === "patchNode" && args[1].unschedulable) this.judgeWithdrawal(args[0], report);
  }

  private account(pool: Pool): Account {
    return this.accounts.get(pool) as Account;
  }

  private checkCeiling(pool: Pool): void {
    const { most, surge } = this.account(pool);
    const count = facts.liveInstancesOf(pool).length;
    this.peaks.set(pool.name, Math.max(this.peaks.get(pool.name) ?? 0, count));
    if (count > most + surge) this.report(1, `${pool.name} has ${count} instances, over ${most} + ${surge}`);
  }

  // A machine that is shutting down still counts against a quota, so we must not launch past it.
  private judgeGrowth(groupId: string, desired: number, report: Report): void {
    const pool = facts.poolOfGroup(this.sim, groupId);
    if (!pool || desired <= this.sim.cloud.view(groupId).desired) return;
    const { most, surge, terminatedByUs } = this.account(pool);
    const wanted = pool.groups.reduce(
      (sum, group) => sum + (group.id === groupId ? desired : group.desired),
      0,
    );
    const leaving = facts
      .instancesOf(pool)
      .filter((it) => it.state === "terminating" && terminatedByUs.has(it.id));
    if (wanted > most && wanted + leaving.length > most + surge) {
      report(
        1,
        `${pool.name} grows to ${wanted} with ${leaving.length} still terminating, over ${most} + ${surge}`,
      );
    }
  }

  private judgeWithdrawal(node: Node | undefined, report: Report): void {
    const { sim } = this;
    const pool = node && facts.poolOfNode(sim, node.name);
    if (!node || !pool || !facts.isServing(node) || sim.referee.retiring) return;
    const { least, most, losses, proven, declaredAt = 0 } = this.account(pool);
    const { strategy, maxSurge, maxUnavailable, onNoCapacity } = pool.spec().settings;
    const mayDip =
      strategy === "in-place" ||
      onNoCapacity === "drain-first" ||
      (strategy === "surge" && facts.share(maxSurge, least, Math.ceil) === 0);
    const dip = Math.max(facts.share(maxUnavailable, most, Math.floor), mayDip ? 1 : 0);
    const unseen = losses.filter((at) => at >= sim.clock.now() - sim.referee.blindMs()).length;
    const others = facts.nodesOf(sim, pool).filter(({ name }) => name !== node.name);
    const left = others.filter(facts.isServing).length;
    const template = sim.cloud.groupOf(node.name)?.template.id ?? "";
    // A new node that never proved itself was never capacity.
    if (!this.wasProven.has(node.uid)) return;
    // Nor was one that joined after the call was made, or before news of it could arrive.
    if (node.createdAt >= sim.clock.now() - sim.timings.callMs - sim.faults.lagOf("nodes")) return;
    if (left + unseen < least - dip) {
      report(1, `taking ${node.name} leaves ${left} Ready, schedulable nodes, under ${least} - ${dip}`);
    }
    if (facts.runsTemplate(sim, node, template) || proven.has(template)) return;
    // The config has changed since the call was made.
    if (declaredAt >= sim.clock.now() - sim.timings.callMs) return;
    // Where outdated machines fill the surge, extra ones must go before a new one can come.
    const fullAt = strategy === "blue-green" ? least : least + facts.share(maxSurge, least, Math.ceil) - 1;
    if (
      this.account(pool).surge > 0 &&
      strategy !== "in-place" &&
      left >= least &&
      facts.liveInstancesOf(pool).length > fullAt
    )
      return;
    const outdated = others.filter((it) => !facts.runsTemplate(sim, it, template));
    const drained = outdated.filter((it) => it.health === "ready" && sim.referee.marks.isCordonedByUs(it));
    // Those that leave because the pool shrinks are no trial of the revision.
    const surplus = Math.max(0, facts.liveInstancesOf(pool).length - pool.config.size);
    if (!mayDip || drained.length > surplus)
      report(4, `${node.name} is taken before a node has proven ${template}`);
  }

  private noteProof(name: string): void {
    // A new node's DaemonSet pods appear a moment after it.
    this.sim.clock.after(0, () => {
      const { sim } = this;
      const node = sim.state.nodes.get(name);
      const pool = facts.poolOfNode(sim, name);
      if (!node || !pool || node.health !== "ready") return;
      const starting = node.taints.some(({ key }) => sim.cloud.startupTaints.some((it) => it.key === key));
      const agents = sim.state.podsByNode.get(name).filter(facts.belongsToNode);
      if (starting || !agents.every((pod) => pod.ready || sim.neverStarts(pod))) return;
      this.wasProven.add(node.uid);
      for (const id of sim.cloud.templates.keys()) {
        if (facts.runsTemplate(sim, node, id)) this.account(pool).proven.add(id);
      }
    });
  }
}
