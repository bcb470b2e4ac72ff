// All that a release leaves behind, in Pulumi's state, the cloud and the cluster; and putting it back.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { homedir, hostname, userInfo } from "node:os";
import { join } from "node:path";
import { hasEnded, type Pod } from "../../../sandbox/kube/objects";
import { Operator } from "../operator";
import { TestStack } from "../pulumi";
import { isReady, type Manifest, ROOT, type TestSandbox, until } from "../sandbox";
import { NAMESPACE, type Snapshot } from "./fixtures";
import type { Listener } from "./listener";

export const STACK = "released";

const FOLDER = "/SANDBOX";
const LISTENER = "http://LISTENER";
const UPGRADE_PODS = `/api/v1/namespaces/${NAMESPACE}/pods`;
const DAY_MS = 86_400_000;

function ours(keys: Record<string, string> = {}) {
  return Object.fromEntries(
    Object.entries(keys).filter(([key]) => /noderoll|scale-down|exclude-from/.test(key)),
  );
}

/** The objects of a collection, without what the API server has added. */
async function manifestsIn({ api }: TestSandbox, apiVersion: string, kind: string, path: string) {
  return (await api.list<Manifest>(path)).map(({ metadata, data, spec }) => {
    const { name, namespace, labels, annotations } = metadata;
    return { apiVersion, kind, metadata: { name, namespace, labels, annotations }, data, spec };
  });
}

/** A Deployment gets the marks and the count that it has now. */
async function asItStands({ api }: TestSandbox, workload: Manifest) {
  if (workload.kind !== "Deployment") return workload;
  const { name } = workload.metadata;
  type Live = { metadata: { annotations?: Record<string, string> }; spec: { replicas: number } };
  const { metadata, spec } = await api.get<Live>(`/apis/apps/v1/namespaces/default/deployments/${name}`);
  return {
    ...workload,
    metadata: { name, annotations: ours(metadata.annotations) },
    spec: { ...(workload.spec as object), replicas: spec.replicas },
  };
}

export async function workloadPods({ api }: TestSandbox) {
  const pods = await api.list<Pod>("/api/v1/namespaces/default/pods");
  return pods.filter(({ metadata }) => !metadata.deletionTimestamp);
}

function withoutThisMachine(text: string, sandbox: TestSandbox, listener: Listener) {
  const clean = text
    .replaceAll(sandbox.dir, FOLDER)
    .replaceAll(listener.url, LISTENER)
    .replaceAll(`${userInfo().username}@${hostname()}`, "user@host")
    .replace(/\b(docker\.io|(registry|dl)\.k8s\.io)\b/g, "registry.invalid");
  for (const path of [ROOT, `${homedir()}/`]) assert.ok(!clean.includes(path), `the snapshot names ${path}`);
  return clean;
}

