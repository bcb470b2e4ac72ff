import { type Command, Option } from "commander";
import { examples, repeated, withFormats } from "../options";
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
    .option("-p, --pool <name>", "only this pool; may be repeated", repeated)
    .option("--surge, --max-surge <count>", "extra nodes at once, or a percent of the pool; default: 10%")
    .option("--max-unavailable <count>", "missing nodes at once, likewise; default: 0")
    .option("--handover", "start each pod's replacement before it leaves")
    .option(
      "--set <key=value>",
      "another rollout setting, such as unmanagedPods=delete; may be repeated",
      repeated,
    );
}

export function addCheckCommand(program: Command): void {
  withFormats(withQuestionOptions(program.command("check")), "markdown")
    .summary("show what replacing the nodes of any cluster would do")
    .description(
      "Show what replacing the nodes of any cluster would do. It needs only read access, and changes nothing.",
    )
    .option("--thorough", "play as much of a large cluster's rollout as a preview does; slower")
    .addOption(
      new Option(
        "--print-role",
        "print the smallest ClusterRole for a check, for `kubectl apply -f -`",
      ).conflicts("json"),
    )
    .addHelpText(
      "after",
      examples(
        "noderoll check",
        "noderoll check --context prod --kubelet 1.35",
        "noderoll check --pool web --max-surge 3 --handover",
        "noderoll check --snapshot prod.json --format markdown",
      ) +
        "\n\nExit codes: 0 no blocker, 2 blocked, 1 an error. With --thorough --set blockOn=may-stall, a stop that the dry run finds is a blocker too.",
    )
    .action(async (options: CheckOptions & { printRole?: boolean }) => {
      if (!options.printRole) return (await import("./index.js")).check(options);
      process.stdout.write((await import("../../drivers/kubernetes/capture/role.js")).checkRoleManifest());
    });
}
