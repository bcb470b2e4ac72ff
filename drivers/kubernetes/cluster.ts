import type { V1DaemonSet, V1Node, V1Pod, V2HorizontalPodAutoscaler } from "@kubernetes/client-node";
import { qualifiedName } from "../../engine/domain/objects";
import type {
  Autoscaler,
  Claim,
  DaemonSet,
  HandoverMark,
  Node,
  Pod,
  StoredRecord,
  Volume,
  Workload,
} from "../../engine/domain/objects";
import type { ClusterState } from "../../engine/domain/cluster-state";
import { ConflictError } from "../../engine/domain/errors";
import { NAMESPACE } from "../../engine/domain/marks";
import type { Recreation } from "../../engine/domain/recreation";
import { SECOND } from "../../engine/domain/settings";
import type * as port from "../../engine/ports/cluster";
import type { ControlPlaneAccess } from "../../engine/ports/control-plane";
import type { ServiceAnswer, ServiceCall } from "../../engine/ports/service-proxy";
import { Cache } from "./cache";
import { bodyOf } from "./connection/answers";
import type { Raw } from "./connection/answers";
import type { Transport } from "./connection/transport";
import { controlPlaneAccess } from "./control-plane";
import { EventQueue } from "./events";
import { namesAnotherObject, readEviction } from "./eviction";
import { Handovers } from "./handover";
import { kubeadmRecords } from "./kubeadm";
import { Leases } from "./leases";
import { list } from "./listing";
import type { ApiObject } from "./listing";
import { createInNamespace } from "./namespace";
import { deniedPermissions } from "./permissions";
import { Records } from "./records";
import { checkRecreation } from "./recreation/check";
import { explainRecreation } from "./recreation/explain";
import { Lookup } from "./recreation/lookup";
import { serverVersions } from "./server-versions";
import { callService } from "./service-proxy";
import { SOURCES } from "./sources";
import type { EvictionWebhook } from "../../engine/ports/eviction-webhook";
import { evictionWebhooks } from "./eviction-webhooks";
import { upgradePod } from "./upgrade-pod";
import { userName } from "./user";
import { failClosedWebhooks, listWebhooks } from "./webhooks";

const podPath = ({ namespace, name }: Pod): string => `/api/v1/namespaces/${namespace}/pods/${name}`;
const nodePath = ({ name }: Node): string => `${SOURCES.nodes.path}/${name}`;
/** Each batch of terminations reads all volumes, since no selector finds one node's. In most clusters this is one request. */
const STORAGE_PAGE_SIZE = 5000;

export class KubernetesCluster implements port.Cluster {
  readonly state: ClusterState;
  readonly kubeadm: port.KubeadmRecords;
  readonly controlPlane: ControlPlaneAccess;
  private readonly cache: Cache;
  private readonly records: Records;
  private readonly leases: Leases;
  private readonly events: EventQueue;
  private readonly handovers: Handovers;

  constructor(private readonly transport: Transport) {
    this.cache = new Cache(transport);
    this.state = this.cache.state;
    this.records = new Records(transport, this.cache.informers.records);
    this.leases = new Leases(transport, this.cache);
    this.events = new EventQueue(transport);
    this.handovers = new Handovers(transport, this.cache);
    this.kubeadm = kubeadmRecords(transport);
    this.controlPlane = controlPlaneAccess(transport);
  }

  sync(): Promise<void> {
    return this.cache.sync();
  }

  staleness(): string | undefined {
    return this.cache.staleness();
  }

  async close(): Promise<void> {
    this.cache.stop();
    await this.events.flush();
    this.transport.close();
  }

  serverVersions(): Promise<string[]> {
    return serverVersions(this.transport);
  }

  async failClosedWebhooks(): Promise<port.FailClosedWebhook[]> {
    return failClosedWebhooks(this.transport, await listWebhooks(this.transport));
  }

  evictionWebhooks(): Promise<EvictionWebhook[]> {
    return evictionWebhooks(this.transport);
  }

  checkRecreation(replicas: readonly Pod[], maxAgeMs: number): Promise<Recreation> {
    return checkRecreation(new Lookup(this.transport, maxAgeMs), this.state, replicas);
  }

  checkHandover(pod: Pod, pool: string): Promise<string | undefined> {
    return this.handovers.check(pod, pool);
  }

