import { matchesNode, repellingTaint } from "../domain/matching";
import type { DaemonSet, Toleration } from "../domain/objects";
import { kindOf } from "./pods";
import type { WorldParts } from "./world-parts";

/** The DaemonSet controller gives these to every pod. */
const ALWAYS_TOLERATED: readonly Toleration[] = [
  "not-ready",
  "unreachable",
  "disk-pressure",
  "memory-pressure",
  "pid-pressure",
  "unschedulable",
].map((name) => ({ key: `node.kubernetes.io/${name}`, operator: "Exists" }));

/** Keeps one pod of each DaemonSet on every node that it fits. */
export class DaemonSets {
  private readonly placements = new WeakMap<DaemonSet, DaemonSet["placement"]>();

  constructor(private readonly world: WorldParts) {}

  start(): void {
    const { state } = this.world;
    const review = (node: string): void => this.world.soon(() => this.fill(node));
    state.nodes.subscribe((before, after) => {
      if (after && (!before || after.taints.length < before.taints.length)) review(after.name);
    });
    state.pods.subscribe((before, after) => {
      if (!after && before?.node && kindOf(before.workload ?? "") === "DaemonSet") review(before.node);
    });
    state.daemonSets.subscribe(() => {
      for (const node of state.nodes.values()) review(node.name);
    });
  }

  private fill(name: string): void {
    const { state, controllers } = this.world;
    const node = state.nodes.get(name);
    if (!node || state.daemonSets.size === 0) return;
    const present = new Set(state.podsByNode.get(name).map((pod) => pod.workload));
    for (const daemonSet of state.daemonSets.values()) {
      const workload = state.daemonSets.keyOf(daemonSet);
      if (present.has(workload)) continue;
      const placement = this.placementOf(daemonSet);
      if (!matchesNode(placement.nodeTerms, node)) continue;
      if (repellingTaint(placement.tolerations, node.taints)) continue;
      controllers.create({ ...daemonSet, name: `${daemonSet.name}-${name}`, workload, placement }, name);
    }
  }

  private placementOf(daemonSet: DaemonSet): DaemonSet["placement"] {
    const placement = this.placements.get(daemonSet) ?? {
      ...daemonSet.placement,
      tolerations: [...daemonSet.placement.tolerations, ...ALWAYS_TOLERATED],
    };
    this.placements.set(daemonSet, placement);
    return placement;
  }
}