export async function takeSnapshot(
  sandbox: TestSandbox,
  listener: Listener,
  stack: TestStack,
  given: Pick<Snapshot, "config" | "workloads">,
) {
  const nodes = await sandbox.nodes();
  const marks = nodes.map(({ metadata, spec }) => [
    metadata.name,
    {
      metadata: { labels: ours(metadata.labels), annotations: ours(metadata.annotations) },
      spec: {
        unschedulable: spec.unschedulable,
        taints: spec.taints?.filter(({ key }) => key.startsWith("noderoll/")),
      },
    },
  ]);
  const versions = nodes.map(({ metadata, status }) => {
    const { kubeletVersion, kubeProxyVersion } = status.nodeInfo as Record<string, string>;
    return [metadata.name, { kubeletVersion, kubeProxyVersion }];
  });
  const leases = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases`;
  const snapshot: Record<keyof Snapshot, unknown> = {
    recordedAt: Date.now(),
    config: given.config,
    workloads: await Promise.all(given.workloads.map((it) => asItStands(sandbox, it))),
    state: JSON.parse((await stack.succeed(["stack", "export"])).stdout),
    templates: await sandbox.cloud.listTemplates(),
    groups: await sandbox.cloud.listGroups(),
    records: await manifestsIn(
      sandbox,
      "v1",
      "ConfigMap",
      "/api/v1/configmaps?labelSelector=noderoll/record",
    ),
    leases: await manifestsIn(sandbox, "coordination.k8s.io/v1", "Lease", leases),
    marks: Object.fromEntries(marks),
    versions: Object.fromEntries(versions),
    pods: (await workloadPods(sandbox)).map((pod) => ({
      app: pod.metadata.labels?.app,
      node: pod.spec.nodeName,
      ready: isReady(pod),
    })),
    upgradePods: await manifestsIn(sandbox, "v1", "Pod", UPGRADE_PODS),
    status: JSON.parse(await Operator.withKubeconfig(sandbox).succeed("status", "--json")),
  };
  const withoutSources = (key: string, value: unknown) =>
    /^(sourcePosition|stackTrace)$/.test(key) ? undefined : value;
  return `${withoutThisMachine(JSON.stringify(snapshot, withoutSources, 1), sandbox, listener)}\n`;
}

/** The key of a group's claim. */
function claimKey(groupId: string) {
  return createHash("sha256").update(groupId).digest("hex").slice(0, 20);
}

/** Returns what the new sandbox calls each template, group, claim, instance and node. */
async function relaunch({ cloud }: TestSandbox, { templates, groups }: Snapshot) {
  const names = new Map<string, string>();
  for (const { id, ...content } of templates) names.set(id, (await cloud.createTemplate(content)).id);
  for (const { id: oldId, pool, zone, template, min, max, instances } of groups) {
    const { id } = await cloud.createGroup({ pool, zone, template: names.get(template)! });
    names.set(oldId, id).set(claimKey(oldId), claimKey(id));
    for (const [index, instance] of instances.filter(({ state }) => state !== "terminating").entries()) {
      await cloud.updateGroup(id, { template: names.get(instance.template), max, desired: index + 1 });
      const launched = await until(`instance ${index + 1} of ${id}`, async () =>
        (await cloud.listInstances()).find((it) => it.group === id && ![...names.values()].includes(it.id)),
      );
      names.set(instance.id, launched.id).set(instance.node, launched.node);
    }
    await cloud.updateGroup(id, { template: names.get(template), min, max });
  }
  return names;
}

/** Records also name machines that are gone, and a new one may have got such a name. */
function renamed(text: string, names: Map<string, string>) {
  const taken = new Set(names.values());
  return text.replace(/[\w-]+/g, (word) => names.get(word) ?? (taken.has(word) ? `${word}-gone` : word));
}

/** Moves every time in it, so that a test does the same whenever it runs. */
function aDayOld(text: string, recordedAt: number | undefined) {
  if (recordedAt === undefined) return text;
  const shift = Math.round((Date.now() - DAY_MS - recordedAt) / 1000) * 1000;
  return text
    .replace(/(?<=": ?)\d{13}\b/g, (time) => String(Number(time) + shift))
    .replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/g, (time) =>
      new Date(Date.parse(`${time}Z`) + shift).toISOString().slice(0, time.length),
    );
}

/** Applies the workloads, and binds their pods to these nodes in the scheduler's place. */
export async function placePods(
  sandbox: TestSandbox,
  workloads: Manifest[],
  places: NonNullable<Snapshot["pods"]>,
) {
  const nodes = (await sandbox.nodes()).map(({ metadata }) => metadata.name);
  await Promise.all(nodes.map((name) => sandbox.cordon(name)));
  await sandbox.apply(...workloads);
  const bound: string[] = [];
  for (const { app, node } of places) {
    const { name } = await until(`a pod of ${app}`, async () =>
      (await sandbox.pods(app)).map((pod) => pod.metadata).find((it) => !bound.includes(it.name)),
    );
    const binding = { metadata: { name }, target: { kind: "Node", name: node } };
    await sandbox.api.post(`/api/v1/namespaces/default/pods/${name}/binding`, binding);
    bound.push(name);
  }
  for (const name of nodes)
    await sandbox.api.patch(`/api/v1/nodes/${name}`, { spec: { unschedulable: null } });
  await until("the pods to start, and the cordons to go", async () => {
    const ready = (await workloadPods(sandbox)).filter(isReady).map(({ metadata }) => metadata.name);
    const taints = (await sandbox.nodes()).flatMap(({ spec }) => spec.taints ?? []);
    return (
      places.every((place, index) => !place.ready || ready.includes(bound[index]!)) &&
      !taints.some(({ key }) => key === "node.kubernetes.io/unschedulable")
    );
  });
}

async function restoreNodes(sandbox: TestSandbox, { marks, versions }: Snapshot) {
  for (const { metadata, spec } of await sandbox.nodes()) {
    const path = `/api/v1/nodes/${metadata.name}`;
    const marked = marks[metadata.name]!;
    const taints = [...(spec.taints ?? []), ...(marked.spec.taints ?? [])];
    await sandbox.api.patch(path, { ...marked, spec: { ...marked.spec, taints } });
    if (versions)
      await sandbox.api.patch(`${path}/status`, { status: { nodeInfo: versions[metadata.name] } });
  }
}

/** Returns the stack, and the snapshot with the names and times that it has in this sandbox. */
export async function restoreSnapshot(sandbox: TestSandbox, listener: Listener, text: string) {
  const recorded: Snapshot = JSON.parse(text);
  const names = await relaunch(sandbox, recorded);
  const snapshot: Snapshot = JSON.parse(
    aDayOld(renamed(text, names), recorded.recordedAt)
      .replaceAll(FOLDER, sandbox.dir)
      .replaceAll(LISTENER, listener.url),
  );
  const { config, workloads, state, records, leases = [], pods, upgradePods = [] } = snapshot;

  await sandbox.untilNodes((await sandbox.cloud.listInstances()).length);
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } };
  await sandbox.apply(namespace, ...records, ...leases);
  if (pods) await placePods(sandbox, workloads, pods);
  await restoreNodes(sandbox, snapshot);
  if (!pods) await sandbox.apply(...workloads);
  for (const pod of upgradePods) await sandbox.api.post(UPGRADE_PODS, pod);
  await until("the upgrade pods to end", async () =>
    (await sandbox.api.list<Pod>(UPGRADE_PODS)).every(hasEnded),
  );

  const stack = await TestStack.create(sandbox, { name: STACK, config, env: listener.env });
  writeFileSync(join(stack.dir, "state.json"), JSON.stringify(state));
  await stack.succeed(["stack", "import", "--file", "state.json"]);
  return { stack, snapshot };
}
