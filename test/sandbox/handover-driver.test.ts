import assert from "node:assert/strict";
import { openCluster } from "../../drivers/kubernetes";
import { ConflictError } from "../../engine/domain/errors";
import { HANDOVER, POD_MOVES, TEMPLATE_HASH_LABEL } from "../../engine/domain/marks";
import type { HandoverMark, Pod } from "../../engine/domain/objects";
import { type Cluster, TO_HAND_OVER } from "../../engine/ports/cluster";
import { rolloutPermissions } from "../../engine/preflight/permissions";
import type * as kube from "../../sandbox/kube/objects";
import { Referee } from "../../sandbox/referee";
import { succeeds } from "../../sandbox/wait";
import {
  deploymentPath,
  deploymentWith,
  enforcePolicyAgainstHandover,
  HELD,
  letStart,
  service,
  startAll,
  userWith,
  verdictOn,
} from "../support/handover-scene";
import { deployment, until, useSandbox } from "../support/sandbox";

describe("the writes of a handover, on a real API server", () => {
  const sandbox = useSandbox();
  const opened: Cluster[] = [];
  /** It has the documented role, which may not `get` a pod. */
  let cluster: Cluster;

  async function open(kubeconfig: string) {
    const it = await openCluster({ kubeconfig });
    opened.push(it);
    await it.sync();
    return it;
  }
  before(async () => {
    await sandbox.addPool("workers", 1);
    cluster = await open(await userWith(sandbox, "roller", [...rolloutPermissions([]), TO_HAND_OVER]));
  });
  after(() => Promise.all(opened.map((it) => it.close())));

  const pathOf = ({ name }: Pod) => `/api/v1/namespaces/default/pods/${name}`;
  const metadataOf = async (pod: Pod) => (await sandbox.api.get<kube.Pod>(pathOf(pod))).metadata;
  const markOf = ({ labels }: Pod): HandoverMark => ({
    format: 1,
    pool: "workers",
    hash: labels[TEMPLATE_HASH_LABEL]!,
    since: 1,
  });
  const readyPods = (app: string, count = 1) =>
    until(`the pods of ${app}`, () => {
      const pods = cluster.state.podsByWorkload.get(`Deployment/default/${app}`).filter(({ ready }) => ready);
      return pods.length === count && pods;
    });
  async function started(manifest: ReturnType<typeof deployment>) {
    await startAll(sandbox, manifest);
    return (await readyPods(manifest.metadata.name))[0]!;
  }

  it("makes a pod loose and takes it back, each as often as asked, and keeps its other owners", async () => {
    const apart = {
      topologyKey: "rack",
      labelSelector: { matchLabels: { app: "web" } },
      matchLabelKeys: [TEMPLATE_HASH_LABEL],
    };
    const podSpec = {
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
      topologySpreadConstraints: [
        { ...apart, topologyKey: "kubernetes.io/hostname", maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" },
      ],
    };
    const pod = await started(deployment("web", { startSeconds: HELD, podSpec }));
    const account = await sandbox.api.get<kube.KubeObject>(
      "/api/v1/namespaces/default/serviceaccounts/default",
    );
    const other = { apiVersion: "v1", kind: "ServiceAccount", name: "default", uid: account.metadata.uid };
    const [owner] = (await metadataOf(pod)).ownerReferences!;
    await sandbox.api.patch(pathOf(pod), { metadata: { ownerReferences: [other, owner] } });
    const before = await metadataOf(pod);

    for (const since of [1, 2])
      assert.equal(await cluster.handOver(pod, { ...markOf(pod), since }), undefined);
    const loose = cluster.state.pods.get(pod.uid)!;
    assert.deepEqual(loose, { ...pod, labels: { app: "web", [HANDOVER]: "workers" }, handover: markOf(pod) });
    assert.deepEqual((await metadataOf(pod)).ownerReferences, [other, { ...owner, controller: false }]);
    await until("a replacement", async () => (await sandbox.pods("web")).length === 2);
    for (const reader of [cluster, await open(sandbox.kubeconfig)])
      assert.deepEqual((await reader.checkRecreation!([loose], 0)).refusals, []);

    for (const stale of [loose, pod]) await cluster.takeBack(stale);
    assert.deepEqual(cluster.state.pods.get(pod.uid), pod);
    const after = await metadataOf(pod);
    for (const key of ["labels", "annotations", "ownerReferences"]) assert.deepEqual(after[key], before[key]);
    assert.equal((await sandbox.untilReady("web", 1))[0]!.metadata.uid, pod.uid);
  });

  it("touches no pod that has another UID or hash, or is leaving", async () => {
    const pod = await started(deployment("other", { stopSeconds: HELD }));
    const mark = markOf(pod);
    await assert.rejects(cluster.handOver({ ...pod, uid: "earlier" }, mark), ConflictError);
    await assert.rejects(cluster.handOver(pod, { ...mark, hash: "other" }), ConflictError);
    await cluster.takeBack({ ...pod, name: "gone", uid: "gone" });
    await sandbox.api.delete(pathOf(pod));
    await assert.rejects(cluster.handOver(pod, mark), ConflictError);
    assert.deepEqual((await metadataOf(pod)).labels, pod.labels);
  });

  it("gives a pod back to no ReplicaSet that has let go of it, and takes it from no other controller", async () => {
    const account = await sandbox.api.get<kube.KubeObject>(
      "/api/v1/namespaces/default/serviceaccounts/default",
    );
    const adopter = {
      apiVersion: "v1",
      kind: "ServiceAccount",
      name: "default",
      uid: account.metadata.uid,
      controller: true,
    };
    const [orphan, adopted] = await Promise.all([
      started(deployment("orphan")),
      started(deployment("adopted")),
    ]);
    for (const pod of [orphan, adopted]) await cluster.handOver(pod, markOf(pod));
    await sandbox.api.delete(deploymentPath("orphan"), { propagationPolicy: "Orphan" });
    await until(
      "the Deployment to go",
      async () => !(await succeeds(sandbox.api.get(deploymentPath("orphan")))),
    );
    const set = `/apis/apps/v1/namespaces/default/replicasets/orphan-${markOf(orphan).hash}`;
    await sandbox.api.delete(set, { propagationPolicy: "Orphan" });
    await until("the orphan", () => !cluster.state.pods.get(orphan.uid)!.workload);
    const ownerReferences = [...(await metadataOf(adopted)).ownerReferences!, adopter];
    await sandbox.api.patch(pathOf(adopted), { metadata: { ownerReferences } });

    for (const pod of [orphan, adopted]) await cluster.takeBack(pod);
    const after = await Promise.all([orphan, adopted].map(metadataOf));
    assert.deepEqual(
      after.map((it) => [it.labels, it.ownerReferences]),
      [
        [orphan.labels, undefined],
        [adopted.labels, ownerReferences],
      ],
    );
  });

  it("returns the words of a role that forbids the patch, and says what it could not list", async () => {
    const pod = await started(deployment("kept"));
    const old = await open(await userWith(sandbox, "old", rolloutPermissions([])));
    assert.match((await old.handOver(pod, markOf(pod)))!, /User "old" cannot patch resource "pods"/);
    assert.deepEqual(old.state.hashUsersUnread, ["services", "networkpolicies"]);
  });

  it("returns the words of a policy that denies it, also for a dry run", async function () {
    const pod = await started(deployment("fixed"));
    assert.equal(await cluster.checkHandover!(pod, "workers"), undefined);
    assert.deepEqual((await metadataOf(pod)).labels, pod.labels);
    if (!(await enforcePolicyAgainstHandover(sandbox, "fixed"))) this.skip();
    assert.match((await cluster.checkHandover!(pod, "workers"))!, /labels are fixed/);
    assert.match((await cluster.handOver(pod, markOf(pod)))!, /denied request: labels are fixed/);
  });

  it("finds what selects on the hash, and keeps such a pod in its ReplicaSet", async () => {
    const pod = await started(deployment("pinned"));
    const { hash } = markOf(pod);
    const podSelector = { matchLabels: { [TEMPLATE_HASH_LABEL]: "x" } };
    await sandbox.apply(
      service("plain", { app: "pinned" }),
      service("pinned", { [TEMPLATE_HASH_LABEL]: hash }),
      {
        apiVersion: "networking.k8s.io/v1",
        kind: "NetworkPolicy",
        metadata: { name: "peers" },
        spec: {
          podSelector: {},
          ingress: [{ from: [{ podSelector, namespaceSelector: {} }] }],
          egress: [{ to: [{ podSelector }] }],
        },
      },
    );
    const admin = await open(sandbox.kubeconfig);
    const on = (value: string) => [{ key: TEMPLATE_HASH_LABEL, operator: "In", values: [value] }];
    assert.deepEqual(
      ["Service/default/plain", "Service/default/pinned", "NetworkPolicy/default/peers"].map(
        (key) => admin.state.hashUsers.get(key)?.selectors,
      ),
      [
        undefined,
        [{ namespace: "default", selector: on(hash) }],
        [{ selector: on("x") }, { namespace: "default", selector: on("x") }],
      ],
    );
    await assert.rejects(admin.handOver(pod, markOf(pod)), /Service\/default\/pinned selects it/);
  });

  it("reads a Deployment's strategy, and tells a release from a scaling", async () => {
    const strategy = { rollingUpdate: { maxSurge: 2 } };
    const shop = deploymentWith("shop", { startSeconds: HELD }, { strategy, minReadySeconds: 1 });
    await startAll(sandbox, shop, deploymentWith("single", {}, { strategy: { type: "Recreate" } }));
    const workload = (name = "shop") => cluster.state.workloads.get(`Deployment/default/${name}`);
    const seen: unknown[] = [];
    cluster.state.workloads.subscribe((_, it) => it?.name === "shop" && seen.push(it.releasing));
    await sandbox.api.patch(deploymentPath("shop"), { metadata: { annotations: { [POD_MOVES]: "evict" } } });
    for (const replicas of [5, 2]) {
      await sandbox.api.patch(deploymentPath("shop"), { spec: { replicas } });
      await until("the scaling", async () => {
        const { metadata, status } = await sandbox.api.get<
          kube.KubeObject & { status: { replicas: number } }
        >(deploymentPath("shop"));
        return status.replicas === replicas && workload()?.resourceVersion === metadata.resourceVersion;
      });
    }
    assert.deepEqual(new Set(seen), new Set([undefined]));
    const { maxSurge, minReadySeconds, recreates, annotations } = workload()!;
    assert.deepEqual(
      [maxSurge, minReadySeconds, recreates, annotations],
      [2, 1, undefined, { [POD_MOVES]: "evict" }],
    );
    assert.equal(workload("single")!.recreates, true);
    await sandbox.api.patch(deploymentPath("shop"), {
      spec: { template: { metadata: { labels: { v: "2" } } } },
    });
    await until("the release", () => workload()!.releasing);
  });

  it("is counted by the referee: moves, pods beyond maxSurge, and pods left loose", async () => {
    await startAll(sandbox, deployment("moved", { startSeconds: HELD }), deployment("left", { replicas: 2 }));
    const referee = await Referee.start(sandbox.dir);
    const handOver = async () => {
      const [pod] = await readyPods("moved");
      await cluster.handOver(pod!, markOf(pod!));
      await until(
        "a replacement",
        async () => (await sandbox.pods("moved")).filter(({ spec }) => spec.nodeName).length === 2,
      );
      return pod!;
    };
    await cluster.takeBack(await handOver());
    await sandbox.untilReady("moved", 1);
    for (let moves = 0; moves < 2; moves++) {
      const pod = await handOver();
      await letStart(sandbox, "moved");
      await sandbox.untilReady("moved", 2);
      await cluster.evict(pod);
      await until("the pod to go", () => !cluster.state.pods.get(pod.uid));
    }
    for (const pod of await readyPods("left", 2)) await cluster.handOver(pod, markOf(pod));
    await sandbox.untilReady("left", 4);
    const verdict = await referee.finish();
    const { fewestReady, mostLive, moves, mostMoves } = verdictOn(verdict, "moved");
    assert.deepEqual([fewestReady, mostLive, moves, mostMoves], [1, 2, 2, 2]);
    assert.equal(
      verdict.violations[0],
      "Deployment/default/left had 4 pods in a handover; its maxSurge allows 3",
    );
    assert.equal(verdict.violations.filter((it) => /^pod default\/left-\S+ is loose$/.test(it)).length, 2);
    assert.equal(verdict.violations.length, 7);
  });
});
