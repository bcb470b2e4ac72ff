import type { Pod } from "../../../../engine/domain/objects";
import { TABLE_NAMES } from "../../../../engine/simulation/copy";
import type { EvictionAnswer } from "../../../../engine/ports/cluster";
import type { Summary } from "../../../../engine/domain/progress";
import { isChange } from "../calls";
import type { Call } from "../calls";
import type { Pool } from "../pool";
import type { Result, Run } from "../run";
import type { Simulation } from "../simulation";
import { Canary } from "./canary";
import { Capacity } from "./capacity";
import * as facts from "./facts";
import type { Report } from "./facts";
import { Marks } from "./marks";
import { Workloads } from "./workloads";

/** A run that changes nothing for this long must say what it waits for. */
const SILENCE_MS = 120_000;

/**
 * Judges the nine invariants from the world and the calls alone. What we do is judged against the world at
 * the instant that it takes effect. Faults are not our doing, so each excuses just the harm that it causes.
 */
export class Referee {
  readonly violations: string[] = [];
  readonly capacity: Capacity;
  private readonly canary: Canary;
  readonly workloads: Workloads;
  readonly marks: Marks;
  /** A whole group is being removed, so the pool has no floor. */
  retiring = false;
  private readonly holders = new Map<string, { run: Run; since: number }>();
  private readonly lastSign = new Map<Run, number>();
  private readonly ousted = new Set<Run>();

  readonly report: Report = (invariant, what) => {
    const text = `invariant ${invariant}: ${what}`;
    if (this.violations.includes(text)) return;
    this.violations.push(text);
    this.sim.transcript.add(`!!! ${text}`);
  };

  constructor(private readonly sim: Simulation) {
    this.capacity = new Capacity(sim, this.report);
    this.canary = new Canary(sim);
    this.workloads = new Workloads(sim);
    this.marks = new Marks(sim, this.report);
  }

  /** For how long a change can have happened without the engine being able to know. */
  blindMs(): number {
    const { faults, cloud, timings, scenario } = this.sim;
    const lag = Math.max(...TABLE_NAMES.map((table) => faults.lagOf(table)));
    return lag + cloud.staleMs + (scenario.pollMs ?? 0) + 4 * timings.callMs;
  }

  excusePod(pod: Pod): void {
    this.workloads.excuse(pod);
  }

  excuseNode(name: string): void {
    const pool = facts.poolOfNode(this.sim, name);
    if (pool) this.capacity.lost(pool);
    for (const pod of this.sim.state.podsByNode.get(name)) this.excusePod(pod);
    // Until the cluster notices, pods are still sent there.
    this.sim.state.pods.subscribe((before, pod) => {
      if (pod?.node === name && before?.node !== name) this.excusePod(pod);
    });
  }

  resized(groupId: string, by: number): void {
    const pool = facts.poolOfGroup(this.sim, groupId);
    if (pool) this.capacity.resized(pool, by);
  }

  calledAfterEnd(run: Run, call: Call): void {
    if (isChange(call)) this.report(6, `${run.name} calls ${call.method} after it has returned`);
  }

  /** Lets a call take effect. What is wrong with it counts only if it does. */
  async witness(run: Run, call: Call, serve: () => Promise<unknown>): Promise<unknown> {
    const { state, transcript } = this.sim;
    const charges: Parameters<Report>[] = [];
    const charge: Report = (...what) => void charges.push(what);
    if (isChange(call)) {
      this.lastSign.set(run, call.at);
      this.judgeTenure(run, call, charge);
      for (const rules of [this.capacity, this.canary, this.workloads, this.marks]) rules.judge(call, charge);
    }
    const pod =
      call.method === "evict" || call.method === "deletePod" ? state.pods.get(call.args[0].uid) : undefined;
    const serving = serve();
    const patched = call.method === "patchNode" ? state.nodes.get(call.args[0].name) : undefined;
    const answer = await serving.catch((error: Error) => {
      transcript.did(call, error.message);
      throw error;
    });
    const refusal = call.method === "evict" ? (answer as EvictionAnswer).kind : "accepted";
    transcript.did(call, refusal === "accepted" ? undefined : refusal);
    if (refusal !== "accepted") return answer;
    for (const what of charges) this.report(...what);
    if (pod) this.workloads.removed(pod);
    if (call.method === "patchNode" && patched) this.marks.patched(run, call.args[0], patched);
    if (call.method === "writeLease") this.leaseWritten(run, call);
    return answer;
  }

  /** Invariants 5 and 8, once a rollout has ended. */
  judgeEnd(pool: Pool, run: Run, { summary, crashed }: Result<Summary>): void {
    if (crashed) return;
    if (!summary) {
      const wasFree = !run.hindered && !run.stopReason && !this.ousted.has(run);
      if (wasFree && run.calls.some(isChange)) this.marks.judgeLeftovers(pool, run);
      return;
    }
    const untouched = summary.outcome === "held" && !run.calls.some(isChange);
    if (!untouched) this.marks.judgeLeftovers(pool);
    if (summary.outcome !== "complete") {
      if (!summary.reason) this.report(8, `the outcome is ${summary.outcome}, and no reason is given`);
      return;
    }
    this.judgeCompletion(pool, run);
    this.capacity.rest(pool);
  }

  private judgeCompletion(pool: Pool, run: Run): void {
    const { sim } = this;
    const template = `${pool.name}/${pool.revision}`;
    const disturbed = this.capacity.isDisturbed(pool);
    // Where somebody else owns the size, a run with nothing to do does not wait for their launches.
    const bystander = (pool.config.adopted ?? pool.config.range) && !run.calls.some(isChange);
    for (const { id, template: launched } of facts.liveInstancesOf(pool)) {
      const node = sim.state.nodes.get(id);
      if (node && !facts.runsTemplate(sim, node, template)) this.report(8, `complete, but ${id} is outdated`);
      if (!node && !disturbed && !(bystander && launched === template))
        this.report(8, `complete, but ${id} has not joined`);
    }
    const stray = pool.groups.find((group) => group.template.id !== template);
    if (stray) this.report(8, `complete, but ${stray.id} launches ${stray.template.id}`);
    if (!disturbed) this.capacity.judgeSize(pool, Boolean(bystander));
    this.workloads.judgeCompletion(this.report);
  }

  private leaseWritten(run: Run, { args: [lease], at }: Call & { method: "writeLease" }): void {
    const before = this.holders.get(lease.name)?.run;
    if (before && before !== run) this.ousted.add(before);
    if (!lease.holder) return void this.holders.delete(lease.name);
    if (before !== run) {
      this.holders.set(lease.name, { run, since: this.sim.clock.now() });
      this.lastSign.set(run, at);
    }
    const progress = Object.values(lease.annotations).find((text) => text.includes('"waits"'));
    if (!this.isPoolLease(lease.name)) return;
    if (progress && !progress.includes('"waits":[]')) this.lastSign.set(run, at);
    if (at - (this.lastSign.get(run) ?? at) > SILENCE_MS && !run.hindered) {
      this.report(9, `${run.name} waits, and does not say for what`);
    }
  }

  private isPoolLease(name: string): boolean {
    return this.sim.pools.some((pool) => name.endsWith(pool.name));
  }

  private judgeTenure(run: Run, call: Call, report: Report): void {
    const held = [...this.holders].filter(([name]) => this.isPoolLease(name));
    if (held.some(([, holder]) => holder.run === run)) return;
    // A Lease does not fence a call that is already on its way.
    if (this.ousted.has(run) && held.some(([, { since }]) => since >= call.at)) return;
    report(6, `${run.name} calls ${call.method} without the Lease`);
  }
}
