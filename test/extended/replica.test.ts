// The corpus is captured in one sandbox, redacted, built in another, and captured again.
import assert from "node:assert/strict";
import { wholeCorpus } from "../../bench/truth/scenario";
import { captureCluster } from "../../drivers/kubernetes/capture";
import type { Capture } from "../../engine/capture/capture";
import { findPools } from "../../engine/capture/pools";
import { redacted } from "../../engine/capture/redact";
import type { Labels, Pod } from "../../engine/domain/objects";
import { DEFAULT_SETTINGS } from "../../engine/domain/settings";
import { buildReplica, type Replica } from "../../sandbox/replica";
import { WORKLOAD_LABEL } from "../../sandbox/replica/workloads";
import { timeless } from "../support/corpus";
import { barePod, daemonSet, deployment, job, statefulSet, TestSandbox, until } from "../support/sandbox";
import type { Manifest } from "../support/sandbox";

const HOST = "kubernetes.io/hostname";
const ZONE = "topology.kubernetes.io/zone";
const term = (app: string, more = {}) => ({
  topologyKey: ZONE,
  labelSelector: { matchLabels: { app } },
  ...more,
});
const container = (more: object) => ({ containers: [{ name: "main", image: "app:1", ...more }] });
const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

/** What the corpus lacks. */
const EXTRAS: Manifest[] = [
  {
    apiVersion: "scheduling.k8s.io/v1",
    kind: "PriorityClass",
    metadata: { name: "meek" },
    value: -5,
    preemptionPolicy: "Never",
  },
  deployment("picky", {
    replicas: 2,
    requests: { cpu: "15m", memory: "33Mi" },
    podSpec: {
      priorityClassName: "meek",
      tolerations: [{ key: "gpu", value: "yes", effect: "NoSchedule" }],
      affinity: {
        nodeAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: {
            nodeSelectorTerms: [
              { matchExpressions: [{ key: ZONE, operator: "NotIn", values: ["c"] }] },
              { matchFields: [{ key: "metadata.name", operator: "In", values: ["none"] }] },
            ],
          },
          preferredDuringSchedulingIgnoredDuringExecution: [
            { weight: 7, preference: { matchExpressions: [{ key: "tier", operator: "Exists" }] } },
          ],
        },
        podAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: [term("agent", { namespaceSelector: {} })],
          preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 3, podAffinityTerm: term("db") }],
        },
        podAntiAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: [
            term("picky", { topologyKey: HOST, namespaces: ["default", "other"] }),
            { topologyKey: ZONE },
          ],
        },
      },
      topologySpreadConstraints: [
        term("picky", {
          maxSkew: 2,
          minDomains: 2,
          whenUnsatisfiable: "DoNotSchedule",
          nodeTaintsPolicy: "Honor",
        }),
      ],
    },
  }),
  daemonSet("agent", {
    podSpec: { hostNetwork: true, ...container({ ports: [{ containerPort: 53, protocol: "UDP" }] }) },
  }),
  statefulSet("db", { replicas: 2, volume: true }),
  deployment("scratch", {
    podSpec: { volumes: [{ name: "tmp", ephemeral: { volumeClaimTemplate: { spec: claim } } }] },
  }),
  deployment("crashing", { failsOnImage: "old" }),
  deployment("huge", { requests: { cpu: "64" } }),
  job("batch", { runSeconds: Infinity }),
  barePod("bare"),
];

function without(labels: Labels, ...keys: string[]) {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}

/** All but identities, times, and what names the sandbox's own objects. */
function rowsOf({ tables }: Capture) {
  const omit = <T extends object>(rows: readonly T[], ...keys: (keyof T & string)[]) =>
    rows.map((row) => without(row as Labels, ...keys));
  const pod = (it: Pod) => ({
    ...it,
    labels: without(it.labels, WORKLOAD_LABEL, "controller-revision-hash", "sandbox.noderoll/recreated"),
    problem: it.problem?.split(/[:,]/)[0],
  });
  const daemonSets = tables.daemonSets.map((it) => ({
    ...it,
    labels: without(it.labels, WORKLOAD_LABEL),
    own: it.own?.rollsPods,
  }));
  const byJson = (rows: object[]) =>
    rows
      .map((it) => JSON.stringify(it))
      .sort()
      .map((it) => JSON.parse(it) as object);
  return Object.entries({
    nodes: omit(
      tables.nodes,
      "annotations",
      "uid",
      "resourceVersion",
      "createdAt",
      "healthSince",
      "providerId",
      "address",
      "volumeHandles",
      "labelManagers",
      "taintManager",
    ),
    pods: omit(tables.pods.map(pod), "uid", "createdAt", "startedAt", "readyAt"),
    workloads: omit(tables.workloads, "resourceVersion"),
    daemonSets,
    budgets: omit(tables.budgets, "resourceVersion"),
    claims: omit(tables.claims),
    volumes: omit(tables.volumes, "createdAt", "handle"),
    attachments: omit(tables.attachments, "name"),
  }).map(([name, rows]) => [name, byJson(rows)] as const);
}

