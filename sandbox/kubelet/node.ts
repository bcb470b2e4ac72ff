import type { Machine } from "../cloud/machine";
import type { KubeApi } from "../kube/api";
import { isReady, type Node, type Pod, podPath } from "../kube/objects";
import {
  asReported,
  conditionsOf,
  csiNodeManifest,
  nodeManifest,
  type NodeSpec,
  unknownConditions,
} from "./node-status";
import { type PodHost, PodWorker } from "./pod-worker";

/** What the kubelets of one process share. */
export interface Surroundings {
  readonly api: KubeApi;
  readonly brokenVersions: ReadonlySet<string>;
  nextPodAddress(): string;
  /** The pod's attachable volumes, as Nodes list them. Nothing while one of its claims is unbound. */
  volumesOf(pod: Pod): string[] | undefined;
}

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const HEARTBEAT_MS = 15_000;
/**
 * The node controller takes a minute to notice a silent kubelet, and a shorter grace period would fail
 * healthy nodes on a busy computer. So the sandbox, which knows, reports the silence in its place.
 */
const NOTICED_AFTER_MS = 2000;
/** When the Node of a machine that is off is deleted, as a cloud's controller manager would. */
const DELETED_AFTER_MS = 8000;

export class SimulatedNode implements Machine, PodHost {
  readonly api: KubeApi;
  readonly image: string | undefined;
  private power: "on" | "silent" | "off" = "on";
  private node: Node | undefined;
  private readonly workers = new Map<string, PodWorker>();
  /** By pod UID. */
  private readonly mounts = new Map<string, string[]>();
  private statusWrites: Promise<unknown> = Promise.resolve();
  private heartbeat: NodeJS.Timeout | undefined;
  private silence: NodeJS.Timeout | undefined;

  constructor(
    private readonly surroundings: Surroundings,
    readonly spec: NodeSpec,
    readonly address: string,
  ) {
    this.api = surroundings.api;
    this.image = spec.image;
  }

  get active(): boolean {
    return this.power === "on" && this.node !== undefined;
  }

  get isOff(): boolean {
    return this.power === "off";
  }

  private get path(): string {
    return `/api/v1/nodes/${this.spec.name}`;
  }

  async register(): Promise<void> {
    const { api } = this;
    const manifest = nodeManifest(this.spec, this.address) as Node;
    const on = (): boolean => this.power === "on";
    const csiNode = csiNodeManifest(this.spec);
    if (csiNode) await api.insist(() => api.post("/apis/storage.k8s.io/v1/csinodes", csiNode), on);
    const created = await api.insist(() => api.post<Node>("/api/v1/nodes", manifest), on);
    // Like a real kubelet, it takes over a Node of its name, whose labels and taints stay.
    const takeOver = (): Promise<Node> => api.patch(`${this.path}/status`, { status: manifest.status });
    const node = created ?? (await api.insist(takeOver, on));
    if (!node) return;
    this.node ??= node;
    this.beat();
    this.syncPods();
  }

  observeNode(node: Node, gone: boolean): void {
    if (this.node?.metadata.uid !== node.metadata.uid && gone) return;
    const wasReady = this.node && isReady(this.node);
    this.node = gone ? undefined : node;
    if (!this.active) return;
    if (wasReady && !isReady(node)) void this.writeStatus(() => ({ conditions: conditionsOf(this.spec) }));
    if (this.mounts.size > 0) this.syncPods();
  }

  observePod(pod: Pod, gone: boolean): void {
    const { uid } = pod.metadata;
    const worker = this.workers.get(uid) ?? new PodWorker(this, pod);
    if (gone) {
      this.workers.delete(uid);
      worker.forget();
    } else {
      this.workers.set(uid, worker);
      worker.update(pod);
    }
  }

  syncPods(): void {
    for (const worker of this.workers.values()) worker.sync();
  }

  nextPodAddress(): string {
    return this.surroundings.nextPodAddress();
  }

  mount(pod: Pod): boolean {
    const volumes = this.surroundings.volumesOf(pod);
    if (!volumes) return false;
    if (volumes.length > 0 && !this.mounts.has(pod.metadata.uid)) {
      this.mounts.set(pod.metadata.uid, volumes);
      this.reportMounts();
    }
    const { volumesAttached = [], volumesInUse = [] } = this.node?.status ?? {};
    return volumes.every(
      (name) => volumesInUse.includes(name) && volumesAttached.some((it) => it.name === name),
    );
  }

