import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { parse, YAMLParseError } from "yaml";
import { z } from "zod";
import { messageOf, UserError } from "../../../engine/domain/errors";
import type { ClusterRef } from "../../../engine/domain/spec";
import { firstFew } from "../../../engine/domain/words";

const SERVICE_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const text = scalar
  .nullish()
  .transform((value) => value || undefined)
  .optional();
const flag = z.boolean().nullish();

const clusterSchema = z.object({
  server: text,
  "certificate-authority": text,
  "certificate-authority-data": text,
  "insecure-skip-tls-verify": flag,
  "tls-server-name": text,
  "proxy-url": text,
  "disable-compression": flag,
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).nullish(),
});

const execSchema = z.object({
  apiVersion: text,
  command: scalar,
  args: z.array(scalar).nullish(),
  env: z.array(z.object({ name: scalar, value: text })).nullish(),
  installHint: text,
  provideClusterInfo: flag,
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  "client-certificate": text,
  "client-certificate-data": text,
  "client-key": text,
  "client-key-data": text,
  username: text,
  password: text,
  as: text,
  "as-uid": text,
  "as-groups": z.array(scalar).nullish(),
  "as-user-extra": z.record(z.string(), z.array(scalar)).nullish(),
  exec: execSchema.nullish(),
  "auth-provider": z.object({ name: scalar, config: z.record(z.string(), text).nullish() }).nullish(),
});

const contextSchema = z.object({ cluster: text, user: text });

// Entries are checked only once chosen, so that a broken one for another cluster does no harm.
const entries = z.array(z.looseObject({ name: text })).nullish();
const fileSchema = z.object({
  "current-context": text,
  clusters: entries,
  users: entries,
  contexts: entries,
});

export type ClusterEntry = z.output<typeof clusterSchema>;
export type UserEntry = z.output<typeof userSchema>;
export type ExecEntry = z.output<typeof execSchema>;
type ConfigFile = z.output<typeof fileSchema> & { readonly path: string };

/** One context of a kubeconfig. Every path in it is absolute. */
export interface Access {
  /** For messages: `context prod`. */
  readonly origin: string;
  readonly context?: string;
  readonly server: URL;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
}

/** For messages: where the user says which cluster is meant. */
export interface SettingNames {
  readonly kubeconfig: string;
  readonly context: string;
}

const KEYS_OR_FLAGS: SettingNames = {
  kubeconfig: "cluster.kubeconfig or --kubeconfig",
  context: "cluster.context or --context",
};

function check<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value ?? {});
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue) =>
    [issue.path.join("."), issue.message].filter(Boolean).join(": "),
  );
  throw new UserError(`${where} is malformed: ${problems.join("; ")}`);
}

export function expandHome(file: string): string {
  return path.resolve(file.replace(/^~(?=$|[\\/])/, homedir));
}

let lastParsed: { text: string; content: unknown } | undefined;

/** A fleet's clusters are often in one large file, which is read several times for each. */
function parsed(text: string): unknown {
  if (lastParsed?.text !== text)
    lastParsed = { text, content: parse(text, { merge: true, uniqueKeys: false, logLevel: "error" }) };
  return lastParsed.content;
}

function readConfigFile(file: string): ConfigFile {
  let content: unknown;
  try {
    content = parsed(readFileSync(file, "utf8"));
  } catch (error) {
    // The parser's message quotes the line, which may hold a credential.
    const cause =
      error instanceof YAMLParseError ? `invalid YAML at line ${error.linePos?.[0].line}` : messageOf(error);
    throw new UserError(`kubeconfig ${file} cannot be read: ${cause}`);
  }
  return { ...check(fileSchema, content, `kubeconfig ${file}`), path: file };
}

