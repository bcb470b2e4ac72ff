import assert from "node:assert/strict";
import { selectorOf } from "../../../engine/domain/matching";
import type { Budget, Claim, Node, Placement, Pod, Volume, Workload } from "../../../engine/domain/objects";
import { ClusterState } from "../../../engine/domain/cluster-state";
import type { Finding } from "../../../engine/domain/findings";
import {
  HOSTNAME_LABEL,
  REVISION_LABEL,
  TEMPLATE_HASH_LABEL,
  ZONE_LABEL,
} from "../../../engine/domain/marks";
import { ANYWHERE, newPod } from "../../../engine/simulation/pods";
import type { Instance } from "../../../engine/ports/cloud";
import type { Cluster } from "../../../engine/ports/cluster";
import type { Environment } from "../../../engine/ports/environment";
import { preflight, type PreflightOptions } from "../../../engine/preflight";
import type { Reason } from "../../../engine/domain/progress";
import type { Journal } from "../../../engine/domain/records/journal";
import { DEFAULT_SETTINGS, HOUR, type RolloutSettings } from "../../../engine/domain/settings";
import type { PoolSpec, VersionTuple } from "../../../engine/domain/spec";
import type { PoolDiff } from "../../../engine/domain/pool-diff";

export const NOW = Date.UTC(2026, 0, 1);

export interface NodeCase extends Partial<Node> {
  zone?: string;
  /** `outdated` by default. `stays`: it is on the target revision. `foreign`: it is of another pool. */
  fate?: Reason | "stays" | "foreign";
}

export interface AppCase extends Partial<Placement> {
  name?: string;
  /** `Pod` for bare pods. */
  kind?: string;
  /** A node for each pod. By default n1 and n2. */
  on?: (string | undefined)[];
  replicas?: number;
  /** The first so many pods. */
  unready?: number;
  budgets?: Partial<Budget>[];
  volume?: "zonal" | "local";
  maxReplicas?: number;
  pod?: Partial<Pod>;
  /** Of a Deployment or StatefulSet. */
  owner?: Partial<Workload>;
}

/** By default: three outdated nodes, n1 to n3, go from 1.33.4 to 1.34.3, and nothing stands in the way. */
export interface Case {
  nodes?: NodeCase[];
  apps?: AppCase[];
  /** Local volumes that no pod uses, each on n1 unless it says otherwise. */
  volumes?: (Partial<Volume> & { claim?: Partial<Claim> })[];
  settings?: Partial<RolloutSettings>;
  tuple?: Partial<VersionTuple>;
  spec?: Partial<PoolSpec>;
  diff?: Partial<PoolDiff>;
  journal?: Omit<Partial<Journal>, "spec"> & { spec?: Partial<PoolSpec> };
  /** The groups launch the target revision already. */
  pointed?: boolean;
  /** The final size of each zone. By default as now, less the surplus. */
  sizes?: Record<string, number>;
  unjoined?: Partial<Instance>[];
  servers?: string[];
  cluster?: Partial<Cluster>;
  cloudFindings?: Finding[];
  cloud?: Partial<Environment["cloud"]>;
  hostname?: string;
  options?: PreflightOptions;
}

function nodeOf({ zone = "a", fate = "outdated", labels, ...rest }: NodeCase, index: number): Node {
  const name = `n${index + 1}`;
  const isOld = fate === "outdated";
  return {
    name,
    uid: name,
    resourceVersion: "1",
    createdAt: NOW - 24 * HOUR,
    labels: {
      [HOSTNAME_LABEL]: name,
      [ZONE_LABEL]: zone,
      [REVISION_LABEL]: isOld ? "old" : "new",
      ...labels,
    },
    annotations: {},
    taints: [],
    unschedulable: false,
    health: fate === "unhealthy" ? "unreachable" : "ready",
    healthSince: NOW - HOUR,
    kubeletVersion: isOld ? "v1.33.4" : "v1.34.3",
    runtime: "containerd://2.1.4",
    osImage: "Debian GNU/Linux 12",
    architecture: "amd64",
    allocatable: { cpu: 4000, memory: 16e9, pods: 110 },
    volumeHandles: [],
    ...rest,
  };
}

function volumeOf(name: string, kind: "zonal" | "local", node: Node): Volume {
  const key = kind === "local" ? HOSTNAME_LABEL : ZONE_LABEL;
  return {
    name,
    ...(kind === "zonal" && { handle: `kubernetes.io/csi/ebs^${name}` }),
    local: kind === "local",
    shared: false,
    nodeTerms: [selectorOf({ [key]: node.labels[key]! })],
  };
}

