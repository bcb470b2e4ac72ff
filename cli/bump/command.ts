import { type Command, Option } from "commander";
import { examples, repeated, withFormats } from "../options";
import type { BumpOptions } from ".";

export function addBumpCommand(program: Command): void {
  const command = program
    .command("bump")
    .summary("write the newest images into a project's stack files")
    .description(
      "Write the newest image for each pool, with its kubelet and runtime, into the stack files of the project in this folder. It only reads the cloud and the clusters, and rolls nothing.",
    )
    .option("-s, --stack <name>", "this stack; may be repeated", repeated)
    .addOption(new Option("--all", "every stack of the project").conflicts("stack"))
    .option("--min-age <duration>", "pass over images that are younger", "3d")
    .option(
      "--minor <version>",
      "go up to this next minor version; a whole version also gives the kubelet where the image does not",
    )
    .option("--dry-run", "say what would change, and write nothing");
  withFormats(command, "markdown")
    .addHelpText(
      "after",
      examples(
        "noderoll bump --stack prod --dry-run",
        "noderoll bump --all --format markdown",
        "noderoll bump --stack staging --minor 1.35",
      ) + "\n\nExit codes: 0 whether or not anything changed, 1 an error in any stack.",
    )
    .action(async (options: BumpOptions) => (await import("./index.js")).bump(options));
}
