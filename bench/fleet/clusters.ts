// API servers that answer with what one real one said.
import { once } from "node:events";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { issue, newAuthority } from "../../sandbox/control-plane/certificates";
import type { KubeApi } from "../../sandbox/kube/api";

export const LATENCY_MS = 50;

export class CopiedClusters {
  /** These take requests, and answer none. */
  readonly hanging = new Set<string>();
  private readonly authority = newAuthority("bench-authority");
  private readonly keys = issue(this.authority, "bench", ["127.0.0.1"]);
  private readonly servers = new Map<string, Server>();
  private readonly answers = new Map<string, Promise<string>>();

  constructor(private readonly original: KubeApi) {}

  async add(name: string): Promise<void> {
    const server = createServer(this.keys, ({ url = "" }, response) => {
      if (this.hanging.has(name)) return;
      Promise.all([this.answerTo(url), delay(LATENCY_MS)]).then(
        ([answer]) => response.end(answer),
        () => response.writeHead(404).end("{}"),
      );
    });
    this.servers.set(name, server);
    await once(server.listen(0, "127.0.0.1"), "listening");
  }

  /** With a context for each. */
  kubeconfig(): object {
    const authority = Buffer.from(this.authority.cert).toString("base64");
    return {
      users: [{ name: "bench", user: { token: "bench" } }],
      contexts: [...this.servers.keys()].map((name) => ({ name, context: { cluster: name, user: "bench" } })),
      clusters: [...this.servers].map(([name, server]) => ({
        name,
        cluster: {
          server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
          "certificate-authority-data": authority,
        },
      })),
    };
  }

  close(): void {
    for (const server of this.servers.values()) server.close().closeAllConnections();
  }

  private answerTo(url: string): Promise<string> {
    const answer = this.answers.get(url) ?? this.original.get(url).then((it) => JSON.stringify(it));
    this.answers.set(url, answer);
    return answer;
  }
}
