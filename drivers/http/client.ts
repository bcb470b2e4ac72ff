import { setImmediate as nextTurn } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { SECOND } from "../../engine/domain/settings";
import { connectorFor } from "./connector";
import type { TlsOptions } from "./connector";
import { loadUndici } from "./undici";
import { basicAuthorization } from "./urls";

export type HttpHeaders = Readonly<Record<string, string | string[] | undefined>>;
export type HttpResponse = Dispatcher.ResponseData;
export type ResponseBody = HttpResponse["body"];

export interface ClientOptions {
  readonly proxy?: URL;
  readonly tls?: TlsOptions;
  /** Otherwise each request has a new connection. */
  readonly keepAlive?: boolean;
}

export interface HttpRequest {
  readonly method: "GET" | "POST" | "PATCH" | "DELETE";
  readonly headers?: HttpHeaders;
  readonly body?: string;
  /** The only deadline. It ends the exchange at any stage, the body included. */
  readonly signal: AbortSignal;
}

/** Idle connections are dropped before the balancers of the large clouds drop them without a word. */
const IDLE_MS = 30 * SECOND;

/** Sends requests to one origin. It repeats none and follows no redirect. */
export class HttpClient {
  private readonly pool: Dispatcher;

  constructor(target: URL, { proxy, tls = {}, keepAlive = false }: ClientOptions) {
    const { Pool, decompress } = loadUndici();
    this.pool = new Pool(target.origin, {
      connect: connectorFor(target, proxy, tls),
      // With HTTP/2, one dead connection would silence every watch and the Lease together.
      allowH2: false,
      pipelining: keepAlive ? 1 : 0,
      keepAliveTimeout: IDLE_MS,
      keepAliveMaxTimeout: IDLE_MS,
      // A watch may stay quiet, and a hook may think, for longer than undici's five minutes.
      headersTimeout: 0,
      bodyTimeout: 0,
    }).compose(decompress({ skipErrorResponses: false }));
  }

  /** Resolves once the headers are in. */
  async request(url: URL, { headers, ...request }: HttpRequest): Promise<HttpResponse> {
    // undici frees a connection one turn after its answer. Until then it would open another.
    await nextTurn();
    const response = await loadUndici().request.call(this.pool, {
      ...request,
      path: url.pathname + url.search,
      headers: { authorization: basicAuthorization(url), ...headers },
    });
    // Whoever reads the body meets its error. One that nobody reads must not end the process.
    response.body.on("error", () => {});
    return response;
  }

  /** Ends every request that is still running. */
  destroy(): void {
    this.pool.destroy().catch(() => {});
  }
}