function readConfigFiles(ref: ClusterRef, env: NodeJS.ProcessEnv, names: SettingNames): ConfigFile[] {
  const list = ref.kubeconfig?.trim() || env.KUBECONFIG?.trim() || "~/.kube/config";
  if (/\n|^\{/.test(list)) {
    throw new UserError(
      `${names.kubeconfig} holds a kubeconfig's content; write that to a file and give its path`,
    );
  }
  const paths = list.split(path.delimiter).filter(Boolean).map(expandHome);
  const present = paths.filter((file) => existsSync(file));
  if (present.length === 0) {
    const missing = `there is no kubeconfig at ${paths.join(" or ")}`;
    throw new UserError(
      ref.kubeconfig?.trim()
        ? `${missing}; correct ${names.kubeconfig}`
        : `no cluster is named: ${missing}; set ${names.kubeconfig}, or KUBECONFIG`,
    );
  }
  const files = present.map(readConfigFile);
  if (files.some(({ contexts }) => contexts?.length)) return files;
  throw new UserError(
    `kubeconfig ${present.join(", ")} has no contexts; name another with ${names.kubeconfig}`,
  );
}

/** As in kubectl, the first file to define a name wins. */
function findEntry<T>(
  files: readonly ConfigFile[],
  kind: "cluster" | "user" | "context",
  name: string,
  schema: z.ZodType<T>,
  fix = "correct the kubeconfig",
): { entry: T; resolve(file: string | undefined): string | undefined } {
  for (const file of files) {
    const found = file[`${kind}s`]?.find((entry) => entry.name === name);
    if (!found) continue;
    return {
      entry: check(schema, found[kind], `${kind} ${name} in ${file.path}`),
      resolve: (relative) => relative && path.resolve(path.dirname(file.path), relative),
    };
  }
  throw new UserError(`there is no ${kind} "${name}" in ${describeChoices(files, kind)}; ${fix}`);
}

function describeChoices(files: readonly ConfigFile[], kind: "cluster" | "user" | "context"): string {
  const names = new Set(files.flatMap((file) => file[`${kind}s`] ?? []).flatMap(({ name }) => name ?? []));
  const choices = names.size > 0 ? `${kind}s: ${firstFew([...names], 10)}` : `no ${kind}s`;
  return `kubeconfig ${files.map((file) => file.path).join(", ")} (${choices})`;
}

function userNamed(files: readonly ConfigFile[], name: string): UserEntry {
  const { entry, resolve } = findEntry(files, "user", name, userSchema);
  const { exec } = entry;
  return {
    ...entry,
    tokenFile: resolve(entry.tokenFile),
    "client-certificate": resolve(entry["client-certificate"]),
    "client-key": resolve(entry["client-key"]),
    // A bare command is looked up on PATH; one with a folder is relative to its kubeconfig.
    exec:
      exec && /[\\/]/.test(exec.command) ? { ...exec, command: resolve(exec.command) ?? exec.command } : exec,
  };
}

function inClusterAccess({
  KUBERNETES_SERVICE_HOST: host,
  KUBERNETES_SERVICE_PORT: port,
}: NodeJS.ProcessEnv): Access {
  if (!host)
    throw new UserError(
      "this process is not in a pod: KUBERNETES_SERVICE_HOST is not set; name a kubeconfig",
    );
  return {
    origin: "this pod's service account",
    server: new URL(`https://${host.includes(":") ? `[${host}]` : host}:${port ?? 443}`),
    cluster: { "certificate-authority": `${SERVICE_ACCOUNT_FOLDER}/ca.crt` },
    user: { tokenFile: `${SERVICE_ACCOUNT_FOLDER}/token` },
  };
}

/** Never guesses: with no kubeconfig or no context it fails, where other clients try localhost or the pod's own. */
export function loadAccess(
  ref: ClusterRef,
  env: NodeJS.ProcessEnv = process.env,
  names = KEYS_OR_FLAGS,
): Access {
  if (ref.inCluster) return inClusterAccess(env);
  const files = readConfigFiles(ref, env, names);
  const name = ref.context?.trim() || files.find((file) => file["current-context"])?.["current-context"];
  if (!name) {
    throw new UserError(
      `no context is named, and none is current in ${describeChoices(files, "context")}; set ${names.context}`,
    );
  }
  const context = findEntry(files, "context", name, contextSchema, `choose one with ${names.context}`).entry;
  if (!context.cluster) throw new UserError(`context ${name} of the kubeconfig names no cluster`);

  const { entry, resolve } = findEntry(files, "cluster", context.cluster, clusterSchema);
  const address = entry.server ?? "";
  const server = URL.parse(address.includes("://") ? address : `https://${address}`);
  if (server?.protocol !== "https:" && server?.protocol !== "http:") {
    throw new UserError(
      `cluster ${context.cluster} of the kubeconfig has no http or https URL as its server`,
    );
  }
  return {
    origin: `context ${name}`,
    context: name,
    server,
    cluster: { ...entry, "certificate-authority": resolve(entry["certificate-authority"]) },
    user: context.user ? userNamed(files, context.user) : {},
  };
}

export function readNamedFile(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new UserError(`a file that the cluster's credentials need cannot be read: ${messageOf(error)}`);
  }
}

/** A kubeconfig gives each certificate or key either inline, in base64, or as a file. */
export function readPem(data: string | undefined, file: string | undefined): string | undefined {
  return data ? Buffer.from(data, "base64").toString() : file && readNamedFile(file);
}

export function authorityOf({ cluster }: Access): string | undefined {
  return readPem(cluster["certificate-authority-data"], cluster["certificate-authority"]);
}
