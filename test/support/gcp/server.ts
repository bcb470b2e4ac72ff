import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { compute_v1 as v1 } from "@googleapis/compute";
import { statusOf } from "../gke/errors";
import { gkeRoutes } from "../gke/routes";
import { FakeGke } from "../gke/service";
import { WITHOUT_CREDENTIALS } from "../no-credentials";
import { byProjectId } from "./catalog";
import { ApiError, check, FakeCompute, notFound, OperationError, urlOf } from "./compute";
import { ACCESS_TOKEN, forbidden, Iam, PREVIEW_TOKEN } from "./iam";
import { permissionsFor, routesOf, type Route } from "./routes";

export { ACCESS_TOKEN };

/**
 * `throttle` and `unavailable` refuse the call; `lose-answer` carries it out and hangs up;
 * `proxy-page` answers 404 in HTML; `forbid` denies its permission.
 */
export type Fault = "throttle" | "unavailable" | "lose-answer" | "proxy-page" | "forbid";

/**
 * The REST APIs that the driver and the provider call, on loopback. Any other call is refused and noted in
 * `misuse`, and so is one that the manual's role does not grant.
 */
export class FakeGcp {
  readonly compute = new FakeCompute();
  readonly gke = new FakeGke(this.compute);
  /** By route name. */
  readonly calls: string[] = [];
  readonly tokensSeen = new Set<string>();
  readonly misuse: string[] = [];
  readonly iam: Iam;
  pageSize = 2;
  tokenExpiresAt = Date.now() + 24 * 3600_000;
  /** Makes a client use this fake, and keeps it from looking for default credentials. */
  env!: Record<string, string>;
  faults: { fault: Fault; route?: string; left: number }[] = [];
  /** While set, reads of groups answer from here. */
  private snapshot?: FakeCompute;
  private readonly operations = new Map<string, v1.Schema$Operation>();
  private readonly byRequestId = new Map<string, v1.Schema$Operation>();
  private readonly server = createServer((request, response) => void this.serve(request, response));

