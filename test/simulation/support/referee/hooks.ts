import type { Node } from "../../../../engine/domain/objects";
import type { HookCall } from "../../../../engine/ports/environment";
import type { Call } from "../calls";
import type { Attempt } from "../hooks";
import type { Pool } from "../pool";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Operation } from "./operation";
import type { Report } from "./rules";

const MOST_AT_ONCE = 10;
/** How long a run may take to end a hook whose wait is over. */
const GRACE_MS = 5000;

/** That hooks pass when they must, and end when they must. */
export class Hooks {
  /** Machines that were launched or upgraded, and have not passed afterJoin since. */
  private readonly owing = new Set<string>();
  /** By `HOOK NODE`. */
  private readonly passedAt = new Map<string, number>();
  /** By `RUN HOOK NODE`: when the wait for a hook that has not passed must be over. */
  private readonly deadlines = new Map<string, number>();

  constructor(
    private readonly sim: Simulation,
    private readonly report: Report,
  ) {
    sim.state.nodes.subscribe((before, node) => {
      if (!before || !node || before.kubeletVersion === node.kubeletVersion) return;
      const upgraded = sim.state.podsByNode.get(node.name).some(facts.isOurs);
      const latest = sim.referee.operations.findLast((it) => it.pool === facts.poolOfNode(sim, node.name));
      if (upgraded && latest) this.launched(node.name, latest);
    });
  }

  launched(name: string, { spec }: Operation): void {
    if (spec.settings.hooks.afterJoin) this.owing.add(name);
  }

  owesAfterJoin(name: string): boolean {
    return this.owing.has(name);
  }

  /** No later run can know which of the pool's machines a rollout launched. */
  forget(pool: Pool): void {
    for (const { id } of facts.instancesOf(pool)) this.owing.delete(id);
  }

  started(attempt: Attempt): void {
    const { sim } = this;
    const { run, call, hook } = attempt;
    const count = [...sim.hooks.running].filter((it) => it.run === run && it.call.pool === call.pool).length;
    const most = this.limitOf(call.pool);
    if (count > most) this.report("hook-count", `more than ${most} hooks of ${call.pool} run at once`);
    sim.referee.troubles.hookStarted(attempt);

    const key = `${run.name} ${call.hook} ${call.node}`;
    const now = sim.clock.now();
    const known = this.deadlines.get(key) ?? 0;
    const deadline = known > now ? known : now + hook.timeoutMs;
    this.deadlines.set(key, deadline);
    const began = deadline - hook.timeoutMs;
    // An outage stops the wait's clock. A queue, a request or a setback may start the wait anew.
    const isPlain = () =>
      !run.hindered &&
      count < this.limitOf(call.pool) &&
      sim.referee.seenUpTo(sim.clock.now() - began) === began &&
      sim.referee.nodes.of(call.node).setbackAt <= began &&
      !sim.referee.troubles.wasAsked(sim.pool(call.pool), began);
    this.expectEnd(attempt, deadline - now, "its timeout", isPlain);
  }

  ended({ run, call }: Attempt, passed: boolean): void {
    if (!passed) return;
    this.passedAt.set(`${call.hook} ${call.node}`, this.sim.clock.now());
    this.deadlines.delete(`${run.name} ${call.hook} ${call.node}`);
    this.sim.referee.troubles.hookPassed(call);
    if (call.hook === "afterJoin" && this.owing.delete(call.node)) this.sim.referee.proof.review(call.node);
  }

  /** The node has been given back or terminated, so nothing waits for its hooks any more. */
  waitsEnded(name: string, hooks: readonly HookCall["hook"][]): void {
    for (const run of this.sim.runs)
      for (const hook of hooks) this.deadlines.delete(`${run.name} ${hook} ${name}`);
    for (const attempt of this.sim.hooks.running) {
      const { call, run } = attempt;
      if (call.node === name && hooks.includes(call.hook))
        this.expectEnd(attempt, 0, "its wait", () => !run.hindered);
    }
  }

  judge({ method, args }: Call, operation: Operation, report: Report): void {
    const { state } = this.sim;
    if (method === "evict" || method === "handOver")
      this.requirePass("beforeDrain", state.nodes.get(args[0].node ?? ""), operation, report);
    if (method === "startUpgrade") this.requirePass("beforeDrain", args[0], operation, report);
    if (method === "terminate" && facts.instanceOf(this.sim, args[1])?.state !== "terminating")
      this.requirePass("beforeTerminate", state.nodes.get(args[1]), operation, report);
  }

  judgeEnd({ run, pool }: Operation): void {
    for (const { call, ...attempt } of this.sim.hooks.running) {
      if (attempt.run === run && call.pool === pool.name)
        this.report("hook-outlives", `the ${call.hook} hook of ${call.node} outlives its run`);
    }
  }

  judgeCompletion({ pool, spec }: Operation): void {
    const known = this.sim.referee.groupsKnownOf(pool, spec);
    const owing = facts
      .nodesOf(this.sim, pool)
      .find(({ name }) => this.owing.has(name) && known.some(({ instances }) => instances.has(name)));
    if (owing && spec.settings.hooks.afterJoin)
      this.report("after-join", `complete, but ${owing.name} has not passed afterJoin`);
  }

  private requirePass(
    hook: HookCall["hook"],
    node: Node | undefined,
    { spec }: Operation,
    report: Report,
  ): void {
    if (!node || !spec.settings.hooks[hook]) return;
    const { nodes } = this.sim.referee;
    const { lastDrainEndedAt, lastDown, drain } = nodes.of(node.name);
    // No guarantee says that a node which is down has its hooks run.
    if (!nodes.isWorking(node) || (lastDown?.until ?? 0) > (drain?.since ?? 0)) return;
    if ((this.passedAt.get(`${hook} ${node.name}`) ?? -1) < lastDrainEndedAt)
      report("drain-hook", `${node.name} has not passed ${hook} for this drain`);
  }

  private expectEnd(attempt: Attempt, ms: number, what: string, applies: () => boolean): void {
    const { clock, hooks, referee } = this.sim;
    clock.after(ms + GRACE_MS + referee.blindMs(), () => {
      const { run, call } = attempt;
      if (hooks.running.has(attempt) && run.state === "running" && applies())
        this.report("hook-outlives", `the ${call.hook} hook of ${call.node} outlives ${what}`);
    });
  }

  private limitOf(pool: string): number {
    return this.sim.pool(pool).config.settings?.maxConcurrentHooks ?? MOST_AT_ONCE;
  }
}
