import { type Command, InvalidArgumentError } from "commander";
import { examples, repeated, withFormats } from "../options";
import type { PlanOptions } from "./plan";
import type { StatusOptions } from "./status";
import type { UpOptions } from "./up";

function count(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 to 9999.");
}

function subcommand(fleet: Command, name: string, description: string, parallel: number): Command {
  return fleet
    .command(name)
    .description(description)
    .option("-s, --stack <name>", "only this stack; may be repeated", repeated)
    .option("--parallel <n>", "how many stacks at once", count, parallel);
}

export function addFleetCommand(program: Command): void {
  const fleet = program
    .command("fleet")
    .description("plan, update and watch all of a project's stacks, ring by ring");

  withFormats(subcommand(fleet, "plan", "show what `fleet up` would do, as one comment", 4), "markdown")
    .addHelpText(
      "after",
      examples("noderoll fleet plan", "noderoll fleet plan --format markdown > comment.md") +
        "\n\nExit codes: 0 no stack is blocked, 2 one is, 1 one could not be planned.",
    )
    .action(async (options: PlanOptions) => (await import("./plan.js")).fleetPlan(options));

  withFormats(subcommand(fleet, "up", "run `pulumi up` on each stack, after those that it follows", 4))
    .option("--wait <duration>", "stay for the bakes that end within this time from the start, such as 2h")
    .addHelpText(
      "after",
      examples(
        "noderoll fleet up",
        "noderoll fleet up --wait 2h",
        "noderoll fleet up --stack staging --stack prod",
      ) + "\n\nExit codes: 0 no stack failed, although some may wait or be held; 1 one failed.",
    )
    .action(async (options: UpOptions) => (await import("./up.js")).fleetUp(options));

  withFormats(
    subcommand(fleet, "status", "show every pool's versions, image age and waits", 16),
    "prometheus",
  )
    .option("--timeout <duration>", "give up on a cluster after this long", "5s")
    .addHelpText(
      "after",
      examples("noderoll fleet status", "noderoll fleet status --format prometheus") +
        "\n\nExit codes: 0 every pool is at rest on its configured revision, 2 one is not, 1 one cannot be read.",
    )
    .action(async (options: StatusOptions) => (await import("./status.js")).fleetStatus(options));
}
