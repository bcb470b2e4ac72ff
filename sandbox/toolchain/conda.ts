import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import path from "node:path";
import { promisify } from "node:util";
import { messageOf, UserError } from "../../engine/domain/errors";
import { PULUMI_HOSTS, type Tool } from "./catalog";
import { findOnPath, packageRoot } from "./locations";

export function findConda(env: NodeJS.ProcessEnv): string | undefined {
  return ["micromamba", "mamba", "conda"].map((name) => findOnPath(name, env)).find(Boolean);
}

/** conda-forge's Pulumi comes without its Node.js hosts, so ours go beside it. */
function additions(tool: Tool): { name: string; text: string }[] {
  if (tool.name !== "pulumi") return [];
  const source = path.join(packageRoot(), "sandbox", "toolchain", "pulumi-host");
  return PULUMI_HOSTS.map((name) => ({ name, text: readFileSync(path.join(source, name), "utf8") }));
}

/** Changes with our additions, so that a later noderoll never runs an earlier one's. */
export function condaFolderName(tool: Tool): string {
  const added = additions(tool);
  const digest = createHash("sha256").update(JSON.stringify(added)).digest("hex").slice(0, 8);
  return `${tool.name}-${tool.conda.version}${added.length ? `-${digest}` : ""}`;
}

export async function installFromConda(
  conda: string,
  tool: Tool,
  prefix: string,
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<void> {
  const packages = tool.conda.packages.map((name) => `${name}=${tool.conda.version}`);
  const args = ["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge", "-p", prefix];
  try {
    await promisify(execFile)(conda, [...args, ...packages], {
      env,
      signal,
      maxBuffer: 2 ** 26,
      timeout: 1_800_000,
    });
  } catch (error) {
    const said = messageOf(error).trim().split("\n").slice(1).slice(-8).join("\n");
    throw new UserError(
      `${path.basename(conda)} could not install ${packages.join(" ")} from conda-forge; ` +
        `try again, or put ${tool.name} ${tool.accepts} on PATH yourself${said && `\n${said}`}`,
    );
  }
  for (const { name, text } of additions(tool)) {
    await writeFile(path.join(prefix, "bin", name), text, { mode: 0o755 });
    // The hosts are CommonJS, whatever a package.json further up may say.
    await writeFile(path.join(prefix, "package.json"), '{ "type": "commonjs" }\n');
  }
}
