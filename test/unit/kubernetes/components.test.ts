import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { delimiter, join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { addons } from "../../../components/config/addons";
import { inClusterSchema } from "../../../components/config/in-cluster";
import { parseArgs } from "../../../engine/config/problems";
import { Addons, InCluster, type InClusterArgs } from "../../../components/kubernetes";
import { useClusterRefs } from "../../support/kubeconfigs";

const cluster = { kubeconfig: "/etc/kubeconfig", context: "prod" };

describe("add-on settings", () => {
  const read = (value: unknown) =>
    parseArgs("addons", addons, value).map(
      (it) => `${it.kind} ${it.namespace}/${it.name} ${it.maxUnavailable} ${it.maxSurge}`,
    );

  it("have a default for each type", () => {
    assert.deepEqual(
      read(["dns", "metricsServer", { type: "ingress" }, { type: "networking", name: "cilium" }]),
      [
        "Deployment kube-system/coredns 1 25%",
        "Deployment kube-system/metrics-server 25% 25%",
        "Deployment ingress-nginx/ingress-nginx-controller 1 undefined",
        "DaemonSet kube-system/cilium 1 undefined",
      ],
    );
  });

  it("never give a DaemonSet both a surge and unavailable pods", () => {
    assert.deepEqual(
      read([
        { type: "dns", kind: "DaemonSet" },
        { type: "networking", name: "cni", maxSurge: "2" },
      ]),
      ["DaemonSet kube-system/coredns 1 undefined", "DaemonSet kube-system/cni 0 2"],
    );
  });

  const mistakes: [unknown, RegExp][] = [
    ["dnss", /did you mean dns/],
    ["networking", /name: is required for networking/],
    [["dns", { type: "dns", image: "coredns:2" }], /listed twice/],
    [{ type: "ingress", maxUnavailable: "0%" }, /maxSurge must be 1 or more/],
    [{ type: "ingress", kind: "DaemonSet", maxSurge: 1, maxUnavailable: 1 }, /needs maxUnavailable 0/],
    [{ type: "dns", maxSurge: "12.5%" }, /whole percent/],
    [{ type: "ingress", budget: true }, /only for dns/],
    [{ type: "dns", container: "coredns" }, /no use without image/],
    [{ type: "dns", name: "../secrets" }, /must be a Kubernetes name/],
  ];
  for (const [value, message] of mistakes) {
    it(`refuse ${JSON.stringify(value)}`, () => assert.throws(() => read(value), message));
  }
});

describe("the Kubernetes components", () => {
  const { east } = useClusterRefs();
  let made: pulumi.runtime.MockResourceArgs[];
  before(() =>
    pulumi.runtime.setMocks({
      call: () => ({}),
      newResource(resource) {
        made.push(resource);
        return {
          id: resource.name,
          state: { ...resource.inputs, chosen: { name: "main", image: resource.inputs.image } },
        };
      },
    }),
  );

  async function capture(build: () => unknown) {
    made = [];
    build();
    await pulumi.runtime.waitForRPCs();
    return (kind: string) => made.filter(({ type }) => type.endsWith(`:${kind}`)).map(({ inputs }) => inputs);
  }

  async function rulesOf(account: string, args: Partial<InClusterArgs> = {}) {
    const all = await capture(() => new InCluster("test", { cluster, ...args }));
    return [...all("ClusterRole"), ...all("Role")]
      .filter(({ metadata }) => metadata.name === account)
      .flatMap(({ metadata, rules }) =>
        rules.flatMap((rule) =>
          rule.verbs.map((verb) => `${verb} ${rule.resources} in ${metadata.namespace ?? "all"}`),
        ),
      );
  }

  it("patch the strategy, set the image, and touch nothing else", async () => {
    const all = await capture(
      () =>
        new Addons("test", {
          cluster,
          addons: [
            { type: "dns", image: "coredns:2" },
            { type: "networking", name: "cni" },
          ],
        }),
    );
    assert.deepEqual(
      all("DeploymentPatch").map(({ spec }) => spec),
      [{ strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 1, maxSurge: "25%" } } }],
    );
    assert.deepEqual(
      all("AddonImage").map(({ container }) => container),
      [{ name: "main", image: "coredns:2" }],
    );
    assert.deepEqual(
      all("DaemonSetPatch").map(({ spec }) => spec),
      [{ updateStrategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 1 } } }],
    );
    assert.deepEqual([all("AddonWait").length, all("PodDisruptionBudget").length], [2, 0]);
  });

  it("send every object to the cluster that they were given", async () => {
    const all = await capture(() => [
      new Addons("a", { cluster, addons: [{ type: "dns", budget: true }] }),
      new InCluster("b", { cluster, repair: { image: "noderoll:1" } }),
    ]);
    assert.deepEqual(
      new Set(all("kubernetes").map(({ kubeconfig, context }) => `${kubeconfig} ${context}`)),
      new Set(["/etc/kubeconfig prod"]),
    );
    const objects = made.filter(({ type }) => type.startsWith("kubernetes:"));
    assert.ok(objects.length > 10);
    assert.deepEqual(
      objects.filter(({ provider }) => !provider),
      [],
    );
  });

  it("give the provider the one file of a list that has the context", async () => {
    const listed = { kubeconfig: `/no/such/file${delimiter}${east.kubeconfig}`, context: "east" };
    const all = await capture(() => new Addons("a", { cluster: listed, addons: ["dns"] }));
    assert.equal(all("kubernetes")[0]!.kubeconfig, east.kubeconfig);
  });

  it("let a preview only read, and neither role see a Secret", async () => {
    const rollouts = [{ strategy: "in-place", singleReplica: "scale-up", unhealthyPods: "delete" }] as const;
    assert.deepEqual(
      (await rulesOf("noderoll-preview", { rollouts })).filter((rule) => !/^(get|list|watch) /.test(rule)),
      [],
    );
    assert.deepEqual(
      (await rulesOf("noderoll", { rollouts })).filter((rule) => /secret|\*/.test(rule)),
      [],
    );
  });

  it("grant a setting's powers only where a pool has that setting", async () => {
    const plain = await rulesOf("noderoll");
    const added = async (...rollouts: NonNullable<InClusterArgs["rollouts"]>) =>
      (await rulesOf("noderoll", { rollouts })).filter((rule) => !plain.includes(rule));
    assert.deepEqual(await added({}, { strategy: "in-place" }), [
      "create pods in noderoll-system",
      "delete pods in noderoll-system",
    ]);
    assert.deepEqual(await added({ singleReplica: "scale-up" }), [
      "patch deployments in all",
      "patch horizontalpodautoscalers in all",
    ]);
    assert.deepEqual(await added({ unhealthyPods: "delete" }), ["delete pods in all"]);
    const lists = ["list networkpolicies in all", "list services in all"];
    assert.deepEqual((await added({ podMoves: "handover" })).sort(), [...lists, "patch pods in all"]);
    const previewing = await rulesOf("noderoll-preview", { rollouts: [{ podMoves: "handover" }] });
    assert.deepEqual(previewing.filter((rule) => !plain.includes(rule)).sort(), lists);
    assert.deepEqual(
      (await rulesOf("noderoll", { handover: true })).sort(),
      (await rulesOf("noderoll", { rollouts: [{ podMoves: "handover" }] })).sort(),
    );
    const checks = [
      { name: "errors", prometheus: { service: "monitoring/prometheus:9090", query: "up" }, min: 1 },
    ];
    const proxying = ["get services/proxy in monitoring", "create services/proxy in monitoring"];
    assert.deepEqual(await added({ checks }), proxying);
    const checking = await rulesOf("noderoll-preview", { rollouts: [{ checks }] });
    assert.deepEqual(
      checking.filter((rule) => !plain.includes(rule)),
      proxying.slice(0, 1),
    );
    const withKubeProxy = await rulesOf("noderoll", { upgradeKubeProxy: true });
    assert.deepEqual(
      withKubeProxy.filter((rule) => !plain.includes(rule)),
      ["patch daemonsets in kube-system"],
    );
    const withReads = await rulesOf("noderoll", { optionalReads: true });
    assert.ok(withReads.includes("list configmaps in all") && !plain.includes("list configmaps in all"));
  });

  it("run a CronJob only when asked, with its hooks, Secret and cloud identity", async () => {
    assert.deepEqual((await capture(() => new InCluster("test", { cluster })))("CronJob"), []);
    const repair = { image: "noderoll:1", hooks: "run", envSecret: "tokens" } as const;
    const serviceAccountAnnotations = { "eks.amazonaws.com/role-arn": pulumi.output("arn:role") };
    const all = await capture(() => new InCluster("test", { cluster, repair, serviceAccountAnnotations }));
    const [{ args, envFrom }] = all("CronJob")[0]!.spec.jobTemplate.spec.template.spec.containers;
    assert.deepEqual(
      [args, envFrom],
      [["repair", "--in-cluster", "--run-hooks"], [{ secretRef: { name: "tokens" } }]],
    );
    const account = all("ServiceAccount").find(({ metadata }) => metadata.name === "noderoll");
    assert.deepEqual(account?.metadata.annotations, { "eks.amazonaws.com/role-arn": "arn:role" });
  });

  it("report all mistakes at once", () => {
    const args = { cluster: {}, repair: { imag: "x" }, serviceAccountAnnotations: { "a b": "c" } };
    assert.throws(
      () => new InCluster("test", args as never),
      /4 problems:\n {2}cluster.*\n {2}repair.image.*\n.*did you mean image.*\n {2}serviceAccountAnnotations/,
    );
    for (const schedule of ["0 0 L * *", "0 0 * * 7", "0 0 * * 1#2"]) {
      assert.throws(
        () => parseArgs("inCluster", inClusterSchema, { repair: { image: "x", schedule } }),
        /CronJob does not take/,
      );
    }
    parseArgs("inCluster", inClusterSchema, { repair: { image: "x", schedule: "7 7 7 jul wed" } });
  });

  it("are not loaded by a stack that does not use them", () => {
    const script = `require("./dist/stacks"); console.log(Object.keys(require.cache).some((file) => /@pulumi.kubernetes|client-node/.test(file)))`;
    assert.equal(
      execFileSync(process.execPath, ["-e", script], { cwd: join(__dirname, "../../.."), encoding: "utf8" }),
      "false\n",
    );
  });
});
