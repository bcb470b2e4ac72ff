import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { decode, encode } from "../../engine/capture/file";
import { down } from "../../sandbox";
import type { KubeObject } from "../../sandbox/kube/objects";
import { isAlive, recordOf } from "../../sandbox/processes";
import { REPLICA_LIMIT } from "../../sandbox/replica";
import { expireDisruptions } from "../../sandbox/replica/disruptions";
import { runCli, startCli } from "../support/cli";
import { OLD } from "../support/releases";
import { barePod, budget, daemonSet, deployment, statefulSet, until, useSandbox } from "../support/sandbox";

type Budget = { status: { currentHealthy: number } };

const GROUP = "eks.amazonaws.com/nodegroup";
const NODES = {
  "apps-1": "apps",
  "apps-2": "apps",
  "data-1": "data",
  "held-1": "held",
  "operated-1": "operated",
};
const SOURCE_OBJECTS = [
  ...["nodes", "pods", "namespaces", "persistentvolumes"].map((kind) => `/api/v1/${kind}`),
  ...["deployments", "statefulsets", "daemonsets"].map((kind) => `/apis/apps/v1/${kind}`),
  "/apis/policy/v1/poddisruptionbudgets",
];

const inPool = (pool: string) => ({ podSpec: { nodeSelector: { [GROUP]: pool } } });

/** A sandbox's programs all have its folder among their arguments. */
function processesIn(folder: string) {
  const mentionsIt = (pid: string) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(folder);
    } catch {
      return false;
    }
  };
  return fs
    .readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid) && mentionsIt(pid))
    .map((pid) => recordOf(Number(pid)));
}

