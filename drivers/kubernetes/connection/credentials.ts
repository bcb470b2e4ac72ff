import { X509Certificate } from "node:crypto";
import type { KubeConfig } from "@kubernetes/client-node";
import { messageOf, TransientError, UserError } from "../../../engine/domain/errors";
import { MINUTE, SECOND } from "../../../engine/domain/settings";
import type { HttpHeaders } from "../../http/client";
import { runExecPlugin } from "./exec-plugin";
import { readNamedFile, readPem } from "./kubeconfig";
import type { Access, UserEntry } from "./kubeconfig";

export interface Credential {
  readonly headers: HttpHeaders;
  readonly cert?: string;
  readonly key?: string;
  /** When to ask for it again. */
  readonly renewAt: number;
  /** When it runs out, if asking again would not help. */
  readonly finalExpiry?: number;
}

const LONGEST_RENEWAL_MARGIN_MS = MINUTE;

function tokenExpiry(token: string | undefined): number | undefined {
  try {
    const { exp } = JSON.parse(Buffer.from(token?.split(".")[1] ?? "", "base64url").toString());
    return typeof exp === "number" ? exp * SECOND : undefined;
  } catch {
    return undefined;
  }
}

function certificateExpiry(pem: string, { origin }: Access): number {
  try {
    return Date.parse(new X509Certificate(pem).validTo);
  } catch {
    throw new UserError(`the client certificate of ${origin} is not a PEM certificate`);
  }
}

function renewalTime(expiresAt: number): number {
  if (Number.isNaN(expiresAt)) return Infinity;
  return expiresAt - Math.min(LONGEST_RENEWAL_MARGIN_MS, (expiresAt - Date.now()) / 5);
}

function headersOf(user: UserEntry, token: string | null | undefined): HttpHeaders {
  const basic =
    user.username && `Basic ${Buffer.from(`${user.username}:${user.password ?? ""}`).toString("base64")}`;
  const extras = Object.entries(user["as-user-extra"] ?? {});
  const headers = {
    authorization: token ? `Bearer ${token.trim()}` : basic,
    "impersonate-user": user.as,
    "impersonate-uid": user["as-uid"],
    "impersonate-group": user["as-groups"] ?? undefined,
    ...Object.fromEntries(
      extras.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values]),
    ),
  };
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => value?.length));
}

/** Hands out the current credential of one kubeconfig user. Callers that need a new one share one refresh. */
export class Credentials {
  private current?: Credential;
  private refreshing?: Promise<Credential>;
  private hasWorked = false;
  private providerConfig?: KubeConfig;

  constructor(
    private access: Access,
    private readonly reload: () => Access,
    private readonly pluginTimeoutMs: number,
  ) {}

  async get(): Promise<Credential> {
    if (this.current && Date.now() < this.current.renewAt) return this.current;
    return (this.refreshing ??= this.refresh().finally(() => (this.refreshing = undefined)));
  }

  /** The server turned this one down. */
  reject(credential: Credential): void {
    if (this.current !== credential) return;
    this.current = undefined;
    try {
      // A login tool may have written a new token. One for another cluster must never be sent to this one.
      const access = this.reload();
      if (access.server.href === this.access.server.href) this.access = access;
    } catch {
      // The kubeconfig is gone or half written: what was read from it before still stands.
    }
  }

  private async refresh(): Promise<Credential> {
    try {
      this.current = await this.obtain();
      this.hasWorked = true;
      return this.current;
    } catch (error) {
      throw this.hasWorked ? new TransientError(messageOf(error)) : error;
    }
  }

  private async obtain(): Promise<Credential> {
    const { user } = this.access;
    const cert = readPem(user["client-certificate-data"], user["client-certificate"]);
    const key = readPem(user["client-key-data"], user["client-key"]);

    if (user.exec && !user.token && !user.tokenFile && !cert) {
      const answer = await runExecPlugin(user.exec, this.access, this.pluginTimeoutMs);
      return {
        headers: headersOf(user, answer.token),
        cert: answer.clientCertificateData ?? undefined,
        key: answer.clientKeyData ?? undefined,
        renewAt: renewalTime(Date.parse(answer.expirationTimestamp ?? "")),
      };
    }

    const renewable = user.tokenFile ? readNamedFile(user.tokenFile) : await this.providerToken();
    const fixedTokenExpiry = renewable ? undefined : tokenExpiry(user.token);
    const finalExpiry =
      fixedTokenExpiry ?? (cert && !renewable ? certificateExpiry(cert, this.access) : undefined);
    return {
      headers: headersOf(user, renewable ?? user.token),
      cert,
      key,
      renewAt: Date.now() + MINUTE,
      finalExpiry,
    };
  }

  /**
   * The `auth-provider` kind of user, such as OIDC. Only these pay the second that the client takes to load.
   * A renewed token is not written back to the kubeconfig.
   */
  private async providerToken(): Promise<string | undefined> {
    const authProvider = this.access.user["auth-provider"];
    if (!authProvider) return undefined;
    if (!this.providerConfig) {
      this.providerConfig = new (await import("@kubernetes/client-node")).KubeConfig();
      this.providerConfig.loadFromClusterAndUser(
        { name: "cluster", server: this.access.server.href, skipTLSVerify: true },
        { name: "user", authProvider },
      );
    }
    const request = { headers: {} as Record<string, string> };
    const provider = `the auth-provider ${authProvider.name} of ${this.access.origin}`;
    await this.providerConfig.applyToHTTPSOptions(request).catch((error: unknown) => {
      throw new UserError(`${provider} failed: ${messageOf(error)}`);
    });
    const token = request.headers.Authorization?.replace(/^Bearer /, "");
    if (!token) throw new UserError(`${provider} gave no token; log in again`);
    return token;
  }
}
