import type { Command } from "commander";
import { withClusterOptions } from "../check/command";
import type { SnapshotOptions } from ".";

export function addSnapshotCommand(program: Command): void {
  withClusterOptions(program.command("snapshot"))
    .summary("write what `check` reads of a cluster to a file, with nothing secret")
    .requiredOption("-o, --output <file>", "where to write it; - for stdout")
    .action(async (options: SnapshotOptions) => (await import("./index.js")).snapshot(options));
}
