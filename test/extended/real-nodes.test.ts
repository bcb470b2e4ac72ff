import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { captureCluster } from "../../drivers/kubernetes/capture";
import { isAlive } from "../../sandbox/processes";
import { realNodesObstacle } from "../../sandbox/real-nodes/requirements";
import { skipBecause } from "../support/programs";
import { TestStack, UP } from "../support/pulumi";
import { isReady, TestSandbox, until } from "../support/sandbox";
import { ledgerUnderLoad, webUnderLoad } from "./real-workloads";

const [OLD, NEW] = ["1.33.4", "1.34.3"];

const config = (surged: string, metal: string) => ({
  version: { kubelet: NEW, image: "debian" },
  rollout: { joinTimeout: "3m", drainTimeout: "3m" },
  pools: [
    { name: "edge", size: 1 },
    { name: "surged", size: 2, version: { kubelet: surged }, rollout: { podMoves: "handover" } },
    { name: "metal", size: 2, version: { kubelet: metal }, rollout: { strategy: "in-place" } },
  ],
});

const EVICT = { "noderoll/pod-moves": "evict" };
// It starts more slowly than its preStop hook lasts. Until then, kube-proxy falls back on a terminating pod.
const LONE = { replicas: 1, startSeconds: 8 };

function attempt<T>(read: () => T) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const allPids = () => fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
const namespaceOf = (pid: string, kind: string) => attempt(() => fs.readlinkSync(`/proc/${pid}/ns/${kind}`));
const commandOf = (pid: string) => attempt(() => fs.readFileSync(`/proc/${pid}/cmdline`, "utf8"));

/** Other programs come and go meanwhile, so only the names that a kubelet or containerd would choose count. */
const controlGroups = () => fs.globSync("/sys/fs/cgroup/{,*/}{kube,k8s}*").sort();

/** What a kubelet or kube-proxy would change if it could. */
const machineSettings = () =>
  [
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
  ]
    .concat("net/ipv4/ip_forward", "net/netfilter/nf_conntrack_max", "kernel/hostname")
    .map((name) => attempt(() => fs.readFileSync(`/proc/sys/${name}`, "utf8")))
    .concat(fs.readdirSync("/sys/class/net"), controlGroups());

