import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf, TransientError, UserError } from "../../../engine/domain/errors";
import { SECOND } from "../../../engine/domain/settings";
import type { ClusterRef } from "../../../engine/domain/spec";
import { excerpt } from "../../excerpt";
import type { HttpResponse, ResponseBody } from "../../http/client";
import { networkProblem } from "../../http/errors";
import { proxyUrlFor } from "../../http/proxy";
import { failureOf, mayPass, statusOf, succeeded } from "./answers";
import type { Answer } from "./answers";
import { Clients } from "./clients";
import { Credentials } from "./credentials";
import type { Credential } from "./credentials";
import { authorityOf, loadAccess } from "./kubeconfig";
import type { Access, SettingNames } from "./kubeconfig";
import { backoffMs } from "./timing";
import type { Timing } from "./timing";

export interface Call {
  readonly method?: "POST" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  /** For PATCH, an array is a JSON patch and an object a merge patch. */
  readonly body?: object;
  /** Another form of the answer, such as its metadata alone. */
  readonly accept?: string;
  readonly timeoutMs?: number;
  /** On a new connection, which a balancer may hand to another API server. */
  readonly freshConnection?: boolean;
  /** Is given the first bytes of each answer, while the rest is on its way. */
  onStart?(text: string): void;
}

const TLS_FAILURE = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|^ERR_(TLS|SSL|OSSL)|^EPROTO$/;
const REFUSED_RETRIES_AT_FIRST_CONTACT = 4;

// One `pulumi up` opens the same cluster many times. What was learnt the first time holds for the rest.
const serversThatAnswered = new Set<string>();
const credentialsByAccess = new Map<string, Credentials>();

function contentType({ method, body }: Call): string {
  if (method !== "PATCH") return "application/json";
  return Array.isArray(body) ? "application/json-patch+json" : "application/merge-patch+json";
}

