import type { Command } from "commander";
import { REPLICA_LIMIT } from "../../sandbox/replica/limit";
import { withQuestionOptions } from "../check/command";
import { examples, outputOption, withFormats } from "../options";
import type { RehearseOptions } from ".";

export function addRehearseCommand(program: Command): void {
  const { nodes, pods } = REPLICA_LIMIT;
  withFormats(withQuestionOptions(program.command("rehearse")))
    .summary("replace the nodes of a local copy of any cluster, and compare that with the plan")
    .description(
      "Build a copy of any cluster in a local sandbox, run the real rollout there with time scaled down, and " +
        `compare it with the plan. The cluster itself is only read. It may have up to ${nodes} nodes and ${pods} pods.`,
    )
    .option("--kubernetes <version>", "the sandbox's control plane; default: the nearest to the cluster's")
    .addOption(outputOption())
    .addHelpText(
      "after",
      examples(
        "noderoll rehearse",
        "noderoll rehearse --context prod --kubelet 1.34 --handover",
        "noderoll rehearse --snapshot prod.json --pool web --output web.html",
      ) +
        "\n\nExit codes: 0 the rollout finished, 2 it did not, is blocked or is planned to stop, 1 an error. A rollout that finishes exits with 0 even if it differs from the plan.",
    )
    .action(async (options: RehearseOptions) => (await import("./index.js")).rehearse(options));
}
