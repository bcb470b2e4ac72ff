import { UserError } from "../../../engine/domain/errors";
import type { HandoverMark, Labels, Node, Pod } from "../../../engine/domain/objects";
import { ModelCluster } from "../../../engine/simulation";
import { TO_HAND_OVER } from "../../../engine/ports/cluster";
import type {
  ClusterEvent,
  EvictionAnswer,
  FailClosedWebhook,
  KeyChanges,
  Lease,
  NodeChange,
  Permission,
} from "../../../engine/ports/cluster";
import type { ControlPlaneAccess } from "../../../engine/ports/control-plane";
import type { KubeadmRecords } from "../../../engine/ports/kubeadm";

const MOST_CONFIG_MAP_BYTES = 2 ** 20;
const MOST_ANNOTATION_BYTES = 256 * 2 ** 10;

/** The API server's refusal of an object that is over one of its limits. */
export class TooLargeError extends UserError {}

function checkSize(what: string, stored: Labels | undefined, changes: KeyChanges | undefined, most: number) {
  let bytes = 0;
  for (const [key, value] of Object.entries({ ...stored, ...changes })) {
    if (value !== null) bytes += key.length + Buffer.byteLength(value);
  }
  if (bytes > most) throw new TooLargeError(`${what}: Too long: may not be more than ${most} bytes`);
}

function cannotPatch({ name, namespace }: Pod): string {
  return `pods "${name}" is forbidden: User "operator" cannot patch resource "pods" in the namespace "${namespace}"`;
}

/** The model's API server, with admission, permissions, limits on size and Events. */
export class SimulatedCluster extends ModelCluster {
  readonly events: ClusterEvent[] = [];
  webhooks: FailClosedWebhook[] = [];
  controlPlane?: ControlPlaneAccess;
  kubeadm?: KubeadmRecords;
  expiresAt?: number;
  forbids: (permission: Permission) => boolean = () => false;
  /** The words with which a webhook denies a pod's eviction. */
  denial: (pod: Pod) => string | undefined = () => undefined;

  override async evict(pod: Pod): Promise<EvictionAnswer> {
    const message = this.state.pods.get(pod.uid) && this.denial(pod);
    return message === undefined ? super.evict(pod) : { kind: "refused", message };
  }

  override async handOver(pod: Pod, mark: HandoverMark): Promise<string | undefined> {
    return this.forbids(TO_HAND_OVER) ? cannotPatch(pod) : super.handOver(pod, mark);
  }

  override async takeBack(pod: Pod): Promise<void> {
    if (this.forbids(TO_HAND_OVER)) throw new UserError(cannotPatch(pod));
    return super.takeBack(pod);
  }

  override async patchNode(node: Node, change: NodeChange): Promise<void> {
    checkSize(
      `annotations of Node ${node.name}`,
      node.annotations,
      change.annotations,
      MOST_ANNOTATION_BYTES,
    );
    return super.patchNode(node, change);
  }

  override async writeLease(lease: Lease): Promise<Lease> {
    checkSize(`annotations of Lease ${lease.name}`, lease.annotations, {}, MOST_ANNOTATION_BYTES);
    return super.writeLease(lease);
  }

  override async writeRecord(name: string, changes: KeyChanges): Promise<void> {
    checkSize(`ConfigMap ${name}`, this.state.records.get(name)?.data, changes, MOST_CONFIG_MAP_BYTES);
    return super.writeRecord(name, changes);
  }

  override async failClosedWebhooks(): Promise<FailClosedWebhook[]> {
    return this.webhooks;
  }

  override async denied(permissions: readonly Permission[] = []): Promise<Permission[]> {
    return permissions.filter(this.forbids);
  }

  override async credentialExpiry(): Promise<number | undefined> {
    return this.expiresAt;
  }

  override recordEvent(event: ClusterEvent): void {
    this.events.push(event);
  }
}
