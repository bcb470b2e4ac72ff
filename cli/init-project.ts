import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { messageOf, UserError } from "../engine/domain/errors";
import { quote } from "../engine/domain/shell";
import { packageRoot } from "../sandbox/toolchain/locations";

type Cloud = keyof typeof PEERS;
type Ranges = Record<string, string>;

interface Manifest {
  readonly name?: string;
  readonly dependencies?: Ranges;
  readonly devDependencies?: Ranges;
  readonly peerDependencies?: Ranges;
}

const PEERS = {
  sandbox: /^@pulumi\/pulumi$/,
  aws: /^(@pulumi\/(pulumi|aws)|@aws-sdk\/(?!client-eks$).*)$/,
  eks: /^(@pulumi\/(pulumi|aws)|@aws-sdk\/.*)$/,
  gcp: /^(@pulumi\/(pulumi|gcp)|google-auth-library)$/,
  // Pulumi makes no Google resource for a node pool.
  gke: /^(@pulumi\/pulumi|google-auth-library)$/,
};

// Its extension makes it CommonJS in a project of either kind.
const PROGRAM_FILE = "index.cjs";
const PROGRAM = `// Builds the pools that Pulumi.STACK.yaml lists. For a program of your own, import NodePool from "noderoll".
module.exports = require("noderoll/stack");
`;

function manifestIn(folder: string): Manifest | undefined {
  const file = path.join(folder, "package.json");
  try {
    return existsSync(file)
      ? (JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, "")) as Manifest)
      : undefined;
  } catch (error) {
    throw new UserError(`${file} cannot be read: ${messageOf(error)}`);
  }
}

function declaredIn(manifest: Manifest | undefined): Ranges {
  return { ...manifest?.devDependencies, ...manifest?.dependencies };
}

/** A source that is a path must still be right from the new project's folder. */
function anchored(source: string, base: string): string {
  const local = path.resolve(base, source.replace(/^(file|link):/, ""));
  if (existsSync(local)) return `file:${local}`;
  if (/^(file:|link:|[./]|[^:]+\.(tgz|tar\.gz)$)/.test(source))
    throw new UserError(`there is no noderoll at ${local}: check --from`);
  return source;
}

/** A path inside the project is committed with it, and must be right in any checkout. */
function portable(source: string, folder: string): string {
  const inside = `file:${path.join(path.resolve(folder), path.sep)}`;
  return source.startsWith(inside) ? `file:${source.slice(inside.length)}` : source;
}

/** noderoll is not in the npm registry, so a project gets it from wherever this copy came from. */
function ownSource(): string {
  const root = packageRoot();
  const [owner = root] = root.split(`${path.sep}node_modules${path.sep}`);
  if (owner === root) return `file:${root}`;
  const source = declaredIn(manifestIn(owner)).noderoll;
  if (!source)
    throw new UserError("cannot tell where this noderoll came from: pass its path or git URL as --from");
  return anchored(source, owner);
}

function manifestFor(cloud: Cloud, folder: string, from: string | undefined): Manifest {
  const existing = manifestIn(folder);
  const declared = declaredIn(existing);
  const peers = Object.entries(manifestIn(packageRoot())?.peerDependencies ?? {});
  const added = peers.filter(([name]) => PEERS[cloud].test(name) && !declared[name]);
  if (from || !declared.noderoll)
    added.push(["noderoll", portable(from ? anchored(from, process.cwd()) : ownSource(), folder)]);
  return {
    ...(existing ?? { private: true }),
    dependencies: { ...existing?.dependencies, ...Object.fromEntries(added) },
  };
}

function nextSteps(cloud: Cloud, folder: string): string[] {
  const quoted = /^[\w./-]+$/.test(folder) ? folder : quote(folder);
  return [
    ...(path.resolve(folder) === process.cwd() ? [] : [`cd ${quoted}`]),
    "npm install",
    ...(cloud === "sandbox"
      ? ["npx noderoll sandbox up", 'eval "$(npx noderoll sandbox env)"']
      : ["$EDITOR Pulumi.dev.yaml"]),
    "pulumi stack init dev",
    "pulumi up",
  ];
}

/** Adds to a package.json that is there, and overwrites nothing else. Returns the lines to show. */
export function initProject(cloud: Cloud, folder: string, from?: string): string[] {
  const name =
    path
      .basename(path.resolve(folder))
      .replace(/[^\w.-]+/g, "-")
      .slice(0, 100) || "nodes";
  const files: Record<string, string> = {
    "Pulumi.yaml": stringify({
      name,
      runtime: { name: "nodejs", options: { typescript: false } },
      main: PROGRAM_FILE,
    }),
    "Pulumi.dev.yaml": readFileSync(path.join(packageRoot(), "examples", `Pulumi.${cloud}.yaml`), "utf8"),
    [PROGRAM_FILE]: PROGRAM,
  };
  const present = (file: string): boolean => existsSync(path.join(folder, file));
  const taken = [...Object.keys(files), "Pulumi.yml"].filter(present);
  if (taken.length > 0) {
    throw new UserError(
      `${path.resolve(folder)} already has ${taken.join(", ")}: name another folder, as in \`noderoll init ${cloud} nodes\``,
    );
  }
  files["package.json"] = `${JSON.stringify(manifestFor(cloud, folder, from), null, 2)}\n`;
  if (!present(".gitignore")) files[".gitignore"] = "node_modules/\n.sandbox/\n";
  try {
    mkdirSync(folder, { recursive: true });
    for (const [file, text] of Object.entries(files)) writeFileSync(path.join(folder, file), text);
  } catch (error) {
    throw new UserError(`cannot write the project to ${folder}: ${messageOf(error)}`);
  }
  return [
    `Wrote ${Object.keys(files).join(", ")}. Next:`,
    ...nextSteps(cloud, folder).map((step) => `  ${step}`),
  ];
}
