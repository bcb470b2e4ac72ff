// What proxies, and other servers with Prometheus's API, may answer.
import assert from "node:assert/strict";
import type { IncomingMessage, ServerResponse } from "node:http";
import { gzipSync } from "node:zlib";
import { checkReader } from "../../../drivers/checks";
import { serve, type Served } from "../../support/prometheus";
import { CALL, checkOf, readerOf } from "./support";

const VARIABLE = "NODEROLL_TEST_CHECK_TOKEN";
const TOKEN = "s3cr3t/t0ken";
const scalar = { status: "success", data: { resultType: "scalar", result: [1, "0"] } };
const vectorOf = (...result: object[]) => ({ status: "success", data: { resultType: "vector", result } });

describe("a Prometheus check, against a mock", () => {
  let server: Served;
  let answer: (response: ServerResponse) => unknown;
  let requests: IncomingMessage[];
  const { judged, probe, read } = readerOf();
  const check = (more = {}) => ({
    prometheus: { url: server.url, query: "up", tokenEnv: VARIABLE },
    max: 1,
    ...more,
  });

  before(
    async () => (server = await serve((request, response) => (requests.push(request), answer(response)))),
  );
  after(() => server.close());
  beforeEach(() => ((requests = []), (process.env[VARIABLE] = `${TOKEN}\n`)));
  afterEach(() => Reflect.deleteProperty(process.env, VARIABLE));

  const rows: [what: string, status: number, body: unknown, expected: RegExp][] = [
    [
      "a partial answer",
      200,
      { ...scalar, warnings: ["store eu is down"] },
      /^unknown: .* warns: store eu is down$/,
    ],
    ["one that says isPartial", 200, { ...scalar, isPartial: true }, /^unknown: .* partial response$/],
    [
      "a hint",
      200,
      { ...scalar, warnings: ["PromQL info: metric might not be a counter"], infos: ["x"] },
      /^pass/,
    ],
    [
      "a native histogram",
      200,
      vectorOf({ metric: {}, histogram: [1, {}] }),
      /^unknown: .*histogram_quantile$/,
    ],
    ["an empty value", 200, vectorOf({ metric: {}, value: [1, ""] }), /^unknown: NaN$/],
    [
      "a login page",
      200,
      "<html>private</html>",
      /^unknown: \S+ answered 200, and not as Prometheus does; check its port and path$/,
    ],
    ["success with no data", 200, { status: "success" }, /^unknown: .*not as Prometheus does/],
    [
      "a refusal",
      401,
      `no: Bearer ${TOKEN}`,
      /^unknown: \S+ answered 401; check the token in NODEROLL_TEST_CHECK_TOKEN$/,
    ],
    ["an outage", 502, "<html>", /^unknown: \S+ answered 502$/],
    [
      "an error with the token",
      503,
      { status: "error", errorType: "timeout", error: `for ${TOKEN}` },
      /^unknown: .*503: for \*\*\*$/,
    ],
    [
      "a label with the token",
      200,
      vectorOf({ metric: { who: TOKEN }, value: [1, "2"] }),
      /^fail: 2 for \{who="\*\*\*"\}/,
    ],
  ];
  for (const [what, status, body, expected] of rows) {
    it(`reads ${what}`, async () => {
      answer = (response) =>
        response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
      assert.match(await judged(check()), expected);
      assert.equal(requests[0]!.headers.authorization, `Bearer ${TOKEN}`);
    });
  }

  it("finds one bad series among 100,000", async () => {
    const result = Array.from({ length: 100_000 }, (_, at) => ({
      metric: { at: `${at}` },
      value: [1, at === 777 ? "2" : "0"],
    }));
    answer = (response) =>
      response.end(JSON.stringify({ status: "success", data: { resultType: "vector", result } }));
    assert.equal(await judged(check()), 'fail: 2 for {at="777"} (max 1)');
  });

  it("stops reading an answer that is too large once unpacked", async () => {
    const body = gzipSync(JSON.stringify(scalar) + " ".repeat(17 * 2 ** 20));
    answer = (response) => response.writeHead(200, { "content-encoding": "gzip" }).end(body);
    assert.match(await judged(check()), /^unknown: .* more than 16 MiB/);
  });

  it("follows no redirect, and shows no secret of it", async () => {
    answer = (response) => response.writeHead(307, { location: `${server.url}/login?state=private` }).end();
    assert.match(await judged(check()), /^unknown: .* redirects to http:\S+\/login, and no redirect/);
    assert.equal(requests.length, 1);
  });

  it("gives up on an answer that never ends, at the timeout or when told to", async () => {
    answer = (response) => response.write("{");
    assert.equal(await judged(check({ timeout: "200ms" })), "unknown: no answer within 0.2s");
    const stop = new AbortController();
    answer = () => stop.abort();
    assert.deepEqual(await read(check({ timeout: "1h" }), {}, stop.signal), {
      kind: "unknown",
      cause: "cancelled",
    });
  });

  it("is unknown where the connection breaks", async () => {
    answer = (response) => response.destroy();
    assert.match(await judged(check()), /^unknown: 127.0.0.1:\d+ could not be reached: /);
  });

  it("sends nothing without its token", async () => {
    process.env[VARIABLE] = "two\nlines";
    assert.equal(await judged(check()), `unknown: ${VARIABLE} holds a line break`);
    Reflect.deleteProperty(process.env, VARIABLE);
    assert.deepEqual(await probe(check()), { kind: "cannot-run", cause: `${VARIABLE} is not set` });
    assert.equal(requests.length, 0);
  });

  it("sends nothing for a stored check that the config would have refused", async () => {
    const { readCheck } = checkReader({ cluster: {}, cloud: { kind: "sandbox" } });
    const sources = [
      { kind: "prometheus", config: { url: `${server.url}/other?`, query: "up" } },
      { kind: "prometheus", config: { service: "a/b:1/../../secrets", query: "up" } },
      { kind: "constructor", config: {} },
    ];
    for (const source of sources) {
      const reading = await readCheck({ ...checkOf(check()), source }, CALL, 1000);
      assert.match(JSON.stringify(reading), /"unknown".*cannot read the stored check/);
    }
    assert.equal(requests.length, 0);
  });
});
