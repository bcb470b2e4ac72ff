import type { Call } from "../calls";
import type { Pool } from "../pool";
import type { Run } from "../run";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Report } from "./rules";

/** A run that changes nothing for this long must say what it waits for. */
const SILENCE_MS = 120_000;

interface Tenure {
  readonly run: Run;
  readonly since: number;
  /** When it last changed something, or said what it waits for. */
  signAt: number;
}

/** Invariants 6 and 9: who holds each pool's Lease, and what they publish on it. */
export class Leases {
  private readonly tenures = new Map<Pool, Tenure>();
  private readonly ousted = new Set<Run>();

  constructor(
    private readonly sim: Simulation,
    private readonly report: Report,
  ) {}

  wasOusted(run: Run): boolean {
    return this.ousted.has(run);
  }

  written(run: Run, { args: [lease], at }: Call & { method: "writeLease" }): void {
    const { sim } = this;
    const pool = sim.pools.find(({ name }) => lease.name.endsWith(`-${name}`));
    if (!pool) return;
    let tenure = this.tenures.get(pool);
    if (tenure && tenure.run !== run) this.ousted.add(tenure.run);
    if (!lease.holder) return void this.tenures.delete(pool);
    if (tenure?.run !== run) {
      this.tenures.set(pool, (tenure = { run, since: sim.clock.now(), signAt: at }));
      for (const it of sim.referee.operations) if (it.run === run && it.pool === pool) it.leasedAt = at;
    }
    const progress = Object.values(lease.annotations).find((text) => text.includes('"waits"'));
    if (progress && !progress.includes('"waits":[]')) tenure.signAt = at;
    if (at - tenure.signAt > SILENCE_MS && !run.hindered)
      this.report("silent-wait", `${run.name} waits on ${pool.name}, and does not say for what`);
  }

  judge(run: Run, call: Call, report: Report): void {
    // A rollout taints the nodes of later pools, and scales workloads, under its own pool's Lease.
    const steers = call.method === "patchNode" && call.args[1].unschedulable === undefined;
    const pool = steers ? undefined : facts.poolOfCall(this.sim, call);
    const tenures = [...this.tenures].flatMap(([each, tenure]) => (!pool || each === pool ? tenure : []));
    const own = tenures.filter((it) => it.run === run);
    for (const tenure of own) tenure.signAt = call.at;
    // A Lease does not fence a call that is already on its way.
    const overtaken = this.ousted.has(run) && tenures.some(({ since }) => since >= call.at);
    if (own.length === 0 && !overtaken) report("lease", `${run.name} calls ${call.method} without the Lease`);
  }
}
