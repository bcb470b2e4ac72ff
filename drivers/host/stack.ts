// Which stack has made a pool.
import { existsSync, readFileSync } from "node:fs";
import { isMapping } from "../../engine/config/forms";
import { ownerOf, type StackId } from "../../engine/domain/pool-id";
import type { PoolSpec } from "../../engine/domain/spec";
import { parseTyped, readStackFiles } from "../project/stack-files";

let nearby: readonly StackId[] | undefined;

function stacksOfWorkingDirectory(): StackId[] {
  try {
    const file = ["Pulumi.yaml", "Pulumi.yml"].find(existsSync);
    const project = file && parseTyped(readFileSync(file, "utf8")).value;
    const name = isMapping(project) ? String(project.name) : "";
    return readStackFiles().map(({ stack }) => ({ project: name, stack }));
  } catch {
    // A name is not worth failing for.
    return [];
  }
}

/** Where the spec does not say, its `owner` is a hash that a stack of the working directory's project may match. */
export function stackOf({ name, owner, stack }: PoolSpec): string | undefined {
  return stack ?? (nearby ??= stacksOfWorkingDirectory()).find((it) => ownerOf(it, name) === owner)?.stack;
}