  explainRecreation(workload: string, pending?: Pod): Promise<string | undefined> {
    return explainRecreation(new Lookup(this.transport, SECOND), this.state, workload, pending);
  }

  callService(call: ServiceCall, signal: AbortSignal): Promise<ServiceAnswer> {
    return callService(this.transport, call, signal);
  }

  denied(permissions: readonly port.Permission[]): Promise<port.Permission[]> {
    return deniedPermissions(this.transport, permissions);
  }

  userName(): Promise<string | undefined> {
    return userName(this.transport);
  }

  credentialExpiry(): Promise<number | undefined> {
    return this.transport.credentialExpiry();
  }

  // By a list, since the documented role may not `get` nodes.
  async readNode(name: string): Promise<Node | undefined> {
    const query = { fieldSelector: `metadata.name=${name}` };
    return (await list(this.transport, { ...SOURCES.nodes, query })).rows[0];
  }

  async listNodes(): Promise<Node[]> {
    return (await list(this.transport, SOURCES.nodes)).rows;
  }

  async listVolumes(): Promise<Volume[]> {
    return (await list(this.transport, { ...SOURCES.volumes, pageSize: STORAGE_PAGE_SIZE })).rows;
  }

  async listClaims(): Promise<Claim[]> {
    return (await list(this.transport, { ...SOURCES.claims, pageSize: STORAGE_PAGE_SIZE })).rows;
  }

  async listPodsOn(node: string): Promise<Pod[]> {
    const { rows } = await list(this.transport, {
      ...SOURCES.pods,
      query: { fieldSelector: `spec.nodeName=${node}` },
    });
    if (rows.some(({ uid }) => !this.state.pods.get(uid))) this.cache.informers.pods.expectNews();
    return rows;
  }

  async patchNode(
    node: Node,
    { labels, annotations, taints, unschedulable }: port.NodeChange,
  ): Promise<void> {
    const informer = this.cache.informers.nodes;
    const patch = { metadata: { labels, annotations }, spec: { taints, unschedulable } };
    try {
      informer.wrote(await this.swap<V1Node>(nodePath(node), `node ${node.name}`, node, patch));
    } catch (error) {
      if (error instanceof ConflictError && this.state.nodes.get(node.name) === node) informer.expectNews();
      throw error;
    }
  }

  deleteNode(node: Node): Promise<void> {
    return this.delete(nodePath(node), `node ${node.name}`, this.cache.informers.nodes, node.name, node.uid);
  }

