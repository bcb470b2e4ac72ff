import { type Command, Option } from "commander";
import type { ResumeOptions } from "./controls";
import { examples, outputOption, repeated, withFormats } from "./options";
import type { PlanOptions } from "./plan";
import type { ReportOptions } from "./report";
import type { ControlOptions } from "./results";
import type { RollbackOptions } from "./rollback";
import type { StatusOptions } from "./status";
import type { RunOptions } from "./stored-run";

export function poolCommand(program: Command, name: string, summary: string, details = ""): Command {
  const sentence = `${summary.charAt(0).toUpperCase()}${summary.slice(1)}. ${details}`;
  return program
    .command(name)
    .summary(summary)
    .description(sentence.trim())
    .option("-s, --stack <name>", "take the cluster and the pools from this Pulumi stack")
    .option("-p, --pool <name>", "this pool; may be repeated", repeated)
    .option("--kubeconfig <file>", "default: the stack's, then $KUBECONFIG, then ~/.kube/config")
    .option("--context <name>", "the kubeconfig context; default: the stack's, then the current one")
    .addOption(
      new Option("--in-cluster", "use the service account of this pod").conflicts([
        "stack",
        "kubeconfig",
        "context",
      ]),
    );
}

function controlCommand(...definition: Parameters<typeof poolCommand>): Command {
  return withFormats(poolCommand(...definition)).option(
    "--reason <text>",
    "why; it is kept in the cluster, with who and when",
  );
}

function withHookOptions(command: Command): Command {
  return command
    .option("--run-hooks", "trust the hooks, checks and webhook that the cluster has on record for the pool")
    .addOption(new Option("--skip-hooks", "go on without them").conflicts("runHooks"));
}

function addPlanCommand(program: Command): void {
  withFormats(program.command("plan"), "markdown")
    .summary("show what `pulumi up` would do to nodes and workloads")
    .description("Show what `pulumi up` would do to nodes and workloads. It changes nothing.")
    .option("-s, --stack <name>", "preview this stack, with its config as it stands in the checkout")
    .addOption(
      new Option("--from <file>", "read `pulumi preview --json`, or a saved JSON plan; - is stdin").conflicts(
        "stack",
      ),
    )
    .addHelpText(
      "after",
      examples(
        "noderoll plan --stack prod",
        "noderoll plan --stack prod --format json > plan.json",
        "noderoll plan --from plan.json --format markdown",
        "pulumi preview --json | noderoll plan --from -",
      ) + "\n\nExit codes: 0 the rollout can go ahead, 2 it is blocked, 1 an error.",
    )
    .action(async (options: PlanOptions) => (await import("./plan/index.js")).plan(options));
}

function addStatusCommand(program: Command): void {
  const summary = "show each node's step, and what the rollout waits for";
  withFormats(poolCommand(program, "status", summary), "prometheus")
    .option("--check", "exit with 2 unless every pool is at rest on its configured revision")
    .option("--wait", "follow a rollout to its end, and then exit as --check does")
    .option("--timeout <duration>", "with --wait: give up after this long, such as 90m")
    .addOption(new Option("-w, --watch", "keep it up to date until interrupted").conflicts(["check", "wait"]))
    .addHelpText(
      "after",
      "\nPiped, --wait and --watch print a line for each change." +
        `\n${examples(
          "noderoll status --stack prod --watch",
          "noderoll status --stack prod --check",
          "noderoll status --stack prod --wait --timeout 2h",
          "noderoll status --pool web --json",
          "noderoll status --context prod --format prometheus",
        )}\n\nExit codes: 0, or 1 on an error. With --check or --wait, 2 if a pool is not at rest.`,
    )
    .action(async (options: StatusOptions) => (await import("./status/index.js")).status(options));
}

export function addOperatingCommands(program: Command): void {
  const controls = (): Promise<typeof import("./controls")> => import("./controls.js");
  addPlanCommand(program);

  addStatusCommand(program);

  controlCommand(program, "pause", "start no more drains", "Those in flight finish, and `pulumi up` waits.")
    .addHelpText(
      "after",
      examples('noderoll pause --stack prod --reason "INC-42"', "noderoll pause --context prod --pool web"),
    )
    .action(async (options: ControlOptions) => (await controls()).pause(options));

  controlCommand(program, "resume", "end a pause, or lift a hold", "It first says why each hold was set.")
    .option("-y, --yes", "on a terminal, do not ask before lifting a hold")
    .addHelpText(
      "after",
      examples("noderoll resume --stack prod", "noderoll resume --context prod --pool web"),
    )
    .action(async (options: ResumeOptions) => (await controls()).resume(options));

  const aborting = "Drains in flight finish, the surge is given back, and the revision is held.";
  withHookOptions(controlCommand(program, "abort", "stop a rollout where it is", aborting))
    .addHelpText("after", examples("noderoll abort --stack prod", "noderoll abort --context prod --pool web"))
    .action(async (options: RunOptions) => (await controls()).abort(options));

  const rollingBack =
    "With --pool, those pools go back to their previous revision, however old. Budgets are honoured as on the way forward, and the revision that a pool leaves is held.";
  withHookOptions(
    controlCommand(program, "rollback", "undo the last change, in the pools that it reached", rollingBack),
  )
    .option("--dry-run", "say which pools would go back, and to which versions")
    .option("-y, --yes", "on a terminal, do not ask before undoing a finished upgrade")
    .addHelpText(
      "after",
      examples(
        "noderoll rollback --stack prod --dry-run",
        "noderoll rollback --stack prod",
        "noderoll rollback --context prod --pool web",
      ),
    )
    .action(async (options: RollbackOptions) => (await import("./rollback/index.js")).rollback(options));

  const repairing = "Without --pool, it covers every pool.";
  withHookOptions(
    controlCommand(program, "repair", "replace broken nodes, and finish an interrupted rollout", repairing),
  )
    .addHelpText(
      "after",
      examples("noderoll repair --context prod --pool web", "noderoll repair --in-cluster"),
    )
    .action(async (options: RunOptions) => (await import("./repair.js")).repair(options));

  withFormats(poolCommand(program, "report", "write the last rollout as one HTML page"), "html")
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples("noderoll report --stack prod", "noderoll report --pool web --output web.html"),
    )
    .action(async (options: ReportOptions, command: Command) => {
      const isPrinted = options.format === "json" && command.getOptionValueSource("output") === "default";
      await (await import("./report/index.js")).report(isPrinted ? { ...options, output: "-" } : options);
    });
}
