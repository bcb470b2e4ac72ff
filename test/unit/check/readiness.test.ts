import assert from "node:assert/strict";
import { redacted } from "../../../engine/capture/redact";
import { readInquiry } from "../../../cli/check/question";
import { planCapture } from "../../../engine/capture/plan";
import type { Readiness } from "../../../engine/capture/readiness/facts";
import { sampleOf } from "../../../engine/capture/readiness/sample";
import { ZONE_LABEL } from "../../../engine/domain/marks";
import { selectorOf } from "../../../engine/domain/matching";
import { HOUR } from "../../../engine/domain/settings";
import { assertFindings, type Case, type NodeCase, NOW } from "../preflight/support";
import { captureOf, eks } from "./clusters";

interface Asked extends Case {
  /** The minor versions of today's nodes and of `--kubelet`. The server has the latter. */
  from?: number;
  to?: number;
  facts?: Partial<Readiness> | null;
  /** Of every node. */
  node?: NodeCase;
  /** Of every PersistentVolume. */
  volumeType?: string;
  groupBy?: string;
}

const CLEAN = { node: "n1", gates: [], flags: [], cgroupVersion: 2 };
const reading = (more: object) => ({ kubelets: [{ ...CLEAN, ...more }] });
const gate = (name: string, enabled: boolean) => ({ gates: [{ name, enabled }] });
const kubeadm = (more = {}) => ({ kubeadm: { gates: [], allowsCgroupV1: false, ...more } });
const SILENT = { kubelets: [{ node: "n1" }] };

async function plansOf({ from = 35, to = 36, facts, node, volumeType, groupBy, ...given }: Asked) {
  const nodes = (given.nodes ?? [{}, {}]).map((it) => ({
    ...{ kubeletVersion: `v1.${from}.0`, runtime: "containerd://2.3.0", ...node, ...it },
  }));
  const base = captureOf({ servers: [`v1.${to}.1`], ...given, nodes });
  const volumes = base.tables.volumes.map((it) => ({ ...it, removedType: volumeType }));
  const readiness =
    facts === null
      ? undefined
      : {
          ...{ kubelets: [CLEAN], kubeletsForbidden: false, usesIpvs: false, csiDrivers: [] },
          ...{ requests: [], writes: [], unread: [], ...facts },
        };
  // Before the end of life of any release that is asked about.
  const captured = {
    ...base,
    takenAt: Math.min(NOW, Date.UTC(2025, 0, 2)),
    readiness,
    tables: { ...base.tables, volumes },
  };
  const { capture, question } = await readInquiry({ kubelet: `1.${to}.1`, groupBy }, async () =>
    redacted(captured),
  );
  return planCapture(capture, question);
}

/** A flag that is given its default can never be seen, so that gap alone is left out. */
const ONLY_DEFAULTS = /^the plan leaves out any kubelet flag that is set to its default$/;

function table(rows: [name: string, given: Asked, expected: string[], ...words: RegExp[]][]) {
  for (const [name, given, expected, ...words] of rows) {
    it(name, async () => {
      const all = (await plansOf(given)).flatMap((it) => it.findings);
      const findings = all.filter(
        ({ code, message }) => code !== "recreation-unchecked" && !ONLY_DEFAULTS.test(message),
      );
      assertFindings(findings, expected, words);
      for (const { fix } of findings) assert.doesNotMatch(fix, /bootstrap|version\.kube/);
    });
  }
}

const UNCHECKED = "warning readiness-unchecked";

describe("check --kubelet: versions", () => {
  const proxy = (tag: string) => ({
    apps: [
      {
        name: "kube-proxy",
        kind: "DaemonSet",
        budgets: [],
        pod: { namespace: "kube-system", image: `k/kube-proxy:${tag}` },
      },
    ],
  });
  table([
    ["finds nothing in a cluster that is ready", {}, []],
    [
      "blocks on an older server, and still gives the other findings",
      {
        servers: ["v1.36.0", "v1.35.2"],
        facts: { usesIpvs: true },
        node: { runtime: "containerd://1.7.30" },
      },
      ["blocker version-skew", "warning runtime-old", "warning kube-proxy-ipvs"],
      /or set --kubelet to a 1.35 release/,
      /containerd 1.7.30/,
      /deprecated since 1.35.*1.40.*1.43/,
    ],
    ["promises no upgrade of kube-proxy", proxy("v1.35.2"), []],
    [
      "warns of a kube-proxy at its limit",
      proxy("v1.33.0-eksbuild.2"),
      ["warning version-skew-limit"],
      /upgrade kube-proxy/,
    ],
    [
      "blocks on one that is too old for the server",
      proxy("v1.32.0"),
      ["blocker version-skew"],
      /kube-proxy's image to 1.33/,
    ],
    [
      "blocks on one that is too old for the kubelet alone",
      { ...proxy("v1.32.0"), servers: ["v1.34.0"], from: 34 },
      ["blocker version-skew", "blocker version-skew"],
      /kube-proxy 1.32.0 is more than 3 minor versions older than kubelet 1.36.1/,
    ],
    ["says nothing of ipvs before 1.35", { from: 33, to: 34, facts: { usesIpvs: true } }, []],
    [
      "says when the release is newer than the tables",
      { from: 37, to: 60 },
      ["warning release-unknown"],
      /APIs/,
    ],
  ]);

  it("gives the findings of a dry run although the server is too old", async () => {
    // No replacement can start in the only zone, where the pod that it keeps away from runs.
    const antiAffinity = [
      { topologyKey: ZONE_LABEL, selector: selectorOf({ app: "batch" }), namespaces: ["shop"] },
    ];
    const given: Asked = {
      apps: [
        { name: "batch", on: ["n2"] },
        { on: ["n1", "n1"], antiAffinity },
      ],
    };
    const [[ready], [early]] = [await plansOf(given), await plansOf({ ...given, servers: ["v1.35.2"] })];
    const codes = ready!.findings.map(({ code }) => code);
    assert.ok(codes.includes("may-stall"), codes.join());
    assert.equal(early!.verdict, "blocked");
    assert.deepEqual(
      early!.findings.map(({ code }) => code),
      ["version-skew", ...codes],
    );
  });
});

