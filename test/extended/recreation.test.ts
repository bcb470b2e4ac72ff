import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { parse } from "yaml";
import { openCluster } from "../../drivers/kubernetes";
import { captureCluster } from "../../drivers/kubernetes/capture";
import { podSecurityViolation } from "../../drivers/kubernetes/recreation/pod-security";
import { capturedCluster } from "../../engine/capture/cluster";
import type { Cluster } from "../../engine/ports/cluster";
import { OPTIONAL_READS, READ_PERMISSIONS } from "../../engine/preflight/permissions";
import { issue, newAuthority } from "../../sandbox/control-plane/certificates";
import { deployment, job, statefulSet, until, useSandbox, type Manifest } from "../support/sandbox";

const ENFORCE = "pod-security.kubernetes.io/enforce";
const ADMISSION = "admissionregistration.k8s.io/v1";
const RBAC = "rbac.authorization.k8s.io";
const POD_CREATION = [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }];

const authority = newAuthority("webhook");

function object(
  kind: string,
  name: string,
  namespace?: string,
  rest: object = {},
  apiVersion = "v1",
): Manifest {
  return { apiVersion, kind, metadata: { name, namespace }, ...rest };
}
const namespaceWith = (name: string, labels: object = {}): Manifest => ({
  ...object("Namespace", name),
  metadata: { name, labels },
});
const only = (namespace: string) => ({ matchLabels: { "kubernetes.io/metadata.name": namespace } });
const quota = (namespace: string, hard: object, more = {}, name = "q") =>
  object("ResourceQuota", name, namespace, { spec: { hard, ...more } });
const limits = (namespace: string, limit: object) =>
  object("LimitRange", "l", namespace, { spec: { limits: [{ type: "Container", ...limit }] } });

function webhook(namespace: string, clientConfig: object, kind = "Validating"): Manifest {
  const hook = {
    name: `${namespace}.example.test`,
    rules: POD_CREATION,
    namespaceSelector: only(namespace),
    clientConfig,
  };
  const webhooks = [{ ...hook, sideEffects: "None", admissionReviewVersions: ["v1"] }];
  return object(`${kind}WebhookConfiguration`, namespace, undefined, { webhooks }, ADMISSION);
}

function policy(namespace: string, expression: string): Manifest[] {
  const matchConstraints = { resourceRules: POD_CREATION, namespaceSelector: only(namespace) };
  return [
    object(
      "ValidatingAdmissionPolicy",
      namespace,
      undefined,
      { spec: { matchConstraints, validations: [{ expression }] } },
      ADMISSION,
    ),
    object(
      "ValidatingAdmissionPolicyBinding",
      namespace,
      undefined,
      { spec: { policyName: namespace, validationActions: ["Deny"] } },
      ADMISSION,
    ),
  ];
}

/** Its namespace has its name. `before` is there when the workload starts; then `gone` is deleted and `after` applied. */
interface Scene {
  workload?: (name: string, options: object) => Manifest;
  options?: object;
  before?: Manifest[];
  gone?: Manifest[];
  after?: Manifest[];
  /** The code and its words. */
  refusal?: RegExp;
  /** The least that can tell: `first` role, today's `preview` role (the default), or `admin`. */
  seenBy?: "first" | "admin";
  /** Not even an administrator can tell. */
  undecided?: true;
}