describe("noderoll rehearse, on a cluster that noderoll did not make", function () {
  this.timeout(600_000);
  const source = useSandbox();
  let connections = 0;
  const listener = createServer((socket) => (connections++, socket.destroy()));
  let cwd: string;
  let temporary: string;
  let snapshot: string;
  let env: NodeJS.ProcessEnv;

  const rehearse = (...args: string[]) => startCli(["rehearse", ...args], { cwd, env });
  const offline = (...args: string[]) => rehearse("--snapshot", snapshot, ...args);
  const report = () => fs.readFileSync(join(cwd, "noderoll-report.html"), "utf8");

  async function versions() {
    const objects = await Promise.all(SOURCE_OBJECTS.map((path) => source.api.list<KubeObject>(path)));
    return objects.flat().map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
  }

  before(async () => {
    await once(listener.listen(0, "127.0.0.1"), "listening");
    const address = `127.0.0.1:${(listener.address() as AddressInfo).port}`;
    const kubelets = await source.kubelets();
    for (const [name, pool] of Object.entries(NODES)) {
      const labels = { [GROUP]: pool, "topology.kubernetes.io/zone": name.endsWith("1") ? "a" : "b" };
      await kubelets.boot({ name, labels, kubelet: OLD.kubelet, providerId: `http://${address}/${name}` });
    }
    await source.untilNodes(Object.keys(NODES).length);
    const operated = barePod("vm", inPool("operated"));
    const owner = {
      apiVersion: "kubevirt.io/v1",
      kind: "VirtualMachineInstance",
      name: "vm",
      uid: "1",
      controller: true,
    };
    const hook = {
      name: "guard.example.com",
      clientConfig: { url: `https://${address}/` },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods/eviction"] }],
      ...{ admissionReviewVersions: ["v1"], sideEffects: "None" },
    };
    await source.apply(
      ...[deployment("web", { replicas: 4, ...inPool("apps") }), budget("web", { maxUnavailable: 1 })],
      ...[
        statefulSet("db", { volume: true, ...inPool("data") }),
        daemonSet("agent"),
        barePod("bare", inPool("data")),
      ],
      ...[deployment("stuck", inPool("held")), budget("stuck", { minAvailable: 1 })],
      { ...operated, metadata: { ...operated.metadata, ownerReferences: [owner] } },
      budget("vm", { minAvailable: 1 }),
      {
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: "ValidatingWebhookConfiguration",
        metadata: { name: "guard" },
        webhooks: [hook],
      },
    );
    for (const [app, pods] of Object.entries({ web: 4, db: 1, agent: 5, stuck: 1, vm: 1, bare: 1 }))
      await source.untilReady(app, pods);
    await until("the budgets' statuses", async () => {
      const budgets = await source.api.list<Budget>(SOURCE_OBJECTS.at(-1)!);
      return budgets.reduce((sum, { status }) => sum + status.currentHealthy, 0) === 6;
    });

    cwd = fs.mkdtempSync(join(tmpdir(), "noderoll-"));
    [temporary, snapshot] = [join(cwd, "tmp"), join(cwd, "cluster.json")];
    fs.mkdirSync(temporary);
    // Whatever a rehearsal took from the environment would lead to the listener, or to the source.
    const decoy = join(cwd, "kubeconfig");
    const contexts = [{ name: "decoy", context: { cluster: "decoy" } }];
    const clusters = [{ name: "decoy", cluster: { server: `https://${address}` } }];
    fs.writeFileSync(decoy, JSON.stringify({ "current-context": "decoy", contexts, clusters }));
    const proxies = ["HTTP_PROXY", "HTTPS_PROXY"].map((name) => [name, `http://${address}`]);
    env = {
      ...process.env,
      ...Object.fromEntries(proxies),
      ...{ TMPDIR: temporary, KUBECONFIG: decoy, NODEROLL_SANDBOX: source.dir },
    };
    const taken = await runCli(["snapshot", "--kubeconfig", source.kubeconfig, "--output", snapshot]);
    assert.equal(taken.code, 0, taken.stderr);
  });

  afterEach("nothing was called, and nothing is left", () => {
    assert.deepEqual([connections, processesIn(temporary), fs.readdirSync(temporary)], [0, [], []]);
    fs.rmSync(join(cwd, "noderoll-report.html"), { force: true });
  });

  after(() => {
    listener.close();
    fs.rmSync(cwd, { recursive: true, force: true });
  });

  it("rolls a copy of two pools as planned, and leaves the source as it was", async () => {
    const before = await versions();
    const { code, stdout, stderr } = await rehearse(
      "--kubeconfig",
      source.kubeconfig,
      "--pool=apps,data",
      "--set=unmanagedPods=delete",
    ).done;
    assert.equal(code, 0, stdout + stderr);
    assert.match(
      stdout,
      /finished, with no difference.*down: \S+bare, \S+db\n.*apps: complete, 2 nodes replaced, 4 pods/s,
    );
    assert.match(stdout, /not reproduced.*guard/s);
    assert.match(stderr, /starting a sandbox.*building 5 nodes.*rolling pool apps.*rolling pool data/s);
    for (const node of ["apps-1", "apps-2", "data-1"]) assert.ok(stderr.includes(`draining node ${node}\n`));
    assert.match(
      report(),
      /default\/db<\/td><td>fewest Ready<\/td><td>0 of 1, down<\/td>\s*<td>0 of 1, down/,
    );
    assert.match(report(), /Pool apps.*apps-2.*Pool data/s);
    assert.deepEqual(await versions(), before);
  });

  it("builds nothing for a blocked plan, and stops as foreseen once the blocker is ignored", async () => {
    const blocked = await offline("--pool=held").done;
    assert.equal(blocked.code, 2, blocked.stderr);
    assert.match(blocked.stdout, /would refuse to start.*default\/stuck.*--set ignore=budget-never-met/s);
    assert.doesNotMatch(blocked.stderr, /sandbox/);
    assert.match(report(), /blocker budget-never-met/);
    assert.equal(JSON.parse((await offline("--pool=held", "--json").done).stdout).finished, false);

    const flags = ["--pool=held,apps", "--set=ignore=budget-never-met", "--set=drainTimeout=2s"];
    const { code, stdout, stderr } = await offline(...flags).done;
    assert.equal(code, 2, stdout + stderr);
    assert.match(stdout, /did not finish, with no difference.*pool held: stopped.*default\/stuck/s);
    assert.match(stdout, /never started: pool apps/);
    assert.match(report(), /Pool held <span class="badge">failed/);
  });

  it("tells where the outcome differs: the plan counts on an operator to migrate a pod, and the copy has none", async () => {
    const { code, stdout, stderr } = await offline("--pool=operated").done;
    assert.equal(code, 0, stdout + stderr);
    assert.match(stdout, /worse: VirtualM\S+\/vm, fewest Ready: 0 of 1, down \(planned: at least 1 of 1\)/);
    assert.match(stdout, /not reproduced.*only an operator opens.*default\/vm/s);
    assert.match(report(), /at least 1 of 1<\/td>\s*<td>0 of 1, down \(worse\)/);
  });

  it("refuses a cluster past the limit, and an output that it cannot write, before any work", async () => {
    const capture = decode(fs.readFileSync(snapshot));
    const [node] = capture.tables.nodes;
    const nodes = Array.from({ length: REPLICA_LIMIT.nodes + 1 }, (_, index) => ({
      ...node!,
      name: `n${index}`,
    }));
    fs.writeFileSync(join(cwd, "large.json"), encode({ ...capture, tables: { ...capture.tables, nodes } }));
    const large = await rehearse("--snapshot=large.json").done;
    assert.equal(large.code, 1);
    assert.match(
      large.stderr,
      /^error: the cluster has \d+ nodes, and a rehearsal holds at most.*noderoll check/,
    );

    const unwritable = await offline("--output", join(cwd, "missing", "a.html")).done;
    assert.equal(unwritable.code, 1);
    assert.match(unwritable.stderr, /^error: cannot write --output/);
    assert.match((await offline("--output", snapshot).done).stderr, /^error: .*it is the file of --snapshot/);
  });

  it("frees a budget that still counts a Ready pod as evicted, which Kubernetes does after two minutes", async () => {
    const path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web";
    const healthy = (count: number) => async () =>
      (await source.api.get<Budget>(path)).status.currentHealthy === count;
    const [pod] = await source.pods("web");
    const disruptedPods = { [pod!.metadata.name]: new Date(Date.now() - 10_000) };
    await source.api.patch(`${path}/status`, { status: { disruptedPods } });
    await until("the budget to lack a pod", healthy(3));
    const stop = expireDisruptions(source.api);
    await until("the budget to have it again", healthy(4), 60_000).finally(stop);
  });

  it("ends an install that it is interrupted in", async () => {
    const [bin, tools] = [join(cwd, "bin"), join(cwd, "tools")];
    fs.mkdirSync(bin);
    const endless = `#!${process.execPath}\nsetInterval(() => {}, 1000);\n`;
    fs.writeFileSync(join(bin, "micromamba"), endless, { mode: 0o755 });
    const { child, output, done } = startCli(["rehearse", "--snapshot", snapshot, "--pool=apps"], {
      cwd,
      env: { ...env, PATH: bin, NODEROLL_TOOLS: tools },
    });
    await until("the installer", () => processesIn(tools).length > 0);
    child.kill("SIGINT");
    assert.equal((await done).code, 130);
    assert.match(output.stderr, /installing etcd/);
    await until("the installer's end", () => processesIn(tools).length === 0, 30_000);
  });

  it("takes a sandbox that ends under it for an error, and not for the rollout's outcome", async () => {
    const { output, done } = offline("--pool=held", "--set=ignore=budget-never-met");
    await until("the drain", () => output.stderr.includes("draining node"));
    await down(join(temporary, fs.readdirSync(temporary)[0]!));
    assert.equal((await done).code, 1);
    assert.match(output.stderr, /error: .*the sandbox has ended/);
  });

  const steps = [
    ["SIGINT", 130, "while the sandbox starts", () => processesIn(temporary).length > 1],
    ["SIGHUP", 129, "while the copy is built", (said: string) => said.includes("building")],
    ["SIGTERM", 143, "in the middle of a drain", (said: string) => said.includes("draining node")],
    ["SIGKILL", null, "while the copy is built", (said: string) => said.includes("building")],
  ] as const;
  for (const [signal, exitCode, when, hasCome] of steps) {
    it(`ends every process that it started after ${signal} ${when}`, async () => {
      const { child, output, done } = offline("--pool=held", "--set=ignore=budget-never-met");
      await until(when, () => hasCome(output.stderr));
      const started = processesIn(temporary);
      assert.ok(started.length > 1);
      child.kill(signal);
      if (exitCode === null) {
        await until("the sandbox to end by itself", () => !started.some(isAlive));
      } else {
        await until("the first signal", () => output.stderr.includes("interrupted"));
        child.kill(signal);
      }
      assert.equal((await done).code, exitCode, output.stderr);
      assert.deepEqual(started.filter(isAlive), []);
      assert.equal(fs.existsSync(join(cwd, "noderoll-report.html")), false);
    });
  }
});
