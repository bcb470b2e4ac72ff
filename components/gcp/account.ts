import type { Provider } from "@pulumi/gcp/provider";
import * as pulumi from "@pulumi/pulumi";
import { PROJECT_VARIABLES } from "../../drivers/gcp/names";
import { UserError } from "../../engine/domain/errors";
import { refuse } from "../../engine/config/problems";
import { secretProblem } from "../config/secrets";
import { isPlain } from "../inputs";
import { currentProgram } from "../program";
import { isSecret, providerConfig } from "../secrets";

export const TEMPLATE_TYPE = "gcp:compute/instanceTemplate:InstanceTemplate";

const KEYS = ["project", "credentials", "accessToken", "impersonateServiceAccount"] as const;
const KEY_VARIABLES = ["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"];

type ProviderSettings = Partial<Record<(typeof KEYS)[number], string>> & { readonly delegates?: unknown };

/** Who the driver acts as. It names where credentials are, and holds none. */
export interface Account {
  readonly project: string;
  readonly keyFile?: string;
  readonly impersonate?: string;
  readonly delegates?: readonly string[];
}

const warned = new WeakSet<object>();

function variables(names: readonly string[]): string[] {
  return names.flatMap((name) => process.env[name]?.trim() || []);
}

/** Their identity token could reach a rollout only through the state. Default credentials may serve it all the same. */
function warnOfExternalCredentials(provider: Provider | undefined): void {
  const scope = provider ?? currentProgram();
  const hasOwn = variables([...KEY_VARIABLES, "GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS"]);
  if (hasOwn.length > 0 || warned.has(scope)) return;
  warned.add(scope);
  const external = provider
    ? (Reflect.get(provider, "externalCredentials") as pulumi.Input<string> | undefined)
    : providerConfig("gcp:externalCredentials");
  pulumi.output(external).apply(async (given) => {
    if (!given) return;
    await pulumi.log.warn(
      "the GCP provider's externalCredentials cannot be shared with a rollout, which acts as the application " +
        "default credentials instead: name a credential configuration file in GOOGLE_APPLICATION_CREDENTIALS",
    );
  });
}

/** The account of this provider, or of the stack's default one. `project` overrides the provider's own. */
export function accountOf(provider?: Provider, project?: pulumi.Input<string>): pulumi.Output<Account> {
  warnOfExternalCredentials(provider);
  const settings = {
    ...Object.fromEntries(KEYS.map((key) => [key, provider ? provider[key] : providerConfig(`gcp:${key}`)])),
    ...(project ? { project } : {}),
    // A provider has this output too, though its type does not declare it.
    delegates: provider
      ? (Reflect.get(provider, "impersonateServiceAccountDelegates") as unknown)
      : providerConfig("gcp:impersonateServiceAccountDelegates"),
  };
  // Where the settings are plain, a mistake in them stops the program before it registers anything.
  if (isPlain(settings))
    return pulumi.output(toAccount(settings as ProviderSettings)) as pulumi.Output<Account>;
  const secrets = Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, isSecret(value)]));
  return pulumi.unsecret(
    pulumi
      .all([settings, secrets])
      .apply(([resolved, secret]) => withoutSecrets(toAccount(resolved as ProviderSettings), secret)),
  );
}

/** A token or a key may be a secret, since the account holds neither. */
function withoutSecrets(account: Account, secret: Readonly<Record<string, boolean>>): Account {
  const { project, keyFile, impersonate, delegates } = account;
  const stored = { project, credentials: keyFile, impersonateServiceAccount: impersonate, delegates };
  const problems = Object.entries(stored)
    .filter(([key, value]) => value && secret[key])
    .map(([key]) =>
      secretProblem(
        [key],
        key === "credentials" ? "put it in GOOGLE_CREDENTIALS instead" : "give it as plain text",
      ),
    );
  if (problems.length > 0) throw refuse("the GCP provider", problems);
  return account;
}

function toAccount(settings: ProviderSettings): Account {
  const project = settings.project || variables(PROJECT_VARIABLES)[0];
  if (!project)
    throw new UserError("the GCP project is not set: run `pulumi config set gcp:project PROJECT`");
  const [token, credentials] = [settings.accessToken?.trim(), settings.credentials?.trim()];
  const isPath = credentials !== undefined && !/[{\n]/.test(credentials);
  // A rollout runs in a process of its own, and could get these only through the state.
  const unshared = (setting: string, variable: string): UserError =>
    new UserError(
      `the GCP provider's ${setting} cannot be shared with a rollout: put it in ${variable} instead`,
    );
  if (token && !variables(["GOOGLE_OAUTH_ACCESS_TOKEN"]).includes(token)) {
    throw unshared("accessToken", "GOOGLE_OAUTH_ACCESS_TOKEN");
  }
  if (credentials && !isPath && !variables(KEY_VARIABLES).includes(credentials)) {
    throw unshared("credentials", "GOOGLE_CREDENTIALS");
  }
  const { delegates } = settings;
  return {
    project,
    keyFile: isPath && !token ? credentials || undefined : undefined,
    impersonate: settings.impersonateServiceAccount || undefined,
    delegates:
      ((typeof delegates === "string" ? JSON.parse(delegates) : delegates) as string[] | null) ?? undefined,
  };
}

/** As a `CloudInput` takes it. */
export function cloudOf(account: pulumi.Output<Account>): { kind: "gcp" } & Record<keyof Account, unknown> {
  const { project, keyFile, impersonate, delegates } = account;
  return { kind: "gcp", project, keyFile, impersonate, delegates };
}