describe("whether pods could be created again, on a real API server", function () {
  this.timeout(300_000);
  const sandbox = useSandbox();
  const clusters: Record<string, Cluster> = {};
  // It denies at /deny, and at /inject adds a container whether or not the pod has it.
  const server = createServer(issue(authority, "webhook", ["127.0.0.1"]), async (request, response) => {
    const { uid } = ((await json(request)) as { request: { uid: string } }).request;
    const patch = [{ op: "add", path: "/spec/containers/-", value: { name: "proxy", image: "proxy:1" } }];
    const verdict = request.url!.startsWith("/deny")
      ? { allowed: false, status: { message: "no owner label" } }
      : { allowed: true, patchType: "JSONPatch", patch: btoa(JSON.stringify(patch)) };
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify({
        apiVersion: "admission.k8s.io/v1",
        kind: "AdmissionReview",
        response: { uid, ...verdict },
      }),
    );
  });
  const served = (path: string) => ({
    get url() {
      return `https://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;
    },
    caBundle: btoa(authority.cert),
  });

  const deleted = (manifest: Manifest, podSpec: object, refusal: RegExp, more: Scene = {}): Scene => ({
    before: [manifest],
    gone: [manifest],
    options: { podSpec },
    refusal,
    ...more,
  });
  const withEnv = (valueFrom: object) => ({
    containers: [{ name: "main", image: "app:1", env: [{ name: "A", valueFrom }] }],
  });
  const cpu = { requests: { cpu: "100m" } };
  const scenes: Record<string, Scene> = {
    plain: {},
    stateful: { workload: statefulSet, options: { volume: true } },
    batch: { workload: job },
    injected: { before: [webhook("injected", served("/inject"), "Mutating")] },
    hardened: {
      after: [namespaceWith("hardened", { [ENFORCE]: "restricted" })],
      refusal: /^pod-security: violates PodSecurity "restricted:latest"/,
    },
    baseline: { after: [namespaceWith("baseline", { [ENFORCE]: "baseline" })] },
    account: deleted(
      object("ServiceAccount", "a", "account"),
      { serviceAccountName: "a" },
      /^missing-reference: .*account\/a/,
      { workload: statefulSet },
    ),
    priority: deleted(
      object("PriorityClass", "gold", undefined, { value: 1 }, "scheduling.k8s.io/v1"),
      { priorityClassName: "gold" },
      /^missing-reference: .*gold/,
      { workload: job },
    ),
    runtime: deleted(
      object("RuntimeClass", "kata", undefined, { handler: "kata" }, "node.k8s.io/v1"),
      { runtimeClassName: "kata" },
      /^missing-reference: .*kata/,
    ),
    map: deleted(
      object("ConfigMap", "m", "map"),
      { volumes: [{ name: "m", configMap: { name: "m" } }] },
      /ConfigMap map\/m does not exist/,
    ),
    secret: deleted(
      object("Secret", "s", "secret"),
      { volumes: [{ name: "s", secret: { secretName: "s" } }] },
      /Secret secret\/s does not exist/,
      { seenBy: "admin" },
    ),
    optional: { options: { podSpec: withEnv({ configMapKeyRef: { name: "m", key: "a", optional: true } }) } },
    "map-key": {
      options: { podSpec: withEnv({ configMapKeyRef: { name: "m", key: "a" } }) },
      before: [object("ConfigMap", "m", "map-key", { data: { a: "1" } })],
      after: [object("ConfigMap", "m", "map-key", { data: { b: "1" } })],
      refusal: /ConfigMap map-key\/m has no key a/,
    },
    "secret-key": {
      options: { podSpec: withEnv({ secretKeyRef: { name: "s", key: "a" } }) },
      before: [object("Secret", "s", "secret-key", { data: { a: "MQ==" } })],
      after: [object("Secret", "s", "secret-key", { data: { b: "MQ==" } })],
      refusal: /Secret secret-key\/s has no key a/,
      seenBy: "admin",
    },
    "secret-whole": {
      options: { podSpec: withEnv({ secretKeyRef: { name: "s", key: "a" } }) },
      before: [object("Secret", "s", "secret-whole", { stringData: { a: "1" } })],
    },
    claim: {
      workload: statefulSet,
      options: { volume: true },
      gone: [object("PersistentVolumeClaim", "data-claim-0", "claim")],
      refusal: /^missing-claim: .*is being deleted/,
      seenBy: "first",
    },
    full: { options: cpu, after: [quota("full", { pods: "1", "requests.cpu": "100m" })] },
    lowered: {
      options: cpu,
      after: [quota("lowered", { pods: "1" }, {}, "a"), quota("lowered", { "requests.cpu": "50m" })],
      refusal: /^quota-refuses: exceeded quota: q/,
    },
    scoped: { options: cpu, after: [quota("scoped", { pods: "0" }, { scopes: ["BestEffort"] })] },
    unstated: {
      after: [quota("unstated", { "limits.memory": "1Gi" })],
      refusal: /^quota-refuses: .*must specify limits.memory/,
    },
    defaulted: {
      after: [
        quota("defaulted", { "limits.memory": "1Gi" }),
        limits("defaulted", { default: { memory: "64Mi" } }),
      ],
    },
    "below-min": {
      options: cpu,
      after: [limits("below-min", { min: { cpu: "200m" } })],
      refusal: /^quota-refuses: .*minimum cpu usage per Container/,
    },
    "above-default": {
      options: cpu,
      after: [limits("above-default", { max: { cpu: "50m" } })],
      refusal: /^quota-refuses/,
    },
    "new-default": {
      before: [limits("new-default", { max: { cpu: "200m" } })],
      after: [limits("new-default", { max: { cpu: "100m" } })],
    },
    denied: {
      after: [webhook("denied", served("/deny"))],
      refusal: /^admission-denies: .*no owner label/,
      seenBy: "admin",
    },
    policy: {
      after: policy("policy", "'owner' in object.metadata.labels"),
      refusal: /^admission-denies: ValidatingAdmissionPolicy/,
      seenBy: "admin",
    },
    "owned-only": { after: policy("owned-only", "has(object.metadata.ownerReferences)") },
    "by-user": {
      after: policy("by-user", "request.userInfo.username.endsWith('-controller')"),
      undecided: true,
    },
    "no-backend": {
      after: [webhook("no-backend", { service: { namespace: "no-backend", name: "gone" } })],
      refusal: /^webhook-unavailable/,
      seenBy: "first",
    },
    // Its pod takes long enough to stop for the namespace to outlast the test.
    leaving: {
      options: { stopSeconds: 600, podSpec: { terminationGracePeriodSeconds: 600 } },
      gone: [namespaceWith("leaving")],
      refusal: /^namespace-terminating/,
    },
  };

  async function connectAs(name: string, permissions: typeof READ_PERMISSIONS) {
    const rules = permissions.map(({ verb, group, resource }) => ({
      verbs: [verb],
      apiGroups: [group],
      resources: [resource],
    }));
    const binding = {
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", namespace: "default", name }],
    };
    await sandbox.apply(
      object("ServiceAccount", name, "default"),
      object("ClusterRole", name, undefined, { rules }, `${RBAC}/v1`),
      object("ClusterRoleBinding", name, undefined, binding, `${RBAC}/v1`),
    );
    const { status } = await sandbox.api.post<{ status: object }>(
      `/api/v1/namespaces/default/serviceaccounts/${name}/token`,
      {},
    );
    const config = parse(readFileSync(sandbox.kubeconfig, "utf8"));
    config.users[0].user = status;
    const kubeconfig = join(sandbox.dir, name);
    writeFileSync(kubeconfig, JSON.stringify(config));
    clusters[name] = await openCluster({ kubeconfig });
  }

  const podsIn = (namespace: string) =>
    [...clusters.admin!.state.pods.values()].filter((pod) => pod.namespace === namespace);

  before(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    await sandbox.addPool("workers", 2);
    clusters.admin = await openCluster({ kubeconfig: sandbox.kubeconfig });
    await clusters.admin.sync();
    const everywhere = READ_PERMISSIONS.filter(({ namespace }) => !namespace);
    await connectAs("preview", [...everywhere, ...OPTIONAL_READS]);
    await connectAs("first", everywhere);
    await Promise.all(
      Object.entries(scenes).map(
        async ([name, { workload = deployment, options, before = [], gone = [], after = [] }]) => {
          await sandbox.apply(
            namespaceWith(name),
            ...before,
            workload(name, { namespace: name, ...options }),
          );
          await until(`the pod of ${name}`, () => podsIn(name).some(({ ready }) => ready));
          await sandbox.delete(...gone);
          await sandbox.apply(...after);
        },
      ),
    );
    // The API server takes in a new policy within a second or so, and a controller must first count for a quota.
    await until("quotas and policies to apply", async () => {
      const quotas = await sandbox.api.list<{ status?: { used?: object } }>("/api/v1/resourcequotas");
      const answers = await Promise.all(
        ["policy", "by-user"].map((name) => clusters.admin!.checkRecreation!(podsIn(name), 0)),
      );
      return (
        quotas.every(({ status }) => status?.used) &&
        answers.every(({ refusals, gaps }) => refusals.length + gaps.length > 0)
      );
    });
  });
  after(async () => {
    await Promise.all(Object.values(clusters).map((cluster) => cluster.close()));
    server.close().closeAllConnections();
  });

  for (const [name, { refusal, seenBy = "preview", undecided }] of Object.entries(scenes)) {
    it(`${name}: ${refusal ? "is refused" : "is not refused"}`, async () => {
      const roles = ["first", "preview", "admin"];
      for (const role of roles) {
        const { refusals, gaps } = await clusters[role]!.checkRecreation!(podsIn(name), 0);
        const found = refusals.map(({ code, message }) => `${code}: ${message}`).join("\n");
        const told = `as ${role}: ${JSON.stringify({ refusals, gaps })}`;
        assert.match(found, (roles.indexOf(role) >= roles.indexOf(seenBy) && refusal) || /^$/, told);
        if (role === "admin") assert.equal(gaps.length, undecided ? 1 : 0, told);
        else assert.ok(gaps.length > 0 && gaps.every(({ needs }) => needs), told);
      }
    });
  }

  it("has the same answers in a capture, without the server's words", async () => {
    for (const role of ["first", "preview", "admin"]) {
      const kubeconfig = role === "admin" ? sandbox.kubeconfig : join(sandbox.dir, role);
      const capture = await captureCluster({ kubeconfig }, {});
      const outline = async (cluster: Cluster, name: string) => {
        const { refusals, gaps, ofExtraPod } = await cluster.checkRecreation!(podsIn(name), 0);
        const lacking = [...new Set(gaps.map(({ needs }) => needs))].sort();
        return { role, name, codes: refusals.map(({ code }) => code), extra: ofExtraPod?.code, lacking };
      };
      const replayed = capturedCluster(capture);
      // No plan asks about a pod that has finished, or is leaving.
      const wouldMove = (name: string) => podsIn(name).some((pod) => pod.ready && !pod.deletionAt);
      for (const name of Object.keys(scenes).filter(wouldMove))
        assert.deepEqual(await outline(replayed, name), await outline(clusters[role]!, name));
      assert.doesNotMatch(JSON.stringify(capture.recreation), /no owner label|'owner'|userInfo|must set/);
    }
  });

  it("tells why a StatefulSet's evicted pod does not come back", async () => {
    await clusters.admin!.evict(podsIn("account")[0]!);
    await until("the pod to go", () => podsIn("account").length === 0);
    const cause = await until("a cause", () =>
      clusters.preview!.explainRecreation!("StatefulSet/account/account"),
    );
    assert.match(cause, /serviceaccount "a" not found/);
  });

  it("is right that a full quota lets the replacement in", async () => {
    const [old] = podsIn("full");
    assert.equal((await clusters.admin!.evict(old!)).kind, "accepted");
    await until("the replacement", () => podsIn("full").some(({ uid, ready }) => ready && uid !== old!.uid));
  });

  it("reads Pod Security as the admission plugin does", async () => {
    const safe = {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    };
    const pod = (context: object = {}, spec: object = {}, container: object = {}, annotations = {}) => ({
      metadata: { name: "probe", annotations },
      spec: {
        containers: [
          { name: "main", image: "app:1", securityContext: { ...safe, ...context }, ...container },
        ],
        ...spec,
      },
    });
    const unset = (field: string, securityContext = {}) => pod({ [field]: undefined }, { securityContext });
    const volume = (source: object) => pod({}, { volumes: [{ name: "v", ...source }] });
    const pods = [
      pod(),
      ...Object.keys(safe).map((field) => unset(field)),
      unset("runAsNonRoot", { runAsNonRoot: true }),
      unset("seccompProfile", { seccompProfile: safe.seccompProfile }),
      ...["hostNetwork", "hostPID", "hostIPC"].map((field) => pod({}, { [field]: true })),
      pod({ privileged: true, allowPrivilegeEscalation: undefined }),
      ...["CHOWN", "NET_BIND_SERVICE", "NET_RAW"].map((name) =>
        pod({ capabilities: { drop: ["ALL"], add: [name] } }),
      ),
      ...[
        { runAsUser: 0 },
        { runAsNonRoot: false },
        { seccompProfile: { type: "Unconfined" } },
        ...["container_t", "container_engine_t", "spc_t"].map((type) => ({ seLinuxOptions: { type } })),
        { seLinuxOptions: { user: "root" } },
      ].flatMap((securityContext) => [pod(securityContext), pod({}, { securityContext })]),
      ...[
        "kernel.shm_rmid_forced",
        "net.ipv4.ip_local_reserved_ports",
        "net.ipv4.tcp_keepalive_time",
        "net.ipv4.tcp_rmem",
        "net.core.somaxconn",
      ].map((name) => pod({}, { securityContext: { sysctls: [{ name, value: "1" }] } })),
      ...["unconfined", "runtime/default", "localhost/own"].map((value) =>
        pod({}, {}, {}, { "container.apparmor.security.beta.kubernetes.io/main": value }),
      ),
      volume({ hostPath: { path: "/var" } }),
      volume({ nfs: { server: "nfs.invalid", path: "/" } }),
      volume({ emptyDir: {} }),
      pod({}, {}, { ports: [{ containerPort: 80, hostPort: 80 }] }),
      pod({}, {}, { livenessProbe: { tcpSocket: { host: "probe.invalid", port: 80 } } }),
      pod({}, { initContainers: [{ name: "init", image: "app:1" }] }),
      pod({}, { os: { name: "windows" } }, { securityContext: { runAsNonRoot: true } }),
      pod({ windowsOptions: { hostProcess: true } }, { hostNetwork: true }),
    ];
    const minor = Number((await clusters.admin!.serverVersions())[0]!.split(".")[1]);
    const differences: string[] = [];
    let refused = 0;
    for (const level of ["baseline", "restricted"]) {
      for (const version of ["latest", "v1.22", "v1.26", "v1.29", "v1.31"]) {
        const [name, labels] = [
          `${level}-${version.replace(".", "-")}`,
          { [ENFORCE]: level, [`${ENFORCE}-version`]: version },
        ];
        await sandbox.apply(namespaceWith(name, labels));
        for (const manifest of pods) {
          const real = await sandbox.api
            .post(`/api/v1/namespaces/${name}/pods?dryRun=All`, manifest)
            .then(() => "", String);
          assert.match(real, /^$|violates PodSecurity/);
          const ours = podSecurityViolation(manifest as never, labels, minor);
          refused += Number(!!real);
          if (!real !== !ours) differences.push(`${name} ${JSON.stringify(manifest)}: ${real || ours}`);
        }
      }
    }
    assert.deepEqual(differences, []);
    assert.ok(refused > pods.length && refused < 9 * pods.length);
  });
});
