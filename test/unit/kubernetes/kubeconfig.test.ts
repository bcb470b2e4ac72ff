import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, join, relative } from "node:path";
import { proxyFor } from "../../../drivers/http/proxy";
import { loadAccess } from "../../../drivers/kubernetes/connection/kubeconfig";

describe("reading a kubeconfig", () => {
  let dir: string;
  before(() => (dir = mkdtempSync(join(tmpdir(), "noderoll-kubeconfig-"))));
  after(() => rmSync(dir, { recursive: true }));

  function write(name: string, content: string) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
    return join(dir, name);
  }

  const whole = (name: string, server: string, current = name) => `
current-context: "${current}"
contexts: [{name: ${name}, context: {cluster: ${name}, user: ${name}}}]
clusters: [{name: ${name}, cluster: {server: "${server}", certificate-authority: ca.crt}}]
users: [{name: ${name}, user: {exec: {command: bin/login, args: null, env: null}}}]`;

  it("merges the files of KUBECONFIG as kubectl does: the first wins, and missing ones are passed over", () => {
    const files = [
      join(dir, "missing"),
      write("empty", ""),
      write("one/config", whole("prod", "https://one.test", "")),
      write("two/config", whole("prod", "https://two.test")),
      write("three/config", whole("staging", "https://three.test")),
    ];
    const env = { KUBECONFIG: files.join(delimiter) };
    const { server, cluster, user } = loadAccess({}, env);
    assert.deepEqual(
      [server.host, cluster["certificate-authority"], user.exec?.command],
      ["one.test", join(dir, "one/ca.crt"), join(dir, "one/bin/login")],
    );
    assert.equal(loadAccess({ context: "staging" }, env).server.host, "three.test");
    assert.equal(loadAccess({ kubeconfig: files[3] }, env).server.host, "two.test");
  });

  it("expands ~, and takes a byte-order mark, CRLF and a server with no scheme", () => {
    const file = write("windows", `\uFEFF${whole("prod", "one.test:6443").replaceAll("\n", "\r\n")}`);
    assert.equal(
      loadAccess({ kubeconfig: `~/${relative(homedir(), file)}` }, {}).server.href,
      "https://one.test:6443/",
    );
  });

  it("is not put off by a broken entry for another cluster", () => {
    const kubeconfig = write(
      "mixed",
      whole("prod", "https://one.test").replace("users: [", "users: [{name: old, user: {exec: 7}}, "),
    );
    assert.equal(loadAccess({ kubeconfig }, {}).origin, "context prod");
  });

  it("never falls back to localhost or to the pod's own cluster", () => {
    const env = {
      KUBECONFIG: join(dir, "missing"),
      KUBERNETES_SERVICE_HOST: "fd00::1",
      KUBERNETES_SERVICE_PORT: "6443",
    };
    assert.throws(() => loadAccess({}, env), /no cluster is named.*set cluster.kubeconfig.* or KUBECONFIG/);
    assert.throws(
      () => loadAccess({ kubeconfig: join(dir, "typo") }, {}),
      /typo; correct cluster.kubeconfig/,
    );
    assert.equal(loadAccess({ inCluster: true }, env).server.host, "[fd00::1]:6443");
    assert.throws(() => loadAccess({ inCluster: true }, {}), /not in a pod/);
  });

  const mistakes: [what: string, content: string, context: string | undefined, message: RegExp][] = [
    [
      "no context",
      whole("prod", "https://one.test", ""),
      undefined,
      /no context is named.*contexts: prod.*set cluster.context/,
    ],
    ["an unknown context", whole("prod", "https://one.test"), "prd", /no context "prd".*contexts: prod/],
    ["no server", whole("prod", ""), undefined, /no http or https URL/],
    ["a wrong shape", "clusters: yes", undefined, /is malformed: clusters/],
    ["bad YAML, without quoting it", "users:\n- token: [secret\n- x", undefined, /invalid YAML at line \d+$/],
  ];
  for (const [what, content, context, message] of mistakes) {
    it(`names the cause of ${what}`, () => {
      assert.throws(() => loadAccess({ kubeconfig: write("bad", content), context }, {}), {
        name: "UserError",
        message,
      });
    });
  }

  it("does not repeat a kubeconfig that was given in place of its path", () => {
    assert.throws(
      () => loadAccess({ kubeconfig: "users:\n- token: secret" }, {}),
      ({ message }) => /give its path/.test(message) && !/secret/.test(message),
    );
  });
});

describe("choosing a proxy", () => {
  const cases: [url: string, noProxy: string, proxied: boolean][] = [
    ["https://api.corp.test", "", true],
    ["https://127.0.0.1:6443", "", false],
    ["https://localhost", "", false],
    ["https://[::1]", "", false],
    ["https://api.corp.test", "*", false],
    ["https://api.corp.test", "other.test, CORP.test", false],
    ["https://api.corp.test", "*.corp.test", false],
    ["https://corp.test", ".corp.test", true],
    ["https://notcorp.test", "corp.test", true],
    ["https://api.corp.test", "corp.test:443", false],
    ["https://api.corp.test:6443", "corp.test:443", true],
    ["https://192.0.2.7", "192.0.2.0/24", false],
    ["https://192.0.3.7", "192.0.2.0/24,192.0.2.0/99", true],
    ["https://[2001:db8::1]", "2001:db8::/32", false],
    ["http://api.corp.test", "", false],
  ];
  for (const [url, noProxy, proxied] of cases) {
    it(`${proxied ? "uses" : "skips"} https_proxy for ${url} with NO_PROXY="${noProxy}"`, () => {
      assert.equal(
        proxyFor(new URL(url), { https_proxy: "proxy.test", NO_PROXY: noProxy }),
        proxied ? "proxy.test" : undefined,
      );
    });
  }
});
