import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { Agent, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { parse } from "yaml";
import { readInquiry, type QuestionOptions } from "../../cli/check/question";
import { captureCluster } from "../../drivers/kubernetes/capture";
import { TO_FIND_BETAS, type Rule } from "../../drivers/kubernetes/capture/role";
import { planCapture } from "../../engine/capture/plan";
import { redacted } from "../../engine/capture/redact";
import { harmOf } from "../../engine/domain/finding-codes";
import { runCli } from "../support/cli";
import { NEW } from "../support/releases";
import {
  budget,
  daemonSet,
  deployment,
  ROOT,
  statefulSet,
  until,
  useSandbox,
  type Manifest,
} from "../support/sandbox";

const RBAC = "rbac.authorization.k8s.io";
const DRA = "resource.k8s.io/v1";
const RELEASE = { kubelet: NEW.kubelet };
const HANDOVER = { handover: true };
/** A busy server may not give its metrics in time. */
const INCIDENTAL = /\d+ workloads|, requests to removed APIs \([^()]* did not come\)/g;
const ROLE = parse(readFileSync(join(ROOT, "examples/check-role.yaml"), "utf8")) as Manifest & {
  rules: Rule[];
};

function object(apiVersion: string, kind: string, name: string, rest: object = {}): Manifest {
  return { apiVersion, kind, metadata: { name }, ...rest };
}

/** One rule for each verb and resource, under the words by which a finding names it. */
function permissionsIn(rules: readonly Rule[]) {
  return new Map(
    rules.flatMap((rule) =>
      rule.verbs.flatMap((verb) =>
        (rule.resources ?? rule.nonResourceURLs!).map((it): [string, Rule] => [
          `${verb} ${it}`,
          { ...rule, verbs: [verb], ...(rule.resources && { resources: [it] }) },
        ]),
      ),
    ),
  );
}

describe("a check with the role that noderoll ships, on a real API server", function () {
  this.timeout(300_000);
  const sandbox = useSandbox();
  const permissions = permissionsIn(ROLE.rules);
  const removable = [...permissions.keys()].filter((it) => !permissionsIn(TO_FIND_BETAS).has(it));
  const kubeconfigs = new Map<string, string>();
  const sent: string[] = [];
  let agent: Agent;
  // It sees what is really sent, whichever code sends it.
  const recorder = createServer((incoming, response) => {
    const { method, url, headers } = incoming;
    sent.push(`${method} ${url}`);
    const outgoing = request(sandbox.api.connection.server + url, { method, headers, agent }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });

  function addKubeconfig(key: string, token?: string) {
    const file = join(sandbox.dir, `kubeconfig-${kubeconfigs.size}`);
    const server = `http://127.0.0.1:${(recorder.address() as AddressInfo).port}`;
    const config = {
      "current-context": "prod",
      contexts: [{ name: "prod", context: { cluster: "c", user: "u" } }],
      clusters: [{ name: "c", cluster: { server } }],
      users: [{ name: "u", user: { token } }],
    };
    writeFileSync(file, JSON.stringify(config));
    kubeconfigs.set(key, file);
  }

  async function bind(key: string, role: Manifest & { rules: Rule[] }) {
    const { name } = role.metadata;
    await sandbox.apply(
      object("v1", "ServiceAccount", name),
      role,
      object(`${RBAC}/v1`, "ClusterRoleBinding", name, {
        roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
        subjects: [{ kind: "ServiceAccount", namespace: "default", name }],
      }),
    );
    const path = `/api/v1/namespaces/default/serviceaccounts/${name}/token`;
    addKubeconfig(key, (await sandbox.api.post<{ status: { token: string } }>(path, {})).status.token);
  }

  async function check(key: string, flags: QuestionOptions) {
    const options = { ...flags, kubeconfig: kubeconfigs.get(key) };
    const { capture, question } = await readInquiry(options, async (ref, readiness) =>
      redacted(await captureCluster(ref, { readiness })),
    );
    const [plan] = await planCapture(capture, question);
    const isUnchecked = ({ code }: { code: string }) => harmOf(code) === "unchecked";
    return {
      plan: plan!,
      found: plan!.findings.filter((it) => !isUnchecked(it)).map(({ code }) => code),
      unchecked: plan!.findings
        .filter(isUnchecked)
        .map((it) => `${it.code}: ${it.message.replace(INCIDENTAL, "")}; ${it.fix}`),
    };
  }

  async function addDevices(nodes: string[]) {
    const requests = [{ name: "gpu", exactly: { deviceClassName: "gpu" } }];
    await sandbox.apply(
      ...nodes.map((name) => {
        const pool = { name, generation: 1, resourceSliceCount: 1 };
        const spec = { driver: "gpu.example.com", nodeName: name, pool, devices: [{ name: "a" }] };
        return object(DRA, "ResourceSlice", name, { spec });
      }),
      object(DRA, "DeviceClass", "gpu", { spec: {} }),
      object(DRA, "ResourceClaimTemplate", "gpu", { spec: { spec: { devices: { requests } } } }),
      deployment("train", {
        podSpec: { resourceClaims: [{ name: "gpu", resourceClaimTemplateName: "gpu" }] },
      }),
    );
  }

  before(async () => {
    agent = new Agent({ ca: sandbox.api.connection.ca, keepAlive: true });
    await once(recorder.listen(0, "127.0.0.1"), "listening");
    addKubeconfig("admin", sandbox.api.connection.token);
    const { nodes } = await sandbox.addPool("workers", 3);
    const webhook = {
      name: "guard.example.test",
      rules: [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }],
      namespaceSelector: { matchLabels: { guarded: "yes" } },
      clientConfig: { service: { namespace: "default", name: "guard" } },
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    };
    const podSpec = {
      serviceAccountName: "web",
      priorityClassName: "gold",
      runtimeClassName: "kata",
      volumes: [
        { name: "m", configMap: { name: "web" } },
        { name: "s", secret: { secretName: "web" } },
      ],
    };
    await sandbox.apply(
      ...["ServiceAccount", "ConfigMap", "Secret"].map((kind) => object("v1", kind, "web")),
      object("scheduling.k8s.io/v1", "PriorityClass", "gold", { value: 1 }),
      object("node.k8s.io/v1", "RuntimeClass", "kata", { handler: "kata" }),
      object("v1", "Service", "guard", { spec: { selector: { app: "guard" }, ports: [{ port: 443 }] } }),
      object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", {
        webhooks: [webhook],
      }),
      deployment("guard"),
      deployment("web", { replicas: 3, podSpec }),
      budget("web", { maxUnavailable: 1 }),
      statefulSet("db", { replicas: 2, volume: true }),
      budget("db", { minAvailable: "50%" }),
      daemonSet("agent"),
    );
    await addDevices(nodes);
    await bind("role", ROLE);
    await Promise.all(
      removable.map((key, index) => {
        const rules = [...permissions].flatMap(([other, rule]) => (other === key ? [] : rule));
        return bind(key, { ...ROLE, metadata: { name: `without-${index}` }, rules });
      }),
    );
    for (const [app, count] of Object.entries({ guard: 1, web: 3, db: 2, agent: 3, train: 1 }))
      await sandbox.untilReady(app, count);
    await until("budgets to have room", async () => {
      const path = "/apis/policy/v1/poddisruptionbudgets";
      const budgets = await sandbox.api.list<{ status: { disruptionsAllowed: number } }>(path);
      return budgets.every(({ status }) => status.disruptionsAllowed === 1);
    });
  });
  after(() => {
    recorder.close().closeAllConnections();
    agent.destroy();
  });

  it("finds what an administrator does, and leaves out only what the manual names", async () => {
    const [own, admin] = [await check("role", RELEASE), await check("admin", RELEASE)];
    assert.deepEqual([own.plan.verdict, own.plan.clusterName], ["ready", "prod"]);
    assert.deepEqual(own.found, admin.found);
    assert.ok(own.found.includes("webhook-single-backend"), own.found.join());
    assert.doesNotMatch(admin.unchecked.join(), /recreation-unchecked|access-unchecked/);
    const more = own.unchecked.filter((it) => !admin.unchecked.includes(it)).join("\n");
    const named = new Set(more.match(/\b(list|get|create) (pods|secrets|configmaps|[\w./]+(?=[`,]|$))/gm));
    assert.deepEqual(
      [...named].sort(),
      ["create pods", "get nodes/proxy", "list configmaps", "list secrets"],
      more,
    );
  });

  it("sends only reads, reviews of its own access and dry runs, and changes nothing", async () => {
    const kinds = ["pods", "namespaces", "configmaps", "events", "services"].map((it) => `/api/v1/${it}`);
    const versions = () =>
      Promise.all(
        kinds.map(async (path) =>
          (await sandbox.api.list<Manifest>(path)).map(({ metadata }) => metadata.resourceVersion),
        ),
      );
    const before = await versions();
    const otherThanReads = async (key: string) => {
      sent.length = 0;
      const { code, stderr } = await runCli(["check", "--handover", "--kubeconfig", kubeconfigs.get(key)!]);
      assert.equal(code, 0, stderr);
      assert.doesNotMatch(sent.join("\n"), /watch=|noderoll-system|leases/);
      return [...new Set(sent.filter((it) => !it.startsWith("GET ")))];
    };
    const review = "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    assert.deepEqual(await otherThanReads("role"), [review]);
    assert.deepEqual(await otherThanReads("admin"), [
      review,
      "POST /api/v1/namespaces/default/pods?dryRun=All&fieldValidation=Ignore",
    ]);
    assert.deepEqual(await versions(), before);
  });

  for (const permission of ["list nodes", "list pods"]) {
    it(`is one line of error without ${permission}`, async () => {
      const { code, stderr } = await runCli(["check", "--kubeconfig", kubeconfigs.get(permission)!]);
      assert.equal(code, 1);
      assert.match(stderr, new RegExp(`^error: .*\`${permission}\`.*noderoll check --print-role.*\n$`));
    });
  }

  const withRole = new Map<object, ReturnType<typeof check>>();
  for (const permission of removable.filter((it) => !/^list (nodes|pods)$/.test(it))) {
    it(`says once what it did not check without ${permission}, and nothing false`, async () => {
      const flags = /metrics|configmaps/.test(permission) ? RELEASE : HANDOVER;
      withRole.set(flags, withRole.get(flags) ?? check("role", flags));
      const [full, own] = [await withRole.get(flags)!, await check(permission, flags)];
      const resource = permission.split(" ")[1]!;
      const more = own.unchecked.filter((it) => !full.unchecked.includes(it));
      assert.equal(more.length, 1, more.join("\n"));
      assert.ok(more[0]!.includes(resource), more[0]);
      // Where nothing is known of a Deployment, its pods are evicted.
      const { found: ofEviction } = permission === "list deployments" ? await check("role", {}) : full;
      assert.deepEqual(
        own.found.filter((code) => !ofEviction.includes(code)),
        [],
      );
      assert.deepEqual([own.plan.verdict, own.plan.outcome], [full.plan.verdict, full.plan.outcome]);
    });
  }
});
