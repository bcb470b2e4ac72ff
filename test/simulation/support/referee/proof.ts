import type { Node, Pod } from "../../../../engine/domain/objects";
import type { ModelTemplate } from "../../../../engine/simulation";
import { revisionOfNode } from "../pool";
import type { Pool } from "../pool";
import type { Simulation } from "../simulation";
import * as facts from "./facts";
import type { Operation } from "./operation";

/** Which nodes pass a new node's checks, and which revisions have had such a node. */
export class Proof {
  /** By name: when it first did. */
  private readonly provenAt = new Map<string, number>();
  /** Of `POOL REVISION`. */
  private readonly revisions = new Set<string>();

  constructor(private readonly sim: Simulation) {
    for (const { name } of sim.state.nodes.values()) this.review(name);
    sim.state.nodes.subscribe((_, node) => node && this.review(node.name));
    sim.state.pods.subscribe((before, after) => {
      const pod = after ?? before;
      if (pod?.node && facts.belongsToNode(pod)) this.review(pod.node);
    });
    sim.cloud.watch(() => {
      if (sim.cloud.balancers.size > 0) for (const { name } of sim.state.nodes.values()) this.review(name);
    });
  }

  wasProven(name: string, before = Infinity): boolean {
    return (this.provenAt.get(name) ?? Infinity) < before;
  }

  isProven(pool: Pool, { node }: ModelTemplate): boolean {
    return this.revisions.has(`${pool.name} ${revisionOfNode(node as Node)}`);
  }

  /** A cordon is not judged, nor a DaemonSet that fails whatever the node is. */
  passes(node: Node): boolean {
    const { sim } = this;
    const { name, health, taints } = node;
    const starting = taints.some(({ key }) => sim.cloud.startupTaints.some((it) => it.key === key));
    if (health !== "ready" || starting || sim.referee.hooks.owesAfterJoin(name)) return false;
    if (facts.instanceOf(sim, name)?.balancer === "joining") return false;
    return this.agentsOn(name).every((pod) => pod.ready || this.failsAnywhere(pod));
  }

  /** Whether no engine could doubt it, whatever it makes of other people's DaemonSets. */
  isBeyondDoubt(node: Node, role: string): boolean {
    const sound = role !== "control-plane" || (this.sim.controlPlane?.isSound(node.name) ?? true);
    return sound && this.passes(node) && this.agentsOn(node.name).every(({ ready }) => ready);
  }

  dropBrokenAgents({ pool, requiredAgents }: Operation): void {
    const agents = facts.nodesOf(this.sim, pool).flatMap(({ name }) => this.agentsOn(name));
    for (const key of requiredAgents) {
      if (!agents.some((pod) => pod.workload === key && facts.isUp(pod))) requiredAgents.delete(key);
    }
  }

  review(name: string): void {
    // A new node's DaemonSet pods appear a moment after it.
    this.sim.clock.after(0, () =>
      this.sim.clock.after(0, () => {
        const node = this.sim.state.nodes.get(name);
        const pool = facts.poolOfNode(this.sim, name);
        if (!node || !pool || !this.passes(node)) return;
        if (!this.provenAt.has(name)) {
          this.provenAt.set(name, this.sim.clock.now());
          this.sim.referee.limits.progress(pool);
        }
        this.revisions.add(`${pool.name} ${revisionOfNode(node)}`);
      }),
    );
  }

  private agentsOn(name: string): Pod[] {
    return this.sim.state.podsByNode.get(name).filter(facts.belongsToNode);
  }

  private failsAnywhere(pod: Pod): boolean {
    const { sim } = this;
    if (sim.neverStarts(pod) || sim.faults.pods.isBadRelease(pod)) return true;
    const pool = facts.poolOfNode(sim, pod.node ?? "");
    const latest = sim.referee.operations.findLast((it) => it.pool === pool);
    return !!latest && !!pod.workload && !latest.requiredAgents.has(pod.workload);
  }
}
