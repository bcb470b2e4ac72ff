import { tolerates } from "../domain/matching";
import type { Node, Taint } from "../domain/objects";
import { HOSTNAME_LABEL, OUT_OF_SERVICE_TAINT, UNSCHEDULABLE_TAINT } from "../domain/marks";
import { MINUTE, SECOND } from "../domain/settings";
import { kindOf } from "./pods";
import type { World } from "./world";

/** What a template decides about the Node that its machines register. */
export type NodeShape = Pick<
  Node,
  "labels" | "taints" | "kubeletVersion" | "runtime" | "osImage" | "architecture" | "allocatable"
>;

// Kubernetes' own defaults.
const MONITOR_GRACE_MS = 50 * SECOND;
const TOLERATION_MS = 5 * MINUTE;
const ORPHANED_POD_MS = 40 * SECOND;

const CONDITION_TAINTS = {
  unschedulable: UNSCHEDULABLE_TAINT,
  "not-ready": "node.kubernetes.io/not-ready",
  unreachable: "node.kubernetes.io/unreachable",
};

function withConditionTaints(node: Node): Node {
  const { unschedulable, health } = node;
  const taints: Taint[] = node.taints.filter(({ key }) => !Object.values(CONDITION_TAINTS).includes(key));
  if (unschedulable) taints.push({ key: CONDITION_TAINTS.unschedulable, effect: "NoSchedule" });
  if (health !== "ready") taints.push({ key: CONDITION_TAINTS[health], effect: "NoSchedule" });
  return { ...node, taints };
}

/** Node objects, and what the node lifecycle controller and the pod collector do about them. */
export class Nodes {
  /** UIDs of Nodes whose kubelet has stopped. */
  private readonly silent = new Set<string>();

  constructor(private readonly world: World) {
    world.state.nodes.subscribe((before, after) => {
      if (!before && after?.health === "unreachable") this.silent.add(after.uid);
      if (after && this.isOutOfService(after.name)) world.soon(() => this.clear(after.name));
      if (before && !after) world.clock.after(ORPHANED_POD_MS, () => this.collect(before.name));
    });
  }

  isAlive(name: string): boolean {
    const node = this.world.state.nodes.get(name);
    return node !== undefined && !this.silent.has(node.uid);
  }

  isOutOfService(name: string): boolean {
    return this.world.state.nodes.get(name)?.taints.some(({ key }) => key === OUT_OF_SERVICE_TAINT) ?? false;
  }

  register(name: string, providerId: string | undefined, shape: NodeShape): void {
    const now = this.world.clock.now();
    this.world.state.nodes.set({
      ...shape,
      name,
      providerId,
      uid: this.world.nextId(),
      resourceVersion: this.world.nextId(),
      createdAt: now,
      labels: { ...shape.labels, [HOSTNAME_LABEL]: name },
      annotations: {},
      unschedulable: false,
      health: "ready",
      healthSince: now,
      volumeHandles: [],
    });
  }

  /** Does nothing to a node that is gone. */
  update(name: string, change: Partial<Node>): void {
    const { nodes } = this.world.state;
    const before = nodes.get(name);
    if (!before) return;
    const after = { ...before, ...change, resourceVersion: this.world.nextId() };
    if (after.health !== before.health) after.healthSince = this.world.clock.now();
    const sameConditions = after.health === before.health && after.unschedulable === before.unschedulable;
    nodes.set(sameConditions ? after : withConditionTaints(after));
  }

  /** The kubelet stops for good. The cluster notices a while later. */
  silence(name: string): void {
    const { state, clock, kubelets } = this.world;
    const uid = state.nodes.get(name)?.uid;
    if (uid === undefined || this.silent.has(uid)) return;
    this.silent.add(uid);
    clock.after(MONITOR_GRACE_MS, () => {
      if (state.nodes.get(name)?.uid !== uid) return;
      this.update(name, { health: "unreachable", healthMessage: "Kubelet stopped posting node status." });
      for (const pod of state.podsByNode.get(name)) if (pod.ready) state.pods.set({ ...pod, ready: false });
    });
    clock.after(MONITOR_GRACE_MS + TOLERATION_MS, () => {
      if (state.nodes.get(name)?.uid !== uid) return;
      for (const pod of state.podsByNode.get(name)) {
        const staysAnywhere = pod.placement.tolerations.some(({ key, effect }) => !key && !effect);
        if (!staysAnywhere && !pod.mirror && kindOf(pod.workload ?? "") !== "DaemonSet") kubelets.delete(pod);
      }
    });
  }

  private clear(name: string): void {
    const { state, volumes } = this.world;
    const taint = state.nodes.get(name)?.taints.find(({ key }) => key === OUT_OF_SERVICE_TAINT);
    if (!taint) return;
    for (const pod of state.podsByNode.get(name)) {
      const stays = pod.deletionAt === undefined && tolerates(pod.placement.tolerations, taint);
      if (!stays) state.pods.delete(pod.uid);
    }
    volumes.release(name);
  }

  private collect(name: string): void {
    const { state, volumes, clock } = this.world;
    if (state.nodes.get(name)) return;
    for (const pod of state.podsByNode.get(name)) {
      if (pod.finalizers.length === 0) state.pods.delete(pod.uid);
      else state.pods.set({ ...pod, deletionAt: clock.now(), ready: false, containersRunning: false });
    }
    volumes.release(name);
  }
}
