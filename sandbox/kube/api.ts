import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { parse } from "yaml";

export interface Connection {
  readonly server: string;
  /** PEM, like `cert` and `key`. */
  readonly ca: string;
  readonly token?: string;
  readonly cert?: string;
  readonly key?: string;
}

export class ApiError extends Error {
  constructor(
    readonly code: number,
    call: string,
    /** The body of the response. */
    readonly answer: string,
  ) {
    super(`${call} answered ${code}: ${answer}`);
  }
}

function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
};
const CALL_TIMEOUT_MS = 60_000;
const RETRY_MS = 250;

/** A plain JSON client. It shares nothing with the Kubernetes driver, whose work the sandbox has to judge. */
export class KubeApi {
  private readonly calls: Agent;
  private readonly streams: Agent;
  private closed = false;

  constructor(readonly connection: Connection) {
    const { ca, cert, key } = connection;
    this.calls = new Agent({ ca, cert, key, keepAlive: true, maxSockets: 32 });
    this.streams = new Agent({ ca, cert, key });
  }

  /** Reads a kubeconfig that a sandbox wrote. */
  static fromKubeconfig(file: string): KubeApi {
    const { clusters, users } = parse(readFileSync(file, "utf8")) as {
      clusters: [{ cluster: { server: string; "certificate-authority-data": string } }];
      users: [{ user: { token: string } }];
    };
    const { server, "certificate-authority-data": ca } = clusters[0].cluster;
    return new KubeApi({ server, ca: Buffer.from(ca, "base64").toString(), token: users[0].user.token });
  }

  get<T>(path: string): Promise<T> {
    return this.call("GET", path);
  }

  async list<T>(path: string): Promise<T[]> {
    return (await this.get<{ items: T[] }>(path)).items;
  }

  post<T>(path: string, body: object): Promise<T> {
    return this.call("POST", path, body);
  }

  patch<T>(path: string, body: object, type: keyof typeof PATCH_TYPES = "merge"): Promise<T> {
    return this.call("PATCH", path, body, PATCH_TYPES[type]);
  }

  /** One that is already gone is fine. */
  async delete(path: string, options: object = {}): Promise<void> {
    await this.call("DELETE", path, options).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw error;
    });
  }

  /** The resourceVersion of the cluster's latest write. */
  async currentVersion(): Promise<string> {
    const list = await this.get<{ metadata: { resourceVersion: string } }>("/api/v1/namespaces?limit=1");
    return list.metadata.resourceVersion;
  }

  /** Repeats a call through outages while it is wanted. Gives nothing if the server refuses it. Never throws. */
  async insist<T>(attempt: () => Promise<T>, wanted: () => boolean = () => true): Promise<T | undefined> {
    while (!this.closed && wanted()) {
      try {
        return await attempt();
      } catch (error) {
        // The object is gone, already there, or replaced by another of its name.
        if (hasCode(error, 404, 409) || (hasCode(error, 422) && String(error).includes("uid"))) break;
        if (hasCode(error, 400, 403, 422)) {
          console.error(String(error));
          break;
        }
        await delay(RETRY_MS);
      }
    }
    return undefined;
  }

  /** A response that stays open, such as a watch. */
  stream(path: string, signal: AbortSignal): Promise<IncomingMessage> {
    return this.send({ method: "GET", path, agent: this.streams, signal });
  }

  close(): void {
    this.closed = true;
    this.calls.destroy();
    this.streams.destroy();
  }

  private async call<T>(method: string, path: string, body?: object, type = "application/json"): Promise<T> {
    const response = await this.send({
      method,
      path,
      agent: this.calls,
      body,
      type,
      timeout: CALL_TIMEOUT_MS,
    });
    const answer = await text(response);
    return (response.headers["content-type"]?.includes("json") ? JSON.parse(answer) : answer) as T;
  }

  private async send(call: {
    method: string;
    path: string;
    agent: Agent;
    body?: object;
    type?: string;
    signal?: AbortSignal;
    timeout?: number;
  }): Promise<IncomingMessage> {
    const { body, type, path, ...options } = call;
    const { server, token } = this.connection;
    const payload = body && JSON.stringify(body);
    const headers = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(payload && { "content-type": type, "content-length": Buffer.byteLength(payload) }),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(server + path, { ...options, headers }, resolve);
      sent.on("error", reject);
      sent.on("timeout", () => sent.destroy(new Error(`${call.method} ${path} timed out`)));
      sent.end(payload);
    });
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    throw new ApiError(code, `${call.method} ${path}`, await text(response));
  }
}
