// What the corpus's manifests have in common. A workload's pods are labelled `app: NAME`.
import type { V1Container, V1ObjectMeta, V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";

export type Labels = Record<string, string>;

export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: V1ObjectMeta & { name: string };
  readonly [key: string]: unknown;
}

export interface PodOptions {
  /** In thousandths of a core. @default 100 */
  readonly cpu?: number;
  /** Seconds until it is Ready, until it has stopped, and until it ends by itself. */
  readonly start: number;
  readonly stop: number;
  readonly run?: number;
  readonly annotations?: Labels;
  readonly container?: Partial<V1Container>;
  readonly spec?: Partial<V1PodSpec>;
}

/** The simulated kubelets read these annotations. noderoll's driver drops them, so no plan can. */
export const TIMING_PREFIX = "sandbox.noderoll/";
export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
export const HOST = "kubernetes.io/hostname";
export const ZONE = "topology.kubernetes.io/zone";

function podTemplate(app: string, options: PodOptions): V1PodTemplateSpec {
  const { cpu = 100, start, stop, run, annotations, container, spec } = options;
  const requests = { cpu: `${cpu}m`, memory: `${2 * cpu}Mi` };
  const timings = Object.entries({ start, stop, run }).flatMap(([name, seconds]) =>
    seconds === undefined ? [] : [[`${TIMING_PREFIX}${name}-seconds`, `${seconds}`] as const],
  );
  return {
    metadata: { labels: { app }, annotations: { ...Object.fromEntries(timings), ...annotations } },
    spec: {
      containers: [{ name: "main", image: `example.com/${app}:1`, resources: { requests }, ...container }],
      restartPolicy: run === undefined ? "Always" : "Never",
      ...spec,
    },
  };
}

export function priorityClass(name: string, value: number): Manifest {
  return { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata: { name }, value };
}

/** No two of its pods share a node. */
export function apart(app: string): Partial<V1PodSpec> {
  const term = { topologyKey: HOST, labelSelector: { matchLabels: { app } } };
  return { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } };
}

export function preferablyApart(app: string): Partial<V1PodSpec> {
  const podAffinityTerm = { topologyKey: HOST, labelSelector: { matchLabels: { app } } };
  const preferredDuringSchedulingIgnoredDuringExecution = [{ weight: 100, podAffinityTerm }];
  return { affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution } } };
}

export function spreadOver(app: string, topologyKey: string, whenUnsatisfiable: string): Partial<V1PodSpec> {
  const labelSelector = { matchLabels: { app } };
  return { topologySpreadConstraints: [{ maxSkew: 1, topologyKey, whenUnsatisfiable, labelSelector }] };
}

export function emptyDir(name: string, medium?: "Memory"): Partial<V1PodSpec> {
  return { volumes: [{ name, emptyDir: { medium } }] };
}

/** Makes the manifests of one namespace. `placement` goes into every pod but a DaemonSet's. */
export class Namespace {
  constructor(
    readonly name: string,
    private readonly placement: Partial<V1PodSpec> = {},
  ) {}

  itself(labels?: Labels): Manifest {
    return { apiVersion: "v1", kind: "Namespace", metadata: { name: this.name, labels } };
  }

  serviceAccount(name: string): Manifest {
    return this.object("v1", "ServiceAccount", name, {});
  }

  service(app: string): Manifest {
    return this.object("v1", "Service", app, { spec: { selector: { app }, ports: [{ port: 443 }] } });
  }

  deployment(app: string, replicas: number, options: PodOptions): Manifest {
    const spec = { replicas, selector: { matchLabels: { app } }, template: this.template(app, options) };
    return this.object("apps/v1", "Deployment", app, { spec });
  }

  /** With `disk`, each pod has a zonal volume. */
  statefulSet(app: string, replicas: number, options: PodOptions & { disk?: boolean }): Manifest {
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const container = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
    const spec = {
      replicas,
      serviceName: app,
      podManagementPolicy: "Parallel",
      selector: { matchLabels: { app } },
      template: this.template(app, { container, ...options }),
      volumeClaimTemplates: options.disk ? [{ metadata: { name: "data" }, spec: claim }] : [],
    };
    return this.object("apps/v1", "StatefulSet", app, { spec });
  }

  daemonSet(app: string, options: PodOptions): Manifest {
    const spec = { selector: { matchLabels: { app } }, template: podTemplate(app, options) };
    return this.object("apps/v1", "DaemonSet", app, { spec });
  }

  job(app: string, parallelism: number, options: PodOptions): Manifest {
    const spec = { parallelism, completions: parallelism, template: this.template(app, options) };
    return this.object("batch/v1", "Job", app, { spec });
  }

  /** A pod that a custom resource's controller has made. */
  ownedPod(
    name: string,
    owner: { apiVersion: string; kind: string; name: string },
    options: PodOptions,
  ): Manifest {
    const { metadata, spec } = this.template(owner.name, options);
    const ownerReferences = [{ ...owner, uid: `uid-of-${owner.name}`, controller: true }];
    return {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { ...metadata, name, namespace: this.name, ownerReferences },
      spec,
    };
  }

  budget(
    name: string,
    limit: { minAvailable: number | string } | { maxUnavailable: number | string },
    matchLabels: Labels = { app: name },
  ): Manifest {
    return this.object("policy/v1", "PodDisruptionBudget", name, {
      spec: { selector: { matchLabels }, ...limit },
    });
  }

  /** A webhook that the Service `app` serves, for the namespaces that have the label `app: enabled`. */
  webhook(kind: "Mutating" | "Validating", app: string, resource: string, failurePolicy: string): Manifest {
    const webhook = {
      name: `${app}.example.com`,
      clientConfig: { service: { namespace: this.name, name: app } },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: [resource] }],
      namespaceSelector: { matchLabels: { [app]: "enabled" } },
      failurePolicy,
      sideEffects: "NoneOnDryRun",
      admissionReviewVersions: ["v1"],
    };
    return {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: `${kind}WebhookConfiguration`,
      metadata: { name: app },
      webhooks: [webhook],
    };
  }

  private template(app: string, options: PodOptions): V1PodTemplateSpec {
    return podTemplate(app, { ...options, spec: { ...this.placement, ...options.spec } });
  }

  private object(apiVersion: string, kind: string, name: string, rest: object): Manifest {
    return { apiVersion, kind, metadata: { name, namespace: this.name }, ...rest };
  }
}