describe("check --kubelet: the kubelet's settings", () => {
  const [BLOCKS, WARNS] = ["blocker kubelet-setting-dropped", "warning kubelet-setting-dropped"];
  const removed = reading(gate("MemoryManager", true));
  const sandboxImage = reading({ flags: ["--pod-infra-container-image"] });
  table([
    [
      "blocks a removed gate",
      { facts: removed },
      [BLOCKS],
      /node n1 has .*MemoryManager \(removed in 1.36\)/,
      /Node\/n2/,
    ],
    ["passes it on the release before", { from: 34, to: 35, facts: removed }, []],
    [
      "blocks a gate against its lock",
      { facts: reading(gate("ImageVolume", false)) },
      [BLOCKS],
      /locked to true/,
    ],
    ["passes it with its lock", { facts: reading(gate("ImageVolume", true)) }, []],
    ["blocks a removed flag", { from: 34, facts: sandboxImage }, [BLOCKS], /--pod-infra-container-image/],
    [
      "passes one that kubeadm wrote, and no longer does",
      { from: 34, facts: { ...sandboxImage, ...kubeadm() } },
      [],
    ],
    [
      "warns where the cloud picks the gates",
      { facts: removed, node: { labels: { "cloud.google.com/gke-nodepool": "a" } } },
      [WARNS],
      /unless gke itself sets it/,
    ],
    [
      "warns a pool that is only like the node that was asked",
      { facts: removed, groupBy: "team", nodes: ["a", "b"].map((team) => ({ labels: { team } })) },
      [BLOCKS, WARNS],
    ],
    [
      "takes no node for one of another node group",
      { facts: removed, nodes: ["a", "b"].map((name) => ({ labels: eks(name) })) },
      [BLOCKS, UNCHECKED],
      /not every kind of node was asked/,
    ],
    [
      "blocks once on a gate of kubeadm's",
      { facts: { ...removed, ...kubeadm(gate("MemoryManager", true)) } },
      [BLOCKS],
      /edit configmap kubelet-config/,
    ],
    [
      "names the permission, in one finding",
      { from: 34, facts: { ...SILENT, kubeletsForbidden: true, unread: [{ what: "x", needs: "get y" }] } },
      [UNCHECKED],
      /flags, feature gates and cgroup version \(needs `get nodes\/proxy`\), x \(needs `get y`\)/,
    ],
    [
      "says that a kubelet did not answer",
      { facts: SILENT },
      [UNCHECKED],
      /feature gates \(a kubelet did not answer/,
    ],
    [
      "says that a kubelet shows no flags",
      { to: 37, facts: reading({ flags: undefined }) },
      [UNCHECKED],
      /flags \(their/,
    ],
    ["misses nothing within a minor version", { from: 36, facts: SILENT }, []],
    ["misses nothing that concerns a later release", { facts: { unread: [{ what: "x", from: 37 }] } }, []],
    ["says what a snapshot lacks", { facts: null }, [UNCHECKED], /the snapshot has neither/],
  ]);

  it("says that a flag at its default cannot be seen", async () => {
    const [plan] = await plansOf({ to: 37 });
    assertFindings([...plan!.findings], [UNCHECKED], [/set to its default/]);
  });

  it("asks the newest Ready node of each setup, and 16 at most", () => {
    const names = (nodes: NodeCase[]) => sampleOf(captureOf({ nodes }).tables.nodes).map(({ name }) => name);
    const nodes: NodeCase[] = [
      {},
      { createdAt: NOW },
      { createdAt: NOW + 1, health: "not-ready" },
      { osImage: "b" },
    ];
    assert.deepEqual(names([...nodes, { labels: eks("c") }, { kubeletVersion: "v1.32.0" }]), [
      "n2",
      "n4",
      "n5",
      "n6",
    ]);
    assert.equal(names(Array.from({ length: 40 }, (_, index) => ({ labels: eks(`p${index}`) }))).length, 16);
  });
});

describe("check --kubelet: cgroup v1", () => {
  const [v1, old] = [reading({ cgroupVersion: 1 }), { osImage: "Amazon Linux 2" }];
  const to35 = { from: 34, to: 35 };
  table([
    [
      "blocks where kubeadm's config does not allow it",
      { ...to35, facts: { ...v1, ...kubeadm() } },
      ["blocker cgroup-v1"],
    ],
    ["passes where it does", { ...to35, facts: { ...v1, ...kubeadm({ allowsCgroupV1: true }) } }, []],
    [
      "warns where nothing tells",
      { ...to35, facts: v1, node: old },
      ["warning cgroup-v1"],
      /in use on node n1/,
    ],
    ["passes before 1.35", { from: 33, to: 34, facts: v1 }, []],
    ["passes nodes that run 1.35 on it", { facts: { ...v1, ...kubeadm() } }, []],
    ["believes the kubelet over the system's name", { ...to35, node: old }, []],
    [
      "goes by that name where the kubelet is silent",
      { ...to35, node: old, facts: { ...SILENT, ...kubeadm() } },
      ["warning cgroup-v1", UNCHECKED],
      /default of Amazon Linux 2/,
    ],
  ]);
});

describe("check --kubelet: volumes", () => {
  const inline = (type: string, pod = {}) => ({ apps: [{ pod: { removedVolumeTypes: [type], ...pod } }] });
  const claimed = (volumeType: string) => ({ apps: [{ volume: "zonal" as const }], volumeType });
  const [git, ebs] = [{ ...inline("gitRepo"), from: 32, to: 33 }, claimed("awsElasticBlockStore")];
  const gitOn = reading(gate("GitRepoVolumeDriver", true));
  table([
    [
      "blocks a PersistentVolume's type",
      { ...claimed("rbd"), from: 30, to: 31 },
      ["blocker volume-type-removed"],
      /rbd.*1.31/,
      /PersistentVolume\/pv-web-0/,
    ],
    ["passes it on the release before", { ...claimed("rbd"), from: 29, to: 30 }, []],
    ["blocks a pod's own", inline("cephfs"), ["blocker volume-type-removed"], /Pod\/shop\/web-1/],
    ["passes one that no pod uses", { volumes: [{ local: false }], volumeType: "rbd" }, []],
    ["passes a pod that has finished", inline("cephfs", { phase: "Succeeded", ready: false }), []],
    ["blocks gitRepo", git, ["blocker volume-type-removed"], /init container.*GitRepoVolumeDriver=true/],
    ["passes it with its gate", { ...git, facts: gitOn }, []],
    [
      "warns where the gates are unknown",
      { ...git, facts: SILENT },
      ["warning volume-type-removed", UNCHECKED],
    ],
    [
      "blocks it once the gate is locked",
      { ...inline("gitRepo"), facts: SILENT },
      ["blocker volume-type-removed", UNCHECKED],
    ],
    ["blocks where no node has the driver", ebs, ["blocker csi-driver-missing"], /install ebs.csi.aws.com/],
    ["passes where one has", { ...ebs, facts: { csiDrivers: ["ebs.csi.aws.com"] } }, []],
    [
      "warns where that is unknown",
      { ...ebs, facts: { csiDrivers: undefined } },
      ["warning csi-driver-missing"],
    ],
  ]);
});

describe("check --kubelet: removed APIs", () => {
  const [apiVersion, kind] = ["flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema"];
  const startedAt = Date.UTC(2024, 10, 3, 4, 5);
  const asked = (api: object) => ({
    requests: [{ startedAt, apis: [{ apiVersion, resource: "flowschemas", removedIn: 32, ...api }] }],
  });
  const facts = {
    ...asked({}),
    writes: [{ apiVersion, kind, name: "batch", manager: "argocd", at: Date.UTC(2024, 4, 6) }],
    helm: [{ release: "ops/limits", apiVersion, kind, name: "strict" }],
  };
  const fresh = { requests: [{ startedAt: Date.UTC(2025, 0, 2) - HOUR, apis: [] }] };
  table([
    [
      "warns once of an API, with all evidence and its dates",
      { from: 31, to: 32, facts },
      ["warning removed-api"],
      /1.32 removes flowcontrol.apiserver.k8s.io\/v1beta3 FlowSchema/,
      /since an API server started on 2024-11-03 04:05 UTC/,
      /argocd wrote FlowSchema batch through it, last on 2024-05-06/,
      /Helm release ops\/limits, as FlowSchema strict/,
      /to flowcontrol.apiserver.k8s.io\/v1;/,
    ],
    ["says nothing of a later release's", { from: 30, to: 31, facts }, []],
    [
      "takes the server's word for one that the table lacks",
      { facts: asked({ apiVersion: "x.k8s.io/v1alpha1", resource: "things", removedIn: 36 }) },
      ["warning removed-api"],
      /1.36 removes x.k8s.io\/v1alpha1 things.*audit log/,
    ],
    [
      "says that a server has only just begun to count",
      { facts: fresh, servers: ["v1.35.2"] },
      ["blocker version-skew", UNCHECKED],
      /before 2025-01-01 23:00 UTC/,
    ],
    ["does not where it has the release already", { facts: fresh }, []],
  ]);
});