function addApp(state: ClusterState, app: AppCase) {
  const {
    name = "web",
    kind = "Deployment",
    on = ["n1", "n2"],
    replicas = on.length,
    unready = 0,
    ...more
  } = app;
  const { budgets = [{ maxUnavailable: 1 }], volume, maxReplicas, pod, owner, ...constraints } = more;
  const identity = { namespace: pod?.namespace ?? "shop", name, resourceVersion: "1", annotations: {} };
  const { namespace } = identity;
  const workload = kind === "Pod" ? undefined : `${kind}/${namespace}/${name}`;
  const placement = { ...ANYWHERE, ...constraints };
  const labels = { app: name, ...(kind === "Deployment" && { [TEMPLATE_HASH_LABEL]: "v1" }), ...pod?.labels };
  if (kind === "Deployment" || kind === "StatefulSet")
    state.workloads.set({ ...identity, kind, replicas, ...owner });
  if (kind === "DaemonSet")
    state.daemonSets.set({ ...identity, placement, labels, hostNetwork: false, image: "" });
  if (maxReplicas) state.autoscalers.set({ ...identity, workload: workload!, minReplicas: 1, maxReplicas });

  on.forEach((node, index) => {
    const own = `${name}-${index}`;
    const claims = volume ? [`data-${own}`] : [];
    const created = newPod({ namespace, name: own, workload, placement, claims }, own, NOW - HOUR, node);
    state.pods.set({
      ...created,
      phase: node ? "Running" : "Pending",
      ready: !!node && index >= unready,
      ...pod,
      labels,
    });
    if (!volume) return;
    state.claims.set({ namespace, name: `data-${own}`, volume: `pv-${own}` });
    state.volumes.set(volumeOf(`pv-${own}`, volume, state.nodes.get(node!)!));
  });
  budgets.forEach((budget, index) =>
    state.budgets.set({
      ...identity,
      name: `${name}-pdb${index || ""}`,
      selector: selectorOf({ app: name }),
      evictsUnhealthy: false,
      observed: false,
      ...{ disruptionsAllowed: 0, currentHealthy: 0, desiredHealthy: 0, expectedPods: 0 },
      ...budget,
    }),
  );
}

export function diffOf(given: Case): PoolDiff {
  const state = new ClusterState();
  const nodes = (given.nodes ?? [{}, {}, {}]).map((it, index) => ({ ...it, node: nodeOf(it, index) }));
  for (const { node } of nodes) state.nodes.set(node);
  for (const app of given.apps ?? []) addApp(state, app);
  given.volumes?.forEach(({ claim, ...volume }, index) => {
    const name = `pv-${index}`;
    state.volumes.set({ ...volumeOf(name, "local", state.nodes.get("n1")!), ...volume });
    if (claim) state.claims.set({ namespace: "shop", name: `idle-${index}`, volume: name, ...claim });
  });

  const members = nodes
    .filter(({ fate }) => fate !== "foreign")
    .map(({ node, zone = "a", fate = "outdated" }) => ({
      group: zone,
      instance: { id: `i-${node.name}`, zone, state: "running" as const },
      node,
      reason: fate as Reason | "stays",
    }));
  const unjoined = (given.unjoined ?? []).map((instance, index) => ({
    group: "a",
    instance: { id: `i-${index}`, zone: "a", state: "running" as const, ...instance },
  }));
  const sizes = given.sizes ?? {};
  for (const { group, reason } of given.sizes ? [] : members)
    sizes[group] = (sizes[group] ?? 0) + Number(reason !== "surplus");
  if (members.length === 0) sizes.a ??= 3;

  const kubelet = given.tuple?.kubelet ?? "1.34.3";
  const tuple = { kubelet, kubeProxy: kubelet, ...given.tuple };
  const spec: PoolSpec = {
    name: "workers",
    owner: "test",
    role: "worker",
    cloud: { kind: "none" },
    size: { kind: "fixed", size: members.length },
    groups: Object.keys(sizes).map((zone) => ({ zone, id: zone })),
    revision: "new",
    tuple,
    labels: {},
    taints: [],
    settings: { ...DEFAULT_SETTINGS, ...given.settings },
    ...given.spec,
  };
  const template = { id: "template", revision: given.pointed ? "new" : "old" };
  return {
    spec,
    state,
    now: NOW,
    journal: given.journal && {
      format: 1,
      ledgers: {},
      ...given.journal,
      spec: { ...spec, revision: "old", ...given.journal.spec },
    },
    groups: Object.keys(sizes).map((id) => ({ id, desired: 0, template, instances: [] })),
    target: { revision: "new", tuple },
    machines: [...members, ...unjoined],
    departures: members.flatMap(({ reason, ...machine }) =>
      reason === "stays" ? [] : { ...machine, reason },
    ),
    skipped: [],
    sizes: Object.values(sizes),
    maxSurge: 1,
    maxUnavailable: 0,
    needsRun: true,
    ...given.diff,
  };
}

export function findingsOf(given: Case) {
  const env = {
    cluster: {
      serverVersions: async () => given.servers ?? ["v1.34.3"],
      denied: async () => [],
      failClosedWebhooks: async () => [],
      ...given.cluster,
    },
    cloud: { preflight: async () => given.cloudFindings ?? [], ...given.cloud },
    host: { hostname: given.hostname ?? "laptop" },
    clock: { now: () => NOW },
  };
  return preflight(diffOf(given), env as unknown as Environment, given.options);
}

/** `expected`: every finding as `severity code`. `words`: patterns that their words must match. */
export function assertFindings(findings, expected: string[], words: RegExp[]) {
  const text = findings
    .map(({ message, fix, objects }) => `${message}; ${fix}; ${objects.join(" ")}`)
    .join("\n");
  assert.deepEqual(
    findings.map(({ severity, code }) => `${severity} ${code}`),
    expected,
    text || "no findings",
  );
  for (const pattern of words) assert.match(text, pattern);
}

/** Each row: a name, the case, every finding as `severity code`, and patterns that their words must match. */
export function table(rows: [name: string, given: Case, expected: string[], ...words: RegExp[]][]) {
  for (const [name, given, expected, ...words] of rows) {
    it(name, async () => {
      assertFindings(await findingsOf(given), expected, words);
    });
  }
}
