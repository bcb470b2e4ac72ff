import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rehearsedSettings, TIME_SCALE } from "../../cli/rehearse/settings";
import { placementOf } from "../../drivers/kubernetes/slim/placement";
import { findPools } from "../../engine/capture/pools";
import { DO_NOT_DISRUPT } from "../../engine/domain/marks";
import type { Labels, Placement } from "../../engine/domain/objects";
import { DEFAULT_SETTINGS, HOUR, MINUTE, SECOND } from "../../engine/domain/settings";
import type { KubeApi } from "../../sandbox/kube/api";
import { layoutOf } from "../../sandbox/layout";
import { startFailure } from "../../sandbox/lifecycle";
import { checkSize, REPLICA_LIMIT } from "../../sandbox/replica/limit";
import { Omissions } from "../../sandbox/replica/omissions";
import { podSpecOf } from "../../sandbox/replica/placement";
import { podManifest, releaseOf, STUCK, templateOf } from "../../sandbox/replica/pods";
import { podsToBuild } from "../../sandbox/replica/selection";
import { budgetDifferences, podDifferences } from "../../sandbox/replica/settle";
import { type Pace, readSource } from "../../sandbox/replica/source";
import { volumeManifests } from "../../sandbox/replica/volumes";
import { Writer } from "../../sandbox/replica/writer";
import { nearestKubernetes } from "../../sandbox/toolchain";
import { RandomManifests } from "../support/random-scheduling";
import { captureOf } from "./check/clusters";
import { type Case, NOW } from "./preflight/support";

const plain = <T>(value: T) => JSON.parse(JSON.stringify(value)) as T;

async function sourceOf(given: Case, pace: Pace = { timeScale: 10 }) {
  const capture = captureOf(given);
  const source = await readSource(
    capture,
    { pools: findPools(capture.tables.nodes), settings: { ...DEFAULT_SETTINGS, ...given.settings } },
    pace,
  );
  return { source, pod: capture.tables.pods[0]! };
}

describe("a replica's size", () => {
  it("is refused past the limit, with both numbers", () => {
    const nodes = (length: number) => captureOf({ nodes: Array.from({ length }, () => ({})) });
    checkSize(nodes(REPLICA_LIMIT.nodes));
    assert.throws(() => checkSize(nodes(101)), /has 101 nodes, and a rehearsal holds at most 100 nodes/);
  });

  it("counts the replicas that a controller would add", () => {
    assert.throws(() => checkSize(captureOf({ apps: [{ replicas: 1e6 }] })), /has 1000000 pods/);
    const apps = Array.from({ length: 667 }, (_, index) => ({
      name: `d${index}`,
      kind: "DaemonSet",
      on: [],
    }));
    assert.throws(() => checkSize(captureOf({ apps })), /has 2001 pods/);
  });

  it("takes the nearest control plane that the sandbox has", () => {
    const versions = ["v1.21.1", "v1.32.2-eks-1", "1.99.0", "unknown"];
    assert.deepEqual(versions.map(nearestKubernetes), ["1.29.4", "1.32.3", "1.34.3", "1.34.3"]);
  });
});

