// A pool and its Deployments on a sandbox, rolled by the engine in this process: Pulumi adds nothing to a handover.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { openEnvironment } from "../../drivers";
import { runRollout } from "../../engine";
import { HANDOVER, TEMPLATE_HASH_LABEL } from "../../engine/domain/marks";
import { DEFAULT_SETTINGS, type RolloutSettings } from "../../engine/domain/settings";
import type { PoolSpec } from "../../engine/domain/spec";
import type { Permission } from "../../engine/ports/cluster";
import { type KubeObject, podPath } from "../../sandbox/kube/objects";
import type { Verdict } from "../../sandbox/referee";
import { succeeds } from "../../sandbox/wait";
import { NEW } from "./releases";
import { deployment, type Manifest, type TestSandbox, until, type WorkloadOptions } from "./sandbox";

const RBAC = "rbac.authorization.k8s.io";
const START_SECONDS = "sandbox.noderoll/start-seconds";
/** As `startSeconds`: its pods get Ready only by `letStart`. */
export const HELD = 3600;

export const deploymentPath = (name: string, namespace = "default") =>
  `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`;

/** A Deployment with more in its spec. */
export function deploymentWith(name: string, options: WorkloadOptions, spec: object) {
  const plain = deployment(name, options);
  return { ...plain, spec: { ...plain.spec, ...spec } };
}

export function service(name: string, selector: object): Manifest {
  return { apiVersion: "v1", kind: "Service", metadata: { name }, spec: { selector, ports: [{ port: 80 }] } };
}

function policyAgainstHandover(app: string): Manifest[] {
  const apiVersion = "admissionregistration.k8s.io/v1";
  const matchConstraints = {
    resourceRules: [{ operations: ["UPDATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }],
    objectSelector: { matchLabels: { app } },
  };
  const validations = [
    { expression: "'pod-template-hash' in object.metadata.labels", message: "labels are fixed" },
  ];
  return [
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicy",
      metadata: { name: app },
      spec: { matchConstraints, validations },
    },
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata: { name: app },
      spec: { policyName: app, validationActions: ["Deny"] },
    },
  ];
}

/** Denies a handover of the app's pods, unless the server has no such policies, as before 1.30. */
export async function enforcePolicyAgainstHandover(sandbox: TestSandbox, app: string) {
  const { api } = sandbox;
  if (!(await succeeds(api.get("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"))))
    return false;
  await sandbox.apply(...policyAgainstHandover(app));
  const path = `${podPath((await sandbox.pods(app))[0]!)}?dryRun=All`;
  const change = { metadata: { labels: { [TEMPLATE_HASH_LABEL]: null } } };
  return until("the policy", async () => !(await succeeds(api.patch(path, change))));
}

/** A kubeconfig for a user who has these permissions, cluster-wide, and no others. */
export async function userWith(sandbox: TestSandbox, name: string, permissions: readonly Permission[]) {
  const rules = permissions.map(({ verb, group, resource }) => ({
    verbs: [verb],
    apiGroups: [group],
    resources: [resource],
  }));
  await sandbox.apply(
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name }, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [{ apiGroup: RBAC, kind: "User", name }],
    },
  );
  await until(`the role of ${name}`, async () => {
    const spec = { user: name, resourceAttributes: { verb: "list", resource: "pods" } };
    const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    return (await sandbox.api.post<{ status: { allowed: boolean } }>(path, { spec })).status.allowed;
  });
  const config = parse(readFileSync(sandbox.kubeconfig, "utf8"));
  config.users[0].user.as = name;
  const file = join(sandbox.dir, `${name}-kubeconfig`);
  writeFileSync(file, JSON.stringify(config));
  return file;
}

export async function loosePods(sandbox: TestSandbox, app?: string) {
  const pods = await sandbox.pods(app);
  return pods.filter(({ metadata }) => metadata.labels?.[HANDOVER] && !metadata.deletionTimestamp);
}

/** Lets the present pods of a `HELD` app start. */
export async function letStart(sandbox: TestSandbox, app: string) {
  for (const { metadata } of await sandbox.pods(app)) {
    if (metadata.annotations?.[START_SECONDS] !== String(HELD)) continue;
    const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
    await succeeds(sandbox.api.patch(path, { metadata: { annotations: { [START_SECONDS]: "0" } } }));
  }
}

/** Applies Deployments, and waits until all of their pods are Ready. */
export async function startAll(sandbox: TestSandbox, ...deployments: ReturnType<typeof deployment>[]) {
  await sandbox.apply(...deployments);
  for (const { metadata, spec } of deployments) {
    const { replicas } = spec as { replicas?: number };
    await until(
      `the pods of ${metadata.name}`,
      async () => (await sandbox.pods(metadata.name)).length === replicas,
    );
    await letStart(sandbox, metadata.name);
  }
  for (const { metadata, spec } of deployments)
    await sandbox.untilReady(metadata.name, (spec as { replicas?: number }).replicas!);
}

export function verdictOn({ workloads }: Verdict, name: string) {
  return workloads.find(({ workload }) => workload.endsWith(`/${name}`))!;
}

export async function generationOf(sandbox: TestSandbox, name: string, namespace?: string) {
  return (await sandbox.api.get<KubeObject>(deploymentPath(name, namespace))).metadata.generation;
}

let poolsMade = 0;

export class HandoverPool {
  private constructor(
    private readonly sandbox: TestSandbox,
    private readonly old: PoolSpec,
    private readonly template: string,
  ) {}

  get name() {
    return this.old.name;
  }

  /** A pool at rest on `OLD`, with a record. Each has a name of its own, since records outlive a reset. */
  static async create(sandbox: TestSandbox, perZone: number, zones = ["a"]) {
    const name = `workers${++poolsMade}`;
    const { template, groups } = await sandbox.addPool(name, perZone, { zones, owner: name });
    const old: PoolSpec = {
      name,
      owner: name,
      role: "worker",
      cloud: { kind: "sandbox", dir: sandbox.dir },
      size: { kind: "fixed", size: perZone * zones.length },
      groups: groups.map(({ id }, index) => ({ id, zone: zones[index], template: template.id })),
      revision: "r1",
      tuple: template.tuple,
      labels: {},
      taints: [],
      settings: { ...DEFAULT_SETTINGS, podMoves: "handover", maxSurge: "100%", leaseDurationMs: 5000 },
    };
    await HandoverPool.run(old, sandbox.kubeconfig);
    const tuple = { ...NEW, kubeProxy: NEW.kubelet };
    return new HandoverPool(
      sandbox,
      old,
      (await sandbox.template(name, { owner: name, revision: "r2", tuple })).id,
    );
  }

  /** Rolls it to `NEW`, all nodes at once unless the settings say otherwise. */
  roll(settings: Partial<RolloutSettings> = {}, kubeconfig = this.sandbox.kubeconfig) {
    const spec: PoolSpec = {
      ...this.old,
      groups: this.old.groups.map((group) => ({ ...group, template: this.template })),
      revision: "r2",
      tuple: { ...NEW, kubeProxy: NEW.kubelet },
      settings: { ...this.old.settings, ...settings },
    };
    return HandoverPool.run(spec, kubeconfig);
  }

  private static async run(spec: PoolSpec, kubeconfig: string) {
    const env = await openEnvironment({ kubeconfig }, spec, { log: () => {} });
    return runRollout(spec, env).finally(() => env.cluster.close());
  }
}
