import { type Command, Option } from "commander";
import type { DemoOptions } from "./session";

export function addDemoCommand(program: Command): void {
  program
    .command("demo")
    .description("upgrade a pool under load on a local cluster, and show what a watcher saw")
    .addOption(
      new Option("--fleet", "take three clusters through a good image, and stop a bad one").conflicts(
        "report",
      ),
    )
    .option("--keep", "leave the sandbox running, to play with")
    .option("--dir <folder>", "the sandbox's folder (default: a temporary one, or .sandbox with --keep)")
    .option("--report <file>", "where the rollout's report goes", "noderoll-report.html")
    .action(async (options: DemoOptions & { fleet?: boolean }) =>
      (await (options.fleet ? import("./fleet.js") : import("./story.js"))).demo(options),
    );
}
