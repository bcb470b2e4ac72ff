import { type Command, Option } from "commander";
import type { CheckOptions } from ".";

/** How to reach a cluster with nothing but a kubeconfig. */
export function withClusterOptions(command: Command): Command {
  return command
    .option("--kubeconfig <file>", "default: $KUBECONFIG, then ~/.kube/config")
    .option("--context <name>", "the kubeconfig context; default: the current one")
    .option("--helm", "look for removed APIs in Helm's releases too, which takes listing Secrets");
}

/** Those of `QuestionOptions`. */
export function withQuestionOptions(command: Command): Command {
  return withClusterOptions(command)
    .addOption(
      new Option(
        "--snapshot <file>",
        "read the output of `noderoll snapshot` instead of a cluster",
      ).conflicts(["kubeconfig", "context", "helm"]),
    )
    .option("--kubelet <version>", "the new nodes' version; adds the checks for that release")
    .option("--group-by <label>", "the node label that names each node's pool")
    .option("--handover", "start each pod's replacement before it leaves");
}

export function addCheckCommand(program: Command): void {
  withQuestionOptions(program.command("check"))
    .summary("show what replacing the nodes of any cluster would do")
    .addOption(
      new Option("-f, --format <format>", "how to print it")
        .choices(["text", "markdown", "json"])
        .default("text"),
    )
    .action(async (options: CheckOptions) => (await import("./index.js")).check(options));
}
