import { existsSync, realpathSync } from "node:fs";
import path from "node:path";
import satisfies from "semver/functions/satisfies";
import { UserError } from "../../engine/domain/errors";
import { describeTool, OFFICIAL_SITES, type Platform, type Sites, type Tool, type ToolName } from "./catalog";
import { condaFolderName, findConda, installFromConda } from "./conda";
import { findIn, findOnPath, searchPath, toolsFolder } from "./locations";
import { askVersion, versionOf } from "./probe";
import { installReleases } from "./releases";
import { installOnce } from "./store";

export interface Tools {
  /** To be put at the front of PATH, in this order. */
  binDirs: string[];
  /** The full path of one of the tools' programs, such as `kube-apiserver`. */
  path(program: string): string;
}

export interface ToolOptions {
  /** Mapped by `installableKubernetes`. @default "1.34.3" */
  kubernetes?: string;
  /** Ends an install that is under way. */
  signal?: AbortSignal;
}

/** The machine that the tools are for. */
export interface Host extends Platform {
  env: NodeJS.ProcessEnv;
  sites: Sites;
  log(line: string): void;
}

const thisHost = (): Host => ({
  os: process.platform,
  arch: process.arch,
  env: process.env,
  sites: OFFICIAL_SITES,
  log: (line) => process.stderr.write(`${line}\n`),
});

/** Finds each tool on PATH or in the tools folder, and installs those that are missing or too old. */
export async function ensureTools(
  names: ToolName[],
  options: ToolOptions = {},
  host: Host = thisHost(),
): Promise<Tools> {
  if (host.os === "win32") {
    throw new UserError(
      "Kubernetes has no control plane for Windows; run the sandbox and the tests in WSL 2",
    );
  }
  const tools = [...new Set(names)].map((name) => describeTool(name, host, options.kubernetes));
  const found = await Promise.all(tools.map((tool) => usableOnPath(tool, host)));
  // Every source is chosen first, so that an unsupported platform downloads nothing.
  const sources = tools
    .filter((_, index) => !found[index])
    .map((tool) => sourceOf(tool, host, options.signal));
  const installed: string[] = [];
  for (const source of sources) installed.push(await install(source, host, options.signal));

  // Our own folders come first, and PATH keeps its order, so that no old program hides a chosen one.
  const used = found.flatMap((programs) => programs ?? []).map((program) => path.dirname(program));
  const binDirs = [...new Set([...installed, ...searchPath(host.env).filter((dir) => used.includes(dir))])];
  return {
    binDirs,
    path(program) {
      const file = findIn(binDirs, program);
      if (!file) throw new Error(`${program} is no program of ${names.join(", ")}`);
      return file;
    },
  };
}

async function usableOnPath(tool: Tool, { env }: Host): Promise<string[] | undefined> {
  const wanted = Object.entries(tool.programs).map(([name, args]) => ({ file: findOnPath(name, env), args }));
  const files = wanted.flatMap(({ file }) => file ?? []);
  if (!files[0] || files.length < wanted.length) return undefined;

  const nearby = [path.dirname(realpathSync(files[0])), ...searchPath(env)];
  if (!tool.companions.every((name) => findIn(nearby, name))) return undefined;

  const versions = await Promise.all(
    wanted.map(({ file, args }) => file && versionOf(file, args, env, toolsFolder(env))),
  );
  return versions.every((version) => version && satisfies(version, tool.accepts)) ? files : undefined;
}

interface Source {
  tool: Tool;
  folderName: string;
  description: string;
  fill(prefix: string): Promise<void>;
}

function sourceOf(tool: Tool, host: Host, signal?: AbortSignal): Source {
  const conda = findConda(host.env);
  const fromConda: Source = {
    tool,
    folderName: condaFolderName(tool),
    description: `${tool.name} ${tool.conda.version} from conda-forge`,
    fill: (prefix) => installFromConda(conda ?? "conda", tool, prefix, host.env, signal),
  };
  const common = ["linux", "darwin"].includes(host.os) && ["x64", "arm64"].includes(host.arch);
  const downloads = common ? tool.official.downloads(host.sites[tool.name], host) : undefined;
  const official: Source | undefined = downloads && {
    tool,
    folderName: `${tool.name}-${tool.official.version}`,
    description: `${tool.name} ${tool.official.version} from ${new URL(host.sites[tool.name]).host}`,
    fill: (prefix) => installReleases(downloads, prefix, host.log, signal),
  };

  const present = [fromConda, official].find(
    (source) => source && existsSync(path.join(toolsFolder(host.env), source.folderName)),
  );
  const source = present ?? (conda ? fromConda : official);
  if (source) return source;
  throw new UserError(
    `there is no official build of ${Object.keys(tool.programs)[0]} for ${host.os}/${host.arch}; ` +
      `put micromamba on PATH to take it from conda-forge, or use a Linux machine or VM (x64 or arm64)`,
  );
}

async function install(
  { tool, folderName, description, fill }: Source,
  host: Host,
  signal?: AbortSignal,
): Promise<string> {
  const folder = toolsFolder(host.env);
  const fillAndTry = async (prefix: string): Promise<void> => {
    const startedAt = Date.now();
    host.log(`installing ${description} into ${folder}`);
    await fill(prefix);
    for (const [name, args] of Object.entries(tool.programs)) {
      if (await askVersion(path.join(prefix, "bin", name), args, host.env)) continue;
      throw new UserError(
        `${name} of ${description} does not run on this machine; put ${tool.name} ${tool.accepts} on PATH yourself`,
      );
    }
    host.log(`installed ${tool.name} in ${Math.ceil((Date.now() - startedAt) / 1000)} s`);
  };
  return path.join(await installOnce(folder, folderName, fillAndTry, signal), "bin");
}
