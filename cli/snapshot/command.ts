import type { Command } from "commander";
import { withClusterOptions } from "../check/command";
import { examples } from "../options";
import type { SnapshotOptions } from ".";

export function addSnapshotCommand(program: Command): void {
  withClusterOptions(program.command("snapshot"))
    .summary("write what `check` reads of a cluster to a file, with nothing secret")
    .description(
      "Write what `check` reads of a cluster to one file. It has names, and no Secret, environment value or argument.",
    )
    .requiredOption("-o, --output <file>", "where to write it; - for stdout")
    .addHelpText(
      "after",
      examples("noderoll snapshot --output prod.json", "noderoll check --snapshot prod.json"),
    )
    .action(async (options: SnapshotOptions) => (await import("./index.js")).snapshot(options));
}
