import type { KubeApi } from "./kube/api";
import { Mirror } from "./kube/mirror";
import { type Attachment, type Claim, type Node, type Volume, ZONE_LABEL } from "./kube/objects";

/** The sandbox attaches the volumes of every CSI driver whose name ends so. */
export const DRIVER_SUFFIX = ".sandbox.noderoll";
const DRIVER = `disk${DRIVER_SUFFIX}`;

export function isSimulated(driver: string): boolean {
  return driver.endsWith(DRIVER_SUFFIX);
}

const STORAGE = "/apis/storage.k8s.io/v1";
const VOLUMES = "/api/v1/persistentvolumes";
const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";

/**
 * Zonal disks: the provisioner and attacher of a CSI driver. Binding, scheduling, and deciding when to
 * attach and detach are left to the real controllers.
 */
export class Storage {
  private detachDelayMs = 0;
  /** By name: since when each attachment has been asked to go. */
  private readonly detaching = new Map<string, { since: number; timer?: NodeJS.Timeout }>();

  private constructor(private readonly api: KubeApi) {}

  static async start(api: KubeApi): Promise<Storage> {
    const storage = new Storage(api);
    await api.post(`${STORAGE}/csidrivers`, { metadata: { name: DRIVER }, spec: { attachRequired: true } });
    await api.post(`${STORAGE}/storageclasses`, {
      metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
      provisioner: DRIVER,
      volumeBindingMode: "WaitForFirstConsumer",
    });
    const mirrors = [
      new Mirror<Claim>(api, "/api/v1/persistentvolumeclaims", (it, gone) => gone || storage.provision(it)),
      new Mirror<Volume>(api, VOLUMES, (it, gone) => gone || storage.reclaim(it)),
      new Mirror<Attachment>(api, `${STORAGE}/volumeattachments`, (it, gone) => storage.attach(it, gone)),
    ];
    await Promise.all(mirrors.map((mirror) => mirror.start()));
    return storage;
  }

  /** Also for the volumes that are detaching now. */
  setDetachDelay(ms: number): void {
    this.detachDelayMs = ms;
    for (const name of this.detaching.keys()) this.detach(name);
  }

  private provision({ metadata, spec }: Claim): void {
    const { name, namespace, uid, annotations = {} } = metadata;
    if (spec.volumeName || annotations["volume.kubernetes.io/storage-provisioner"] !== DRIVER) return;
    void this.api.insist(async () => {
      const zone = await this.zoneFor(annotations["volume.kubernetes.io/selected-node"]);
      const inZone = { matchExpressions: [{ key: ZONE_LABEL, operator: "In", values: [zone] }] };
      await this.api.post(VOLUMES, {
        metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: DRIVER } },
        spec: {
          capacity: spec.resources.requests,
          accessModes: spec.accessModes,
          volumeMode: spec.volumeMode,
          storageClassName: spec.storageClassName,
          persistentVolumeReclaimPolicy: "Delete",
          claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid },
          csi: { driver: DRIVER, volumeHandle: `disk-${uid}` },
          nodeAffinity: zone && { required: { nodeSelectorTerms: [inZone] } },
        },
      });
    });
  }

  private async zoneFor(nodeName: string | undefined): Promise<string | undefined> {
    const [node] = nodeName
      ? [await this.api.get<Node>(`/api/v1/nodes/${nodeName}`)]
      : await this.api.list<Node>("/api/v1/nodes?limit=1");
    return node?.metadata.labels?.[ZONE_LABEL];
  }

  private reclaim({ metadata, spec, status }: Volume): void {
    const ours = metadata.annotations?.[PROVISIONED_BY] === DRIVER && !metadata.deletionTimestamp;
    if (ours && status.phase === "Released" && spec.persistentVolumeReclaimPolicy === "Delete") {
      void this.api.insist(() => this.api.delete(`${VOLUMES}/${metadata.name}`));
    }
  }

  private attach({ metadata, spec, status }: Attachment, gone: boolean): void {
    if (!isSimulated(spec.attacher)) return;
    const { name, uid } = metadata;
    const path = `${STORAGE}/volumeattachments/${name}`;
    if (gone) {
      clearTimeout(this.detaching.get(name)?.timer);
      this.detaching.delete(name);
    } else if (metadata.deletionTimestamp) {
      this.detach(name);
    } else if (!metadata.finalizers?.length) {
      const finalizers = [`external-attacher/${DRIVER.replaceAll(".", "-")}`];
      void this.api.insist(() => this.api.patch(path, { metadata: { uid, finalizers } }));
    } else if (!status.attached) {
      void this.api.insist(() => this.api.patch(`${path}/status`, { status: { attached: true } }));
    }
  }

  private detach(name: string): void {
    const { since = Date.now(), timer } = this.detaching.get(name) ?? {};
    clearTimeout(timer);
    const release = (): Promise<unknown> =>
      this.api.patch(`${STORAGE}/volumeattachments/${name}`, { metadata: { finalizers: null } });
    const left = Math.max(0, since + this.detachDelayMs - Date.now());
    this.detaching.set(name, { since, timer: setTimeout(() => void this.api.insist(release), left) });
  }
}
