import type { Command } from "commander";
import { poolCommand } from "../commands";
import { examples, withFormats } from "../options";
import type { HistoryOptions } from ".";

export function addHistoryCommand(program: Command): void {
  const details = "Newest first, with who paused, resumed, aborted or rolled back, and why.";
  withFormats(poolCommand(program, "history", "list each pool's rollouts, and how they ended", details))
    .addHelpText("after", examples("noderoll history --stack prod", "noderoll history --pool web --json"))
    .action(async (options: HistoryOptions) => (await import("./index.js")).history(options));
}
