import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { GoogleAuth, JWT, OAuth2Client, type AuthClient, type JWTInput } from "google-auth-library";
import { UserError } from "../../engine/domain/errors";
import type { GcpRef } from "./ref";

const SCOPES = ["https://www.googleapis.com/auth/cloud-platform"];

/** In the order of Pulumi's provider: a key file in its config, a token, a key, then the default credentials. */
export function fixedToken(ref: GcpRef, env: NodeJS.ProcessEnv): string | undefined {
  return ref.keyFile ? undefined : env.GOOGLE_OAUTH_ACCESS_TOKEN?.trim() || undefined;
}

/** Acts as whoever Pulumi's provider acts as. Nothing is read until this is called. */
export async function signIn(ref: GcpRef, env: NodeJS.ProcessEnv): Promise<AuthClient> {
  const own = await ownClient(ref, env);
  const account = ref.impersonate ?? env.GOOGLE_IMPERSONATE_SERVICE_ACCOUNT;
  if (!account) return own;
  const base = env.GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT || "https://iamcredentials.googleapis.com/v1";
  const pathOf = (name: string): string => (name.includes("/") ? name : `projects/-/serviceAccounts/${name}`);
  // The library's own class for this prints a warning into Pulumi's output each time that it is made.
  const client = new OAuth2Client();
  client.refreshHandler = async () => {
    const { data } = await own.request<{ accessToken: string; expireTime: string }>({
      method: "POST",
      url: `${base.replace(/\/$/, "")}/${pathOf(account)}:generateAccessToken`,
      data: { scope: SCOPES, delegates: ref.delegates?.map(pathOf) },
      timeout: 30_000,
    });
    return { access_token: data.accessToken, expiry_date: Date.parse(data.expireTime) };
  };
  return client;
}

async function ownClient(ref: GcpRef, env: NodeJS.ProcessEnv): Promise<AuthClient> {
  const token = fixedToken(ref, env);
  if (token) return new OAuth2Client({ credentials: { access_token: token } });
  const key =
    ref.keyFile || env.GOOGLE_CREDENTIALS || env.GOOGLE_CLOUD_KEYFILE_JSON || env.GCLOUD_KEYFILE_JSON;
  try {
    return await (key
      ? clientOf(key.trim())
      : new GoogleAuth({ scopes: SCOPES, projectId: ref.project }).getClient());
  } catch {
    // The cause is left out: a parser's message may quote the key.
    throw new UserError(
      key
        ? `the Google credentials in ${ref.keyFile ?? "GOOGLE_CREDENTIALS"} are neither a JSON key nor the path of one`
        : "there are no Google credentials: run `gcloud auth application-default login`, or set GOOGLE_CREDENTIALS",
    );
  }
}

async function clientOf(key: string): Promise<AuthClient> {
  const text = key.startsWith("{") ? key : await readFile(key.replace(/^~(?=\/)/, homedir()), "utf8");
  const json = JSON.parse(text) as JWTInput;
  if (json.type !== "service_account") return new GoogleAuth({ scopes: SCOPES }).fromJSON(json);
  const client = new JWT({ scopes: SCOPES });
  client.fromJSON(json);
  return client;
}
