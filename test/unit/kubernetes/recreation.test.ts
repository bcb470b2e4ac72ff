import assert from "node:assert/strict";
import { slimPod } from "../../../drivers/kubernetes/slim/pods";
import { reply, useMockServer, type MockServer } from "./mock-server";

const CORE = "/api/v1/namespaces/shop";
const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const main = { name: "main", image: "app", resources: { requests: { cpu: "500m" } } };

describe("the check of a pod's replacement", () => {
  let server: MockServer;
  let forbidden: RegExp;
  let dryRun: [code: number, status?: object];
  useMockServer((it) => {
    [server, forbidden, dryRun] = [it, /^$/, [201]];
    server.intercept = ({ method, path, body, raw }, response) => {
      if (path.endsWith("/selfsubjectaccessreviews")) {
        const { verb, resource } = JSON.parse(body).spec.resourceAttributes;
        return reply(response, 201, { status: { allowed: !forbidden.test(`${verb} ${resource}`) } });
      }
      if (path.endsWith("/selfsubjectreviews"))
        return reply(response, 201, { status: { userInfo: { username: "ci" } } });
      if (method === "POST") return reply(response, ...dryRun);
      if (!raw.headers.accept?.includes("as=Table")) return false;
      const rows = [...server.collection(path).values()].map((it) => ({
        cells: [it.metadata.name, "Opaque", it.size],
      }));
      return reply(response, 200, { rows });
    };
  });

  function addPod(spec: object = {}, name = "web") {
    const template = { metadata: { labels: { app: name } }, spec: { containers: [main], ...spec } };
    server.put("/apis/apps/v1/namespaces/shop/replicasets", {
      metadata: { name: `${name}-abc` },
      spec: { template },
    });
    const ownerReferences = [
      {
        apiVersion: "apps/v1",
        kind: "ReplicaSet",
        name: `${name}-abc`,
        controller: true,
        blockOwnerDeletion: true,
      },
    ];
    const metadata = {
      namespace: "shop",
      name: `${name}-abc-1`,
      labels: { "pod-template-hash": "abc" },
      ownerReferences,
    };
    const containers = [...template.spec.containers, { name: "injected" }];
    return slimPod(
      server.put(`${CORE}/pods`, {
        metadata,
        spec: { ...template.spec, containers, nodeName: "n1", priority: 5 },
      }) as never,
    );
  }

  async function check(pod = addPod()) {
    const { refusals, gaps } = await (await server.open()).checkRecreation!([pod], 0);
    return [
      ...refusals.map(({ code, message, mayPass }) => `${code}${mayPass ? " for now" : ""}: ${message}`),
      ...gaps.map(({ what, needs }) => `gap: ${needs ?? what}`),
    ].join("\n");
  }
  const dryRuns = () =>
    server.requests.filter(({ method, path }) => method === "POST" && path.endsWith("/pods"));

  it("is one dry run of the template, which connections and replicas share", async () => {
    const pod = addPod();
    for (const uid of ["a", "b"]) await (await server.open()).checkRecreation!([{ ...pod, uid }], 60_000);
    const [{ query, body }, ...more] = dryRuns();
    assert.deepEqual([query.get("dryRun"), JSON.parse(body).spec.containers, more], ["All", [main], []]);
    await check(pod);
    assert.equal(dryRuns().length, 2);
  });

  it("takes a DaemonSet's template as it is now", async () => {
    const spec = { template: { spec: { containers: [main], serviceAccountName: "new" } } };
    server.put("/apis/apps/v1/namespaces/shop/daemonsets", { metadata: { name: "agent" }, spec });
    await check({ ...addPod(), workload: "DaemonSet/shop/agent" });
    assert.equal(JSON.parse(dryRuns()[0]!.body).spec.serviceAccountName, "new");
  });

  it("cleans a copy of the pod where the template cannot be read", async () => {
    forbidden = /replicasets/;
    assert.equal(await check(), "");
    assert.doesNotMatch(dryRuns()[0]!.body, /nodeName|priority|blockOwnerDeletion|resourceVersion/);
  });

  for (const source of ["template", "copy"]) {
    it(`asks of a loose pod's replacement what it asks of any other, by its ${source}`, async () => {
      if (source === "copy") forbidden = /replicasets/;
      await check();
      const { metadata, ...rest } = server.collection(`${CORE}/pods`).get("web-abc-1")!;
      const [owner] = metadata.ownerReferences as object[];
      const marks = {
        labels: { "noderoll/handover": "workers" },
        annotations: { "noderoll/handover": '{"format":1,"pool":"workers","hash":"abc","since":1}' },
        ownerReferences: [{ ...owner, controller: false }],
      };
      await check(
        slimPod(server.put(`${CORE}/pods`, { ...rest, metadata: { ...metadata, ...marks } }) as never),
      );
      const [before, after] = dryRuns().map(({ body }) => JSON.parse(body));
      assert.deepEqual(after, before);
    });
  }

  const quota = (used: string) =>
    `exceeded quota: q, requested: requests.cpu=500m, used: requests.cpu=${used}, limited: requests.cpu=2`;
  const failing = 'Internal error occurred: failed calling webhook "w.test": ';
  for (const [code, message, expected, more] of [
    [409, 'pods "web" already exists', /^$/, { reason: "AlreadyExists" }],
    [403, quota("2"), /^$/],
    [403, quota("2100m"), /^quota-refuses: exceeded quota: q/],
    [403, 'pods "web" is forbidden: status unknown for quota: q', /^gap/],
    [403, 'pods "web" is forbidden: violates PodSecurity "restricted:latest"', /^pod-security: violates/],
    [
      403,
      "being terminated",
      /^namespace-terminating/,
      { details: { causes: [{ reason: "NamespaceTerminating" }] } },
    ],
    [400, 'admission webhook "w.test" denied the request: no owner', /^admission-denies: .*no owner$/],
    [400, 'admission webhook "w.test" denied the request: user "ci" may not', /^gap: .*may not/],
    [400, 'admission webhook "w.test" does not support dry run', /^gap: .*dry run/],
    [500, `${failing}service "w" not found`, /^webhook-unavailable: /],
    [500, `${failing}context deadline exceeded`, /^webhook-unavailable for now/],
    [500, "etcdserver: leader changed", /^gap/],
    [429, "slow down", /^gap/],
    [422, 'Pod "web" is invalid: spec.env[0]: Invalid value: "hunter2": no', /^gap: .*Invalid value: no/],
  ] as const) {
    it(`reads ${code} ${message}`, async () => {
      dryRun = [code, { message, ...more }];
      assert.match(await check(), expected);
    });
  }

  for (const by of ["a dry run", "reads"]) {
    it(`finds by ${by} that a full quota refuses only an extra pod`, async () => {
      if (by === "reads") {
        forbidden = /create/;
        const status = { hard: { pods: "1" }, used: { pods: "1" } };
        server.put(`${CORE}/resourcequotas`, { metadata: { name: "q" }, status });
      } else dryRun = [403, { message: quota("2") }];
      const { refusals, ofExtraPod } = await (await server.open()).checkRecreation!([addPod()], 0);
      assert.deepEqual(refusals, []);
      assert.match(ofExtraPod!.message, /^exceeded quota: q/);
    });
  }

  it("sends nothing that it may not, and names what it lacks", async () => {
    forbidden = /create|replicasets|namespaces|serviceaccounts|secrets|quotas|limitranges/;
    const found = await check(
      addPod({ serviceAccountName: "web", volumes: [{ name: "tls", secret: { secretName: "tls" } }] }),
    );
    for (const needs of ["create pods", "list namespaces", "list serviceaccounts", "list secrets"])
      assert.ok(found.includes(`gap: ${needs}`), found);
    assert.ok(found.split("\n").every((line) => line.startsWith("gap")));
    assert.deepEqual([dryRuns(), server.listsOf(`${CORE}/secrets`)], [[], []]);
  });

  it("takes a server that fails for a gap", async () => {
    const pod = addPod();
    server.intercept = (_, response) => reply(response, 503, { message: "unavailable" });
    assert.match(await check(pod), /^gap: .*unavailable/);
  });

  it("finds missing Secrets and keys, unless optional, and never asks for a whole Secret", async () => {
    const managedFields = [{ fieldsV1: { "f:data": { ".": {}, "f:user": {} } } }];
    server.put(`${CORE}/secrets`, { metadata: { name: "db", managedFields }, size: 1 });
    server.put(`${CORE}/secrets`, { metadata: { name: "unmanaged" }, size: 1 });
    const env = [
      { name: "db", key: "user" },
      { name: "db", key: "url" },
      { name: "gone", key: "a" },
      { name: "extra", key: "a", optional: true },
      { name: "unmanaged", key: "a" },
    ].map((secretKeyRef) => ({ name: "A", valueFrom: { secretKeyRef } }));
    assert.deepEqual((await check(addPod({ containers: [{ ...main, env }] }))).split("\n"), [
      "missing-reference: Secret shop/db has no key url",
      "missing-reference: Secret shop/gone does not exist",
      "gap: keys of Secrets",
    ]);
    for (const { raw } of server.listsOf(`${CORE}/secrets`))
      assert.match(raw.headers.accept!, /^application\/json;as=(Table|PartialObjectMetadataList);[^,]*$/);
  });

  it("takes a missing pull Secret for a gap", async () => {
    assert.match(
      await check(addPod({ imagePullSecrets: [{ name: "registry" }] })),
      /^gap: image pulls.*registry/,
    );
  });

  it("lists a namespace once in place of many reads", async () => {
    const names = Array.from({ length: 40 }, (_, at) => `map${at}`);
    for (const name of names) server.put(`${CORE}/configmaps`, { metadata: { name } });
    const pod = addPod({ volumes: names.map((name) => ({ name, configMap: { name } })) });
    assert.deepEqual(await (await server.open()).checkRecreation!([pod], 60_000), { refusals: [], gaps: [] });
    assert.equal(server.listsOf(`${CORE}/configmaps`).length, 9);
  });

  for (const [who, maxAgeMs, selectors] of [
    ["a plan lists the ReplicaSets that have pods once", 30_000, ["pod-template-hash in (abc)"]],
    ["a rollout reads each ReplicaSet by its name", 20_000, []],
  ] as const) {
    it(who, async () => {
      const pods = Array.from({ length: 12 }, (_, at) => addPod({}, `web${at}`));
      const cluster = await server.open();
      for (const pod of pods) cluster.state.pods.set(pod);
      for (const pod of pods) await cluster.checkRecreation!([pod], maxAgeMs);
      const lists = server.listsOf("/apis/apps/v1/namespaces/shop/replicasets");
      assert.deepEqual(
        lists.flatMap(({ query }) => query.get("labelSelector") ?? []),
        selectors,
      );
      assert.equal(lists.length, selectors.length > 0 ? 9 : 12);
      assert.deepEqual(
        dryRuns().map(({ body }) => JSON.parse(body).metadata.generateName),
        pods.map((_, at) => `web${at}-abc-`),
      );
    });
  }

  it("tells a webhook with no backend from one whose backend is starting, or that covers other pods", async () => {
    forbidden = /create/;
    const [pod, cluster, intercept] = [addPod(), await server.open(), server.intercept!];
    server.intercept = (request, response) =>
      request.path.endsWith("/services/w")
        ? reply(response, 200, { spec: { selector: { app: "w" } } })
        : intercept(request, response);
    const refusals = async (more: object = {}) => {
      const rules = [{ operations: ["CREATE"], apiGroups: [""], resources: ["pods"] }];
      const webhook = {
        name: "w.test",
        rules,
        clientConfig: { service: { namespace: "shop", name: "w" } },
        ...more,
      };
      server.put(WEBHOOKS, { metadata: { name: "w" }, webhooks: [webhook] });
      return (await cluster.checkRecreation!([pod], 0)).refusals.map(({ mayPass }) =>
        mayPass ? "for now" : "lasting",
      );
    };
    assert.deepEqual(await refusals(), ["lasting"]);
    assert.deepEqual(await refusals({ failurePolicy: "Ignore" }), []);
    assert.deepEqual(await refusals({ objectSelector: { matchLabels: { app: "other" } } }), []);
    assert.deepEqual(await refusals({ namespaceSelector: { matchLabels: { mesh: "on" } } }), []);
    const backend = { ...pod, uid: "w", labels: { app: "w" }, createdAt: Date.now() };
    cluster.state.pods.set(backend);
    assert.deepEqual(await refusals(), ["for now"]);
    cluster.state.pods.set({ ...backend, ready: true });
    assert.deepEqual(await refusals(), []);
  });

  for (const [message, explains] of [
    ['MountVolume.SetUp failed for volume "tls" : secret "tls" not found', true],
    [
      "MountVolume.MountDevice failed: driver name disk.test not found in the list of registered CSI drivers",
      false,
    ],
  ] as const) {
    it(`${explains ? "explains" : "does not explain"} a Pending pod by: ${message}`, async () => {
      const pod = addPod();
      server.put(`${CORE}/events`, { metadata: { name: "event" }, message });
      assert.equal(
        await (
          await server.open()
        ).explainRecreation!(pod.workload!, pod),
        explains ? message : undefined,
      );
    });
  }

  it("explains a Pending pod by what it lacks, where there are no Events to read", async () => {
    forbidden = /events/;
    const pod = addPod({ volumes: [{ name: "settings", configMap: { name: "settings" } }] });
    assert.equal(
      await (
        await server.open()
      ).explainRecreation!(pod.workload!, pod),
      "ConfigMap shop/settings does not exist",
    );
  });
});
