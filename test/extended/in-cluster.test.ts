import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { openCluster, openEnvironment } from "../../drivers";
import { readJournal, runRollout } from "../../engine";
import { NAMESPACE, REPLACE } from "../../engine/domain/marks";
import { READ_PERMISSIONS, rolloutPermissions } from "../../engine/preflight/permissions";
import { addonCheck, addonWait } from "../../providers/addons";
import { runCli } from "../support/cli";
import { startKubernetesPlugin } from "../support/kubernetes-plugin";
import { nodeNamesOf } from "../support/pool-scenes";
import type { Props, ProviderPlugin } from "../support/provider-plugin";
import { NEW, OLD, plansIn, TestStack } from "../support/pulumi";
import { budget, daemonSet, deployment, isReady, ROOT, until, useSandbox } from "../support/sandbox";

const SYSTEM = "/apis/apps/v1/namespaces/kube-system";
const CRON_JOB = `/apis/batch/v1/namespaces/${NAMESPACE}/cronjobs/noderoll-repair`;
const PLANS = readFileSync(join(ROOT, "docs", "plans.md"), "utf8");
const { previewGroups } = parse(/noderoll:inCluster:[^`]*/.exec(PLANS)![0])["noderoll:inCluster"];

describe("add-ons, and running inside the cluster", function () {
  this.timeout(600_000);
  // Each test takes the stack from where the one before has left it.
  this.bail(true);
  const sandbox = useSandbox();
  let plugin: ProviderPlugin;
  let stack: TestStack;
  let kubeconfig: string;

  const get = (path: string) => sandbox.api.get<Props>(path);
  const nodeNames = () => nodeNamesOf(sandbox);
  const configure = (config: object) =>
    stack.configure({
      cluster: { kubeconfig },
      version: OLD,
      pools: [{ name: "workers", size: 2, rollout: { singleReplica: "scale-up", maxSurge: 2 } }],
      // A day that comes once in four years: the test starts the Job itself.
      inCluster: {
        repair: { image: "noderoll:test", schedule: "0 0 29 2 *" },
        previewGroups,
        optionalReads: true,
        handover: true,
      },
      ...config,
    });

  async function actAs(account: string) {
    const path = `/api/v1/namespaces/${NAMESPACE}/serviceaccounts/${account}/token`;
    const { status } = await sandbox.api.post<Props>(path, { spec: { expirationSeconds: 86_400 } });
    const config = parse(readFileSync(sandbox.kubeconfig, "utf8"));
    config.users[0].user = { token: status.token };
    writeFileSync(kubeconfig, JSON.stringify(config));
  }

  before(async () => {
    kubeconfig = join(sandbox.dir, "acting-kubeconfig");
    writeFileSync(kubeconfig, readFileSync(sandbox.kubeconfig));
    plugin = await startKubernetesPlugin(sandbox);
    stack = await TestStack.create(sandbox, { env: plugin.env });
  });
  after(() => plugin?.close());

  it("patches add-ons once their nodes are up, and waits for them", async () => {
    const coredns = deployment("coredns", { namespace: "kube-system", replicas: 2, startSeconds: 1 });
    Object.assign(coredns.spec.template.metadata.labels, { "k8s-app": "kube-dns" });
    await sandbox.apply(coredns, daemonSet("cni", { namespace: "kube-system" }));
    const before = await get(`${SYSTEM}/deployments/coredns`);
    configure({
      addons: [
        { type: "dns", image: "coredns:2", budget: true },
        { type: "networking", name: "cni", maxUnavailable: 2 },
      ],
    });
    await stack.up();

    const { spec, status } = await get(`${SYSTEM}/deployments/coredns`);
    assert.deepEqual([status.replicas, status.updatedReplicas, status.availableReplicas], [2, 2, 2]);
    before.spec.strategy.rollingUpdate = { maxUnavailable: 1, maxSurge: "25%" };
    before.spec.template.spec.containers[0].image = "coredns:2";
    assert.deepEqual(spec, before.spec);
    assert.equal((await get(`${SYSTEM}/daemonsets/cni`)).spec.updateStrategy.rollingUpdate.maxUnavailable, 2);
    const dnsBudget = "/apis/policy/v1/namespaces/kube-system/poddisruptionbudgets/coredns-noderoll";
    await until("the budget to cover DNS", async () => (await get(dnsBudget)).status.currentHealthy === 2);
  });

  it("names an add-on that is missing, misnamed or not ready, and keeps its image behind an unfinished pool", async () => {
    const addon = { kind: "Deployment", namespace: "kube-system", name: "coredns" } as const;
    const inputs = { format: 1, cluster: { kubeconfig }, addon, image: "coredns:3" };
    await assert.rejects(
      addonCheck.create({ ...inputs, addon: { ...addon, name: "dns" } }),
      /has no Deployment kube-system\/dns/,
    );
    await assert.rejects(
      addonCheck.create({ ...inputs, container: "dns" }),
      /has no container dns.*one of main/,
    );
    const { outs } = await addonCheck.create({
      ...inputs,
      __pools: [{ pool: "workers", outcome: "incomplete" }],
    });
    assert.deepEqual(outs.chosen, { name: "main", image: "coredns:2" });
    assert.deepEqual(await addonCheck.diff(outs, inputs), { changes: true });

    const stuck = deployment("stuck", {
      namespace: "kube-system",
      podSpec: { nodeSelector: { no: "where" } },
    });
    await sandbox.apply(stuck);
    const waiting = addonWait.create({
      ...inputs,
      addon: { ...addon, name: "stuck" },
      timeoutMs: 1000,
      patched: {},
    });
    await assert.rejects(waiting, /kube-system\/stuck was not ready after 1s/);
    await sandbox.delete(stuck);
  });

  it("previews an upgrade with a token that can change nothing", async () => {
    await sandbox.apply(deployment("web"), budget("web", { minAvailable: 1 }));
    await sandbox.untilReady("web", 1);
    await actAs("noderoll-preview");
    configure({ version: NEW });
    const { steps } = JSON.parse((await stack.preview(["--json"])).stdout);
    const [plan] = plansIn(steps);
    assert.deepEqual(
      plan.findings
        .filter(({ code, severity }) => severity === "blocker" || /unchecked|not-planned/.test(code))
        .map(({ code, fix }) => `${code}: ${fix}`),
      ["recreation-unchecked: plan with credentials that may create pods"],
    );
    assert.match(JSON.stringify(plan), new RegExp((await nodeNames())[0]!));

    const cluster = await openCluster({ kubeconfig });
    const writes = rolloutPermissions([]).filter(({ verb }) => !["get", "list", "watch"].includes(verb));
    assert.deepEqual(await cluster.denied(writes).finally(() => cluster.close()), writes);
  });

  it("lets the plan role's group of docs/plans.md read what a plan needs, and no Secret", async () => {
    const config = parse(readFileSync(sandbox.kubeconfig, "utf8"));
    Object.assign(config.users[0].user, { as: "plan-role", "as-groups": previewGroups });
    writeFileSync(kubeconfig, JSON.stringify(config));
    const secrets = ["get", "list", "watch"].map((verb) => ({ group: "", resource: "secrets", verb }));
    const cluster = await openCluster({ kubeconfig });
    const denied = await cluster.denied([...READ_PERMISSIONS, ...secrets]).finally(() => cluster.close());
    assert.deepEqual(denied, secrets);
  });

  it("reads all that a termination is checked against, with the rollout token", async () => {
    const storage = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
    const volume = {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: "share" },
      spec: { ...storage, capacity: { storage: "1Gi" }, nfs: { server: "nfs.invalid", path: "/" } },
    };
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { namespace: "default", name: "share" },
      spec: { ...storage, volumeName: "share", resources: { requests: { storage: "1Gi" } } },
    };
    await sandbox.apply(volume, claim);
    const [web] = await sandbox.pods("web");
    const node = web!.spec.nodeName!;
    const namesOf = (objects: { name: string }[]) => objects.map(({ name }) => name).sort();

    await actAs("noderoll");
    const cluster = await openCluster({ kubeconfig });
    try {
      assert.equal((await cluster.readNode(node))?.name, node);
      assert.equal(await cluster.readNode("absent"), undefined);
      assert.deepEqual(namesOf(await cluster.listNodes()), await nodeNames());
      assert.ok(namesOf(await cluster.listPodsOn(node)).includes(web!.metadata.name));
      assert.deepEqual(namesOf(await cluster.listVolumes()), ["share"]);
      assert.deepEqual(await cluster.listClaims(), [
        { namespace: "default", name: "share", volume: "share" },
      ]);
    } finally {
      await cluster.close();
    }
  });

  it("rolls with the rollout token, and leaves add-ons in place once they are no longer listed", async () => {
    const { spec } = await get(`${SYSTEM}/deployments/coredns`);
    await actAs("noderoll");
    await stack.up();
    const { workers } = await stack.summaries();
    assert.deepEqual([workers!.outcome, workers!.removed], ["complete", 2]);
    assert.deepEqual((await get(`${SYSTEM}/deployments/coredns`)).spec, spec);
    assert.ok((await sandbox.api.list("/api/v1/events?fieldSelector=source=noderoll")).length > 0);
  });

  it("repairs with the CronJob's own arguments and token", async () => {
    const [broken] = await nodeNames();
    await sandbox.api.patch(`/api/v1/nodes/${broken}`, { metadata: { annotations: { [REPLACE]: "true" } } });
    const { args } = (await get(CRON_JOB)).spec.jobTemplate.spec.template.spec.containers[0];
    const outside = args.map((arg: string) => (arg === "--in-cluster" ? `--kubeconfig=${kubeconfig}` : arg));
    const { code, stderr } = await runCli(outside, { env: sandbox.env });
    assert.equal(code, 0, stderr);
    assert.ok(!(await nodeNames()).includes(broken!));
  });

  it("carries on in another pod after it has drained its own node", async () => {
    const { spec } = (await get(CRON_JOB)).spec.jobTemplate;
    spec.template.metadata.labels.app = "repair";
    spec.template.metadata.annotations["sandbox.noderoll/run-seconds"] = "3600";
    await sandbox.apply({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { namespace: NAMESPACE, name: "repair" },
      spec,
    });
    const runningPod = () =>
      until("the Job's pod", async () =>
        (await sandbox.pods("repair")).find((pod) => isReady(pod) && !pod.metadata.deletionTimestamp),
      );

    /** As the command in that pod would: it stops when the pod is told to. */
    async function runIn({ metadata: { name, uid } }: Awaited<ReturnType<typeof runningPod>>) {
      const cluster = await openCluster({ kubeconfig });
      const pool = (await readJournal(cluster, "workers").finally(() => cluster.close()))!.spec;
      const env = await openEnvironment({ kubeconfig }, pool, { log: () => {} });
      await env.cluster.sync();
      const isEvicted = () =>
        env.cluster.state.pods.get(uid)?.deletionAt !== undefined || !env.cluster.state.pods.get(uid);
      const host = {
        ...env.host,
        identity: name,
        hostname: name,
        stopReason: () => (isEvicted() ? "its pod was evicted" : undefined),
      };
      return runRollout(pool, { ...env, host }, { purpose: "repair" }).finally(() => env.cluster.close());
    }

    const first = await runningPod();
    await sandbox.api.patch(`/api/v1/nodes/${first.spec.nodeName}`, {
      metadata: { annotations: { [REPLACE]: "true" } },
    });
    await assert.rejects(runIn(first), /its pod was evicted/);
    const second = await runningPod();
    assert.notEqual(second.spec.nodeName, first.spec.nodeName);
    assert.equal((await runIn(second)).outcome, "complete");
    assert.deepEqual(
      [(await nodeNames()).length, (await nodeNames()).includes(first.spec.nodeName!)],
      [2, false],
    );
  });

  it("removes a pool with the rollout token, and keeps the namespace when the roles go", async () => {
    await sandbox.api.delete(`/apis/batch/v1/namespaces/${NAMESPACE}/jobs`, {
      propagationPolicy: "Background",
    });
    await sandbox.delete(
      budget("web", {}),
      deployment("web"),
      deployment("coredns", { namespace: "kube-system" }),
    );
    await until("only DaemonSet pods", async () =>
      (await sandbox.pods()).every(({ metadata }) => metadata.labels?.app === "cni"),
    );
    // An empty pool with the same settings keeps the role as it is.
    configure({ pools: [{ name: "spare", size: 0, rollout: { singleReplica: "scale-up" } }] });
    await stack.up();
    const records = await sandbox.api.list<Props>("/api/v1/configmaps?labelSelector=noderoll/record");
    assert.deepEqual(
      [await nodeNames(), records.filter(({ metadata }) => metadata.name.includes("workers"))],
      [[], []],
    );

    writeFileSync(kubeconfig, readFileSync(sandbox.kubeconfig));
    await stack.destroy();
    assert.equal((await get(`/api/v1/namespaces/${NAMESPACE}`)).status.phase, "Active");
    await assert.rejects(get(CRON_JOB), /not found/);
  });
});
