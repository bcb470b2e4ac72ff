import type { Pod } from "../../../engine/domain/objects";
import { ModelCluster } from "../../../engine/simulation";
import type {
  ClusterEvent,
  EvictionAnswer,
  FailClosedWebhook,
  Permission,
} from "../../../engine/ports/cluster";
import type { ControlPlaneAccess } from "../../../engine/ports/control-plane";

/** The model's API server, with admission, permissions and Events. */
export class SimulatedCluster extends ModelCluster {
  readonly events: ClusterEvent[] = [];
  webhooks: FailClosedWebhook[] = [];
  controlPlane?: ControlPlaneAccess;
  expiresAt?: number;
  forbids: (permission: Permission) => boolean = () => false;
  /** The words with which a webhook denies a pod's eviction. */
  denial: (pod: Pod) => string | undefined = () => undefined;

  override async evict(pod: Pod): Promise<EvictionAnswer> {
    const message = this.state.pods.get(pod.uid) && this.denial(pod);
    return message === undefined ? super.evict(pod) : { kind: "refused", message };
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