describe("real kubelets, through pulumi up", function () {
  this.timeout(600_000);
  const sandbox = new TestSandbox();
  const settingsBefore = attempt(machineSettings);
  let stack: TestStack;
  let web: Record<"surged" | "metal" | "handedOver" | "evicted", Awaited<ReturnType<typeof webUnderLoad>>>;
  let ledger: Record<"surged" | "metal", Awaited<ReturnType<typeof ledgerUnderLoad>>>;

  async function nodesOf(pool: string) {
    const proxies = await sandbox.pods();
    return (await sandbox.nodes(pool)).map((node) => {
      const proxy = proxies.find(({ metadata }) => metadata.name === `kube-proxy-${node.metadata.name}`);
      return {
        name: node.metadata.name,
        uid: node.metadata.uid,
        state: [
          node.status.nodeInfo.kubeletVersion,
          proxy?.spec.containers[0]?.image.split(":")[1],
          isReady(node) && !node.spec.unschedulable ? "in service" : "out of service",
        ].join(" "),
      };
    });
  }
  const inService = (version: string) => `v${version} v${version} in service`;

  const recordIn = (file: string) =>
    JSON.parse(fs.readFileSync(path.join(sandbox.dir, "processes", file), "utf8"));
  const recordedProcesses = () => fs.readdirSync(path.join(sandbox.dir, "processes")).map(recordIn);

  async function assertNoRequestFailed(app: keyof typeof web) {
    const { served, failed } = await web[app]();
    console.log(`      ${served} requests served, ${failed.length} failed`);
    assert.deepEqual(failed, []);
    assert.ok(served > 100);
  }

  async function assertNoRecordLost(pool: "surged" | "metal") {
    const { acknowledged, lost } = await ledger[pool]();
    console.log(`      ${acknowledged} records acknowledged, ${lost.length} lost`);
    assert.deepEqual(lost, []);
  }

  before(async function () {
    const obstacle = realNodesObstacle();
    if (obstacle) skipBecause(this, obstacle);
    await sandbox.start({ realNodes: true });
    stack = await TestStack.create(sandbox, { config: config(OLD, OLD) });
    await stack.up();

    const home = (await nodesOf("metal"))[1]!.name;
    const onHome = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [home] }] };
    const localDisk = {
      hostPath: { path: "/var/lib/ledger", type: "DirectoryOrCreate" },
      nodeAffinity: { required: { nodeSelectorTerms: [onHome] } },
    };
    const [surgedWeb, metalWeb, handedOver, evicted, surgedLedger, metalLedger] = await Promise.all([
      webUnderLoad(sandbox, "surged", { annotations: EVICT }),
      webUnderLoad(sandbox, "metal"),
      webUnderLoad(sandbox, "surged", { ...LONE, name: "handed-over" }),
      webUnderLoad(sandbox, "surged", { ...LONE, name: "evicted", annotations: EVICT }),
      ledgerUnderLoad(sandbox, "surged", { flexVolume: { driver: "noderoll/disk" } }),
      ledgerUnderLoad(sandbox, "metal", localDisk),
    ]);
    web = { surged: surgedWeb, metal: metalWeb, handedOver, evicted };
    ledger = { surged: surgedLedger, metal: metalLedger };
  });
  after(() => sandbox.dir && sandbox.stop());

  it("reads the config and the cgroup version of real kubelets, for check --kubelet", async () => {
    const deadlines = { kubeletsMs: 60_000, metricsMs: 60_000 };
    const { readiness } = await captureCluster(
      { kubeconfig: sandbox.kubeconfig },
      { readiness: true, deadlines },
    );
    const cgroupVersion = fs.existsSync("/sys/fs/cgroup/cgroup.controllers") ? 2 : 1;
    // One of each pool. Their /flagz is off, as it is by default before 1.36.
    assert.deepEqual(
      readiness!.kubelets.map(({ gates, flags, cgroupVersion }) => ({ gates, flags, cgroupVersion })),
      Array(3).fill({ gates: [], flags: undefined, cgroupVersion }),
    );
  });

  it("surges from 1.33 to 1.34 under steady load, and not one request fails", async () => {
    const before = await nodesOf("surged");
    assert.deepEqual(
      before.map(({ state }) => state),
      [inService(OLD), inService(OLD)],
    );
    stack.configure(config(NEW, OLD));
    await stack.up();

    const after = await nodesOf("surged");
    assert.deepEqual(
      after.map(({ state }) => state),
      [inService(NEW), inService(NEW)],
    );
    assert.ok(after.every(({ uid }) => before.every((old) => old.uid !== uid)));
    const { nodes } = await web.surged();
    for (const side of [before, after]) assert.ok(side.some(({ name }) => nodes.includes(name)));
    await assertNoRequestFailed("surged");
  });

  it("loses no request to a lone replica that is handed over, and some to one that is evicted", async () => {
    for (const app of ["handedOver", "evicted"] as const) {
      await until(`answers of ${app} from an old node and a new one`, async () => {
        return (await web[app]()).nodes.length === 2;
      });
    }
    await assertNoRequestFailed("handedOver");
    const { served, failed } = await web.evicted();
    console.log(`      by eviction, ${served} requests served, ${failed.length} failed`);
    assert.ok(failed.length > 0);
    // The remaining tests have no use for their load.
    for (const app of ["handed-over", "evicted"]) {
      await sandbox.api.delete(`/api/v1/namespaces/default/pods/${app}-client`);
    }
  });

  it("keeps every acknowledged record of a StatefulSet through the surge", () =>
    assertNoRecordLost("surged"));

  it("recovers a node from a broken kubelet, and touches no other", async () => {
    const before = await nodesOf("metal");
    const podsBefore = await sandbox.pods();
    await sandbox.cloud.fault({ kind: "broken-kubelet", version: NEW });
    stack.configure(config(NEW, NEW));
    const { output } = await stack.fail(UP, /kubelet v1.34.3 did not come up .*went back/);
    await sandbox.cloud.fault({ kind: "clear" });

    assert.deepEqual(await nodesOf("metal"), before);
    const tried = /upgrade of node (\S+) failed/.exec(output)![1];
    const logsOf = (name: string) => fs.readdirSync(path.join(sandbox.dir, "logs", name));
    const upgraded = before.filter(({ name }) => logsOf(name).includes("noderoll-upgrade.log"));
    assert.deepEqual(
      upgraded.map(({ name }) => name),
      [tried],
    );
    const left = new Set((await sandbox.pods()).map(({ metadata }) => metadata.uid));
    const other = before.find(({ name }) => name !== tried)!.name;
    const onOther = podsBefore.filter(({ spec }) => spec.nodeName === other);
    assert.ok(onOther.length > 1);
    assert.deepEqual(
      onOther.filter(({ metadata }) => !left.has(metadata.uid)).map(({ metadata }) => metadata.name),
      [],
    );

    // Only a kubelet that really works again can run a new pod.
    const spec = {
      nodeName: tried,
      restartPolicy: "Never",
      containers: [{ name: "main", image: "busybox", command: ["true"] }],
    };
    await sandbox.apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "probe", labels: { app: "probe" } },
      spec,
    });
    await until(
      "the probe to run",
      async () => (await sandbox.pods("probe"))[0]?.status.phase === "Succeeded",
    );
  });

  it("upgrades the same machines in place from 1.33 to 1.34, with their local disks", async () => {
    const [before, instances] = [await nodesOf("metal"), await sandbox.cloud.listInstances()];
    const resumed = await sandbox.run("noderoll", ["resume", "--pool", "metal"]);
    assert.equal(resumed.code, 0, resumed.stderr);
    await stack.up();

    assert.deepEqual(
      await nodesOf("metal"),
      before.map((node) => ({ ...node, state: inService(NEW) })),
    );
    assert.deepEqual(await sandbox.cloud.listInstances(), instances);
    await assertNoRequestFailed("metal");
    await assertNoRecordLost("metal");
    await stack.preview(["--expect-no-changes"]);
  });

  it("runs on a network with no route out", () => {
    const router = recordedProcesses().find(({ name }) => name === "router");
    const [, ...routes] = fs.readFileSync(`/proc/${router.pid}/net/route`, "utf8").trim().split("\n");
    assert.equal(routes.length, 2 * 5, "one route to each node, and one to its pods");
    // The kernel writes a destination in hexadecimal, last byte first: these are 10.200 and 10.201.
    for (const route of routes) assert.match(route, /^node\d+\t\w{4}C[89]0A\t/);
  });

  it("leaves no process, mount, namespace or changed setting behind, even after a crash", async () => {
    const recorded = recordedProcesses();
    const firstOfNodes = recorded.filter(({ pid }) => namespaceOf(pid, "pid") !== namespaceOf("self", "pid"));
    const nodes = new Set(firstOfNodes.map(({ pid }) => namespaceOf(pid, "pid")));
    assert.equal(nodes.size, 5);
    // The kernel gives an ended namespace's number to the next one made, unless it is held open.
    const held = firstOfNodes.map(({ pid }) => fs.openSync(`/proc/${pid}/ns/pid`, "r"));

    process.kill(recordIn("daemon.json").pid, "SIGKILL");
    assert.equal((await sandbox.run("noderoll", ["sandbox", "down"])).code, 0);

    const inNodes = allPids().filter((pid) => namespaceOf(pid, "mnt") && nodes.has(namespaceOf(pid, "pid")));
    held.forEach((file) => fs.closeSync(file));
    assert.deepEqual(recorded.filter(isAlive), []);
    assert.deepEqual(inNodes.map(commandOf), []);
    assert.ok(!fs.readFileSync("/proc/self/mounts", "utf8").includes(sandbox.dir));
    assert.deepEqual(machineSettings(), settingsBefore);
  });
});