describe("a replica's pods", () => {
  it("are read as having the constraints that they were made from", () => {
    const read = (spec: object, namespace: string, labels: Labels) =>
      placementOf(plain(spec) as never, namespace, labels);
    // A host port's address is made up, and a selector of namespaces is the capture's to resolve.
    const comparable = ({ hostPorts, ...rest }: Placement) =>
      plain({ ...rest, hostPorts: hostPorts.map((it) => ({ ...it, ip: !!it.ip })) });
    const random = new RandomManifests(7, true);
    let compared = 0;
    for (let count = 0; count < 1000; count++) {
      const { metadata, spec } = random.pod("p", ["n1", "n2"]);
      const placement = read(spec, metadata.namespace, metadata.labels);
      if (JSON.stringify(placement).includes("unresolved")) continue;
      const again = read(podSpecOf(placement, {}), metadata.namespace, metadata.labels);
      assert.deepEqual(comparable(again), comparable(placement));
      compared++;
    }
    assert.ok(compared > 300, `${compared}`);
  });

  it("start and stop in the forecast's times, scaled", async () => {
    const times = { startedAt: NOW - HOUR, readyAt: NOW - HOUR + 40 * SECOND, gracePeriodSeconds: 45 };
    const { source, pod } = await sourceOf({ apps: [{ pod: { ...times, preStopSeconds: 20 } }] });
    const { metadata, spec } = templateOf(pod, {}, source);
    assert.deepEqual(metadata.annotations, {
      "sandbox.noderoll/start-seconds": "4.01",
      "sandbox.noderoll/stop-seconds": "2",
      "sandbox.noderoll/run-seconds": "Infinity",
    });
    assert.equal((spec as { terminationGracePeriodSeconds: number }).terminationGracePeriodSeconds, 5);
  });

  async function rehearsed(given: Case) {
    const settings = rehearsedSettings({ ...DEFAULT_SETTINGS, ...given.settings });
    const { source, pod } = await sourceOf(given, { timeScale: TIME_SCALE, settings });
    const { metadata, spec } = templateOf(pod, {}, source);
    const graceMs =
      (spec as { terminationGracePeriodSeconds: number }).terminationGracePeriodSeconds * SECOND;
    const msOf = (step: string) => Number(metadata.annotations[`sandbox.noderoll/${step}-seconds`]) * SECOND;
    return { ...settings, startMs: msOf("start"), stopMs: Math.min(msOf("stop"), graceMs) };
  }

  it("outlast a rehearsal's timeout just where they outlast the real one", async () => {
    const ms = 4 * MINUTE;
    const times = { startedAt: NOW - HOUR, readyAt: NOW - HOUR + ms };
    const pod = { ...times, preStopSeconds: ms / SECOND, gracePeriodSeconds: 300 };
    for (const minutes of [0.1, 1, 3.9, 4.1, 30, 120]) {
      const it = await rehearsed({ apps: [{ pod }], settings: { drainTimeoutMs: minutes * MINUTE } });
      const outlasts = [it.stopMs > it.drainTimeoutMs, it.startMs > it.recoveryTimeoutMs!];
      assert.deepEqual(outlasts, [minutes < 4, minutes < 4], `${minutes}m`);
    }
  });

  it("give the Job controller its second to lift its finalizer", async () => {
    const stopOf = async (kind: string) => (await rehearsed({ apps: [{ kind }] })).stopMs;
    assert.ok((await stopOf("Job")) > 2 * SECOND);
    assert.ok((await stopOf("Deployment")) < SECOND);
  });

  it("keep their age, so only the rest of a protection is scaled, and no other annotation", async () => {
    const annotations = {
      [DO_NOT_DISRUPT]: "2h",
      "kubeadm.kubernetes.io/etcd.advertise-client-urls": "https://203.0.113.7",
    };
    const { source, pod } = await sourceOf({ apps: [{ pod: { startedAt: NOW - HOUR, annotations } }] });
    const built = podManifest(pod, {}, source).metadata.annotations as Labels;
    assert.equal(built[DO_NOT_DISRUPT], "3960s");
    assert.doesNotMatch(JSON.stringify(built), /203/);
  });

  it("stay unready after the build only if the forecast has them stuck", async () => {
    const releasedAt = async (createdAt: number) => {
      const { source, pod } = await sourceOf({ apps: [{ unready: 1, pod: { createdAt } }] });
      return releaseOf(pod, {}, source) as Labels | undefined;
    };
    assert.equal((await releasedAt(NOW - SECOND))?.[STUCK], null);
    assert.equal(await releasedAt(NOW - HOUR), undefined);
  });

  it("are listed where they are left out or lose something", async () => {
    const { source } = await sourceOf({
      apps: [
        { name: "surplus", replicas: 1 },
        { name: "going", on: ["n1"], pod: { deletionAt: NOW } },
        { name: "held", on: ["n1"], pod: { finalizers: ["example.com/hold"], claims: ["unread"] } },
      ],
    });
    const pods = [...podsToBuild(source, new Set(["n1", "n2"])).values()].flat();
    assert.deepEqual(
      pods.map(({ name, claims }) => [name, claims]),
      [
        ["surplus-0", []],
        ["held-0", []],
      ],
    );
    assert.deepEqual(
      source.omissions.list().map(({ objects }) => objects),
      [
        ["Deployment/shop/held: example.com/hold"],
        ["PersistentVolumeClaim/shop/unread"],
        ["Pod/shop/going-0", "Pod/shop/surplus-1"],
      ],
    );
  });

  it("are told apart from the source's where they, or their budget, did not settle", async () => {
    const budget = (disruptionsAllowed: number) => [{ observed: true, disruptionsAllowed }];
    const { source, pod } = await sourceOf({ apps: [{ budgets: budget(1) }] });
    const { state } = (await sourceOf({ apps: [{ unready: 1, budgets: budget(0) }] })).source;
    assert.deepEqual(podDifferences(new Map([[pod.uid, pod]]), state), [
      "Pod/shop/web-0 is not Ready, and Ready in the source",
    ]);
    assert.deepEqual(budgetDifferences([...source.state.budgets.values()], state), [
      "PodDisruptionBudget/shop/web-pdb allows 0 disruptions, and 1 in the source",
    ]);
  });
});

