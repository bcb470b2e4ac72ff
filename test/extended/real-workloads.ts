// Programs for real nodes, where every image is busybox, and the clients that keep them under load.
import assert from "node:assert/strict";
import { budget, type Manifest, type TestSandbox, until } from "../support/sandbox";

const SERVE = "trap exit TERM; httpd -f -p 8080 -h /www & wait";
const NODE = { name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } };

/** Well behaved: it has a readiness probe, and serves on while its endpoint is being withdrawn. */
function serverPod(app: string, pool: string, setUp: string, volumeMounts: object[] = []) {
  const container = {
    name: "main",
    image: "busybox",
    command: ["sh", "-c", `mkdir -p /www/cgi-bin; echo "$NODE" >/www/index.html; ${setUp} ${SERVE}`],
    env: [NODE],
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
    lifecycle: { preStop: { exec: { command: ["sleep", "5"] } } },
    volumeMounts,
  };
  return {
    metadata: { labels: { app } },
    spec: { nodeSelector: { "noderoll/pool": pool }, containers: [container] },
  };
}

function object(apiVersion: string, kind: string, name: string, spec: object): Manifest {
  return { apiVersion, kind, metadata: { name }, spec };
}

/** Runs `request` in a loop on the pool `edge`, with the Service's address in $URL, and gives its log's lines. */
async function startClient(sandbox: TestSandbox, app: string, request: string) {
  await sandbox.apply(object("v1", "Service", app, { selector: { app }, ports: [{ port: 8080 }] }));
  const service = await sandbox.api.get<{ spec: { clusterIP: string } }>(
    `/api/v1/namespaces/default/services/${app}`,
  );
  // Until kube-proxy knows the Service, a try may time out, and the shell's "Terminated" would count as a request.
  const script = `trap exit TERM; until timeout 1 wget -q -O /dev/null $URL; do sleep 0.2; done 2>/dev/null
    n=0; while :; do n=$((n + 1)); ${request}; done`;
  const env = [{ name: "URL", value: `http://${service.spec.clusterIP}:8080` }];
  const pod = object("v1", "Pod", `${app}-client`, {
    nodeSelector: { "noderoll/pool": "edge" },
    containers: [{ name: "main", image: "busybox", command: ["sh", "-c", script], env }],
  });
  await sandbox.apply(pod);
  const log = () => sandbox.api.get<string>(`/api/v1/namespaces/default/pods/${app}-client/log`);
  await until(
    `the first answer of ${app}`,
    async () => (await log().catch(() => "")).includes("ok"),
    120_000,
  );
  return async () => (await log()).split("\n").slice(0, -1);
}

interface Web {
  readonly name?: string;
  readonly replicas?: number;
  /** From the container's start until it listens. */
  readonly startSeconds?: number;
  readonly annotations?: Record<string, string>;
}

/** A Deployment under steady load, through its Service. Gives a function that counts the requests so far. */
export async function webUnderLoad(sandbox: TestSandbox, pool: string, web: Web = {}) {
  const { name: app = `${pool}-web`, replicas = 3, startSeconds = 0, annotations } = web;
  const template = serverPod(app, pool, `sleep ${startSeconds};`);
  const spec = { replicas, selector: { matchLabels: { app } }, template };
  await sandbox.apply(
    { ...object("apps/v1", "Deployment", app, spec), metadata: { name: app, annotations } },
    budget(app, { maxUnavailable: 1 }),
  );
  await sandbox.untilReady(app, replicas);
  const request =
    'answer=$(timeout 20 wget -q -O - $URL 2>&1) && echo "ok $answer" || echo "failed $answer"; sleep 0.03';
  const lines = await startClient(sandbox, app, request);
  return async () => {
    const all = await lines();
    const served = all.filter((line) => line.startsWith("ok ")).map((line) => line.slice(3));
    return {
      served: served.length,
      nodes: [...new Set(served)],
      failed: all.filter((line) => !line.startsWith("ok ")),
    };
  };
}

/** A StatefulSet that stores numbered records on `volume`. Gives a function that audits them. */
export async function ledgerUnderLoad(sandbox: TestSandbox, pool: string, volume: object) {
  const app = `${pool}-ledger`;
  const store = `#!/bin/sh\necho "$QUERY_STRING" >>/data/records && sync /data/records && printf "\\r\\nstored $HOSTNAME"`;
  const setUp = `echo '${store}' >/www/cgi-bin/put; chmod +x /www/cgi-bin/put; export HOSTNAME=$(cat /proc/sys/kernel/random/uuid);`;
  const claim = { accessModes: ["ReadWriteOnce"], storageClassName: app };
  const size = { storage: "1Gi" };
  await sandbox.apply(
    object("v1", "PersistentVolume", app, { ...claim, capacity: size, ...volume }),
    object("apps/v1", "StatefulSet", app, {
      serviceName: app,
      selector: { matchLabels: { app } },
      template: serverPod(app, pool, setUp, [{ name: "data", mountPath: "/data" }]),
      volumeClaimTemplates: [
        { metadata: { name: "data" }, spec: { ...claim, resources: { requests: size } } },
      ],
    }),
  );
  await sandbox.untilReady(app, 1);
  const request =
    'answer=$(timeout 2 wget -q -O - $URL/cgi-bin/put?$n 2>&1) && echo "ok $n $answer"; sleep 0.1';
  const lines = await startClient(sandbox, app, request);
  const receipts = async () =>
    (await lines()).map((line) => line.split(" ")).filter((words) => words[2] === "stored");

  return async () => {
    // Receipts from before and after the pod was replaced, or the audit would prove nothing.
    const acknowledged = await until("a record stored by the new pod", async () => {
      const all = await receipts();
      return new Set(all.map((words) => words[3])).size > 1 && all.map((words) => words[1]!);
    });
    const read = await sandbox.run("kubectl", ["exec", `${app}-0`, "--", "cat", "/data/records"]);
    assert.equal(read.code, 0, read.stderr);
    const stored = new Set(read.stdout.split("\n"));
    return { acknowledged: acknowledged.length, lost: acknowledged.filter((record) => !stored.has(record)) };
  };
}