describe("a replica of the corpus", function () {
  this.timeout(600_000);
  const [source, copy] = [new TestSandbox(), new TestSandbox()];
  let original: Capture;
  let replica: Replica;

  before(async () => {
    await Promise.all([source, copy].map((it) => it.start({ pulumi: false })));
    const { before: pools, systems } = wholeCorpus();
    const tuple = { kubelet: "1.33.4", kubeProxy: "1.33.4", image: "old" };
    await Promise.all(
      pools.map(({ name, labels }) => source.addPool(name, 1, { zones: ["a", "b", "c"], labels, tuple })),
    );
    const isWebhook = ({ kind }: { kind: string }) => kind.endsWith("WebhookConfiguration");
    const manifests = [...systems.values()].flatMap((it) => it.manifests).filter((it) => !isWebhook(it));
    await source.apply(...[...manifests, ...EXTRAS].map(timeless));
    original = await until("the corpus to run", async () => {
      const capture = await captureCluster({ kubeconfig: source.kubeconfig }, {});
      const { pods, workloads, budgets, daemonSets } = capture.tables;
      const count = (kind: string) => pods.filter(({ workload }) => workload?.startsWith(kind)).length;
      const isAtRest =
        count("Deployment/") + count("StatefulSet/") ===
          workloads.reduce((sum, it) => sum + it.replicas, 0) &&
        count("DaemonSet/") === daemonSets.length * 9 &&
        pods.every((it) => (/crashing|huge/.test(it.name) ? it.problem : it.ready)) &&
        budgets.every((it) => it.observed && it.currentHealthy === it.expectedPods);
      return isAtRest && redacted(capture);
    });
    await source.stop();
    const question = { pools: findPools(original.tables.nodes), settings: DEFAULT_SETTINGS };
    replica = await buildReplica(copy.dir, original, question, { timeScale: 1 });
  });
  after(() => Promise.all([source.stop(), copy.stop()]));

  it("is captured as its source was, row for row", async () => {
    assert.deepEqual(replica.unsettled, []);
    const rows = new Map(rowsOf(await captureCluster({ kubeconfig: copy.kubeconfig }, {})));
    const leftOut = replica.notReproduced.flatMap(({ objects }) => objects);
    const budgets = original.tables.budgets.filter(
      (it) => !leftOut.includes(`PodDisruptionBudget/${it.namespace}/${it.name}`),
    );
    for (const [name, wanted] of rowsOf({ ...original, tables: { ...original.tables, budgets } })) {
      assert.ok(wanted.length > 0, name);
      assert.deepEqual(rows.get(name), wanted, name);
    }
  });

  it("lists what it lacks, and no more", () => {
    const objects = [
      "Machine.virtual.example.com/machines/guest",
      "Workflow.flows.example.com/batch/nightly",
    ];
    const [first, ...others] = replica.notReproduced;
    assert.deepEqual(first, { what: "controllers whose pods are not made again", objects });
    assert.deepEqual(
      others.map(({ what }) => what.split(",")[0]),
      ["the order of a StatefulSet's pods", "the backoffLimit of Jobs"],
    );
  });

  it("was taken over by the controllers as it stood", async () => {
    type Event = { reason: string; message: string };
    const isChurn = ({ reason }: Event) =>
      /^(Successful|Failed)(Create|Delete|Update)|^ScalingReplicaSet$/.test(reason);
    const churn = (await copy.api.list<Event>("/api/v1/events")).filter(isChurn);
    assert.deepEqual(
      churn.map(({ message }) => message),
      [],
    );
  });
});
