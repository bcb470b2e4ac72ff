import type { Node } from "../../../../engine/domain/objects";
import type { Call } from "../calls";
import type { Pool } from "../pool";
import type { Run } from "../run";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Report } from "./facts";

const TERMINATING = "annotation noderoll/terminating";
const STEERING = /^cordon$|^taint |exclude-from-external-load-balancers$|scale-down-disabled$/;

function marksOf(node: Node): string[] {
  return [
    ...(node.unschedulable ? ["cordon"] : []),
    ...Object.keys(node.labels).map((key) => `label ${key}`),
    ...Object.keys(node.annotations).map((key) => `annotation ${key}`),
    // The control plane keeps these in step with the cordon and the node's health.
    ...node.taints
      .map(({ key }) => `taint ${key}`)
      .filter((it) => !/io\/(unschedulable|not-ready|unreachable)$/.test(it)),
  ];
}

/** Invariant 5, and the part of 6 that fences the cloud: who put each mark on each node. */
export class Marks {
  /** By node UID, then by mark. */
  private readonly ours = new Map<string, Map<string, { run: Run; at: number }>>();

  constructor(
    private readonly sim: Simulation,
    private readonly report: Report,
  ) {}

  isCordonedByUs(node: Node): boolean {
    return this.ours.get(node.uid)?.has("cordon") ?? false;
  }

  cordonedBefore(name: string, time: number): boolean {
    const uid = this.sim.state.nodes.get(name)?.uid ?? "";
    return (this.ours.get(uid)?.get("cordon")?.at ?? Infinity) <= time;
  }

  patched(run: Run, before: Node, after: Node): void {
    const ours = this.ours.get(before.uid) ?? new Map();
    this.ours.set(before.uid, ours);
    const [had, has] = [marksOf(before), marksOf(after)];
    for (const mark of has) if (!had.includes(mark)) ours.set(mark, { run, at: this.sim.clock.now() });
    for (const mark of had.filter((it) => !has.includes(it))) {
      const wasOurs = ours.delete(mark) || mark.includes(" noderoll/");
      if (!wasOurs) this.report(5, `${before.name} loses its ${mark}, which is not ours`);
      if (had.includes(TERMINATING) && (mark === "cordon" || mark === TERMINATING)) {
        this.report(6, `${before.name} is marked as terminating and loses its ${mark}`);
      }
    }
  }

  judge({ method, args }: Call, report: Report): void {
    const { state, clock, referee } = this.sim;
    const node = method === "terminate" ? state.nodes.get(args[1]) : undefined;
    if (!node || node.createdAt >= clock.now() - referee.blindMs()) return;
    if (!marksOf(node).includes(TERMINATING)) report(6, `${node.name} is terminated before it is marked`);
  }

  /** With `by`, only what that run left. */
  judgeLeftovers(pool: Pool, by?: Run): void {
    const { state } = this.sim;
    for (const node of facts.nodesOf(this.sim, pool)) {
      // A run that fails must leave these cordoned.
      const upgrading = state.podsByNode
        .get(node.name)
        .some((pod) => facts.isOurs(pod) && !facts.isDone(pod));
      if (by && (upgrading || marksOf(node).includes(TERMINATING))) continue;
      for (const [mark, { run }] of this.ours.get(node.uid) ?? []) {
        const left = STEERING.test(mark) && !mark.includes("failed") && marksOf(node).includes(mark);
        if (left && (!by || run === by)) this.report(5, `${node.name} keeps our ${mark}`);
      }
    }
    for (const { id, balancer } of facts.liveInstancesOf(pool)) {
      const out = balancer === "out" || balancer === "draining";
      if (out && !by) this.report(5, `${id} is left out of its load balancer`);
    }
    for (const object of [...state.workloads.values(), ...state.autoscalers.values()]) {
      if (object.annotations["noderoll/scaled-up"] === pool.name)
        this.report(5, `${object.name} is left scaled up`);
    }
  }
}