async function textOf(body: ResponseBody, onStart: Call["onStart"]): Promise<string> {
  if (!onStart) return body.text();
  const chunks: Buffer[] = [];
  for await (const chunk of body as AsyncIterable<Buffer>)
    if (chunks.push(chunk) === 1) onStart(chunk.toString());
  return Buffer.concat(chunks).toString();
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Raw JSON to and from one API server, over one pool of connections. */
export class Transport {
  private readonly closing = new AbortController();
  private readonly closed = this.closing.signal;
  private readonly authority?: string;
  private readonly clients: Clients;
  private lastOutageAt = -Infinity;

  private constructor(
    private readonly access: Access,
    private readonly credentials: Credentials,
    readonly timing: Timing,
  ) {
    this.authority = authorityOf(access);
    const { server, cluster } = access;
    const tls = { ...this.directRoute.tls, servername: this.tlsServerName };
    this.clients = new Clients(server, proxyUrlFor(server, cluster["proxy-url"]), tls);
    setMaxListeners(0, this.closed);
  }

  static async open(ref: ClusterRef, timing: Timing, names?: SettingNames): Promise<Transport> {
    const access = loadAccess(ref, process.env, names);
    const key = JSON.stringify(access);
    const credentials =
      credentialsByAccess.get(key) ?? new Credentials(access, () => loadAccess(ref), timing.pluginMs);
    credentialsByAccess.set(key, credentials);
    return new Transport(access, credentials, timing);
  }

  close(): void {
    this.closing.abort();
    this.clients.destroy();
  }

  /** How to reach one of the API servers at its own address. */
  get directRoute(): { proxy?: string; tls: { ca?: string; rejectUnauthorized: boolean } } {
    const { cluster } = this.access;
    return {
      proxy: cluster["proxy-url"],
      tls: { ca: this.authority, rejectUnauthorized: !cluster["insecure-skip-tls-verify"] },
    };
  }

  /** Absent for a pod's service account. */
  get context(): string | undefined {
    return this.access.context;
  }

  /** The same for all of this process's connections to one server as one user. */
  get caller(): object {
    return this.credentials;
  }

  /** The name that the server's certificate must have, where that is not its host's. */
  get tlsServerName(): string | undefined {
    return this.access.cluster["tls-server-name"];
  }

  credential(): Promise<Credential> {
    return this.credentials.get();
  }

  async credentialExpiry(): Promise<number | undefined> {
    return (await this.credentials.get()).finalExpiry;
  }

  /** One attempt. Any answer of the API server's own is returned; all else is thrown. */
  attempt(call: Call): Promise<Answer> {
    return this.authenticated(call, async (response) => this.answerOf(response, call.onStart));
  }

  /** For calls that change nothing: repeated through an outage. */
  async read(call: Call): Promise<Answer> {
    const startedAt = Date.now();
    for (let failures = 0; ; failures++) {
      const result = await this.attempt(call).catch((error: unknown) => {
        if (error instanceof TransientError) return error;
        throw error;
      });
      const answer = result instanceof Error ? undefined : result;
      if (answer && !mayPass(answer)) return answer;

      const wait = answer?.retryAfterMs ?? backoffMs(failures, this.timing);
      const elapsed = Date.now() - startedAt + wait;
      const hopeless = this.hasAnswered
        ? elapsed > this.timing.outageMs
        : elapsed > this.timing.firstContactMs || failures >= REFUSED_RETRIES_AT_FIRST_CONTACT;
      if (hopeless || this.closed.aborted) {
        if (answer) return answer;
        throw result;
      }
      await this.pause(wait);
    }
  }

  /** Resolves once the watch is open. It has no deadline from then on: the signal ends it. */
  async watch(call: Call, signal: AbortSignal): Promise<ResponseBody> {
    const result = await this.authenticated(
      call,
      async (response) =>
        response.statusCode === 200 ? { status: 200, body: response.body } : this.answerOf(response),
      signal,
    );
    if (succeeded(result)) return result.body as ResponseBody;
    throw failureOf(result, `watch ${call.path}`);
  }

  /** Ends early when the transport closes. */
  async pause(ms: number): Promise<void> {
    await delay(ms, undefined, { signal: this.closed }).catch(() => {});
  }

  private get hasAnswered(): boolean {
    return serversThatAnswered.has(this.access.server.href);
  }

  private get serverName(): string {
    return `the API server at ${this.access.server.origin} (${this.access.origin})`;
  }

  private async authenticated(
    call: Call,
    receive: (response: HttpResponse) => Promise<Answer>,
    watchSignal?: AbortSignal,
  ): Promise<Answer> {
    for (let attempts = 1; ; attempts++) {
      const credential = await this.credentials.get();
      const answer = await this.exchange(call, credential, receive, watchSignal);
      if (answer.status === 401 && attempts === 1) {
        this.credentials.reject(credential);
        continue;
      }
      const warmingUp = Date.now() - this.lastOutageAt < this.timing.warmUpMs;
      if (answer.status === 401) {
        const message = `${this.serverName} does not accept the credentials (401); log in again or renew them`;
        throw warmingUp ? new TransientError(message) : new UserError(message);
      }
      if (answer.status === 403 && warmingUp && !statusOf(answer).details?.causes) {
        throw new TransientError(`${statusOf(answer).message} (403)`);
      }
      return answer;
    }
  }

  private async exchange(
    call: Call,
    credential: Credential,
    receive: (response: HttpResponse) => Promise<Answer>,
    watchSignal?: AbortSignal,
  ): Promise<Answer> {
    const { cluster } = this.access;
    const timeoutMs = call.timeoutMs ?? this.timing.requestMs;
    const deadline = new AbortController();
    const expireIn = (ms: number): NodeJS.Timeout =>
      setTimeout(() => deadline.abort(new Error(`no answer within ${ms / SECOND}s`)), ms);
    const timer = expireIn(timeoutMs);
    const contactTimer = this.hasAnswered ? undefined : expireIn(this.timing.firstContactMs);
    const compress = !watchSignal && !cluster["disable-compression"];
    try {
      const client = this.clients.for(credential, !call.freshConnection);
      const response = await client.request(this.urlOf(call), {
        method: call.method ?? "GET",
        headers: {
          accept: call.accept ?? "application/json",
          "user-agent": "noderoll",
          ...(compress && { "accept-encoding": "gzip" }),
          ...(call.body && { "content-type": contentType(call) }),
          ...credential.headers,
        },
        body: call.body && JSON.stringify(call.body),
        signal: AbortSignal.any([deadline.signal, watchSignal ?? this.closed]),
      });
      clearTimeout(contactTimer);
      return await receive(response);
    } catch (error) {
      throw this.unreachable(deadline.signal.aborted ? deadline.signal.reason : error);
    } finally {
      clearTimeout(timer);
      clearTimeout(contactTimer);
    }
  }

  urlOf({ path, query = {} }: Call): URL {
    const url = new URL(this.access.server);
    // Rancher and other front ends serve a cluster under a path of its own.
    url.pathname = url.pathname.replace(/\/+$/, "") + path;
    for (const [key, value] of Object.entries(query)) if (value) url.searchParams.set(key, value);
    return url;
  }

  private async answerOf(response: HttpResponse, onStart?: Call["onStart"]): Promise<Answer> {
    const text = await textOf(response.body, onStart);
    const retryAfterMs = Number(response.headers["retry-after"]) * SECOND || undefined;
    const answer = { status: response.statusCode, body: parseJson(text), retryAfterMs };
    const isOwn = succeeded(answer) ? answer.body instanceof Object : statusOf(answer).kind === "Status";
    if (isOwn) serversThatAnswered.add(this.access.server.href);
    if (isOwn || answer.status === 401) return answer;
    // The server throttles in plain text.
    if (answer.status === 429) return { ...answer, body: { message: excerpt(text) } };
    throw new Error(
      `something else answered in its place: ${answer.status} ${excerpt(text.slice(0, 200))}`.trim(),
    );
  }

  private unreachable(error: unknown): UserError {
    if (this.closed.aborted)
      return new TransientError(`the connection to ${this.serverName} has been closed`);
    if (!this.hasAnswered && TLS_FAILURE.test((error as NodeJS.ErrnoException).code ?? "")) {
      return new UserError(
        `cannot set up TLS with ${this.serverName}: ${excerpt(messageOf(error))}; check the kubeconfig's certificates`,
      );
    }
    if ((error as Error).name !== "AbortError") this.lastOutageAt = Date.now();
    const advice = this.hasAnswered ? "" : "; check that it is running and that this is the cluster you mean";
    return new TransientError(`cannot reach ${this.serverName}: ${networkProblem(error)}${advice}`);
  }
}