  async evict(pod: Pod): Promise<port.EvictionAnswer> {
    const body = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { namespace: pod.namespace, name: pod.name },
      deleteOptions: { preconditions: { uid: pod.uid } },
    };
    const answer = readEviction(
      await this.transport.attempt({ method: "POST", path: `${podPath(pod)}/eviction`, body }),
      pod,
    );
    const known = this.state.pods.get(pod.uid);
    const isLeaving = answer.kind === "accepted" || answer.kind === "gone";
    if (isLeaving && known && known.deletionAt === undefined) this.cache.informers.pods.expectNews();
    return answer;
  }

  deletePod(pod: Pod): Promise<void> {
    return this.delete(
      podPath(pod),
      `pod ${qualifiedName(pod)}`,
      this.cache.informers.pods,
      pod.uid,
      pod.uid,
    );
  }

  handOver(pod: Pod, mark: HandoverMark): Promise<string | undefined> {
    return this.handovers.handOver(pod, mark);
  }

  takeBack(pod: Pod): Promise<void> {
    return this.handovers.takeBack(pod);
  }

  async scaleWorkload(workload: Workload, replicas: number, annotations: port.KeyChanges): Promise<void> {
    const { kind, namespace, name } = workload;
    const path = `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
    const patch = { metadata: { annotations }, spec: { replicas } };
    const written = await this.swap<ApiObject>(path, `${kind} ${qualifiedName(workload)}`, workload, patch);
    this.cache.informers[kind === "Deployment" ? "deployments" : "statefulSets"].wrote(written);
  }

  async setMinReplicas(
    autoscaler: Autoscaler,
    minReplicas: number,
    annotations: port.KeyChanges,
  ): Promise<void> {
    const path = `/apis/autoscaling/v2/namespaces/${autoscaler.namespace}/horizontalpodautoscalers/${autoscaler.name}`;
    const what = `HorizontalPodAutoscaler ${qualifiedName(autoscaler)}`;
    const patch = { metadata: { annotations }, spec: { minReplicas } };
    this.cache.informers.autoscalers.wrote(
      await this.swap<V2HorizontalPodAutoscaler>(path, what, autoscaler, patch),
    );
  }

  async setDaemonSetImage(daemonSet: DaemonSet, image: string, annotations: port.KeyChanges): Promise<void> {
    const { namespace, name, own } = daemonSet;
    // A merge patch would replace the whole list of containers.
    const body = [
      { op: "replace", path: "/metadata/resourceVersion", value: own?.resourceVersion },
      { op: "replace", path: "/spec/template/spec/containers/0/image", value: image },
      ...Object.entries(annotations).flatMap(([key, value]) => {
        const path = `/metadata/annotations/${key.replace("/", "~1")}`;
        return [{ op: "add", path, value: value ?? "" }, ...(value === null ? [{ op: "remove", path }] : [])];
      }),
    ];
    const path = `/apis/apps/v1/namespaces/${namespace}/daemonsets/${name}`;
    const answer = await this.transport.attempt({ method: "PATCH", path, body });
    this.cache.informers.daemonSets.wrote(
      bodyOf<V1DaemonSet>(answer, `update DaemonSet ${qualifiedName(daemonSet)}`),
    );
  }

  startUpgrade(node: Node, order: port.UpgradeOrder): Promise<void> {
    return this.startPod(upgradePod(node, order), `start the upgrade of node ${node.name}`);
  }

  startUpgradeCheck(node: Node, order: port.UpgradeOrder): Promise<void> {
    return this.startPod(upgradePod(node, order, "check"), `check node ${node.name} for its upgrade`);
  }

  recordEvent(event: port.ClusterEvent): void {
    this.events.add(event);
  }

  readRecord(name: string): Promise<StoredRecord | undefined> {
    return this.records.read(name);
  }

  listRecords(): Promise<StoredRecord[]> {
    return this.records.list();
  }

  writeRecord(name: string, data: port.KeyChanges): Promise<void> {
    return this.records.write(name, data);
  }

  deleteRecord(name: string): Promise<void> {
    return this.records.delete(name);
  }

  readLease(name: string): Promise<port.Lease | undefined> {
    return this.leases.read(name);
  }

  writeLease(lease: port.Lease): Promise<port.Lease> {
    return this.leases.write(lease);
  }

  deleteLease(name: string): Promise<void> {
    return this.leases.delete(name);
  }

  watchLease(name: string, listener: (lease: port.Lease | undefined) => void): () => void {
    return this.leases.watch(name, listener);
  }

  private async startPod(body: V1Pod, what: string): Promise<void> {
    const path = `/api/v1/namespaces/${NAMESPACE}/pods`;
    const answer = await createInNamespace(this.transport, { path, body });
    if (answer.status !== 409) this.cache.informers.pods.wrote(bodyOf<V1Pod>(answer, what));
  }

  /** A merge patch that holds only if the object is still the one that was read. */
  private async swap<T>(
    path: string,
    what: string,
    { resourceVersion }: { resourceVersion: string },
    { metadata, spec }: { metadata: object; spec: object },
  ): Promise<Raw<T>> {
    const body = { metadata: { ...metadata, resourceVersion }, spec };
    const answer = await this.transport.attempt({ method: "PATCH", path, body });
    if (answer.status === 404) throw new ConflictError(`cannot update ${what}: it is gone`);
    return bodyOf<T>(answer, `update ${what}`);
  }

  private async delete(
    path: string,
    what: string,
    informer: Cache["informers"]["nodes" | "pods"],
    key: string,
    uid: string,
  ): Promise<void> {
    const answer = await this.transport.attempt({ method: "DELETE", path, body: { preconditions: { uid } } });
    const wasGone = answer.status === 404 || namesAnotherObject(answer);
    const { metadata, ...rest } = wasGone ? {} : bodyOf<ApiObject>(answer, `delete ${what}`);
    if (metadata?.deletionGracePeriodSeconds || metadata?.finalizers?.length)
      informer.wrote({ metadata, ...rest });
    else informer.deleted(key, uid);
  }
}