  unmount(pod: Pod): void {
    if (this.mounts.delete(pod.metadata.uid)) this.reportMounts();
  }

  async upgrade(kubelet: string, kubeProxy = kubelet): Promise<string | undefined> {
    const kubeletVersion = asReported(kubelet);
    if (this.surroundings.brokenVersions.has(kubeletVersion)) {
      return `kubelet ${kubeletVersion} did not come up; restored ${this.node?.status.nodeInfo.kubeletVersion}`;
    }
    const nodeInfo = { kubeletVersion, kubeProxyVersion: asReported(kubeProxy) };
    return (await this.writeStatus(() => ({ nodeInfo })))
      ? undefined
      : "the kubelet stopped during its upgrade";
  }

  async stopKubelet(): Promise<void> {
    if (this.power !== "on") return;
    this.power = "silent";
    clearTimeout(this.heartbeat);
    this.silence = setTimeout(() => void this.reportSilence(), NOTICED_AFTER_MS).unref();
  }

  async startKubelet(): Promise<void> {
    if (this.power !== "silent") return;
    this.power = "on";
    clearTimeout(this.silence);
    if (!this.node) return this.register();
    this.beat();
    this.reportMounts();
    await this.writeStatus(() => ({ conditions: conditionsOf(this.spec) }));
    this.syncPods();
  }

  async powerOff(): Promise<void> {
    if (this.isOff) return;
    void this.stopKubelet();
    this.power = "off";
    setTimeout(() => void this.deleteNode(), DELETED_AFTER_MS).unref();
  }

  /** Stops all activity, and tells the cluster nothing. */
  abandon(): void {
    this.power = "off";
    this.node = undefined;
    clearTimeout(this.heartbeat);
    clearTimeout(this.silence);
  }

  private reportMounts(): void {
    void this.writeStatus(() => ({ volumesInUse: [...new Set([...this.mounts.values()].flat())] }));
  }

  /** In order, so that an earlier write never lands on a later one. */
  private writeStatus(status: () => object, wanted = (): boolean => this.active): Promise<unknown> {
    const write = (): Promise<Node> => {
      const patch = { metadata: { uid: this.node?.metadata.uid }, status: status() };
      return this.api.patch(`${this.path}/status`, patch, "strategic");
    };
    return (this.statusWrites = this.statusWrites.then(() => this.api.insist(write, wanted)));
  }

  private async reportSilence(): Promise<void> {
    const silent = (): boolean => this.power !== "on" && this.node !== undefined;
    await this.writeStatus(() => ({ conditions: unknownConditions() }), silent);
    const conditions = [{ type: "Ready", status: "False", lastTransitionTime: new Date() }];
    for (const { pod } of [...this.workers.values()].filter((worker) => isReady(worker.pod))) {
      const patch = { metadata: { uid: pod.metadata.uid }, status: { conditions } };
      void this.api.insist(() => this.api.patch(`${podPath(pod)}/status`, patch, "strategic"), silent);
    }
  }

  private async deleteNode(): Promise<void> {
    const uid = this.node?.metadata.uid;
    const exists = (): boolean => this.node !== undefined;
    // Left marked as in use, its volumes would stay attached for six minutes.
    await this.writeStatus(() => ({ volumesInUse: [] }), exists);
    await this.api.insist(() => this.api.delete(this.path, { preconditions: { uid } }), exists);
  }

  private beat(): void {
    clearTimeout(this.heartbeat);
    if (!this.node || !this.active) return;
    const { name, uid } = this.node.metadata;
    const renew = (): Promise<unknown> => {
      const renewTime = new Date().toISOString().replace("Z", "000Z");
      const lease = {
        apiVersion: "coordination.k8s.io/v1",
        kind: "Lease",
        metadata: { name, ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid }] },
        spec: { holderIdentity: name, leaseDurationSeconds: 60, renewTime },
      };
      return this.api.patch(`${LEASES}/${name}?fieldManager=kubelet&force=true`, lease, "apply");
    };
    void this.api.insist(renew, () => this.active);
    // Spread out, so that nodes that booted together do not renew together.
    this.heartbeat = setTimeout(() => this.beat(), HEARTBEAT_MS * (0.75 + Math.random() / 2)).unref();
  }
}
