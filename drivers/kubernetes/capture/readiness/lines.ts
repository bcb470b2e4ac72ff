// Plain text from the API server, or through it. The transport's own calls would take that for a balancer's answer.
import { createInterface } from "node:readline";
import { HttpClient } from "../../../http/client";
import { proxyUrlFor } from "../../../http/proxy";
import type { Transport } from "../../connection/transport";

/** Far more than the metrics of the largest API server. */
const MOST_BYTES = 256 * 2 ** 20;

export interface Lines {
  /** 0: no whole answer came in time. */
  readonly status: number;
  /** Of a failure, all of them. */
  readonly lines: readonly string[];
}

/** On a connection of its own, which a balancer may hand to another API server. Only matching lines are kept. */
export async function readLines(
  transport: Transport,
  path: string,
  wanted: RegExp,
  signal: AbortSignal,
): Promise<Lines> {
  const url = transport.urlOf({ path });
  const { headers, cert, key } = await transport.credential();
  const { proxy, tls } = transport.directRoute;
  const client = new HttpClient(url, {
    proxy: proxyUrlFor(url, proxy),
    tls: { ...tls, cert, key, servername: transport.tlsServerName },
  });
  try {
    const { statusCode: status, body } = await client.request(url, {
      method: "GET",
      headers: { accept: "*/*", "accept-encoding": "gzip", "user-agent": "noderoll", ...headers },
      signal,
    });
    let bytes = 0;
    body.on("data", (chunk: Buffer) => (bytes += chunk.length) > MOST_BYTES && client.destroy());
    const lines: string[] = [];
    for await (const line of createInterface({ input: body, crlfDelay: Infinity }))
      if (status !== 200 || wanted.test(line)) lines.push(line);
    return { status, lines };
  } catch {
    return { status: 0, lines: [] };
  } finally {
    client.destroy();
  }
}

/** The value of a metric that has no labels. */
export function gaugeIn({ lines }: Lines, name: string): number | undefined {
  const value = Number(lines.find((line) => line.startsWith(`${name} `))?.split(" ")[1]);
  return Number.isFinite(value) ? value : undefined;
}
