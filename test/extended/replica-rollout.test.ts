// One awkward cluster, built in a sandbox and then rolled.
import assert from "node:assert/strict";
import { openEnvironment } from "../../drivers";
import { runRollout } from "../../engine";
import type { Capture } from "../../engine/capture/capture";
import { findPools } from "../../engine/capture/pools";
import { ZONE_LABEL } from "../../engine/domain/marks";
import { selectorOf } from "../../engine/domain/matching";
import { DEVICES, VOLUME_SLOTS } from "../../engine/domain/placement";
import { DEFAULT_SETTINGS } from "../../engine/domain/settings";
import { Referee } from "../../sandbox/referee";
import { buildReplica, type Replica, type ReplicaProgress } from "../../sandbox/replica";
import { RECREATED_LABEL } from "../../sandbox/replica/stand-in";
import { barePod, isReady, until, useSandbox } from "../support/sandbox";
import { captureOf, CONTROL_PLANE, eks } from "../unit/check/clusters";

const ADDRESS = "203.0.113.7";
const labels = eks("Web_Pool.1");
const SMALL = { cpu: 2000, memory: 8e9, pods: 30, [`${VOLUME_SLOTS}ebs`]: 25 };
const GPUS = `${DEVICES}gpu.example.com`;
const LARGE = { ...SMALL, cpu: 16_000, [GPUS]: 2 };
const HASH_USERS = ["NetworkPolicy/shop/canary", "Service/shop/canary"];
const OBSERVED = { observed: true, maxUnavailable: 1, disruptionsAllowed: 1 };

function awkwardCluster(): Capture {
  const capture = captureOf({
    nodes: [
      { labels, allocatable: SMALL, address: ADDRESS, volumeHandles: ["kubernetes.io/csi/ebs^pv-db-0"] },
      { labels, allocatable: LARGE, zone: "b", architecture: "arm64" },
      { ...CONTROL_PLANE, unschedulable: true },
      { labels: eks("other"), health: "not-ready" },
      { labels: eks("other"), health: "unreachable" },
      { labels: eks("other"), name: "../namespaces/default" },
    ],
    apps: [
      {
        name: "web",
        pod: { labels: { "pod-template-hash": "redacted-1" } },
        budgets: [OBSERVED],
        hostPorts: [{ port: 80, ip: ADDRESS }],
        scheduler: "volcano",
      },
      { name: "db", kind: "StatefulSet", on: ["n1"], volume: "zonal", budgets: [] },
      { name: "big", on: ["n2"], requests: { cpu: 9000, [GPUS]: 1 }, budgets: [], maxReplicas: 3 },
      {
        name: "report",
        kind: "Job",
        on: ["n3"],
        budgets: [],
        pod: { runsOnce: true, activeDeadlineSeconds: 3700 },
      },
      { name: "queue", kind: "Broker.example.com", budgets: [OBSERVED] },
      { name: "kafka", kind: "PodSet.example.com", budgets: [{ maxUnavailable: 0 }] },
      { name: "pulling", on: ["n3"], unready: 1, pod: { phase: "Pending", problem: "ErrImagePull: no" } },
      {
        name: "etcd",
        kind: "Node",
        on: ["n3"],
        budgets: [],
        pod: { mirror: true, namespace: "kube-system" },
      },
      { name: "stranded", on: ["n5"], unready: 1, budgets: [] },
      { name: "lost", kind: "Pod", on: ["n3"], budgets: [], pod: { namespace: ".." } },
      { name: "greedy", kind: "Pod", on: ["n3"], budgets: [], requests: { "no such resource": 1 } },
    ],
  });
  const selectors = [{ namespace: "shop", selector: selectorOf({ "pod-template-hash": "v0" }) }];
  return {
    ...capture,
    tables: { ...capture.tables, hashUsers: HASH_USERS.map((object) => ({ object, selectors })) },
    failClosedWebhooks: [{ name: "policy.example.com", namespace: "x", backends: selectorOf({ a: "b" }) }],
  };
}