describe("what no replica has", () => {
  const listed = (given: Case, more = {}) =>
    new Omissions({ ...captureOf(given), ...more })
      .list()
      .map(({ what, objects }) => `${what}: ${objects.join()}`);

  it("is every webhook, or those that an older snapshot names", () => {
    const older = { evictionWebhooks: [{ name: "guard" }], failClosedWebhooks: [{ name: "policy" }] };
    assert.deepEqual(listed({}, { ...older, webhookNames: ["guard", "istio", "policy"] }), [
      "webhooks that see evictions: guard",
      "admission webhooks: istio,policy",
    ]);
    assert.equal(listed({}, older)[1], "admission webhooks: policy");
  });

  it("is a StatefulSet's order, a Job's backoffLimit, and tolerationSeconds, where they could matter", () => {
    const tolerating = (key: string) => [{ key, operator: "Exists" as const, effect: "NoExecute" }];
    const usual = tolerating("node.kubernetes.io/not-ready");
    const [order, backoff, tolerations, ...more] = listed({
      nodes: [{}, {}, { health: "not-ready" }],
      apps: [
        { name: "db", kind: "StatefulSet" },
        { name: "alone", kind: "StatefulSet", on: ["n1"] },
        { name: "etl", kind: "Job" },
        { name: "web", tolerations: usual },
        { name: "stranded", tolerations: usual, on: ["n3"] },
        { name: "spot", tolerations: tolerating("spot") },
      ],
    });
    assert.match(order!, /OrderedReady.*: StatefulSet\/shop\/db$/);
    assert.match(backoff!, /backoffLimit.*: Job\/shop\/etl$/);
    assert.match(tolerations!, /^tolerationSeconds.*: Deployment\/shop\/spot,Deployment\/shop\/stranded$/);
    assert.deepEqual(more, []);
  });
});

describe("a sandbox that does not start", () => {
  it("quotes its log, and names the folder only if that stays", () => {
    const layout = layoutOf(mkdtempSync(join(tmpdir(), "noderoll-")));
    try {
      mkdirSync(layout.logs);
      writeFileSync(join(layout.logs, "daemon.log"), "etcd: no space left\n");
      const [kept, temporary] = [false, true].map((it) => startFailure(layout, { temporary: it }).message);
      assert.ok(kept?.endsWith(`${layout.logs}\netcd: no space left`));
      assert.equal(temporary, "the sandbox did not start; its log ends with:\netcd: no space left");
    } finally {
      rmSync(layout.dir, { recursive: true });
    }
  });
});

describe("a replica's writer", () => {
  it("puts no namespace into a path that the server has not taken", async () => {
    const { source } = await sourceOf({});
    const paths: string[] = [];
    const api = { post: async (path: string) => void paths.push(path) } as unknown as KubeApi;
    const writer = new Writer(api, source.omissions, new AbortController().signal);
    await writer.create({ apiVersion: "v1", kind: "Pod", metadata: { namespace: "../..", name: "p" } });
    assert.deepEqual(paths, []);
    assert.deepEqual(source.omissions.list()[0]?.objects, ["Pod/../../p: its namespace was refused"]);
  });
});

describe("a replica's volumes", () => {
  it("are attached only if the source attaches those of their driver", async () => {
    const { source } = await sourceOf({
      nodes: [{ volumeHandles: ["kubernetes.io/csi/ebs^vol-1"] }],
      volumes: [
        { local: false, handle: "kubernetes.io/csi/ebs^vol-1" },
        { local: false, handle: "kubernetes.io/csi/efs^files.example.com", shared: true },
        {},
      ],
    });
    const specs = volumeManifests(source).map(({ spec }) => spec as Record<string, unknown>);
    assert.deepEqual(
      specs.map((it) => ["csi", "nfs", "hostPath"].find((kind) => it[kind])),
      ["csi", "nfs", "hostPath"],
    );
    assert.doesNotMatch(JSON.stringify(specs), /vol-1|example/);
  });
});