  /** `roleFile` is the role that the callers hold. */
  constructor(roleFile?: string) {
    this.iam = new Iam(this.misuse, roleFile);
  }

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    const base = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    this.env = {
      GOOGLE_OAUTH_ACCESS_TOKEN: ACCESS_TOKEN,
      IN_PREVIEW_GOOGLE_OAUTH_ACCESS_TOKEN: PREVIEW_TOKEN,
      GOOGLE_COMPUTE_CUSTOM_ENDPOINT: `${base}/compute/v1/`,
      GOOGLE_CONTAINER_CUSTOM_ENDPOINT: `${base}/container/v1/`,
      GOOGLE_SECRET_MANAGER_CUSTOM_ENDPOINT: `${base}/secrets/v1/`,
      GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT: `${base}/iam/v1/`,
      ...WITHOUT_CREDENTIALS,
      NO_PROXY: "127.0.0.1",
    };
    return this;
  }

  stop() {
    this.compute.close();
    this.gke.operations.close();
    this.server.close().closeAllConnections();
  }

  inject(fault: Fault, { route, times = 1 }: { route?: string; times?: number } = {}) {
    this.faults.push({ fault, route, left: times });
  }

  /** Until `heal`, reads show the groups as they are now. */
  freezeReads() {
    this.snapshot = new FakeCompute();
    for (const [path, group] of this.compute.groups) this.snapshot.groups.set(path, structuredClone(group));
    this.snapshot.vms = structuredClone(this.compute.vms);
  }

  heal() {
    this.faults = [];
    this.snapshot = undefined;
  }

  private async serve(request: IncomingMessage, response: ServerResponse) {
    const body = await text(request).catch(() => "");
    try {
      const answer = this.answer(request, body, response);
      if (!response.writableEnded)
        response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
    } catch (thrown) {
      if (!(thrown instanceof ApiError)) this.misuse.push(`${request.method} ${request.url}: ${thrown}`);
      const { status = 400, reason = "badRequest", message } = thrown as ApiError;
      const error = request.url!.startsWith("/container/")
        ? statusOf(thrown as ApiError)
        : { code: status, message, errors: [{ reason, message }] };
      response.writeHead(error.code, { "content-type": "application/json" }).end(JSON.stringify({ error }));
    }
  }

  private answer(request: IncomingMessage, body: string, response: ServerResponse): unknown {
    const url = new URL(request.url!, "http://fake");
    if (url.pathname === "/tokeninfo") return { exp: String(Math.floor(this.tokenExpiresAt / 1000)) };
    const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
    this.tokensSeen.add(token);
    if (!token.startsWith(ACCESS_TOKEN)) throw new ApiError(401, "authError", "Invalid Credentials");
    const [, service, path = ""] = /^\/(\w+)\/v1\/(.*)/.exec(byProjectId(url.pathname)) ?? [];
    const route = this.routes(service, token).find(
      (it) => it.method === request.method && it.pattern.test(path),
    );
    if (!route) throw new Error("no such method");
    this.calls.push(route.name);
    const subject = route.pattern.exec(path)![1];
    const call = { path, subject, query: url.searchParams, body: JSON.parse(body || "{}") };
    this.iam.authorize(token, permissionsFor(route, call), path);

    const pending = this.faults.find(({ route: only, left, fault }) => {
      return left > 0 && (only ? only === route.name : fault !== "lose-answer" || route.writes);
    });
    if (pending) pending.left--;
    const fault = pending?.fault;
    if (fault === "throttle") throw new ApiError(403, "rateLimitExceeded", "Rate Limit Exceeded");
    if (fault === "unavailable")
      throw new ApiError(503, "backendError", "The service is currently unavailable.");
    if (fault === "forbid") throw forbidden(route.permission, path);
    if (fault === "proxy-page")
      return response.writeHead(404, { "content-type": "text/html" }).end("<h1>Not Found</h1>");
    if (fault === "lose-answer") request.socket.destroy();

    const handle = () => route.handle(call);
    // GKE has operations of its own, and no request ids.
    return route.writes && service !== "container"
      ? this.operate(path, url.searchParams.get("requestId"), handle)
      : handle();
  }

  /** The first answer is never DONE, and a repeated request id changes nothing. */
  private operate(path: string, requestId: string | null, change: () => unknown): v1.Schema$Operation {
    check(!requestId || /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(requestId), "requestId");
    const earlier = this.byRequestId.get(requestId ?? "");
    if (earlier) return earlier;
    const scope = path.split("/").slice(0, path.includes("/global/") ? 3 : 4);
    const operation: v1.Schema$Operation = {
      name: `operation-${this.operations.size}`,
      status: "DONE",
      ...(scope[2] !== "global" && { [scope[2] === "zones" ? "zone" : "region"]: urlOf(scope.join("/")) }),
    };
    try {
      const made = change();
      if (typeof made === "string") operation.targetId = made;
    } catch (error) {
      if (!(error instanceof OperationError)) throw error;
      operation.httpErrorStatusCode = error.status;
      operation.error = { errors: [{ code: error.reason, message: error.message }] };
    }
    this.operations.set(`${scope.join("/")}/operations/${operation.name}`, operation);
    if (requestId) this.byRequestId.set(requestId, operation);
    return { ...operation, status: "RUNNING", error: undefined, httpErrorStatusCode: undefined };
  }

  private routes(service: string, token: string): Route[] {
    const read = (
      name: string,
      method: string,
      pattern: RegExp,
      permission: string,
      handle: Route["handle"],
    ) => {
      return { name, method, pattern, permission, handle, writes: false };
    };
    if (service === "container") return gkeRoutes(this.gke, this.misuse);
    if (service === "secrets") {
      return [
        read(
          "accessSecret",
          "GET",
          /^(.*)\/versions\/latest:access$/,
          "secretmanager.versions.access",
          ({ subject }) => {
            const secret = this.compute.secrets.get(subject);
            if (secret === undefined) throw notFound(subject);
            return { payload: { data: Buffer.from(secret).toString("base64") } };
          },
        ),
      ];
    }
    if (service === "iam") {
      const pattern = /^projects\/-\/serviceAccounts\/(.*):generateAccessToken$/;
      return [
        read("impersonate", "POST", pattern, "iam.serviceAccounts.getAccessToken", ({ subject }) => {
          if (subject.startsWith("deleted@")) throw notFound(subject);
          return {
            accessToken: `${token}-of-${subject}`,
            expireTime: new Date(Date.now() + 3600_000).toISOString(),
          };
        }),
      ];
    }
    const operations = ["zone", "region", "global"].map((scope) =>
      read(
        "getOperation",
        "GET",
        new RegExp(`/${scope}(s/[^/]+)?/operations/`),
        `compute.${scope}Operations.get`,
        ({ path }) => {
          if (!this.operations.has(path)) throw notFound(path);
          return this.operations.get(path);
        },
      ),
    );
    const lagging = this.snapshot ? routesOf(this.snapshot, () => this.pageSize) : [];
    const stale = lagging.filter(({ name }) => name === "getGroup" || name === "listManagedInstances");
    return [...stale, ...routesOf(this.compute, () => this.pageSize), ...operations];
  }
}
