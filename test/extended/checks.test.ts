import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { parse } from "yaml";
import { checkPermissions } from "../../drivers/checks";
import { openCluster } from "../../drivers/kubernetes";
import { until } from "../../sandbox/wait";
import { Operator, startWeb } from "../support/operator";
import { kubeletsOf, launchImagesOf, nodeNamesOf, refereed } from "../support/pool-scenes";
import { forward, type Prometheus, serve, type Served, startPrometheus } from "../support/prometheus";
import { NEW, OLD, TestStack, UP } from "../support/pulumi";
import { isReady, useSandbox } from "../support/sandbox";
import { checkOf, manyNodes, readerOf } from "../unit/checks/support";

const TOKEN = "token-of-the-checks-test";
const ERROR_RATE =
  'sum(rate(errors_total{node=~"{{newNodes}}"}[3s])) / sum(rate(requests_total{node=~"{{newNodes}}"}[3s]))';

/** It follows no link: a project's leads to this checkout. */
function filesIn(dir: string): string[] {
  return readdirSync(dir, { withFileTypes: true }).flatMap((it) =>
    it.isDirectory() ? filesIn(join(dir, it.name)) : it.isFile() ? join(dir, it.name) : [],
  );
}

describe("checks, with `pulumi up` and a real Prometheus", function () {
  this.timeout(400_000);
  const sandbox = useSandbox();
  let prometheus: Prometheus;
  let gateway: Served;
  let stack: TestStack;
  let queries = 0;
  const printed: string[] = [];
  const counters = new Map<string, number>();
  const servedOnNew = new Set<string>();

  /** Each Ready pod of `web` serves ten requests a scrape. On the new image, three of them fail. */
  async function appMetrics() {
    const [pods, nodes] = await Promise.all([sandbox.pods("web"), sandbox.nodes()]);
    const add = (series: string, count: number) => counters.set(series, (counters.get(series) ?? 0) + count);
    for (const { spec } of pods.filter(isReady)) {
      const node = nodes.find(({ metadata }) => metadata.name === spec.nodeName);
      const isNew = node?.status.nodeInfo.osImage === NEW.image;
      if (isNew) servedOnNew.add(spec.nodeName!);
      add(`requests_total{node="${spec.nodeName}"}`, 10);
      add(`errors_total{node="${spec.nodeName}"}`, isNew ? 3 : 0);
    }
    return [...counters].map((pair) => pair.join(" "));
  }

  function configure(version: object, query = ERROR_RATE) {
    const server = { url: gateway.url, tokenEnv: "PROMETHEUS_TOKEN" };
    const checks = [
      { name: "error-rate", prometheus: { ...server, query }, max: 0.01, interval: "1s" },
      { name: "alerts", alerts: server, interval: "1s" },
    ];
    stack.configure({
      version,
      rollout: { onFailure: "rollback", checks },
      pools: [{ name: "workers", size: 3 }],
    });
  }

  before(async function () {
    prometheus = await startPrometheus(this, appMetrics, [{ alert: "Watchdog", expr: "vector(1)" }]);
    gateway = await serve((request, response) => {
      if (request.headers.authorization !== `Bearer ${TOKEN}`) return void response.writeHead(401).end();
      if (request.url!.includes("/query")) queries++;
      void text(request).then((body) => forward(prometheus.url + request.url, request, body, response));
    });
    stack = await TestStack.create(sandbox, { env: { PROMETHEUS_TOKEN: TOKEN } });
    configure(OLD);
    printed.push((await stack.up()).output);
    await startWeb(sandbox, 3);
    await prometheus.untilData("rate(requests_total[3s])");
  });
  after(async () => {
    gateway?.close();
    await prometheus?.close();
  });

  it("blocks a typo in the preview, with one query, and makes none for a pool's creation", async () => {
    configure(NEW, ERROR_RATE.replace("rate", "rat"));
    const rejection = /check-rejected: check error-rate can never pass: .*unknown function with name "rat"/;
    printed.push((await stack.fail(["preview"], rejection)).output);
    assert.equal(queries, 1);
  });

  it("rolls back from one node when the app is Ready and returns errors, and holds the revision", async () => {
    const before = await nodeNamesOf(sandbox);
    configure(NEW);
    const failure = /check error-rate.* 0\.3 \(max 0\.01\)/;
    await refereed(sandbox, async () => printed.push((await stack.fail(UP, failure)).output));

    assert.equal(servedOnNew.size, 1);
    assert.deepEqual(await kubeletsOf(sandbox), Array(3).fill(OLD.kubelet));
    assert.ok((await nodeNamesOf(sandbox)).filter((name) => before.includes(name)).length >= 2);
    assert.deepEqual(new Set(await launchImagesOf(sandbox, "workers")), new Set([OLD.image]));
    await sandbox.untilReady("web", 3);

    const operator = Operator.withKubeconfig(sandbox, "workers");
    const [[status], shown, report] = await Promise.all([
      operator.status(),
      operator.succeed("status"),
      operator.succeed("report", "--output", "-"),
    ]);
    assert.equal(status!.state, "held");
    assert.deepEqual(
      status!.checks?.map(({ name, outcome }) => `${name} ${outcome}`),
      ["error-rate fail", "alerts pass"],
    );
    assert.match(shown, failure);
    assert.match(report, /<h2>Checks<\/h2>[^]*error-rate[^]*0\.3 \(max 0\.01\)/);
    // It would read no check, so it asks for no --run-hooks.
    printed.push(shown, report, await operator.succeed("repair"));
  });

  it("has left the token in no output, file or object", async () => {
    const files = filesIn(sandbox.dir);
    const holding = (word: string) => files.filter((path) => readFileSync(path).includes(word));
    // Among the files are Pulumi's state and etcd's log of every object, and both name the variable.
    assert.match(holding("PROMETHEUS_TOKEN").join(), /stacks.*\.json/);
    assert.match(holding("PROMETHEUS_TOKEN").join(), /\.wal/);
    assert.deepEqual(holding(TOKEN), []);
    assert.equal(printed.join().includes(TOKEN), false);
  });

  // The API server proxies to no loopback address, so no request here gets as far as a pod.
  it("needs of the real API server just the permissions that it names for a Service", async () => {
    const check = {
      prometheus: { service: "default/prometheus:9090", query: 'up{node=~"{{oldNodes}}"}' },
      min: 1,
    };
    const config = parse(readFileSync(sandbox.kubeconfig, "utf8"));
    config.users[0].user.as = "checker";
    const kubeconfig = join(sandbox.dir, "checker", "kubeconfig");
    mkdirSync(join(sandbox.dir, "checker"));
    writeFileSync(kubeconfig, JSON.stringify(config));
    const cluster = await openCluster({ kubeconfig });
    const { judged, probe } = readerOf({ cluster });
    const long = { oldNodes: manyNodes(1000) };

    async function grant(verb: string) {
      const { resource, name } = checkPermissions([checkOf(check)]).find((it) => it.verb === verb)!;
      const [apiVersion, metadata] = ["rbac.authorization.k8s.io/v1", { name: verb }];
      await sandbox.apply(
        {
          apiVersion,
          kind: "Role",
          metadata,
          rules: [{ apiGroups: [""], resources: [resource], resourceNames: [name], verbs: [verb] }],
        },
        {
          apiVersion,
          kind: "RoleBinding",
          metadata,
          roleRef: { kind: "Role", name: verb },
          subjects: [{ kind: "User", name: "checker" }],
        },
      );
    }
    try {
      assert.match(await judged(check), /^unknown: .*cannot get resource "services\/proxy"/);
      await grant("get");
      await until("the missing Service to be told", async () => (await probe(check)).kind === "rejected");
      await sandbox.apply({
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: "prometheus" },
        spec: { selector: { app: "none" }, ports: [{ port: 9090 }] },
      });
      await until("its lack of pods to be told", async () =>
        /^unknown: .*no endpoints/.test(await judged(check)),
      );
      assert.match(await judged(check, long), /^unknown: .*cannot create resource "services\/proxy"/);
      await grant("create");
      await until("a long query to be let through", async () =>
        /no endpoints/.test(await judged(check, long)),
      );
    } finally {
      await cluster.close();
    }
  });
});
