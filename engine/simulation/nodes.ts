import { tolerates } from "../domain/matching";
import type { Node, Taint } from "../domain/objects";
import { HOSTNAME_LABEL, OUT_OF_SERVICE_TAINT, UNSCHEDULABLE_TAINT } from "../domain/marks";
import { MINUTE, SECOND } from "../domain/settings";
import { kindOf } from "./pods";
import type { WorldParts } from "./world-parts";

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

const HEALTH_MESSAGES = {
  "not-ready": "PLEG is not healthy",
  unreachable: "Kubelet stopped posting node status.",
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
  /** By the UID of a Node whose kubelet has stopped: what happens if it comes back. */
  private readonly silent = new Map<string, (() => void)[]>();

  constructor(private readonly world: WorldParts) {
    world.state.nodes.subscribe((before, after) => {
      if (!before && after?.health === "unreachable") this.silent.set(after.uid, []);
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

  /** The kubelet stops. The cluster notices a while later, or at once if the kubelet reports `not-ready`. */
  silence(name: string, health: "unreachable" | "not-ready" = "unreachable"): void {
    const { state, clock, kubelets } = this.world;
    const uid = state.nodes.get(name)?.uid;
    if (uid === undefined || this.silent.has(uid)) return;
    const onReturn: (() => void)[] = [];
    this.silent.set(uid, onReturn);
    const graceMs = health === "unreachable" ? MONITOR_GRACE_MS : 0;
    const notice = (): void => {
      if (state.nodes.get(name)?.uid !== uid) return;
      this.update(name, { health, healthMessage: HEALTH_MESSAGES[health] });
      for (const pod of state.podsByNode.get(name)) {
        if (!pod.ready) continue;
        state.pods.set({ ...pod, ready: false });
        onReturn.push(() => kubelets.reportReady(pod));
      }
    };
    const evict = (): void => {
      if (state.nodes.get(name)?.uid !== uid) return;
      for (const pod of state.podsByNode.get(name)) {
        const staysAnywhere = pod.placement.tolerations.some(({ key, effect }) => !key && !effect);
        if (!staysAnywhere && !pod.mirror && kindOf(pod.workload ?? "") !== "DaemonSet") kubelets.delete(pod);
      }
    };
    onReturn.push(clock.after(graceMs, notice), clock.after(graceMs + TOLERATION_MS, evict));
  }

  /** The kubelet comes back, and carries on with its pods. Their containers have kept running. */
  revive(name: string): void {
    const { state, kubelets, volumes } = this.world;
    const uid = state.nodes.get(name)?.uid ?? "";
    const onReturn = this.silent.get(uid);
    if (!onReturn) return;
    this.silent.delete(uid);
    this.update(name, { health: "ready", healthMessage: undefined });
    for (const step of onReturn) step();
    for (const pod of state.podsByNode.get(name)) kubelets.resume(pod);
    volumes.release(name);
  }

  /** Runs the step now if the node's kubelet runs, and otherwise when it comes back. */
  whenAlive(name: string, step: () => void): void {
    if (this.isAlive(name)) step();
    else this.silent.get(this.world.state.nodes.get(name)?.uid ?? "")?.push(step);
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
