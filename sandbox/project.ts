// A Pulumi project inside a sandbox, so that stacks leave no file in the checkout or the installed package.
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse, stringify } from "yaml";
import { UserError } from "../engine/domain/errors";
import { layoutOf } from "./layout";
import { packageRoot } from "./toolchain";

const STACK_PROGRAM = 'module.exports = require("./node_modules/noderoll/dist/index.js");\n';

function pulumiPackages(): string {
  try {
    return dirname(dirname(require.resolve("@pulumi/pulumi/package.json")));
  } catch {
    throw new UserError("@pulumi/pulumi is not installed; run `npm install @pulumi/pulumi` beside noderoll");
  }
}

/** Returns its folder. `program` is JavaScript that may require `noderoll`; by default, the stack program. */
export function createProject(sandbox: string, name: string, program = STACK_PROGRAM): string {
  const dir = join(layoutOf(sandbox).pulumi, "projects", name);
  const modules = join(dir, "node_modules");
  if (!existsSync(modules)) {
    mkdirSync(modules, { recursive: true });
    symlinkSync(packageRoot(), join(modules, "noderoll"));
    symlinkSync(pulumiPackages(), join(modules, "@pulumi"));
  }
  const runtime = { name: "nodejs", options: { typescript: false } };
  writeFileSync(join(dir, "Pulumi.yaml"), stringify({ name: "noderoll", runtime }));
  writeFileSync(join(dir, "package.json"), JSON.stringify({ private: true, main: "index.js" }));
  writeFileSync(join(dir, "index.js"), program);
  return dir;
}

/** Replaces a stack's config. Keys without a namespace get `noderoll:`. Returns the file. */
export function writeStackConfig(project: string, stack: string, config: Record<string, unknown>): string {
  const file = join(project, `Pulumi.${stack}.yaml`);
  const others = existsSync(file) ? (parse(readFileSync(file, "utf8")) as object) : {};
  const entries = Object.entries(config).map(([key, value]) => [
    key.includes(":") ? key : `noderoll:${key}`,
    value,
  ]);
  writeFileSync(
    file,
    stringify({ ...others, config: Object.fromEntries(entries) }, { aliasDuplicateObjects: false }),
  );
  return file;
}