describe("a replica", () => {
  const sandbox = useSandbox({ pulumi: false });
  const capture = awkwardCluster();
  const pools = findPools(capture.tables.nodes).filter(({ name }) => name !== "other");
  const settings = { ...DEFAULT_SETTINGS, maxSurge: 2 };
  const question = { pools, settings, kubelet: "1.34.3" };
  let replica: Replica;

  it("settles with its nodes and pods as they were, without what the API server refuses", async () => {
    // No stand-in runs before the build, so this one is not among the pods below.
    const path = "/api/v1/namespaces/default/pods";
    const metadata = { name: "early", labels: { [RECREATED_LABEL]: "true" } };
    await sandbox.apply({ ...barePod("early"), metadata });
    await sandbox.api.delete(`${path}/early`);
    replica = await buildReplica(sandbox.dir, capture, question, { timeScale: 100 });
    assert.deepEqual(replica.unsettled, []);
    const nodes = await sandbox.nodes();
    assert.deepEqual(
      nodes.map((it) => [it.metadata.name, isReady(it), it.spec.unschedulable ?? false]),
      [
        ["n1", true, false],
        ["n2", true, false],
        ["n3", true, true],
        ["n4", false, false],
        ["n5", false, false],
      ],
    );
    const pods = (await sandbox.pods()).filter(({ metadata }) => metadata.name !== "report-0");
    const built = capture.tables.pods.filter(({ name }) => !/lost|greedy|report/.test(name));
    assert.deepEqual(
      pods.map((it) => [it.metadata.name, it.spec.nodeName, it.status.phase, isReady(it)]).sort(),
      built.map((it) => [it.name, it.node, it.phase, it.ready]).sort(),
    );
    assert.ok(!JSON.stringify([nodes, pods]).includes(ADDRESS));
  });

  it("names what it lacks", () => {
    const found = replica.notReproduced.map(({ what, objects }) => [
      what.split(",")[0],
      objects.map((it) => it.split(": ")[0]),
    ]);
    assert.deepEqual(found, [
      [
        "objects that the sandbox's API server refused",
        ["Namespace/..", "Node/../namespaces/default", "Pod/../lost-0", "Pod/shop/greedy-0"],
      ],
      ["budgets that only an operator opens", ["PodDisruptionBudget/shop/kafka-pdb"]],
      ["operators", ["Broker.example.com/shop/queue", "PodSet.example.com/shop/kafka"]],
      ["admission webhooks", ["policy.example.com"]],
      ["the backoffLimit of Jobs", ["Job/shop/report"]],
      ["other schedulers", ["Deployment/shop/web"]],
      ["DRA devices", ["Deployment/shop/big"]],
      ["etcd and the API servers of control-plane nodes", ["control-plane"]],
      ["static pods on new nodes", ["kube-system/etcd-0"]],
      ["the metrics of HorizontalPodAutoscalers", ["HorizontalPodAutoscaler/shop/big"]],
    ]);
  });

  it("lets a Job end once the build is over", async () => {
    const isDone = async () =>
      (
        await sandbox.api.get<{ status: { succeeded?: number } }>(
          "/apis/batch/v1/namespaces/shop/jobs/report",
        )
      ).status.succeeded;
    assert.equal(await until("the Job to end", isDone, 50_000), 1);
  });

  it("makes a control plane a pool of workers", async () => {
    assert.deepEqual(
      replica.specs.map(({ role }) => role),
      ["worker", "worker"],
    );
    assert.ok((await sandbox.cloud.listTemplates()).every(({ role }) => role === undefined));
  });

  it("is rolled onto nodes like its own, with every pod back", async () => {
    const spec = { ...replica.specs[0]!, settings: { ...settings, podMoves: "handover" as const } };
    const referee = await Referee.start(sandbox.dir);
    const env = await openEnvironment({ kubeconfig: sandbox.kubeconfig }, spec, { log: () => {} });
    const { outcome } = await runRollout(spec, env).finally(() => env.cluster.close());
    assert.equal(outcome, "complete");
    const verdict = await referee.finish();
    assert.deepEqual(verdict.violations, []);
    assert.equal(verdict.workloads.find((it) => it.workload === "Deployment/shop/web")?.fewestReady, 2);
    const { state } = env.cluster;
    assert.deepEqual([...state.hashUsers.keys()].sort(), HASH_USERS);
    const fresh = [...state.nodes.values()].filter(({ kubeletVersion }) => kubeletVersion === "v1.34.3");
    assert.deepEqual(fresh.map((it) => [it.labels[ZONE_LABEL], it.architecture, it.allocatable.cpu]).sort(), [
      ["a", "amd64", 2000],
      ["b", "arm64", 16_000],
    ]);
    type CsiNode = { spec: { drivers: { allocatable: { count: number } }[] } };
    const csiNode = await sandbox.api.get<CsiNode>(`/apis/storage.k8s.io/v1/csinodes/${fresh[0]?.name}`);
    assert.equal(csiNode.spec.drivers[0]?.allocatable.count, 25);
    for (const [app, count] of Object.entries({ web: 2, db: 1, big: 1, queue: 2, kafka: 2 }))
      await sandbox.untilReady(app, count);
    await until("the disk to move", async () =>
      (await sandbox.nodes()).some((it) => it.status.volumesAttached?.length && it.metadata.name !== "n1"),
    );
  });

  it("stops being built as soon as it is told to", async () => {
    const ending = new AbortController();
    const other = captureOf({
      nodes: [{ name: "late" }],
      apps: [{ name: "late", on: ["late"], pod: { namespace: "late" } }],
    });
    const options = {
      timeScale: 100,
      signal: ending.signal,
      onProgress: ({ step }: ReplicaProgress) => step === "pods" && ending.abort(new Error("enough")),
    };
    await assert.rejects(
      buildReplica(sandbox.dir, other, { pools: findPools(other.tables.nodes), settings }, options),
      /enough/,
    );
    assert.deepEqual(await sandbox.pods("late"), []);
  });
});
