// What the sandbox's cloud accepts and answers over HTTP.
import { join } from "node:path";
import type { Labels, Taint } from "../../engine/domain/objects";
import type { VersionTuple } from "../../engine/domain/spec";
import type { Vacancies } from "../../engine/ports/cloud";

export interface TemplateContent {
  readonly owner: string;
  readonly pool: string;
  readonly revision: string;
  /** @default "worker" */
  readonly role?: "worker" | "control-plane";
  readonly tuple: VersionTuple;
  /** Its nodes get the pool, revision, zone, hostname and architecture labels besides. */
  readonly labels?: Labels;
  readonly taints?: readonly Taint[];
  /** Its nodes stand for another cluster's, and so get no pool or revision label but those in `labels`. */
  readonly hardware?: Hardware;
  /** @default the sandbox's */
  readonly bootMs?: number;
}

export interface Hardware {
  /** @default "amd64" */
  readonly architecture?: string;
  /** Quantities, over the default of 4 CPUs, 16 GiB and 110 pods. */
  readonly allocatable?: Labels;
  /** By CSI driver: how many volumes it can attach. */
  readonly volumeLimits?: Readonly<Record<string, number>>;
}

/** Never changes once created. */
export interface SandboxTemplate extends TemplateContent {
  readonly id: string;
}

export interface NewGroup {
  readonly pool: string;
  readonly zone: string;
  readonly template: string;
}

export interface GroupChange {
  readonly template?: string;
  /** Bounds that exclude the desired size move it, and a lower desired size ends unprotected instances. */
  readonly min?: number;
  readonly max?: number;
  readonly desired?: number;
  /** Whether instances are spared when the desired size falls. */
  readonly scaleInProtection?: boolean;
  /** Refuses the change unless the desired size is this at that moment. */
  readonly ifDesired?: number;
  /** Where a group in several zones is to launch. */
  readonly vacancies?: Vacancies;
}

export interface SandboxInstance {
  readonly id: string;
  readonly pool: string;
  readonly zone: string;
  /** The name that its Node has, or will have once it joins. */
  readonly node: string;
  readonly state: "starting" | "running" | "terminating";
  readonly group: string;
  readonly template: string;
  readonly revision: string;
  readonly launchedAt: number;
  /** Only for control-plane instances, which stand behind the cluster's address. */
  readonly balancer?: "joining" | "serving" | "draining" | "out";
}

export interface SandboxGroup extends NewGroup {
  readonly id: string;
  readonly min: number;
  readonly max: number;
  readonly desired: number;
  readonly scaleInProtection: boolean;
  /** Of its template. */
  readonly revision: string;
  readonly instances: readonly SandboxInstance[];
  readonly launchError?: { readonly at: number; readonly message: string };
}

export type Fault =
  | { readonly kind: "never-joins"; readonly image: string }
  | { readonly kind: "stop-kubelet" | "reclaim"; readonly node: string }
  | { readonly kind: "quota"; readonly instances: number }
  | { readonly kind: "broken-kubelet"; readonly version: string }
  | { readonly kind: "slow-detach"; readonly seconds: number }
  | { readonly kind: "restart-apiserver" | "clear" };

/** One line of the event stream. The stream opens with a `present` for each instance, then `synced`. */
export type CloudEvent =
  | {
      /** `reclaimed` is a termination that nobody asked for. */
      readonly kind: "present" | "starting" | "running" | "terminating" | "reclaimed" | "terminated";
      readonly at: number;
      readonly instance: SandboxInstance;
      /** On `terminating`: the cluster's resourceVersion just before the machine lost power. */
      readonly clusterVersion?: string;
    }
  | { readonly kind: "synced" | "group"; readonly at: number };

/** The content of `endpointFile`, which exists while the sandbox is up. */
export interface Endpoint {
  readonly format: 1;
  readonly port: number;
  readonly token: string;
}

/** How long an instance takes to terminate. */
export const SHUTDOWN_MS = 200;

export const PROVIDER_PREFIX = "sandbox://";

export function endpointFile(dir: string): string {
  return join(dir, "cloud.json");
}

/** The kubeconfig of the cluster of the sandbox in this folder. */
export function kubeconfigFile(dir: string): string {
  return join(dir, "kubeconfig");
}
