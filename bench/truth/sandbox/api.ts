// The corpus on a real control plane, at a faster pace.
import { setTimeout as delay } from "node:timers/promises";
import type { V1ValidatingWebhook } from "@kubernetes/client-node";
import type { ClusterState } from "../../../engine/domain/cluster-state";
import type { Pod } from "../../../engine/domain/objects";
import { SECOND } from "../../../engine/domain/settings";
import { succeeds, until } from "../../../sandbox/wait";
import { TIMING_PREFIX } from "../../corpus/manifests";
import type { Labels, Manifest } from "../../corpus/manifests";
import type { Api } from "../../corpus/system";
import type { Site } from "../../sandbox/site";
import { reconciler } from "../reconciler";
import type { WebhookServer } from "./webhook-server";

/**
 * How many times faster than in production pods and operators are. Kubernetes records a pod's start in whole
 * seconds, so starts must take several for a plan to read them within 20%.
 */
const PACE = 4;
/** Added to the work of a run-once pod, which begins before the plan is made. */
const LEAD_SECONDS = 10;

function collectionOf({ apiVersion, kind, metadata: { namespace } }: Manifest): string {
  const base = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const plural = `${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}`;
  return `${base}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
}

function pathOf(manifest: Manifest): string {
  return `${collectionOf(manifest)}/${manifest.metadata.name}`;
}

function shortened(manifest: Manifest): Manifest {
  const shorten = (key: string, value: unknown): unknown => {
    if (!key.startsWith(TIMING_PREFIX)) return value;
    return `${Number(value) / PACE + (key.endsWith("run-seconds") ? LEAD_SECONDS : 0)}`;
  };
  return JSON.parse(JSON.stringify(manifest, shorten)) as Manifest;
}

export class SandboxApi implements Api {
  readonly state: ClusterState;
  readonly evictionRequests = new Set<string>();
  private readonly applied = new Map<string, Manifest>();
  private readonly endings: (() => void)[] = [];
  private closed = false;

  constructor(
    private readonly site: Pick<Site, "api" | "view">,
    private readonly webhooks: WebhookServer,
  ) {
    this.state = site.view.state;
    this.endings.push(webhooks.onEviction((name) => this.evictionRequests.add(name)));
  }

  async apply(manifest: Manifest): Promise<void> {
    const { api } = this.site;
    const path = pathOf(manifest);
    this.applied.set(path, manifest);
    await api.patch(`${path}?fieldManager=bench&force=true`, this.rerouted(shortened(manifest)), "apply");
    if (manifest.kind === "Namespace")
      await until(`the service account of ${path}`, () =>
        succeeds(api.get(`${path}/serviceaccounts/default`)),
      );
  }

  delete(manifest: Manifest): Promise<void> {
    return this.site.api.delete(pathOf(manifest), { propagationPolicy: "Background" });
  }

  async labelPod({ namespace, name, uid }: Pod, labels: Labels): Promise<void> {
    await this.site.api.patch(`/api/v1/namespaces/${namespace}/pods/${name}`, { metadata: { uid, labels } });
    const isSeen = ([key, value]: [string, string]): boolean =>
      (this.state.pods.get(uid)?.labels ?? labels)[key] === value;
    await until(`the labels of ${name}`, () => Object.entries(labels).every(isSeen));
  }

  async labelNode(name: string, labels: Labels): Promise<void> {
    await this.site.api.patch(`/api/v1/nodes/${name}?fieldManager=kubectl-label`, { metadata: { labels } });
  }

  async sleep(seconds: number): Promise<void> {
    await delay((seconds * SECOND) / PACE);
    if (this.closed) throw new Error("the scenario is over");
  }

  reconcile(step: () => Promise<void>): void {
    // As in a real controller, a step that fails is tried afresh.
    const attempt = (): Promise<void> =>
      this.closed ? Promise.resolve() : step().catch(() => delay(100).then(wake));
    const wake = reconciler(attempt, (turn) => setImmediate(turn));
    this.endings.push(this.state.subscribe(wake), this.webhooks.onEviction(wake));
    wake();
  }

  /** Stops the operators and removes all that was applied. Namespaces stay, since they take long to go. */
  async close(): Promise<void> {
    const { api } = this.site;
    this.closed = true;
    for (const end of this.endings) end();
    const manifests = [...this.applied.values()];
    await Promise.all(manifests.filter(({ kind }) => kind !== "Namespace").map((it) => this.delete(it)));
    const namespaces = manifests.filter(({ kind }) => kind === "Namespace");
    await until("the corpus to go", async () => {
      for (const path of namespaces.map(pathOf)) {
        await api.delete(`${path}/pods`, { gracePeriodSeconds: 0 });
        await api.delete(`${path}/persistentvolumeclaims`);
      }
      return this.state.pods.size + this.state.claims.size === 0;
    });
  }

  /** No pod of a sandbox can be reached, so the benchmark's own server answers for each Service. */
  private rerouted(manifest: Manifest): Manifest {
    const { port, caBundle } = this.webhooks;
    const webhooks = (manifest["webhooks"] as V1ValidatingWebhook[] | undefined)?.map((webhook) => {
      const url = `https://127.0.0.1:${port}/${webhook.clientConfig.service?.name}`;
      return { ...webhook, clientConfig: { url, caBundle } };
    });
    return { ...manifest, webhooks };
  }
}
