// A real Prometheus on loopback, which scrapes one target that the test writes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { despitePortRaces, freeUrl, listenOnLoopback, untilServing } from "../../sandbox/control-plane/ports";
import { until } from "../../sandbox/wait";
import { needProgram } from "./programs";

export interface Served {
  readonly url: string;
  close(): void;
}

export async function serve(listener: RequestListener): Promise<Served> {
  const server = createServer(listener);
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  return { url, close: () => server.close().closeAllConnections() };
}

/** Passes a request on, as a proxy does. */
export async function forward(to: string, request: IncomingMessage, body: string, response: ServerResponse) {
  const headers = { "content-type": request.headers["content-type"] ?? "text/plain" };
  const answer = await fetch(to, { method: request.method, headers, body: body || undefined });
  response.writeHead(answer.status).end(await answer.text());
}

export interface AlertRule {
  alert: string;
  expr: string;
  for?: string;
  labels?: Record<string, string>;
}

export interface Prometheus {
  readonly url: string;
  /** Waits until the query has a result. */
  untilData(query: string): Promise<unknown>;
  close(): Promise<void>;
}

/** Call it from `before`. Without the program the suite is skipped, except in CI. */
export async function startPrometheus(
  context: { skip(): never },
  metrics: () => string[] | Promise<string[]>,
  rules: AlertRule[] = [],
): Promise<Prometheus> {
  const program = needProgram(context, "prometheus");
  const dir = mkdtempSync(join(tmpdir(), "noderoll-prometheus-"));
  const target = await serve((_, response) => {
    Promise.resolve(metrics()).then(
      (lines) =>
        response.writeHead(200, { "content-type": "text/plain; version=0.0.4" }).end(`${lines.join("\n")}\n`),
      () => response.writeHead(500).end(),
    );
  });
  const config = {
    global: { scrape_interval: "500ms", evaluation_interval: "500ms" },
    rule_files: ["rules.yaml"],
    scrape_configs: [
      { job_name: "test", honor_labels: true, static_configs: [{ targets: [new URL(target.url).host] }] },
    ],
  };
  writeFileSync(join(dir, "prometheus.yml"), JSON.stringify(config));
  writeFileSync(join(dir, "rules.yaml"), JSON.stringify({ groups: [{ name: "test", rules }] }));

  return despitePortRaces(async () => {
    const { host } = await freeUrl();
    const url = `http://${host}`;
    const child = spawn(program, [`--web.listen-address=${host}`], {
      cwd: dir,
      env: {},
      stdio: ["ignore", "ignore", "pipe"],
    });
    let log = "";
    child.stderr.on("data", (text) => (log = (log + text).slice(-2000)));
    const exited = once(child, "close").then(() => {});
    const stop = () => (child.kill("SIGKILL"), exited);
    const running = () => child.exitCode === null;
    await untilServing("prometheus", { pid: child.pid!, exited, running, lastWords: () => log, stop }, () =>
      fetch(`${url}/-/ready`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    return {
      url,
      untilData: (query) =>
        until(`data for ${query}`, async () => {
          const answer = await fetch(`${url}/api/v1/query?${new URLSearchParams({ query })}`);
          return ((await answer.json()) as { data: { result: unknown[] } }).data.result.length > 0;
        }),
      async close() {
        await stop();
        target.close();
        rmSync(dir, { recursive: true, force: true });
      },
    };
  });
}
