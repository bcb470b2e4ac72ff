// A made-up cluster of any size, as `noderoll snapshot` would have read it.
import type { Capture, CapturedName, CapturedTables } from "../../engine/capture/capture";
import { groupBy } from "../../engine/domain/group-by";
import { HOSTNAME_LABEL, TEMPLATE_HASH_LABEL, ZONE_LABEL } from "../../engine/domain/marks";
import { selectorOf } from "../../engine/domain/matching";
import { workloadKey } from "../../engine/domain/objects";
import type { Node, Placement, Pod, PodTerm } from "../../engine/domain/objects";
import { HOUR, SECOND } from "../../engine/domain/settings";
import { ANYWHERE, newPod } from "../../engine/simulation/pods";
import type { PodTemplate } from "../../engine/simulation/pods";

export interface Shape {
  readonly nodes: number;
  readonly pools: number;
  /** One budget in a hundred allows no disruption. */
  readonly blocked?: boolean;
}

type Rows = { [Name in CapturedName]: CapturedTables[Name][number][] };

export const PODS_PER_NODE = 30;
const DAEMON_SETS = ["kube-proxy", "aws-node", "ebs-csi-node", "log-agent"];
/** Of the workloads, in turn. A prime number of sizes meets each of their other traits. */
const REPLICAS = [1, 2, 3, 3, 6, 6, 9, 12, 30, 60, 120];
const ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"];
const GROUP_LABEL = "eks.amazonaws.com/nodegroup";
const NOW = Date.UTC(2026, 0, 1);
const BORN = NOW - 100 * HOUR;
const GIB = 2 ** 30;

function uidOf(serial: number): string {
  return `00000000-0000-4000-8000-${String(serial).padStart(12, "0")}`;
}

function nodeOf(index: number, { nodes, pools }: Shape): Node {
  const address = `10.0.${index >> 8}.${index % 256}`;
  const name = `ip-${address.replaceAll(".", "-")}.ec2.internal`;
  const zone = ZONES[index % ZONES.length] as string;
  return {
    ...{ name, uid: uidOf(index), resourceVersion: "1", createdAt: BORN, annotations: {}, taints: [] },
    ...{ unschedulable: false, health: "ready", healthSince: BORN + 40 * SECOND, volumeHandles: [] },
    ...{ kubeletVersion: "v1.33.4", runtime: "containerd://2.1.4", osImage: "Amazon Linux 2023" },
    architecture: "amd64",
    providerId: `aws:///${zone}/i-${index.toString(16).padStart(17, "0")}`,
    labels: {
      [HOSTNAME_LABEL]: name,
      [ZONE_LABEL]: zone,
      [GROUP_LABEL]: `group-${Math.floor((index * pools) / nodes) + 1}`,
      "kubernetes.io/os": "linux",
      "kubernetes.io/arch": "amd64",
      "node.kubernetes.io/instance-type": "m7i.4xlarge",
    },
    allocatable: { cpu: 15_890, memory: 58 * GIB, "ephemeral-storage": 90 * GIB, pods: 110 },
  };
}

function addPod(rows: Rows, template: PodTemplate, { name }: Node): void {
  const pod = newPod(template, uidOf(1e6 + rows.pods.length), BORN + HOUR, name);
  const times = {
    startedAt: pod.createdAt,
    readyAt: pod.createdAt + (3 + ((7 * rows.workloads.length) % 38)) * SECOND,
  };
  rows.pods.push({ ...pod, ...times, phase: "Running", ready: true, containersRunning: true } satisfies Pod);
}

function addDaemonSet(rows: Rows, name: string): void {
  const placement: Placement = { ...ANYWHERE, requests: { cpu: 50 }, tolerations: [{ operator: "Exists" }] };
  const image = `example.com/${name}:v1.33.4`;
  const set = { namespace: "kube-system", name, placement, labels: { app: name }, image };
  rows.daemonSets.push({ ...set, hostNetwork: true });
  const workload = workloadKey("DaemonSet", set.namespace, name);
  rows.nodes.forEach((node, index) => {
    const own = { ...placement, nodeTerms: [selectorOf({ "metadata.name": node.name })] };
    addPod(rows, { ...set, name: `${name}-${index}`, workload, placement: own }, node);
  });
}

/** Returns the name of its claim. */
function addDisk(rows: Rows, namespace: string, pod: string, node: Node): string {
  const [name, volume] = [`data-${pod}`, `pvc-${uidOf(2e6 + rows.volumes.length)}`];
  const handle = `kubernetes.io/csi/ebs.csi.aws.com^vol-${rows.volumes.length}`;
  const nodeTerms = [selectorOf({ [ZONE_LABEL]: node.labels[ZONE_LABEL] ?? "" })];
  rows.claims.push({ namespace, name, volume });
  rows.volumes.push({ name: volume, handle, nodeTerms, local: false, shared: false });
  rows.attachments.push({ name: `csi-${volume}`, node: node.name, volume });
  (node.volumeHandles as string[]).push(handle);
  return name;
}

