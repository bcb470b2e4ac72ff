// Prometheus's HTTP API, at a URL or through the API server, for the sources that read it.
import { z } from "zod";
import { url, variable } from "../../engine/config/calls";
import { form, isMapping, Refusal, section, withRules } from "../../engine/config/forms";
import type { Problem } from "../../engine/config/problems";
import { UserError } from "../../engine/domain/errors";
import { firstFew } from "../../engine/domain/words";
import type { Permission } from "../../engine/ports/cluster";
import { tokenProblem } from "../host/checks";
import { networkProblem } from "../http/errors";
import { proxyUrlFor } from "../http/proxy";
import { AnswerTooLarge, requestText, type TextAnswer } from "../http/text";
import { type CheckSource, type ReadContext, Rejection } from "./source";

/** Balancers refuse URLs of 8 kB or so. Below that it is a GET, which a role that only reads may send. */
const LONGEST_QUERY_STRING = 6000;

const SERVICE =
  /^(?<scheme>https?:\/\/)?(?<namespace>[a-z0-9-]{1,63})\/(?<name>[a-z0-9-]{1,63}):(?<port>[a-z0-9-]{1,63})(?<prefix>(?:\/[\w-][\w.-]*)*)$/;

/** People paste the address of the API as often as the server's. */
const withoutApiPath = (address: string): string =>
  address.replace(/\/+$/, "").replace(/\/api\/v1(\/query|\/alerts)?$/, "");

