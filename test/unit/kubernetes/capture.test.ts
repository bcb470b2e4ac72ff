import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { captureCluster } from "../../../drivers/kubernetes/capture";
import { decode, encode } from "../../../engine/capture/file";
import { planCapture } from "../../../engine/capture/plan";
import { findPools } from "../../../engine/capture/pools";
import { redacted } from "../../../engine/capture/redact";
import { TransientError, UserError } from "../../../engine/domain/errors";
import { DEFAULT_SETTINGS, type RolloutSettings } from "../../../engine/domain/settings";
import { newAuthority } from "../../../sandbox/control-plane/certificates";
import { runCli } from "../../support/cli";
import { ROOT } from "../../support/root";
import { base64, reply, useMockServer, type MockServer } from "./mock-server";

const APIS = ["apps", "policy", "storage.k8s.io", "networking.k8s.io", "admissionregistration.k8s.io"];
const main = { name: "main", image: "app", env: [{ name: "TOKEN", value: "hunter2" }] };

describe("reading a cluster once", () => {
  let server: MockServer;
  /** By resource: the status with which its requests fail. */
  let failing: Record<string, number>;
  let dryRun: [code: number, status?: object];
  useMockServer((it) => {
    [server, failing, dryRun] = [it, {}, [201]];
    server.groupVersions.push(...APIS.map((group) => `${group}/v1`), "autoscaling/v2");
    server.intercept = ({ method, path, body }, response) => {
      if (path.endsWith("/selfsubjectaccessreviews")) {
        const { resource } = JSON.parse(body).spec.resourceAttributes;
        return reply(response, 201, { status: { allowed: failing[resource] !== 403 } });
      }
      if (method === "POST") return reply(response, ...dryRun);
      const status = failing[path.split("/").at(-1)!];
      if (status) return reply(response, status, { message: `"jo" got ${status}` });
      return path === "/version" && reply(response, 200, { gitVersion: "v1.34.3" });
    };
    for (const name of ["n1", "n2"]) addNode(name);
  });

  function addNode(name: string) {
    server.put("/api/v1/nodes", {
      metadata: { name, labels: { "kubernetes.io/hostname": name } },
      spec: { providerID: `mock://${name}` },
      status: {
        allocatable: { cpu: "4", memory: "8Gi", pods: "110" },
        conditions: [{ type: "Ready", status: "True" }],
        nodeInfo: { kubeletVersion: "v1.34.3" },
      },
    });
  }

  function addWorkload(kind: string, name: string, nodes: string[], spec: object = {}, namespace = "shop") {
    const labels = { app: name, ...(kind === "Deployment" && { "pod-template-hash": "abc" }) };
    const template = { metadata: { labels }, spec: { containers: [main], ...spec } };
    const owner = kind === "Deployment" ? { kind: "ReplicaSet", name: `${name}-abc` } : { kind, name };
    for (const it of [owner, { kind, name }]) {
      const metadata = { name: it.name, namespace };
      const path = `/apis/apps/v1/${it.kind.toLowerCase()}s`;
      server.put(path, { metadata, spec: { replicas: nodes.length, template } });
    }
    const ownerReferences = [{ apiVersion: "apps/v1", ...owner, controller: true }];
    nodes.forEach((nodeName, index) =>
      server.put("/api/v1/pods", {
        metadata: { name: `${name}-${index}`, namespace, labels, ownerReferences },
        spec: { ...template.spec, nodeName },
        status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
      }),
    );
  }

  function addClaimant(name: string, volume: object) {
    addWorkload("Deployment", name, ["n1"], {
      volumes: [{ name, persistentVolumeClaim: { claimName: name } }],
    });
    const metadata = { name, namespace: "shop" };
    server.put("/api/v1/persistentvolumeclaims", { metadata, spec: { volumeName: name } });
    server.put("/api/v1/persistentvolumes", { metadata: { name }, spec: volume });
  }

  const timing = { outageMs: 0, firstContactMs: 45_000, longestBackoffMs: 1 };
  const capture = () => captureCluster({ kubeconfig: server.writeKubeconfig() }, { timing });

  async function plan(settings: Partial<RolloutSettings> = {}) {
    const read = await capture();
    const question = { pools: findPools(read.tables.nodes), settings: { ...DEFAULT_SETTINGS, ...settings } };
    const [pool] = await planCapture(read, question);
    return { ...pool!, read, codes: pool!.findings.map(({ code }) => code).sort() };
  }

  it("takes the failure of no list for an empty one, or for a lack of permission", async () => {
    const term = { topologyKey: "zone", labelSelector: {}, namespaceSelector: { matchLabels: { a: "b" } } };
    const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    addWorkload("Deployment", "web", ["n1"], { affinity, resourceClaims: [{ name: "gpu" }] });
    addClaimant("db", { csi: { driver: "disk", volumeHandle: "1" } });
    await capture();
    const firstReview = server.requests.findIndex(({ method }) => method === "POST");
    const read = new Set(server.requests.slice(0, firstReview).map(({ path }) => path.split("/").at(-1)!));
    assert.ok(["services", "csinodes", "namespaces", "resourceclaims"].every((it) => read.has(it)));
    for (const resource of read) {
      failing = { [resource]: 500 };
      await assert.rejects(capture(), TransientError, resource);
    }
  });

  it("says that a request failed where it asks about a pod's replacement, and names no permission", async () => {
    addWorkload("Deployment", "web", ["n1"]);
    failing = { replicasets: 503 };
    assert.deepEqual((await capture()).recreation?.[0]?.gaps, [{ what: "some causes (a request failed)" }]);
  });

  it("lists an API that the server lacks, and does not ask for it", async () => {
    server.groupVersions = server.groupVersions.filter((it) => it !== "autoscaling/v2");
    const [gap, ...more] = (await capture()).unread;
    assert.deepEqual([gap?.needs, more], [undefined, []]);
    assert.match(gap!.what, /the server has no \/apis\/autoscaling\/v2/);
    assert.ok(!server.requests.some(({ path }) => path.includes("autoscaling")));
  });

  it("does without the list of APIs, and never records who was refused", async () => {
    addClaimant("db", { csi: { driver: "disk", volumeHandle: "1" } });
    failing = { apis: 403, csinodes: 403, poddisruptionbudgets: 403 };
    const read = await capture();
    assert.deepEqual(read.unread, [
      { what: "disruption budgets", needs: "list poddisruptionbudgets.policy" },
    ]);
    assert.match(read.volumeLimitsUnread!, /list csinodes.storage.k8s.io/);
    assert.doesNotMatch(JSON.stringify(read), /\bjo\b/);
  });

  it("names each webhook that covers pods or evictions, and keeps nothing else of it", async () => {
    const hook = (name: string, resource: string, operation = "CREATE", failurePolicy = "Fail") => ({
      ...{ name, failurePolicy, clientConfig: { url: "https://hunter2.invalid" } },
      rules: [{ apiGroups: [""], operations: [operation], resources: [resource] }],
    });
    const put = (kind: string, ...webhooks: object[]) =>
      server.put(`/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations`, {
        metadata: { name: kind },
        webhooks,
      });
    await capture();
    const requests = server.requests.length;
    put("mutating", hook("sidecar", "pods", "CREATE", "Ignore"), hook("secrets", "secrets"));
    put(
      "validating",
      hook("by-url", "*"),
      hook("deletes", "pods", "DELETE"),
      hook("evicts", "pods/eviction"),
    );
    const read = await capture();
    assert.deepEqual(decode(encode(redacted(read))).webhookNames, ["by-url", "deletes", "evicts", "sidecar"]);
    assert.doesNotMatch(JSON.stringify(read), /hunter2/);
    assert.equal(server.requests.length, 2 * requests);
  });

  it("finds no lack of a budget without budgets", async () => {
    addWorkload("Deployment", "web", ["n1", "n2"]);
    assert.deepEqual((await plan()).codes, ["no-budget"]);
    failing = { poddisruptionbudgets: 403 };
    const { codes, verdict } = await plan({ blockOn: ["access-unchecked"] });
    assert.deepEqual([codes, verdict], [["access-unchecked"], "blocked"]);
  });

  it("leaves the pods of DaemonSets that it cannot read on their nodes, and counts the room that they take", async () => {
    const asking = (cpu: string) => ({ containers: [{ ...main, resources: { requests: { cpu } } }] });
    addWorkload("DaemonSet", "agent", ["n1", "n2"], asking("3"));
    failing = { daemonsets: 403 };
    const { verdict, codes, workloads } = await plan();
    assert.deepEqual([verdict, codes, workloads], ["ready", ["access-unchecked"], []]);
    addWorkload("Deployment", "web", ["n1"], asking("2"));
    assert.equal((await plan()).verdict, "blocked");
  });

  for (const resource of ["persistentvolumes", "persistentvolumeclaims"]) {
    it(`says that local data is not checked without ${resource}, and promises no second pod`, async () => {
      addClaimant("db", { hostPath: { path: "/data" } });
      assert.deepEqual((await plan()).codes, ["local-volumes", "single-replica"]);
      failing = { [resource]: 403 };
      const { codes, findings, workloads } = await plan({ singleReplica: "scale-up" });
      assert.deepEqual(codes, ["access-unchecked", "single-replica"]);
      assert.match(findings.map(({ message }) => message).join(), /local data/);
      assert.match(workloads[0]!.noHandover!.reason, /nothing is known of the volume/);
    });
  }

  it("hands over no pod of a Deployment that it cannot read, and says why", async () => {
    addWorkload("Deployment", "web", ["n1", "n2"]);
    assert.equal((await plan({ podMoves: "handover" })).workloads[0]?.movesBy, "handover");
    failing = { deployments: 403 };
    const { replicas, noHandover } = (await plan({ podMoves: "handover" })).workloads[0]!;
    assert.deepEqual([replicas, noHandover?.reason], [2, "nothing is known of its Deployment"]);
  });

  it("does not vouch for the credentials of a handover", async () => {
    addWorkload("Deployment", "web", ["n1", "n2"]);
    const deployment = server.collection("/apis/apps/v1/deployments").get("web")!;
    deployment.metadata.annotations = { "noderoll/pod-moves": "handover" };
    assert.deepEqual((await plan()).codes, ["handover-unchecked"]);
  });

  const refusals: [status: number, words: string, code: string, kept: RegExp][] = [
    [400, 'admission webhook "a.test" denied the request: hunter2', "admission-denies", /"a.test" denied/],
    [
      422,
      "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: hunter2",
      "admission-denies",
      /'p'/,
    ],
    [403, 'violates PodSecurity "baseline:v1.30": AppArmor ("hunter2")', "pod-security", /"baseline:v1.30"/],
    [403, "hunter2: failed quota: q: must specify cpu for: hunter2", "quota-refuses", /q: must specify cpu/],
    [
      500,
      'failed calling webhook "a.test": Post "https://hunter2": x509: no',
      "webhook-unavailable",
      /a.test/,
    ],
    [403, "hunter2", "admission-denies", /an admission plugin/],
    [422, "hunter2", "recreation-unchecked", /a dry run decided nothing/],
  ];
  for (const [status, words, code, kept] of refusals) {
    it(`replays ${code} without the words: ${words}`, async () => {
      addWorkload("Deployment", "web", ["n1"]);
      dryRun = [status, { message: words }];
      const { read, findings } = await plan();
      assert.doesNotMatch(JSON.stringify(read), /hunter2/);
      assert.match(findings.find((it) => it.code === code)!.message, kept);
    });
  }

  it("sends no request for each workload or namespace but its dry run", async () => {
    const count = async (workloads: number) => {
      for (let index = 0; index < workloads; index++) {
        const [name, namespace] = [`web${index}`, `ns${index}`];
        const volumes = [{ name, configMap: { name } }];
        addWorkload("Deployment", name, ["n1"], { serviceAccountName: name, volumes }, namespace);
        for (const kind of ["serviceaccounts", "configmaps"])
          server.put(`/api/v1/${kind}`, { metadata: { name, namespace } });
        server.put("/api/v1/namespaces", { metadata: { name: namespace } });
      }
      server.requests.length = 0;
      assert.equal((await capture()).recreation?.length, 1);
      return server.requests.filter(({ query }) => !query.has("dryRun")).length;
    };
    // The reads that stand in for a dry run are made too, and of a copy of the pod.
    [dryRun, failing] = [[422], { replicasets: 403 }];
    assert.equal(await count(2), await count(30));
  });

  it("reads by name what the first page of a kind lacks", async () => {
    for (let index = 0; index < 501; index++) {
      const metadata = { name: `other${index}`, namespace: "other" };
      server.put("/api/v1/resourcequotas", { metadata });
    }
    addWorkload("Deployment", "web", ["n1"]);
    const status = { hard: { "limits.cpu": "1" } };
    server.put("/api/v1/namespaces/shop/resourcequotas", { metadata: { name: "q" }, status });
    dryRun = [422];
    assert.ok((await plan()).codes.includes("quota-refuses"));
  });

  it("asks about 500 templates, and says that the rest were not checked", async () => {
    for (let index = 0; index < 501; index++)
      addWorkload("Deployment", `web${index}`, [`n${1 + (index % 2)}`]);
    const read = await capture();
    assert.equal(server.requests.filter(({ query }) => query.has("dryRun")).length, 500);
    const pools = findPools(read.tables.nodes, "kubernetes.io/hostname");
    const plans = await planCapture(read, { pools, settings: DEFAULT_SETTINGS });
    const unchecked = plans.flatMap(({ findings }) =>
      findings.filter((it) => it.code === "recreation-unchecked"),
    );
    assert.match(
      unchecked.map(({ message }) => message).join(),
      /^whether the pods of 1 workload .* limit of 500/,
    );
  });

  describe("a mistake", () => {
    const file = (content: string) => {
      writeFileSync(join(server.dir, "other"), content);
      return { kubeconfig: join(server.dir, "other") };
    };
    const mock = (user?: object, cluster?: object) => ({ kubeconfig: server.writeKubeconfig(user, cluster) });
    const answering = (intercept: MockServer["intercept"]) => ((server.intercept = intercept), mock());
    const mistakes: [string, () => { kubeconfig: string; context?: string }, RegExp][] = [
      [
        "no file",
        () => ({ kubeconfig: join(server.dir, "typo") }),
        /no kubeconfig at .*; correct --kubeconfig$/,
      ],
      ["a folder", () => ({ kubeconfig: server.dir }), /cannot be read: EISDIR/],
      ["an empty file", () => file(""), /has no contexts; name another with --kubeconfig$/],
      ["bad YAML", () => file("a: [\n"), /invalid YAML at line/],
      ["another kind of file", () => file("hello"), /is malformed/],
      [
        "an unknown context",
        () => ({ ...mock(), context: "prd" }),
        /"prd".*\(contexts: mock\).*with --context$/,
      ],
      ["no current context", () => file("contexts: [{name: a}]"), /\(contexts: a\); set --context$/],
      [
        "a server that hangs up",
        () => answering(({ raw }) => raw.socket.destroy()),
        /^cannot reach .*context mock/,
      ],
      [
        "a foreign certificate",
        () => mock(undefined, { "certificate-authority-data": base64(newAuthority("other").cert) }),
        /^cannot set up TLS/,
      ],
      ["old credentials", () => answering((_, response) => reply(response, 401)), /401.*log in again/],
      [
        "a failing plugin",
        () => mock({ exec: { command: "sh", args: ["-c", "echo token >&2; echo expired >&2; exit 3"] } }),
        /plugin sh of context mock exited with 3: token expired$/,
      ],
      [
        "no nodes",
        () => (server.collection("/api/v1/nodes").clear(), mock()),
        /mock has no nodes.*--context/,
      ],
      ["no pods to be seen", () => ((failing = { pods: 403 }), mock()), /`list pods`.*--print-role/],
    ];
    for (const [name, refOf, words] of mistakes) {
      it(`is one line in the command's terms: ${name}`, async () => {
        await assert.rejects(captureCluster(refOf(), { timing }), (error: Error) => {
          assert.ok(error instanceof UserError, error.stack);
          assert.match(error.message, words);
          assert.doesNotMatch(error.message, /\n|cluster\.(kubeconfig|context)|pulumi/i);
          return true;
        });
      });
    }

    it("is one line for a silent server", async () => {
      const read = captureCluster(
        answering(() => true),
        { timing: { firstContactMs: 50 } },
      );
      await assert.rejects(read, /cannot reach .*no answer within 0.05s; check that it is running/);
    });
  });

  describe("by the command", () => {
    it("shows each permission in every format, loads no SDK and makes no file", async () => {
      addWorkload("Deployment", "web", ["n1", "n2"]);
      failing = { poddisruptionbudgets: 403, persistentvolumes: 403, daemonsets: 403, limitranges: 403 };
      dryRun = [422];
      const [home, preload] = [join(server.dir, "home"), join(server.dir, "preload.js")];
      mkdirSync(home);
      writeFileSync(
        preload,
        'process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")));',
      );
      const env = { HOME: home, TMPDIR: home, NODE_OPTIONS: `--require ${preload}` };
      const args = ["check", "--kubeconfig", server.writeKubeconfig(), "--format"];
      for (const format of ["text", "markdown", "json"]) {
        const { code, stdout, stderr: loaded } = await runCli([...args, format], { env, cwd: home });
        assert.equal(code, 0, loaded);
        for (const it of ["poddisruptionbudgets.policy", "persistentvolumes", "daemonsets.apps"])
          assert.ok(stdout.replace(/\s+/g, " ").includes(`list ${it}`), stdout);
        assert.match(loaded, /capture\/reader\.js/);
        assert.doesNotMatch(loaded, /@pulumi|@aws-sdk|@smithy|google|@kubernetes/);
      }
      assert.deepEqual(readdirSync(home), []);
    });

    it("prints the role that is shipped, which only reads, and no Secret", async () => {
      const { stdout } = await runCli(["check", "--print-role"], { env: {} });
      assert.equal(stdout, readFileSync(join(ROOT, "examples/check-role.yaml"), "utf8"));
      assert.doesNotMatch(stdout, /- (create|update|patch|delete|watch|secrets|nodes\/|.?\*)/);
    });
  });
});
