// What a Pulumi project's stack files say, without running Pulumi. A mistake in one is left for `pulumi preview`.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { clusterSchema, followedList } from "../../engine/config/cluster";
import { text, validKeys } from "../../engine/config/forms";
import type { ClusterRef, VersionTuple } from "../../engine/domain/spec";
import { keysIn } from "../settings";

const PREFIX = "noderoll:";
const EXTENSIONS = ["yaml", "yml"];

export interface StackFile {
  readonly project: string;
  readonly stack: string;
  readonly path: string;
  /** Why it cannot be read, with its path. It then seems to set nothing. */
  readonly error?: string;
  /** Our keys without their prefix, over the project's. Every scalar is text, and a secret is `{ secure }`. */
  readonly config: Readonly<Record<string, unknown>>;
  readonly cluster?: ClusterRef;
  /** The clusters that the stack, or any of its pools, follows. */
  readonly follows: readonly ClusterRef[];
  /** Each with the stack's version under its own, as typed. */
  readonly pools: readonly { readonly name: string; readonly version: Partial<VersionTuple> }[];
}

/** Every scalar stays text. */
export function parseTyped(yaml: string): { value?: unknown; error?: string } {
  const document = parseDocument(yaml, { schema: "failsafe", merge: true, logLevel: "silent" });
  try {
    const [error] = document.errors;
    return error ? { error: error.message.replace(/:?\n[^]*/, "") } : { value: document.toJS() };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

/** `pulumi config set` without `--path` stores a list or a mapping as JSON text. */
export function decoded(value: unknown): unknown {
  return typeof value === "string" && /^\s*[[{]/.test(value) ? parseTyped(value).value : value;
}

/** In a project called noderoll, the prefix may be left out. */
function ownKeys(config: unknown, project: unknown): Record<string, unknown> {
  const own = Object.entries(keysIn(config)).flatMap(([key, value]) => {
    const full = key.includes(":") ? key : `${project}:${key}`;
    return full.startsWith(PREFIX) ? [[full.slice(PREFIX.length), decoded(value)] as const] : [];
  });
  return Object.fromEntries(own);
}

function versionIn(version: unknown): Partial<VersionTuple> {
  return validKeys({ kubelet: text(), kubeProxy: text(), runtime: text(), image: text() }, version);
}

function outlineOf(config: StackFile["config"]): Pick<StackFile, "cluster" | "follows" | "pools"> {
  const pools = [config.pools ?? []].flat().map(keysIn);
  const lists = [config, ...[config, ...pools].map(({ rollout }) => keysIn(rollout))];
  return {
    cluster: clusterSchema.safeParse(config.cluster).data,
    // One entry at a time, so that a mistake in one does not hide the order that the others give.
    follows: lists
      .flatMap(({ follows }) => follows ?? [])
      .flatMap((entry) => followedList.safeParse({ cluster: keysIn(entry).cluster }).data ?? [])
      .map(({ cluster }) => cluster),
    pools: pools.flatMap(({ name, version }) =>
      typeof name === "string"
        ? { name: name.trim(), version: { ...versionIn(config.version), ...versionIn(version) } }
        : [],
    ),
  };
}

/** One stack's file must not stop the work on the others. */
function contentOf(path: string): { value?: unknown; error?: string } {
  try {
    const { value, error } = parseTyped(readFileSync(path, "utf8"));
    return { value, error: error && `${path} is not YAML: ${error}` };
  } catch (error) {
    return { error: `cannot read ${path}: ${(error as Error).message}` };
  }
}

export function projectFileIn(folder: string): string | undefined {
  return EXTENSIONS.map((it) => join(folder, `Pulumi.${it}`)).find(existsSync);
}

/** By name. None where the folder holds no project. */
export function readStackFiles(folder = "."): StackFile[] {
  const projectFile = projectFileIn(folder);
  if (!projectFile) return [];
  const project = keysIn(parseTyped(readFileSync(projectFile, "utf8")).value);
  const shared = Object.entries(ownKeys(project.config, project.name)).map(
    ([key, entry]) => [key, decoded(keysIn(entry).value ?? entry)] as const,
  );
  const dir = join(folder, typeof project.stackConfigDir === "string" ? project.stackConfigDir : ".");
  return (existsSync(dir) ? readdirSync(dir).sort() : []).flatMap((file) => {
    const [, stack] = /^Pulumi\.(.+)\.ya?ml$/.exec(file) ?? [];
    // Pulumi Deployments keeps its settings beside the stack's.
    if (stack === undefined || stack.endsWith(".deploy")) return [];
    const path = join(dir, file);
    const { value, error } = contentOf(path);
    const config = { ...Object.fromEntries(shared), ...ownKeys(keysIn(value).config, project.name) };
    return { project: String(project.name), stack, path, error, config, ...outlineOf(config) };
  });
}