// Neither quotes what was typed, which may hold a credential.
const serverUrl = url
  .refine(
    (address) => !/[?#]/.test(address),
    "must end before any ? or #; a token goes into an environment variable that tokenEnv names",
  )
  .transform(withoutApiPath);

const service = form<string, string>({ form: "namespace/name:port", type: "string" }, (value) => {
  const address = typeof value === "string" ? withoutApiPath(value) : "";
  return SERVICE.test(address)
    ? address
    : new Refusal(
        "must be namespace/name:port, such as monitoring/prometheus:9090; https:// may come before it, and a path after it",
      );
});

const serverKeys = {
  url: serverUrl.optional().describe("The server, with any path that comes before `/api/v1`."),
  service: service
    .optional()
    .describe(
      "In place of `url`: a Service, reached through the API server. `https://` and a path may be added.",
    ),
  tokenEnv: variable.optional().describe("Holds a bearer token for `url`."),
};

export type Server = z.output<z.ZodObject<typeof serverKeys>>;

function serverProblems(written: unknown): Problem[] {
  if (!isMapping(written)) return [];
  const { url, service, tokenEnv } = written;
  if ((url === undefined) === (service === undefined))
    return [{ path: [], message: "needs either a url or a service" }];
  const message =
    "does not go with service, since the API server passes no Authorization header on; use url, or a port that needs no token";
  return service === undefined || tokenEnv === undefined ? [] : [{ path: ["tokenEnv"], message }];
}

/** A source's own keys, beside those that name the server. */
export function serverSection<Shape extends z.ZodRawShape>(
  shape: Shape,
): ReturnType<typeof section<typeof serverKeys & Shape>> {
  return withRules(section({ ...serverKeys, ...shape }), serverProblems);
}

function partsOf(address: string): { namespace: string; service: string; prefix: string } {
  const { scheme, namespace = "", name, port, prefix = "" } = SERVICE.exec(address)?.groups ?? {};
  return { namespace, service: `${scheme === "https://" ? "https:" : ""}${name}:${port}`, prefix };
}

/** What every source that has a `Server` answers alike. */
export const onServer: Required<Pick<CheckSource<Server>, "trustNeeded" | "problem" | "permissions">> = {
  trustNeeded: ({ url, tokenEnv }) => tokenEnv && `calls ${url} with your $${tokenEnv}`,
  problem: ({ tokenEnv }) => tokenEnv && tokenProblem(tokenEnv),
  permissions(server): Permission[] {
    if (!server.service) return [];
    const { namespace, service: name } = partsOf(server.service);
    return ["get", "create"].map((verb) => ({
      verb,
      group: "",
      resource: "services/proxy",
      namespace,
      name,
    }));
  },
};

function tokenOf({ tokenEnv }: Server): string | undefined {
  return tokenEnv && process.env[tokenEnv]?.trim();
}

function nameOf({ url = "", service }: Server): string {
  return service ? `Service ${service}` : new URL(url).host;
}

/** For any text that comes from the server: error pages like to quote the request. */
export function withoutToken(server: Server, text: string): string {
  const token = tokenOf(server);
  return token ? text.replaceAll(token, "***").replaceAll(encodeURIComponent(token), "***") : text;
}

/** `{a="1", b="2"}`, in an order that does not depend on the server. */
export function labelsText(labels: Readonly<Record<string, string>>): string {
  const pairs = Object.keys(labels)
    .sort()
    .map((name) => `${name}=${JSON.stringify(labels[name])}`);
  return pairs.length > 0 ? `{${pairs.join(", ")}}` : "";
}

function send(server: Server, endpoint: string, params: string, context: ReadContext): Promise<TextAnswer> {
  const { access, signal } = context;
  const form = params.length > LONGEST_QUERY_STRING ? params : undefined;
  const path = `/api/v1/${endpoint}${params && !form ? `?${params}` : ""}`;
  if (server.service) {
    const { prefix, ...target } = partsOf(server.service);
    if (!access.cluster.callService) throw new Error("this cluster has no API server");
    return access.cluster.callService({ ...target, path: prefix + path, form }, signal);
  }
  const address = new URL(server.url + path);
  const token = tokenOf(server);
  const headers = {
    "user-agent": "noderoll",
    ...(form && { "content-type": "application/x-www-form-urlencoded" }),
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const method = form ? "POST" : "GET";
  return requestText(address, { proxy: proxyUrlFor(address) }, { method, headers, body: form, signal });
}

function objectIn(text: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(text);
    return isMapping(value) ? value : {};
  } catch {
    return {};
  }
}

/** What is not from Prometheus or the API server is never quoted, since a stored check may name any address. */
function failureOf(
  server: Server,
  { status, location }: TextAnswer,
  body: Record<string, unknown>,
): UserError {
  const name = nameOf(server);
  if (body.status === "error") {
    const words = withoutToken(server, String(body.error));
    return body.errorType === "bad_data"
      ? new Rejection(`${name} rejects the query: ${words}`)
      : new UserError(`${name} answered ${status}: ${words}`);
  }
  if (server.service && body.kind === "Status") {
    const isMissing = status === 404 && isMapping(body.details) && body.details.kind === "services";
    if (isMissing) return new Rejection(`${name} does not exist`);
    return new UserError(`the API server did not reach ${name}: ${String(body.message)} (${status})`);
  }
  if (status >= 300 && status < 400) {
    const target = withoutToken(
      server,
      location?.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//") ?? "nowhere",
    );
    return new UserError(
      `${name} redirects to ${target}, and no redirect is followed; name the final address`,
    );
  }
  const hint = server.service
    ? "the API server passes no token on"
    : server.tokenEnv
      ? `check the token in ${server.tokenEnv}`
      : "name a token in tokenEnv";
  if (status === 401 || status === 403) return new UserError(`${name} answered ${status}; ${hint}`);
  if (status >= 500 || status === 429) return new UserError(`${name} answered ${status}`);
  return new UserError(`${name} answered ${status}, and not as Prometheus does; check its port and path`);
}

/** Thanos and VictoriaMetrics answer with what they have when a store is down. Such values prove nothing. */
function gapsIn({ warnings, isPartial }: Record<string, unknown>): string[] {
  // Prometheus 2 has its hints, such as that a metric may be no counter, among its warnings.
  const told = (Array.isArray(warnings) ? warnings : [])
    .map(String)
    .filter((it) => !it.startsWith("PromQL info"));
  return isPartial === true ? [...told, "partial response"] : told;
}

/** The `data` of a whole and successful answer. All else is thrown. */
export async function ask<Data>(
  server: Server,
  endpoint: "query" | "alerts",
  params: Record<string, string>,
  schema: z.ZodType<Data>,
  context: ReadContext,
): Promise<Data> {
  const name = nameOf(server);
  let answer: TextAnswer;
  try {
    answer = await send(server, endpoint, String(new URLSearchParams(params)), context);
  } catch (error) {
    if (error instanceof AnswerTooLarge)
      throw new UserError(`${name} answered with ${error.message}; ask for less`);
    throw new UserError(`${name} could not be reached: ${withoutToken(server, networkProblem(error))}`);
  }
  const body = objectIn(answer.text);
  const data = answer.status === 200 && body.status === "success" ? schema.safeParse(body.data) : undefined;
  if (!data?.success) throw failureOf(server, answer, body);
  const gaps = gapsIn(body);
  if (gaps.length > 0) throw new UserError(`${name} warns: ${withoutToken(server, firstFew(gaps))}`);
  return data.data;
}

export const labelSet = z.record(z.string(), z.string());