/** One in ten is a StatefulSet with disks, a quarter spread over the zones, and two in three have a budget. */
function addWorkload(rows: Rows, hosts: readonly Node[], isPinned: boolean, { blocked }: Shape): void {
  const serial = rows.workloads.length;
  const kind = serial % 10 === 9 ? "StatefulSet" : "Deployment";
  const [namespace, name, replicas] = [`team-${serial % 200}`, `app-${serial}`, hosts.length];
  const selector = selectorOf({ app: name });
  const over = (topologyKey: string): PodTerm => ({ topologyKey, selector, namespaces: [namespace] });
  const spread = { ...over(ZONE_LABEL), maxSkew: 2, minDomains: 1 };
  const isApart = serial % 7 === 0 && replicas <= 3 && new Set(hosts).size === replicas;
  const placement: Placement = {
    ...ANYWHERE,
    requests: { cpu: 100 * (1 + (serial % 5)), memory: GIB / (1 + (serial % 3)) },
    ...(isPinned && { nodeTerms: [selectorOf({ [GROUP_LABEL]: hosts[0]?.labels[GROUP_LABEL] ?? "" })] }),
    ...(serial % 4 === 0 &&
      !isPinned && { spread: [{ ...spread, honoursAffinity: true, honoursTaints: false }] }),
    ...(isApart && { antiAffinity: [over(HOSTNAME_LABEL)] }),
  };
  rows.workloads.push({ kind, namespace, name, replicas, resourceVersion: "1", annotations: {} });
  const labels = { app: name, [TEMPLATE_HASH_LABEL]: "5d8f7c9b6" };
  hosts.forEach((node, ordinal) => {
    const pod = `${name}-${ordinal}`;
    const own =
      kind === "StatefulSet"
        ? {
            labels: { app: name, "statefulset.kubernetes.io/pod-name": pod },
            claims: [addDisk(rows, namespace, pod, node)],
          }
        : { labels };
    const workload = workloadKey(kind, namespace, name);
    addPod(rows, { ...own, namespace, name: pod, workload, placement, image: `example.com/${name}:1` }, node);
  });
  if (serial % 3 === 0 || replicas === 1) return;
  const allowed = blocked && serial % 100 === 1 ? 0 : Math.ceil(replicas / 4);
  rows.budgets.push({
    ...{ namespace, name, resourceVersion: "1", selector, evictsUnhealthy: false, observed: true },
    ...{ maxUnavailable: allowed, disruptionsAllowed: allowed, desiredHealthy: replicas - allowed },
    ...{ currentHealthy: replicas, expectedPods: replicas },
  });
}

/** Half of each node's pods select its pool. The workloads of the others lie across the pools. */
export function largeCapture(shape: Shape): Capture {
  const nodes = Array.from({ length: shape.nodes }, (_, index) => nodeOf(index, shape));
  const rows: Rows = {
    ...{ nodes, pods: [], workloads: [], budgets: [], daemonSets: [] },
    ...{ volumes: [], claims: [], attachments: [], autoscalers: [], hashUsers: [] },
  };
  for (const name of DAEMON_SETS) addDaemonSet(rows, name);
  const fill = (hosts: readonly Node[], isPinned: boolean): void => {
    const places = Array.from({ length: (PODS_PER_NODE - DAEMON_SETS.length) / 2 }, () => hosts).flat();
    while (places.length > 0)
      addWorkload(
        rows,
        places.splice(-(REPLICAS[rows.workloads.length % REPLICAS.length] ?? 1)),
        isPinned,
        shape,
      );
  };
  for (const pool of groupBy(nodes, ({ labels }) => [labels[GROUP_LABEL] ?? ""]).values()) fill(pool, true);
  // Each node is far from the one before it, and in the next zone.
  const far = (index: number): number => (index * 7919) % nodes.length;
  const byZone = ZONES.map((_, zone) =>
    [...nodes.keys()].map(far).filter((it) => it % ZONES.length === zone),
  );
  fill(
    nodes.map((_, index) => nodes[byZone[index % 3]?.[Math.floor(index / 3)] ?? index] as Node),
    false,
  );
  return {
    takenAt: NOW,
    clusterName: "large",
    serverVersions: ["1.34.1"],
    tables: rows,
    ...{
      failClosedWebhooks: [],
      evictionWebhooks: [],
      unread: [],
      hashUsersUnread: [],
      devicesForbidden: false,
    },
  };
}
