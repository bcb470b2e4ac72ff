import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { json } from "node:stream/consumers";
import { createHost } from "../../drivers/host";
import { until } from "../../sandbox/wait";

const call = {
  hook: "beforeDrain",
  pool: "workers",
  node: "n1; rm -rf $HOME",
  instance: "i-1",
  revision: "r2",
} as const;
const notice = {
  event: "failure",
  pool: "workers",
  revision: "r2",
  message: "<!channel> & <https://a.test|b>",
} as const;
const timeoutMs = 50_000;

describe("the host", () => {
  let received: { request: IncomingMessage; body: unknown }[];
  let respond: (response: ServerResponse, request: IncomingMessage) => void;
  let url: string;
  let log: string[];
  const server = createServer(async (request, response) => {
    received.push({ request, body: await json(request).catch(() => undefined) });
    respond(response, request);
  });
  const host = (format: "slack" | "json" = "json") =>
    createHost({ urlEnv: "TEST_WEBHOOK", format }, { log: (line) => log.push(line) });

  before(() => once(server.listen(0, "127.0.0.1"), "listening"));
  after(() => server.close().closeAllConnections());
  beforeEach(() => {
    [received, log, respond] = [[], [], (response) => response.end()];
    url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/services/secret-path`;
    Object.assign(process.env, { TEST_WEBHOOK: url, TEST_TOKEN: "secret-token\n" });
  });
  afterEach(() => {
    delete process.env.TEST_WEBHOOK;
    delete process.env.TEST_TOKEN;
  });

  describe("running a hook", () => {
    const shell = (script: string) =>
      host().runHook({ command: ["sh", "-c", script], timeoutMs }, call, timeoutMs);

    it("tells a command of the node through variables, and fails with its output", async () => {
      await shell("true");
      await assert.rejects(
        shell(
          'echo "$NODEROLL_HOOK $NODEROLL_POOL $NODEROLL_NODE"; echo $NODEROLL_INSTANCE $NODEROLL_REVISION >&2; exit 4',
        ),
        {
          message: "sh exited with 4: beforeDrain workers n1; rm -rf $HOME i-1 r2",
        },
      );
    });

    it("names a command that does not exist", async () => {
      await assert.rejects(
        host().runHook({ command: ["./missing-hook"], timeoutMs }, call, timeoutMs),
        /missing-hook could not be started/,
      );
    });

    it("does not wait for what a command leaves in the background", async () => {
      const { message } = await shell("sleep 300 & echo $!; exit 1").then(
        () => assert.fail(),
        (error: Error) => error,
      );
      process.kill(Number(/exited with 1: (\d+)$/.exec(message)![1]));
    });

    it("ends a command and its children at the deadline", async () => {
      respond = () => {};
      const child = `fetch(process.env.TEST_WEBHOOK, { method: "POST", body: "{}" })`;
      const command = ["sh", "-c", `"$0" -e '${child}' & wait`, process.execPath];
      // On a busy machine the child may not be up in time, and then there is nothing to see.
      for (let ms = 500; received.length === 0; ms *= 2) {
        await assert.rejects(host().runHook({ command, timeoutMs }, call, ms), /did not finish within/);
      }
      await until("the child to end", () => (received[0]!.request.socket as Socket).destroyed, 30_000);
    });

    /** A child that holds a request open for as long as it lives. */
    const holder = (setup = "") =>
      `"${process.execPath}" -e '${setup}; fetch(process.env.TEST_WEBHOOK, { method: "POST", body: "{}" })'`;
    const DEAF = `process.on("SIGTERM", () => {})`;
    const allEnded = () =>
      until("the requests to end", () => received.every(({ request }) => request.socket.destroyed), 20_000);

    /** Aborts once so many requests are in, and gives the message that the hook fails with. */
    async function aborted(hook: object, requests = 1) {
      const controller = new AbortController();
      const ended = host()
        .runHook({ ...hook, timeoutMs }, call, timeoutMs, controller.signal)
        .then(
          () => "it passed",
          (error: Error) => error.message,
        );
      await until("the requests", () => received.length === requests, 20_000);
      controller.abort();
      const message = await ended;
      await allEnded();
      return message;
    }

    it("lets a cancelled command clean up, shows its last words, and fails even if it exits with 0", async () => {
      respond = () => {};
      const script = `trap 'echo cleaned up >&2; exit 0' TERM; echo started; ${holder()} & wait`;
      assert.equal(await aborted({ command: ["sh", "-c", script] }), "sh was cancelled: started cleaned up");
    });

    it("kills a command that ignores SIGTERM, and its children", async () => {
      respond = () => {};
      const script = `trap '' TERM; echo waiting; ${holder(DEAF)} & wait`;
      assert.equal(await aborted({ command: ["sh", "-c", script] }), "sh was cancelled: waiting");
    });

    it("kills children that outlast the command, in another process group too", async function () {
      if (process.platform !== "linux") this.skip();
      respond = () => {};
      const script = `${holder(DEAF)} >/dev/null 2>&1 & timeout 60 ${holder(DEAF)} & wait`;
      assert.match(await aborted({ command: ["sh", "-c", script] }, 2), /^sh was cancelled/);
    });

    it("starts nothing once it is cancelled", async () => {
      for (const hook of [{ command: ["sh", "-c", holder()] }, { url }]) {
        await assert.rejects(
          host().runHook({ ...hook, timeoutMs }, call, timeoutMs, AbortSignal.abort()),
          /was cancelled$/,
        );
      }
      assert.equal(received.length, 0);
    });

    it("keeps the end of both streams, within a bound in bytes", async () => {
      const flood = (last: string) => `yes €€€€ | head -n 50000; echo ${last}`;
      const { message } = await shell(`${flood("out")}; (${flood("err!")}) >&2; exit 1`).then(
        () => assert.fail(),
        (error: Error) => error,
      );
      assert.match(message, /^sh exited with 1: \.\.\.[€ ]+out \.\.\.[€ ]+err!$/);
      assert.ok(Buffer.byteLength(message) < 850, message);
    });

    for (const ending of ["exit", "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"] as const) {
      it(`ends a command and its children when its own process ends by ${ending}`, async () => {
        respond = () => {};
        const hook = { command: ["sh", "-c", `${holder(DEAF)} & wait`] };
        const script = `process.stdin.on("data", () => process.exit());
          require("./drivers/host").createHost().runHook(${JSON.stringify(hook)}, {}, ${timeoutMs});`;
        const parent = spawn(process.execPath, ["-r", "tsx/cjs", "-e", script]);
        const exited = once(parent, "exit");
        await until("the hook's child", () => received.length === 1, 20_000);
        if (ending === "exit") parent.stdin.write("\n");
        else parent.kill(ending);
        assert.deepEqual(await exited, ending === "exit" ? [0, null] : [null, ending]);
        await allEnded();
      });
    }

    it("cancels a call", async () => {
      respond = () => {};
      assert.equal(await aborted({ url }), `${new URL(url).host} was cancelled`);
    });

    it("shows as much of an answer as came, and no part of a secret", async () => {
      respond = (response) =>
        response.writeHead(503).write("no route to /services/secret", () => response.destroy());
      await assert.rejects(host().runHook({ url, timeoutMs }, call, timeoutMs), /answered 503 no route to$/);
    });

    it("posts the call with the token that a variable holds", async () => {
      await host().runHook({ url, tokenEnv: "TEST_TOKEN", timeoutMs }, call, timeoutMs);
      assert.deepEqual(
        [received[0]!.body, received[0]!.request.headers.authorization],
        [call, "Bearer secret-token"],
      );
      await assert.rejects(
        host().runHook({ url, tokenEnv: "TEST_UNSET", timeoutMs }, call, timeoutMs),
        /TEST_UNSET is not set/,
      );
    });

    it("fails with the answer, and follows no redirect", async () => {
      respond = (response) => response.writeHead(307, { location: url }).end("not yet");
      await assert.rejects(host().runHook({ url, timeoutMs }, call, timeoutMs), /answered 307 not yet/);
      assert.equal(received.length, 1);
    });

    it("ends a call at the deadline", async () => {
      respond = () => {};
      await assert.rejects(host().runHook({ url, timeoutMs }, call, 100), /did not answer within/);
    });
  });

  describe("notifying", () => {
    it("posts the notice as JSON", async () => {
      await host().notify(notice);
      await until("the notice", () =>
        received.some(({ body }) => (body as typeof notice)?.message === notice.message),
      );
    });

    it("keeps Slack from reading the text as mentions or links", async () => {
      await host("slack").notify(notice);
      const text =
        "noderoll: the rollout of pool workers failed\n&lt;!channel&gt; &amp; &lt;https://a.test|b&gt;";
      assert.deepEqual(received.at(-1)!.body, { text, mrkdwn: false });
    });

    it("names the cluster and the stack in both forms", async () => {
      for (const format of ["json", "slack"] as const)
        await createHost({ urlEnv: "TEST_WEBHOOK", format }, { cluster: "<eu>", stack: "prod" }).notify(
          notice,
        );
      assert.deepEqual(received.at(-2)!.body, { ...notice, cluster: "<eu>", stack: "prod" });
      assert.match(
        JSON.stringify(received.at(-1)!.body),
        /pool workers \(cluster &lt;eu&gt;, stack prod\) failed/,
      );
    });

    it("logs a failure without the address, and goes on", async () => {
      respond = (response, request) => response.writeHead(404).end(`Cannot POST ${request.url}`);
      await host().notify(notice);
      process.env.TEST_WEBHOOK = "secret-path";
      await host().notify(notice);
      delete process.env.TEST_WEBHOOK;
      await host().notify(notice);
      assert.match(log.join("\n"), /answered 404.*\n.*not an http or https URL\n.*TEST_WEBHOOK is not set/);
      assert.doesNotMatch(log.join(), /secret-path/);
    });
  });
});
