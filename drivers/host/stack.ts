// Which stack has made a pool.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isMapping } from "../../engine/config/forms";
import { ownerOf, type StackId } from "../../engine/domain/pool-id";
import type { PoolSpec } from "../../engine/domain/spec";
import { parseTyped, readStackFiles } from "../project/stack-files";

let nearby: readonly StackId[] | undefined;

/** Nothing where the folder holds no project. */
export function projectNameIn(folder: string): string | undefined {
  const file = ["Pulumi.yaml", "Pulumi.yml"].map((name) => join(folder, name)).find(existsSync);
  const project = file && parseTyped(readFileSync(file, "utf8")).value;
  return file && (isMapping(project) ? String(project.name) : "");
}

function stacksOfWorkingDirectory(): StackId[] {
  try {
    const project = projectNameIn(".") ?? "";
    return readStackFiles().map(({ stack }) => ({ project, stack }));
  } catch {
    // A name is not worth failing for.
    return [];
  }
}

/** Release 0.1.0 stored only `owner` is a hash that a stack of the working directory's project may match. */
export function stackOf({ name, owner, stack }: PoolSpec): string | undefined {
  return stack ?? (nearby ??= stacksOfWorkingDirectory()).find((it) => ownerOf(it, name) === owner)?.stack;
}
