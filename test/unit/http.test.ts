import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import type { AddressInfo } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { TLSSocket } from "node:tls";
import { gzipSync } from "node:zlib";
import { HttpClient, type ClientOptions } from "../../drivers/http/client";
import { proxyUrlFor } from "../../drivers/http/proxy";
import { issue, newAuthority } from "../../sandbox/control-plane/certificates";
import { until } from "../../sandbox/wait";
import { LoopbackProxy } from "../support/proxies";

const authority = newAuthority("test");
const trusting = { ca: authority.cert };
const NEVER = new AbortController().signal;

describe("the HTTP client", () => {
  let respond: http.RequestListener;
  let received: http.IncomingMessage[];
  const endings: (() => unknown)[] = [];
  beforeEach(() => {
    received = [];
    respond = (_, response) => response.end("hello");
  });
  afterEach(() => endings.splice(0).forEach((end) => end()));

  /** With names for its certificate it speaks TLS. */
  async function serve(names?: string[]) {
    const listener: http.RequestListener = (request, response) => {
      received.push(request);
      respond(request, response);
    };
    const server = names
      ? https.createServer(
          { ...issue(authority, "server", names), ...trusting, requestCert: true, rejectUnauthorized: false },
          listener,
        )
      : http.createServer(listener);
    await once(server.listen(0, "127.0.0.1"), "listening");
    endings.push(() => server.close().closeAllConnections());
    return new URL(`${names ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}/a?b=c`);
  }

  function clientOf(url: URL, options: ClientOptions = {}) {
    const client = new HttpClient(url, { tls: trusting, ...options });
    endings.push(() => client.destroy());
    const get = (signal = NEVER) => client.request(url, { method: "GET", signal });
    return { get, text: async (signal?: AbortSignal) => (await get(signal)).body.text() };
  }

  for (const [keepAlive, connections] of [
    [true, 1],
    [false, 3],
  ] as const) {
    it(`makes ${connections} connections for 3 requests with keepAlive ${keepAlive}`, async () => {
      const { text } = clientOf(await serve(["127.0.0.1"]), { keepAlive });
      for (let count = 0; count < 3; count++) assert.equal(await text(), "hello");
      assert.equal(new Set(received.map(({ socket }) => socket)).size, connections);
    });
  }

  for (const status of [200, 500]) {
    it(`unpacks a gzipped ${status}`, async () => {
      respond = (_, response) =>
        response.writeHead(status, { "content-encoding": "gzip" }).end(gzipSync("hello"));
      assert.equal(await clientOf(await serve()).text(), "hello");
    });
  }

  it("fails on a gzipped answer that is cut short", async () => {
    respond = (_, response) =>
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("hello").subarray(0, -6));
    await assert.rejects(clientOf(await serve()).text(), /unexpected end/);
  });

  it("gives a slow reader all of a large answer on a connection that closes", async () => {
    const sent = randomBytes(4_000_000);
    respond = (_, response) => response.end(sent);
    const chunks = [];
    for await (const chunk of (await clientOf(await serve(["127.0.0.1"])).get()).body) {
      chunks.push(chunk);
      await nextTurn();
    }
    assert.ok(Buffer.concat(chunks).equals(sent));
  });

  it("reads a character that is split between two chunks", async () => {
    let waiting: http.ServerResponse;
    const bytes = Buffer.from("a€");
    respond = (_, response) => (waiting = response).write(bytes.subarray(0, 2));
    let text = "";
    for await (const chunk of (await clientOf(await serve()).get()).body.setEncoding("utf8")) {
      if (!text) waiting!.end(bytes.subarray(2));
      text += chunk;
    }
    assert.equal(text, "a€");
  });

  it("waits an hour for the headers, and another for the body", async () => {
    // undici's coarse timers have a clock of their own, which a test can move.
    const { tick } = (await import("undici/lib/util/timers.js")).default;
    const passAnHour = () => [0, 3_600_000, 0].forEach((ms) => tick(ms));
    let waiting: http.ServerResponse | undefined;
    respond = (_, response) => (waiting = response);
    const answer = clientOf(await serve()).get();
    await until("the request", () => waiting);
    passAnHour();
    waiting!.flushHeaders();
    const { body } = await answer;
    passAnHour();
    waiting!.end("at last");
    assert.equal(await body.text(), "at last");
  });

  it("sends the user and password of a URL", async () => {
    const url = Object.assign(await serve(), { username: "me", password: "p@ss" });
    await clientOf(url).text();
    assert.deepEqual(
      [received[0]!.url, received[0]!.headers.authorization],
      ["/a?b=c", `Basic ${btoa("me:p@ss")}`],
    );
  });

  it("loads undici only when it is used, and then neither its fetch nor its global dispatcher", () => {
    const script = `
      const loaded = () => Object.keys(require.cache).filter((file) => file.includes("/undici/"));
      require("./drivers");
      const before = loaded();
      new (require("./drivers/http/client").HttpClient)(new URL("http://127.0.0.1"), {});
      console.log(JSON.stringify([before, loaded()]));`;
    const [before, after] = JSON.parse(`${execFileSync(process.execPath, ["-r", "tsx/cjs", "-e", script])}`);
    assert.deepEqual(before, []);
    assert.ok(after.length > 0);
    assert.doesNotMatch(after.join(), /web\/fetch|lib\/global/);
  });

  it("refuses a proxy of an unknown kind, without repeating its address", () => {
    assert.throws(
      () => proxyUrlFor(new URL("https://api.test"), "ftp://me:secret@127.0.0.1"),
      ({ message }: Error) => /no http, https or socks5 URL/.test(message) && !message.includes("secret"),
    );
  });

  for (const kind of [undefined, "http", "socks5"] as const) {
    describe(kind ? `through a ${kind} proxy` : "with no proxy", () => {
      let proxy: LoopbackProxy;
      const via = (login?: string) => ({ proxy: kind && new URL(proxy.url(login)) });
      beforeEach(() => (proxy = new LoopbackProxy(kind ?? "http")).start());
      afterEach(() => proxy.stop());

      it("presents a client certificate, and sends and verifies the server name that it is given", async () => {
        const tls = { ...trusting, ...issue(authority, "operator", ["operator"]), servername: "api.test" };
        respond = (request, response) => {
          const socket = request.socket as TLSSocket;
          response.end(`${socket.getPeerCertificate().subject.CN} at ${socket.servername}`);
        };
        const { text } = clientOf(await serve(["api.test"]), { ...via(), tls });
        assert.equal(await text(), "operator at api.test");
        assert.equal(proxy.tunnels.length, kind ? 1 : 0);
      });

      it("verifies the server's address, unless told not to", async () => {
        assert.equal(await clientOf(await serve(["127.0.0.1"]), via()).text(), "hello");
        const url = await serve(["localhost"]);
        await assert.rejects(clientOf(url, via()).text(), { code: "ERR_TLS_CERT_ALTNAME_INVALID" });
        assert.equal(await clientOf(url, { ...via(), tls: { rejectUnauthorized: false } }).text(), "hello");
      });

      if (!kind) return;

      for (const names of [undefined, ["api.test"]]) {
        it(`logs in, leaves the name to the proxy, and keeps the tunnel, for ${names ? "https" : "http"}`, async () => {
          const url = Object.assign(await serve(names), { hostname: "api.test" });
          const { text } = clientOf(url, { ...via("me:p%40ss"), keepAlive: true });
          assert.deepEqual([await text(), await text()], ["hello", "hello"]);
          assert.deepEqual(proxy.tunnels, [{ host: "api.test", port: Number(url.port), login: "me:p@ss" }]);
          assert.equal(received[0]!.headers["proxy-authorization"], undefined);
        });
      }

      for (const fault of ["refuse", "hang up"] as const) {
        it(`names the proxy, and not its password, when told to ${fault}`, async () => {
          proxy.faults = [fault];
          await assert.rejects(
            clientOf(await serve(), via("me:secret")).text(),
            ({ message }: Error) =>
              /^the proxy at 127\.0\.0\.1:\d+ /.test(message) && !message.includes("secret"),
          );
          await until("the connection to close", () => proxy.open.size === 0);
          assert.equal(proxy.tunnels.length, 1);
        });
      }

      it("gives up a tunnel that is never answered, and opens another for the next request", async () => {
        proxy.faults = ["ignore"];
        const { text } = clientOf(await serve(["127.0.0.1"]), { ...via(), keepAlive: true });
        const first = new AbortController();
        const failing = assert.rejects(text(first.signal), { name: "AbortError" });
        await until("the request for a tunnel", () => proxy.tunnels.length === 1);
        first.abort();
        await failing;
        assert.equal(await text(), "hello");
        await until("the first connection to close", () => proxy.open.size === 1);
      });
    });
  }
});
