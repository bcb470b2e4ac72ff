// A rollout as a log: one line for each thing that has changed.
import { describePool } from "../../engine/domain/place";
import { isoSecond } from "../../engine/domain/time";
import { counted, plainLine } from "../../engine/domain/words";
import { describeFailure, describeQueue, describeRequest, describeUndeployed } from "./rest";
import type { NodeStatus, PoolStatus } from "./view";

function describeNode({ name, step, ready, cordoned, kubelet, revision }: NodeStatus): string {
  if (step) return `node ${name} is ${step}`;
  const condition = `${ready ? "Ready" : "NotReady"}${cordoned ? " and cordoned" : ""}`;
  return `node ${name} is ${condition}, on kubelet ${kubelet ?? "unknown"}, revision ${revision ?? "unlabelled"}`;
}

/** None holds a time that has passed, so each stays the same until something happens. */
function factsOf(status: PoolStatus): string[] {
  const { state, run, hold, failure, error, waits, checks = [] } = status;
  return [
    run?.total ? `${state}, ${run.done} of ${counted(run.total, "node")}` : state,
    run && `run by ${run.by}`,
    error && `error: ${error}`,
    failure && `the last run failed: ${describeFailure(status)}`,
    hold && `revision ${hold.revision} is held: ${hold.reason}`,
    describeRequest(status),
    describeQueue(status),
    describeUndeployed(status),
    ...checks.map(({ name, outcome }) => outcome && `check ${name}: ${outcome}`),
    ...waits.map(({ node, what }) => `${node ? `node ${node} is ` : ""}waiting for ${what}`),
  ].filter((fact) => typeof fact === "string");
}

function changesOf(before: PoolStatus | undefined, after: PoolStatus): string[] {
  // The first lines leave out the nodes to which nothing is happening.
  const old = before?.nodes ?? after.nodes.filter(({ step, ready, cordoned }) => !step && ready && !cordoned);
  const known = new Set([...(before ? factsOf(before) : []), ...old.map(describeNode)]);
  // A run's progress also lists machines that have no Node yet, or none any more.
  const joined = (nodes: readonly NodeStatus[]): NodeStatus[] =>
    nodes.filter(({ kubelet }) => kubelet !== undefined);
  const names = new Set(joined(after.nodes).map(({ name }) => name));
  const gone = joined(old).filter(({ name }) => !names.has(name));
  return [
    ...gone.map(({ name }) => `node ${name} is gone`),
    ...[...factsOf(after), ...after.nodes.map(describeNode)].filter((fact) => !known.has(fact)),
  ];
}

export class ChangeLog {
  private readonly last = new Map<string, PoolStatus>();
  private trouble?: string;

  /** The lines for what differs from the last call. A pool's first line says where it is. */
  next(pools: readonly PoolStatus[], trouble: string | undefined, now: number): string[] {
    const lines = pools.flatMap((status) => {
      const name = status.label ?? status.pool;
      const before = this.last.get(name);
      this.last.set(name, status);
      return changesOf(before, status).map(
        (change, index) => `${describePool(name, before || index > 0 ? {} : status)}: ${change}`,
      );
    });
    if (trouble !== this.trouble)
      lines.unshift(trouble ? `may be out of date: ${trouble}` : "up to date again");
    this.trouble = trouble;
    return lines.map((line) => `${isoSecond(now)} ${plainLine(line)}`);
  }
}
