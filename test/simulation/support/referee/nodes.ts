import type { Node } from "../../../../engine/domain/objects";
import type { Call } from "../calls";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Operation } from "./operation";

export interface Drain {
  readonly since: number;
  /** Workloads that it has left with no Ready pod. */
  readonly outages: Set<string>;
}

/** What has happened to one node. */
export interface NodeHistory {
  downSince?: number;
  /** The last spell of NotReady that has ended. */
  lastDown?: { from: number; until: number };
  /** When it last lost its health, a DaemonSet's pod or its machine, or was cordoned. */
  setbackAt: number;
  uncordonedAt: number;
  /** From our cordon until we give the node back. */
  drain?: Drain;
  lastDrainEndedAt: number;
}

/** Follows every node, for the rules that go by its past. */
export class Nodes {
  private readonly histories = new Map<string, NodeHistory>();

  constructor(private readonly sim: Simulation) {
    const { state, clock, cloud } = sim;
    state.nodes.subscribe((before, node) => {
      if (!before || !node) return;
      const history = this.of(node.name);
      const now = clock.now();
      if (facts.isServing(before) && !facts.isServing(node)) history.setbackAt = now;
      if (before.unschedulable && !node.unschedulable) history.uncordonedAt = now;
      if (node.health !== "ready") {
        history.downSince = Math.min(history.downSince ?? now, node.healthSince);
      } else if (history.downSince !== undefined) {
        history.lastDown = { from: history.downSince, until: now };
        history.downSince = undefined;
      }
    });
    state.pods.subscribe((before, pod) => {
      const fails = pod?.node && facts.belongsToNode(pod) && !pod.ready && (before?.ready ?? true);
      if (fails) this.of(pod.node!).setbackAt = clock.now();
    });
    cloud.onLoss.add((_, { id }) => (this.of(id).setbackAt = clock.now()));
  }

  of(name: string): NodeHistory {
    const history = this.histories.get(name) ?? { setbackAt: 0, uncordonedAt: 0, lastDrainEndedAt: 0 };
    this.histories.set(name, history);
    return history;
  }

  /** The node that this call would take out of service: by a cordon, or by a termination without one. */
  takenBy({ method, args }: Call): Node | undefined {
    const { sim } = this;
    let name: string | undefined;
    if (method === "terminate" && facts.instanceOf(sim, args[1])?.state !== "terminating") name = args[1];
    if (method === "patchNode" && (args[1].unschedulable || args[1].annotations?.[facts.DRAINING]))
      name = args[0].name;
    return name === undefined || this.of(name).drain ? undefined : sim.state.nodes.get(name);
  }

  patched({ args: [{ name }, change], at }: Call & { method: "patchNode" }): void {
    const history = this.of(name);
    const mark = change.annotations?.[facts.DRAINING];
    if (change.unschedulable || mark) {
      history.drain ??= { since: at, outages: new Set() };
    } else if (history.drain && (change.unschedulable === false || mark === null)) {
      history.drain = undefined;
      history.lastDrainEndedAt = this.sim.clock.now();
    }
  }

  /** NotReady without a break for `repairAfter`, as far as the run can know. So is a machine that is off. */
  isDead(name: string, { spec }: Operation): boolean {
    const { clock, cloud, referee } = this.sim;
    const { downSince = Infinity, lastDown } = this.of(name);
    const { repairAfterMs } = spec.settings;
    if (!cloud.isRunning(name) || downSince + repairAfterMs <= clock.now()) return true;
    return (
      !!lastDown && lastDown.until >= referee.seenUpTo() && lastDown.until - lastDown.from >= repairAfterMs
    );
  }

  /** Whether it is Ready, and has been for long enough that the run knows. */
  isWorking(node: Node): boolean {
    const since = Math.max(node.createdAt, this.of(node.name).lastDown?.until ?? 0);
    return (
      node.health === "ready" && since < this.sim.referee.seenUpTo() && this.sim.cloud.isRunning(node.name)
    );
  }
}
