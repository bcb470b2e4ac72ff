import { randomInt } from "node:crypto";
import type { Machine } from "../cloud/machine";
import type { KubeApi } from "../kube/api";
import { Mirror } from "../kube/mirror";
import { type Claim, claimsOf, type Node, type Pod, type Volume } from "../kube/objects";
import { isSimulated } from "../storage";
import { SimulatedNode, type Surroundings } from "./node";
import { asReported, type NodeSpec } from "./node-status";
import { removePod } from "./pod-worker";

export type { NodeSpec };

/** The pod garbage collector takes a minute to remove the pods of a deleted Node; the sandbox, this long. */
const ORPHANS_REMOVED_AFTER_MS = 1000;

/** Consecutive addresses in 10.BASE.0.0/10, from a random start, since several simulators may share a cluster. */
function addresses(base: number): () => string {
  let serial = randomInt(1 << 22);
  return () => {
    serial = (serial + 1) % (1 << 22);
    return [10, base + (serial >> 16), (serial >> 8) & 0xff, serial & 0xff].join(".");
  };
}

/** Any number of simulated kubelets on one set of watches. It acts only for the nodes that it booted. */
export class SimulatedKubelets implements Surroundings {
  readonly brokenVersions = new Set<string>();
  readonly nextPodAddress = addresses(128);
  private readonly nextNodeAddress = addresses(0);
  private readonly booted = new Map<string, SimulatedNode>();
  private readonly nodes: Mirror<Node>;
  private readonly pods: Mirror<Pod>;
  private readonly claims: Mirror<Claim>;
  private readonly volumes: Mirror<Volume>;
  /** Names of nodes with a pod that waits for a claim to be bound. */
  private readonly awaitingClaims = new Set<string>();

  private constructor(readonly api: KubeApi) {
    this.nodes = new Mirror(api, "/api/v1/nodes", (node, gone) => this.observeNode(node, gone));
    this.pods = new Mirror(api, "/api/v1/pods", (pod, gone) =>
      this.booted.get(pod.spec.nodeName ?? "")?.observePod(pod, gone),
    );
    this.claims = new Mirror(api, "/api/v1/persistentvolumeclaims", () => this.observeStorage());
    this.volumes = new Mirror(api, "/api/v1/persistentvolumes", () => this.observeStorage());
  }

  static async start(api: KubeApi): Promise<SimulatedKubelets> {
    const kubelets = new SimulatedKubelets(api);
    await Promise.all(kubelets.mirrors().map((mirror) => mirror.start()));
    return kubelets;
  }

  /** Resolves once its Node is registered. */
  async boot(spec: NodeSpec): Promise<Machine> {
    const node = new SimulatedNode(this, spec, spec.address ?? this.nextNodeAddress());
    this.booted.get(spec.name)?.abandon();
    this.booted.set(spec.name, node);
    for (const pod of this.podsOn(spec.name)) node.observePod(pod, false);
    await node.register();
    return node;
  }

  /** Makes in-place upgrades to this version fail. */
  breakVersion(version: string): void {
    this.brokenVersions.add(asReported(version));
  }

  mendVersions(): void {
    this.brokenVersions.clear();
  }

  volumesOf(pod: Pod): string[] | undefined {
    const volumes = claimsOf(pod).map((key) =>
      this.volumes.items.get(this.claims.items.get(key)?.spec.volumeName ?? ""),
    );
    if (volumes.includes(undefined)) return void this.awaitingClaims.add(pod.spec.nodeName ?? "");
    return volumes.flatMap((volume) => {
      const csi = volume?.spec.csi;
      return csi && isSimulated(csi.driver) ? [`kubernetes.io/csi/${csi.driver}^${csi.volumeHandle}`] : [];
    });
  }

  close(): void {
    for (const mirror of this.mirrors()) mirror.stop();
    for (const node of this.booted.values()) node.abandon();
  }

  private mirrors(): Pick<Mirror<Node>, "start" | "stop">[] {
    return [this.nodes, this.pods, this.claims, this.volumes];
  }

  private podsOn(name: string): Pod[] {
    return [...this.pods.items.values()].filter((pod) => pod.spec.nodeName === name);
  }

  private observeNode(node: Node, gone: boolean): void {
    const { name } = node.metadata;
    const simulated = this.booted.get(name);
    simulated?.observeNode(node, gone);
    if (!gone || !simulated) return;
    const removeOrphans = (): void => {
      if (this.nodes.items.has(name) || this.booted.get(name) !== simulated) return;
      for (const pod of this.podsOn(name)) void removePod(this.api, pod);
      if (simulated.isOff) this.booted.delete(name);
    };
    setTimeout(removeOrphans, ORPHANS_REMOVED_AFTER_MS).unref();
  }

  private observeStorage(): void {
    const names = [...this.awaitingClaims];
    this.awaitingClaims.clear();
    for (const name of names) this.booted.get(name)?.syncPods();
  }
}
