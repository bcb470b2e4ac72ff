import type {
  Autoscaler,
  Claim,
  HandoverMark,
  Labels,
  Node,
  Pod,
  StoredRecord,
  Volume,
  Workload,
} from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import { Table } from "../domain/table";
import { ConflictError } from "../domain/errors";
import { labelsOfReplica } from "../pods/classify";
import { staticKubeProxyAmong } from "../pods/static-kube-proxy";
import {
  HANDOVER,
  NAMESPACE,
  TEMPLATE_HASH_LABEL,
  UPGRADE_CHECK_LABEL,
  UPGRADE_LABEL,
} from "../domain/marks";
import type * as port from "../ports/cluster";
import { ANYWHERE, isActive } from "./pods";
import type { World } from "./world";

function merge(keys: Labels, changes: port.KeyChanges | undefined): Labels {
  if (!changes) return keys;
  const entries = Object.entries({ ...keys, ...changes });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

/** The stored object, provided that it is the one that the caller read. */
function unchanged<T extends { resourceVersion?: string }>(table: Table<T>, read: T): T {
  const stored = table.get(table.keyOf(read));
  if (stored && stored.resourceVersion === read.resourceVersion) return stored;
  throw new ConflictError(`${table.keyOf(read)} has changed since it was read`);
}

/** The world's API server. Its `state` is the truth itself, so it is never stale. */
export class ModelCluster implements port.Cluster {
  readonly state: ClusterState;
  readonly leases = new Table<port.Lease>((lease) => lease.name);

  constructor(
    protected readonly world: World,
    public versions: string[] = [],
  ) {
    this.state = world.state;
  }

  async sync(): Promise<void> {}

  async close(): Promise<void> {}

  staleness(): string | undefined {
    return undefined;
  }

  async serverVersions(): Promise<string[]> {
    return this.versions;
  }

  async failClosedWebhooks(): Promise<port.FailClosedWebhook[]> {
    return [];
  }

  async denied(): Promise<port.Permission[]> {
    return [];
  }

  async credentialExpiry(): Promise<number | undefined> {
    return undefined;
  }

  async readNode(name: string): Promise<Node | undefined> {
    return this.state.nodes.get(name);
  }

  async listNodes(): Promise<Node[]> {
    return [...this.state.nodes.values()];
  }

  async listVolumes(): Promise<Volume[]> {
    return [...this.state.volumes.values()];
  }

  async listClaims(): Promise<Claim[]> {
    return [...this.state.claims.values()];
  }

  async listPodsOn(node: string): Promise<Pod[]> {
    return [...this.state.podsByNode.get(node)];
  }

  async patchNode(node: Node, change: port.NodeChange): Promise<void> {
    const stored = unchanged(this.state.nodes, node);
    this.world.nodes.update(node.name, {
      labels: merge(stored.labels, change.labels),
      annotations: merge(stored.annotations, change.annotations),
      taints: change.taints ?? stored.taints,
      unschedulable: change.unschedulable ?? stored.unschedulable,
    });
  }

  async deleteNode({ name, uid }: Node): Promise<void> {
    if (this.state.nodes.get(name)?.uid === uid) this.state.nodes.delete(name);
  }

  async evict({ uid }: Pod): Promise<port.EvictionAnswer> {
    const pod = this.state.pods.get(uid);
    if (!pod) return { kind: "gone" };
    const answer = this.world.budgets.answer(pod);
    if (answer.kind === "accepted") this.world.kubelets.delete(pod);
    return answer;
  }

  async deletePod(pod: Pod): Promise<void> {
    this.world.kubelets.delete(pod);
  }

  async handOver({ uid }: Pod, mark: HandoverMark): Promise<string | undefined> {
    const pod = this.state.pods.get(uid);
    if (!pod || !isActive(pod)) throw new ConflictError(`pod ${uid} is gone`);
    if (pod.handover) return undefined;
    const labels = merge(pod.labels, { [TEMPLATE_HASH_LABEL]: null, [HANDOVER]: mark.pool });
    this.state.pods.set({ ...pod, labels, handover: mark });
    return undefined;
  }

  async takeBack({ uid }: Pod): Promise<void> {
    const pod = this.state.pods.get(uid);
    if (pod?.handover) this.state.pods.set({ ...pod, labels: labelsOfReplica(pod), handover: undefined });
  }

  async scaleWorkload(workload: Workload, replicas: number, changes: port.KeyChanges): Promise<void> {
    const stored = unchanged(this.state.workloads, workload);
    const annotations = merge(stored.annotations, changes);
    this.state.workloads.set({ ...stored, resourceVersion: this.world.nextId(), replicas, annotations });
  }

  async setMinReplicas(autoscaler: Autoscaler, minReplicas: number, changes: port.KeyChanges): Promise<void> {
    const { autoscalers, workloads } = this.state;
    const stored = unchanged(autoscalers, autoscaler);
    const annotations = merge(stored.annotations, changes);
    autoscalers.set({ ...stored, resourceVersion: this.world.nextId(), minReplicas, annotations });
    // With no load to go by, a workload that sits at its minimum follows it.
    const workload = workloads.get(stored.workload);
    if (workload && (workload.replicas < minReplicas || workload.replicas === stored.minReplicas)) {
      workloads.set({ ...workload, resourceVersion: this.world.nextId(), replicas: minReplicas });
    }
  }

  /** A model node has no flags, so it passes at once, unless the kubelet has no slot for it. */
  async startUpgradeCheck(node: Node, { revision }: port.UpgradeOrder): Promise<void> {
    if (this.state.podsByNode.get(node.name).some((it) => it.labels[UPGRADE_CHECK_LABEL] === revision))
      return;
    const labels = { [UPGRADE_CHECK_LABEL]: revision };
    const identity = { namespace: NAMESPACE, name: `check-${node.name}`, labels };
    const problem = this.world.kubelets.rejectionOn(node);
    const pod = this.world.controllers.create(identity, node.name);
    this.state.pods.set({ ...pod, phase: problem ? "Failed" : "Succeeded", problem });
  }

  async startUpgrade(node: Node, order: port.UpgradeOrder): Promise<void> {
    const { controllers, clock, timings, nodes } = this.world;
    const labels = { [UPGRADE_LABEL]: order.revision };
    if (this.state.podsByNode.get(node.name).some((it) => it.labels[UPGRADE_LABEL] === order.revision))
      return;
    const placement = { ...ANYWHERE, tolerations: [{ operator: "Exists" as const }] };
    const name = `upgrade-${node.name}`;
    const { uid } = controllers.create({ namespace: NAMESPACE, name, labels, placement }, node.name);
    const takesMs = timings.upgrade(node, order.kubelet);
    const finish = (): void => {
      const pod = this.state.pods.get(uid);
      if (!pod || !isActive(pod)) return;
      const ended = { ...pod, ready: false, containersRunning: false };
      if (takesMs > order.timeoutMs) {
        const problem = "the new kubelet did not come up";
        return this.state.pods.set({ ...ended, phase: "Failed", exitCode: 1, problem });
      }
      nodes.update(node.name, { kubeletVersion: `v${order.kubelet}` });
      const proxy = staticKubeProxyAmong(this.state.podsByNode.get(node.name));
      if (proxy) {
        const image = proxy.image.replace(/:v\d[^/]*$/, `:v${order.kubeProxy}`);
        this.state.pods.set({ ...proxy, image });
      }
      this.state.pods.set({ ...ended, phase: "Succeeded" });
    };
    clock.after(Math.min(takesMs, order.timeoutMs), () => nodes.whenAlive(node.name, finish));
  }

  recordEvent(event: port.ClusterEvent): void;
  recordEvent(): void {}

  async readRecord(name: string): Promise<StoredRecord | undefined> {
    return this.state.records.get(name);
  }

  async listRecords(): Promise<StoredRecord[]> {
    return [...this.state.records.values()];
  }

  async writeRecord(name: string, changes: port.KeyChanges): Promise<void> {
    const data = merge(this.state.records.get(name)?.data ?? {}, changes);
    this.state.records.set({ name, resourceVersion: this.world.nextId(), data });
  }

  async deleteRecord(name: string): Promise<void> {
    this.state.records.delete(name);
  }

  async readLease(name: string): Promise<port.Lease | undefined> {
    return this.leases.get(name);
  }

  async writeLease(lease: port.Lease): Promise<port.Lease> {
    if (lease.resourceVersion !== undefined || this.leases.get(lease.name)) unchanged(this.leases, lease);
    const stored = { ...lease, resourceVersion: this.world.nextId() };
    this.leases.set(stored);
    return stored;
  }

  async deleteLease(name: string): Promise<void> {
    this.leases.delete(name);
  }

  watchLease(name: string, listener: (lease: port.Lease | undefined) => void): () => void {
    const tell = (): void => listener(this.leases.get(name));
    const cancel = this.world.clock.after(0, tell);
    const unsubscribe = this.leases.subscribe((before, after) => {
      if ((after ?? before)?.name === name) tell();
    });
    return () => {
      cancel();
      unsubscribe();
    };
  }
}
