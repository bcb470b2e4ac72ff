// Which stack has made a pool.
import { ownerOf, type StackId } from "../../engine/domain/pool-id";
import type { PoolSpec } from "../../engine/domain/spec";
import { readStackFiles } from "../project/stack-files";

let nearby: readonly StackId[] | undefined;

function stacksOfWorkingDirectory(): StackId[] {
  try {
    return readStackFiles();
  } catch {
    // A name is not worth failing for.
    return [];
  }
}

/** Release 0.1.0 stored only `owner`, a hash that a stack of the working directory's project may match. */
export function stackOf({ name, owner, stack }: PoolSpec): string | undefined {
  return stack ?? (nearby ??= stacksOfWorkingDirectory()).find((it) => ownerOf(it, name) === owner)?.stack;
}
