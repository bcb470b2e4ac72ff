import type { RolloutCheck } from "../../../../engine/domain/settings";
import type { Call } from "../calls";
import type { Read } from "../checks";
import type { Pool } from "../pool";
import { revisionOfNode } from "../pool";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Operation } from "./operation";
import type { Report } from "./rules";

/** `open`: only a baseline would tell. */
type Verdict = "pass" | "fail" | "unknown" | "open";

function verdictOf({ check: { min = -Infinity, max = Infinity }, answer, cancelled }: Read): Verdict {
  if (cancelled || typeof answer === "string" || answer instanceof Error || answer.kind === "unknown")
    return "unknown";
  if (answer.kind === "verdict") return answer.passed ? "pass" : "fail";
  if (answer.kind !== "values") return "open";
  const values = answer.values.map(({ value }) => value);
  if (values.some((value) => value < min || value > max)) return "fail";
  return values.length === 0 || values.some(Number.isNaN) ? "unknown" : "pass";
}

function hasStandIns({ call }: Read): boolean {
  return call.newNodes.some((name) => call.oldNodes.includes(name));
}

/** Checks: no drain for a revision without a pass, and no end without passes after the moves. */
export class Checks {
  /** By operation: the working nodes that it took for their revision, and when it last moved a pod off one. */
  private readonly upgrades = new Map<Operation, { nodes: Set<string>; movedAt?: number }>();

  /** Readings of a query on nodes that serve nothing, or on stand-ins. Those may have no data. */
  private readonly excusable = new WeakMap<Read, "no-data" | "infinity-too">();

  constructor(
    private readonly sim: Simulation,
    private readonly report: Report,
  ) {}

  started(read: Read): void {
    const { run, check, call } = read;
    const isBeside = (it: Read) =>
      it.run === run && it.check.name === check.name && it.call.pool === call.pool && !it.endedAt;
    if (this.sim.checks.reads.some(isBeside))
      this.report("check-overlaps", `${check.name} is read twice at once`);
    const { state, referee } = this.sim;
    const serves = (name: string) => {
      const node = state.nodes.get(name);
      return node && !node.unschedulable && referee.nodes.isWorking(node);
    };
    const runsPods = (name: string) =>
      state.podsByNode.get(name).some((pod) => facts.isReplica(pod) && facts.isUp(pod));
    if (check.needs?.includes("newNodes")) {
      if (call.newNodes.length === 0 && call.oldNodes.length > 0)
        this.report("check-without-nodes", `${check.name} is read with no newNodes`);
      if (hasStandIns(read) || !call.newNodes.some(runsPods)) this.excusable.set(read, "no-data");
    }
    if (check.needs?.includes("oldNodes") && !call.oldNodes.some(serves))
      this.excusable.set(read, "infinity-too");
  }

  /** Any bad reading may end a run. Only a whole streak of failures speaks against the revision. */
  ended(read: Read): void {
    const { run, check, call } = read;
    if (read.cancelled || verdictOf(read) === "pass") return;
    const pool = this.sim.pool(call.pool);
    const known = this.readsOf({ run, pool }, check)
      .map(verdictOf)
      .filter((it) => it !== "unknown");
    const streak = known.length - 1 - known.lastIndexOf("pass");
    const isOfRevision = call.newNodes.length > 0 && !hasStandIns(read);
    const blames = streak >= check.failures && isOfRevision ? call.revision : undefined;
    this.sim.referee.troubles.note(`${check.name} does not pass`, pool, blames);
  }

  judge(call: Call, operation: Operation, report: Report): void {
    const { sim } = this;
    const { nodes, canary } = sim.referee;
    const { spec, pool, revision } = operation;
    if (!spec.settings.checks || canary.lastCompleted(pool) === revision) return;
    const upgrade = this.upgrades.get(operation) ?? { nodes: new Set<string>() };
    this.upgrades.set(operation, upgrade);
    if (
      call.method === "evict" &&
      upgrade.nodes.has(call.args[0].node ?? "") &&
      facts.isReplica(call.args[0])
    )
      upgrade.movedAt = call.at;
    const node = nodes.takenBy(call);
    if (!node || call.method !== "patchNode" || !nodes.isWorking(node) || revisionOfNode(node) === revision)
      return;
    if (!call.args[1].annotations?.[facts.DRAINING]?.includes('"reason":"outdated"')) return;
    if (facts.targetOf(sim, operation).revision !== revision) return;
    upgrade.nodes.add(node.name);
    for (const check of spec.settings.checks) {
      const answered = this.readsOf(operation, check);
      const seen = answered.findLastIndex(({ endedAt = 0 }) => endedAt < sim.referee.seenUpTo());
      if (!answered.slice(Math.max(0, seen)).some((it) => ["pass", "open"].includes(this.standingOf(it))))
        report("unchecked-drain", `${node.name} is drained, and ${check.name} does not pass`);
    }
  }

  judgeEnd(operation: Operation, outcome: string | undefined): void {
    const { run, pool, spec } = operation;
    const isLeft = (it: Read) =>
      it.run === run && it.call.pool === pool.name && !it.endedAt && it.answer !== "deaf";
    if (operation.purpose !== "retire" && this.sim.checks.reads.some(isLeft))
      this.report("check-overlaps", `a reading of ${pool.name} outlives ${run.name}`);
    const { movedAt } = this.upgrades.get(operation) ?? {};
    if (movedAt === undefined || (outcome !== "complete" && outcome !== "partial")) return;
    for (const check of spec.settings.checks ?? []) {
      const verdicts = this.readsOf(operation, check).map((it) => ({
        at: it.at,
        verdict: this.standingOf(it),
      }));
      if (verdicts.some(({ verdict }) => verdict === "open")) continue;
      // A reading that came in the last moment cannot have been heard.
      const heard = verdicts.filter(
        ({ at, verdict }) => verdict === "pass" || at < this.sim.referee.seenUpTo() - check.timeoutMs,
      );
      const since = Math.max(movedAt, heard.findLast(({ verdict }) => verdict === "fail")?.at ?? 0);
      if (heard.filter(({ at, verdict }) => at > since && verdict === "pass").length < check.failures)
        this.report(
          "unchecked-end",
          `${pool.name} ends ${outcome}, and ${check.name} has not judged its last move`,
        );
    }
  }

  /** An excused reading lets a run go on as a pass does. */
  private standingOf(read: Read): Verdict {
    const { answer, cancelled } = read;
    const excuse = this.excusable.get(read);
    if (
      !excuse ||
      cancelled ||
      typeof answer === "string" ||
      answer instanceof Error ||
      answer.kind !== "values"
    )
      return verdictOf(read);
    const values = answer.values.filter(({ value }) => excuse === "no-data" || Number.isFinite(value));
    return verdictOf({ ...read, answer: { ...answer, values } }) === "fail" ? "fail" : "pass";
  }

  private readsOf({ run, pool }: { run: Operation["run"]; pool: Pool }, { name }: RolloutCheck): Read[] {
    return this.sim.checks.reads.filter(
      (it) => it.run === run && it.call.pool === pool.name && it.check.name === name && it.endedAt,
    );
  }
}
