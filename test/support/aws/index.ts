import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Eks } from "../eks";
import { PUBLIC_PARAMETERS } from "../eks/parameters";
import { EKS_POLICY, eksRowsFor } from "../eks/policy";
import { WITHOUT_CREDENTIALS } from "../no-credentials";
import { describeGroups } from "./autoscaling";
import { ACCOUNT, ADMINISTRATOR, IMAGES, OTHER_ACCOUNT, REGION, SECRET_KEY } from "./catalog";
import { accessDenied, AWS_POLICY, Role } from "./policy";
import { rowsFor } from "./policy-rows";
import { Region } from "./region";
import { servicesOf } from "./services";
import { answerBody, AwsError, errorBody, parseCall, type Params } from "./wire";

export * from "./catalog";

/** Points every AWS client at a loopback server, with made-up keys and no other source of credentials. */
export function awsVariables(endpoint: string): Record<string, string | undefined> {
  return {
    ...Object.fromEntries(
      Object.keys(process.env).flatMap((name) => (name.startsWith("AWS_") ? [[name, undefined]] : [])),
    ),
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: "fake-key",
    AWS_SECRET_ACCESS_KEY: SECRET_KEY,
    ...WITHOUT_CREDENTIALS,
  };
}

export function setVariables(variables: Record<string, string | undefined>) {
  for (const [name, value] of Object.entries(variables)) {
    if (value === undefined) Reflect.deleteProperty(process.env, name);
    else process.env[name] = value;
  }
}

/** As `AWS_SDK_UA_APP_ID`, it marks the calls of a preview. Unlike a key, it outlasts assuming a role. */
export const PREVIEW_APP = "preview";

type Fault = "throttle" | "outage" | "lose-answer" | "deny";

/** One region of AWS on loopback, for the real SDK. */
export class FakeAws {
  readonly region = new Region();
  readonly eks = new Eks(this.region);
  /** What every caller may do. */
  readonly role: Role;
  readonly calls: { action: string; params: Params; key: string; preview: boolean }[] = [];
  /** By access key. */
  readonly accounts = new Map([
    ["fake-key", ACCOUNT],
    [ADMINISTRATOR.accessKeyId, ACCOUNT],
    ["other-key", OTHER_ACCOUNT],
  ]);
  readonly images = new Map(Object.entries(IMAGES));
  readonly publicParameters = new Map(PUBLIC_PARAMETERS);
  readonly parameters = new Map<string, string>();
  readonly reservations = new Map<string, object>();
  /** By instance: what its target groups report in place of `healthy`. */
  readonly targetHealth = new Map<string, object>();
  /** AWS may give fewer items than were asked for. */
  pageSize = Infinity;
  staleGroups?: ReturnType<typeof describeGroups>;
  private readonly faults: { kind: Fault; action?: string; times: number }[] = [];
  readonly services = servicesOf(this);
  private readonly server = createServer((request, response) => void this.serve(request, response));
  private readonly clock = setInterval(() => this.advance(), 25).unref();

  private constructor(private readonly cloud: "aws" | "eks") {
    this.role = new Role(cloud === "eks" ? EKS_POLICY : AWS_POLICY);
  }

  /** Callers have the permissions that the docs give for this value of `noderoll:cloud`. */
  static async start(cloud: "aws" | "eks" = "aws") {
    const aws = new FakeAws(cloud);
    await once(aws.server.listen(0, "127.0.0.1"), "listening");
    return aws;
  }

  get env() {
    return {
      ...awsVariables(`http://127.0.0.1:${(this.server.address() as AddressInfo).port}`),
      IN_PREVIEW_AWS_SDK_UA_APP_ID: PREVIEW_APP,
    };
  }

  /** For the next calls of this action, or of any. */
  inject(kind: Fault, action?: string, times = 1) {
    this.faults.push({ kind, action, times });
  }

  clearFaults() {
    this.faults.length = 0;
  }

  /** Groups read as they are now, until the returned function is called. */
  freezeReads() {
    this.staleGroups = describeGroups(this);
    return () => void (this.staleGroups = undefined);
  }

  callsOf(action: string) {
    return this.calls.filter((call) => call.action === action);
  }

  /** Fails if a call was made that the docs do not grant. */
  close() {
    clearInterval(this.clock);
    this.server.close();
    this.server.closeAllConnections();
    this.role.assertDocumented();
  }

  private advance() {
    this.eks.advance();
    this.region.advance();
  }

  private async serve(request: IncomingMessage, response: ServerResponse) {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const call = parseCall(request, body);
    const { service, region, key, action, params } = call;
    const preview = request.headers["user-agent"]?.includes(`app/${PREVIEW_APP}`) ?? false;
    this.calls.push({ action, params, key, preview });
    const fault = this.faults.find((it) => it.times > 0 && (it.action ?? action) === action);
    if (fault) fault.times--;
    try {
      if (!this.accounts.has(key))
        throw new AwsError(
          "InvalidClientTokenId",
          "The security token included in the request is invalid.",
          403,
        );
      if (region !== (service === "iam" ? "us-east-1" : REGION))
        throw new AwsError("SignatureDoesNotMatch", "Credential should be scoped to a valid region.", 403);
      const rows = this.cloud === "eks" ? eksRowsFor(this) : rowsFor(this.region, call);
      if (key !== ADMINISTRATOR.accessKeyId) this.role.authorize(call, rows, preview);
      if (fault && fault.kind !== "lose-answer") throw errorFor(fault.kind, service, action);
      const handler = this.services[service]?.[action];
      if (!handler) throw new AwsError("InvalidAction", `The fake has no ${service}:${action}`);
      this.advance();
      const answer = answerBody(service, action, handler(params, key));
      if (fault) response.destroy();
      else response.end(answer);
    } catch (error) {
      const refusal =
        error instanceof AwsError ? error : new AwsError("FakeBroke", String((error as Error).stack));
      response.writeHead(refusal.status).end(errorBody(service, refusal));
    }
  }
}

function errorFor(fault: Fault, service: string, action: string) {
  const ec2 = service === "ec2";
  if (service === "eks" && fault === "outage")
    return new AwsError("ServiceUnavailableException", "Service is unavailable.", 503);
  if (service === "eks" && fault === "throttle")
    return new AwsError("TooManyRequestsException", "Too Many Requests", 429);
  if (fault === "outage") return new AwsError("ServiceUnavailable", "Service is unavailable.", 503);
  if (fault === "throttle") {
    return ec2
      ? new AwsError("RequestLimitExceeded", "Request limit exceeded.", 503)
      : new AwsError("Throttling", "Rate exceeded");
  }
  return accessDenied(service, `${service}:${action}`);
}
