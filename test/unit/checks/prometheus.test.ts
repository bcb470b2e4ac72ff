import assert from "node:assert/strict";
import { baselineOf } from "../../../engine/domain/readings";
import { until } from "../../../sandbox/wait";
import { forward, type Prometheus, startPrometheus } from "../../support/prometheus";
import { MockServer } from "../kubernetes/mock-server";
import { manyNodes, readerOf } from "./support";

const ODD_NODE = "a\"b'c`d\\e|f(";
const FLEET = manyNodes(5000);
const METRICS = [
  'errors{node="a.example"} 1',
  'errors{node="aXexample"} 10',
  'errors{node="b"} 100',
  "errors 1000",
  `errors{node=${JSON.stringify(ODD_NODE)}} 10000`,
  'load{instance="a.example:9100"} 1',
  'load{instance="b:9100"} 2',
  `fleet{node="${FLEET[4999]}"} 7`,
];

describe("checks against a real Prometheus", function () {
  this.timeout(180_000);
  let server: Prometheus;
  let troubles: string[] = [];
  const { judged, probe } = readerOf();
  const queried = (query: string, limits: object = { max: 0.5 }) => ({
    prometheus: { url: server.url, query },
    ...limits,
  });

  before(async function () {
    server = await startPrometheus(this, () => [...METRICS, ...troubles], [
      { alert: "Errors", expr: "app_errors > 0", labels: { severity: "critical" } },
      { alert: "Slow", expr: "app_slow > 0", labels: { severity: "warning" } },
      { alert: "Later", expr: "vector(1)", for: "1h" },
      { alert: "Watchdog", expr: "vector(1)" },
      { alert: "KubeNodeNotReady", expr: "not_ready > 0" },
      { alert: "KubeVersionMismatch", expr: "versions > 1" },
    ]);
    await server.untilData("count_over_time(errors[1m]) > 1");
  });
  after(() => server?.close());

  describe("a query", () => {
    const rows: [query: string, expected: RegExp, limits?: object][] = [
      ["0.25", /^pass: 0.25 \(max 0.5\)$/],
      ["scalar(errors{node='b'})", /^fail: 100 \(max 0.5\)$/],
      ["vector(0.5)", /^pass/],
      ["vector(0.5)", /^fail: 0.5 \(min 0.9\)$/, { min: 0.9 }],
      ["sum by (instance) (load)", /^fail: 2 for \{instance="b:9100"\} \(max 1\)$/, { max: 1 }],
      ["load[1m]", /^fail: 2 for load\{instance="b:9100", job="test"\} \(max 1\)$/, { max: 1 }],
      ["vector(time() % 10)[20s:1s]", /^fail: 0, 9 \(min 1, max 8\)$/, { min: 1, max: 8 }],
      ["no_such_metric", /^unknown: no data$/],
      ["no_such_metric[1m]", /^unknown: no data$/],
      ["vector(0) / 0", /^unknown: NaN$/],
      ["scalar(load)", /^unknown: NaN$/],
      ["vector(1) / 0", /^fail: Infinity/],
      ["-1 / 0", /^fail: -Infinity/, { min: 0 }],
      ["sum(\n  load # isn't {{oldNodes}}\n) + 1e-9", /^pass: 3.000000001 /, { min: 3 }],
      ["load / on (job) load", /^unknown: .* answered 422: .*many-to-many/],
    ];
    for (const [query, expected, limits] of rows)
      it(`judges ${JSON.stringify(query)}`, async () =>
        assert.match(await judged(queried(query, limits)), expected));

    it("is rejected for a typo or a string, and not for what depends on the data", async () => {
      assert.match(
        JSON.stringify(await probe(queried("sum(rate(errors[1m])"))),
        /"rejected".*unclosed left paren/,
      );
      assert.match(JSON.stringify(await probe(queried("summ(errors)"))), /"rejected".*unknown function/);
      assert.match(JSON.stringify(await probe(queried('"text"'))), /"rejected".*gives a string/);
      assert.equal((await probe(queried("load / on (job) load"))).kind, "read");
      assert.match(await judged(queried("summ(errors)")), /^unknown: .* rejects the query/);
    });

    for (const quote of ['"', "'", "`"]) {
      it(`names exactly the nodes, between ${quote}`, async () => {
        const sum = (matcher: string, newNodes: string[]) =>
          judged(queried(`sum(errors{node${matcher}${quote}{{ newNodes }}${quote}})`), { newNodes });
        assert.match(await sum("=~", ["a.example", "b"]), /^fail: 101 /);
        assert.match(await sum("=~", [ODD_NODE]), /^fail: 10000 /);
        assert.equal(await sum("=~", []), "unknown: no data");
        assert.match(await sum("!~", []), /^fail: 11111 /);
      });
    }

    it("applies what follows a placeholder to every node", async () => {
      const check = queried('sum(load{instance=~"{{oldNodes}}:9100", pool!="{{pool}}"})');
      assert.match(await judged(check, { oldNodes: ["a.example", "b"] }), /^fail: 3 /);
    });

    it("names 5000 nodes", async () => {
      assert.match(
        await judged(queried('sum(fleet{node=~"{{oldNodes}}"})'), { oldNodes: FLEET }),
        /^fail: 7 /,
      );
    });

    it("says so where the path is wrong, or the API's own was pasted", async () => {
      const at = (path: string) => judged({ prometheus: { url: server.url + path, query: "0" }, max: 1 });
      assert.match(await at("/prometheus"), /^unknown: .* answered 404.*check its port and path$/);
      assert.match(await at("/api/v1/query/"), /^pass/);
    });
  });

  describe("through a mock of the API server's proxy", () => {
    const mock = new MockServer();
    before(() => mock.start());
    after(() => mock.stop());

    it("sends a GET with the cluster's credentials, and a POST only for a long query", async () => {
      const base = "/api/v1/namespaces/monitoring/services/https:prometheus:web/proxy/prefix";
      mock.intercept = ({ path, query, raw, body }, response) =>
        path.startsWith(base) &&
        forward(`${server.url}${path.slice(base.length)}?${query}`, raw, body, response);
      const { judged } = readerOf({ cluster: await mock.open() });
      const service = "https://monitoring/prometheus:web/prefix/";
      const check = { prometheus: { service, query: 'sum(fleet{node=~"{{oldNodes}}"})' }, max: 7 };
      assert.match(await judged(check, { oldNodes: FLEET.slice(-2) }), /^pass: 7 /);
      assert.match(await judged(check, { oldNodes: FLEET }), /^pass: 7 /);
      assert.match(await judged({ alerts: { service } }), /^pass: nothing new/);
      assert.deepEqual(
        mock.requests.map(({ method, raw }) => `${method} ${raw.headers.authorization}`),
        ["GET Bearer static", "POST Bearer static", "GET Bearer static"],
      );
    });
  });

  describe("no new alerts", () => {
    const NODES = { oldNodes: ["old-1", "old-2"], newNodes: ["new-1"] };

    /** Waits until just these series fire an alert, beside the watchdog. */
    async function cause(...series: string[]) {
      const marker = `app_slow{namespace="marker", round="${++round}"}`;
      troubles = [...series, marker].map((it) => `${it} 2`);
      await until("the alerts", async () => {
        const { data } = (await (await fetch(`${server.url}/api/v1/alerts`)).json()) as {
          data: { alerts: { labels: Record<string, string>; state: string }[] };
        };
        const firing = data.alerts.filter(({ state }) => state === "firing");
        return (
          firing.length === series.length + 2 && firing.some(({ labels }) => labels.round === String(round))
        );
      });
    }
    let round = 0;

    /** Takes the baseline now, and returns a later reading. */
    async function watch(filters: { match?: unknown; ignore?: unknown[] } = {}) {
      const { read, judged } = readerOf();
      const check = {
        alerts: { url: server.url, ...filters, ignore: [{ namespace: "marker" }, ...(filters.ignore ?? [])] },
      };
      const first = await read(check, NODES);
      assert.ok(first.kind === "firing");
      const baseline = baselineOf([...first.firing, ...(first.excused ?? [])]);
      return (nodes = NODES) => judged(check, nodes, baseline);
    }

    it("fails on one that begins to fire, by its labels, and not on a pending or an old one", async () => {
      await cause('app_errors{app="cart"}');
      const [all, critical, ignoring, others] = await Promise.all([
        watch(),
        watch({ match: { severity: "critical|page" } }),
        watch({ ignore: ["Err.*", { alertname: "Slow", app: ["web", "api"] }] }),
        watch({ match: ["Slow", "Later"], ignore: [{ alertname: "Slow", app: "api" }] }),
      ]);
      assert.equal(await all(), "pass: nothing new, 2 firing from before");
      assert.equal(await others(), "pass: nothing firing");

      await cause('app_errors{app="cart"}', 'app_errors{app="web"}', 'app_slow{app="web"}');
      assert.match(await all(), /^fail: newly firing: Errors\{app="web", .*\}, Slow\{app="web", [^}]*\}$/);
      assert.match(await critical(), /^fail: newly firing: Errors\{app="web", [^}]*\}$/);
      assert.match(await ignoring(), /^pass/);
      assert.match(await others(), /^fail: newly firing: Slow\{[^}]*\}$/);
    });

    it("takes one that is pending into the baseline", async () => {
      await cause();
      const reading = await readerOf().read({ alerts: { url: server.url, match: "Later" } }, NODES);
      assert.deepEqual(reading, { kind: "firing", firing: [], excused: ["Later"] });
    });

    it("expects what a rollout causes, and knows a pod's old alert after the pod has moved", async () => {
      await cause('app_slow{pod="web-5d4f8b7c9-x2x7z", node="old-1", instance="10.0.0.1:80"}');
      const [later, named] = await Promise.all([watch(), watch({ match: "KubeVersionMismatch" })]);
      const expected = [
        'app_slow{pod="web-5d4f8b7c9-bq4kt", node="new-1", instance="10.0.0.2:80"}',
        'not_ready{node="of-another-pool"}',
        'app_errors{instance="old-1:9100"}',
        'app_errors{node="old-2"}',
        "versions",
      ];
      await cause(...expected);
      assert.match(await later({ ...NODES, oldNodes: ["old-2"] }), /^pass/);
      assert.match(await named(), /^fail: newly firing: KubeVersionMismatch/);
      // In place, the node comes back under its name.
      assert.match(
        await later({ oldNodes: [], newNodes: ["new-1", "old-2"] }),
        /^fail: newly firing: Errors\{[^}]*old-2[^}]*\}$/,
      );

      await cause('not_ready{node="new-1"}', 'app_slow{pod="cart-7f6d5c4b8-bq4kt", node="new-1"}');
      assert.match(
        await later(),
        /^fail: newly firing: KubeNodeNotReady\{.*new-1.*\}, Slow\{.*cart-7f6d5c4b8-\*/,
      );
    });
  });
});
