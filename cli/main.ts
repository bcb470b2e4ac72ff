#!/usr/bin/env node
// Every command imports its work inside its action, so that `--help` loads almost nothing.
import { Command } from "commander";
import { UserError } from "../engine/domain/errors";
import { addCheckCommand } from "./check/command";
import { addDemoCommand } from "./demo/command";
import { addBumpCommand } from "./bump/command";
import { addFleetCommand } from "./fleet/command";
import { addHistoryCommand } from "./history/command";
import { addInitCommand } from "./init";
import { addRehearseCommand } from "./rehearse/command";
import { addSandboxCommands } from "./sandbox";
import { addSnapshotCommand } from "./snapshot/command";
import { addOperatingCommands } from "./commands";
import { oldNodeWarning } from "./node-version";
import { printable } from "./terminal";

const AFTERWORD = `
Examples:
  noderoll check                               what replacing the nodes of any cluster would do
  noderoll demo                                watch an upgrade on a local cluster
  noderoll init aws nodes                      write a project for AWS in ./nodes
  noderoll plan --stack prod                   what \`pulumi up\` would do to nodes and workloads
  noderoll status --stack prod --watch         follow a rollout
  noderoll status --stack prod --check         for a monitor: is every pool at rest?
  noderoll pause --stack prod --reason INC-42  let drains finish, and start no more
  noderoll rollback --context prod --pool web  take a pool back, with only a kubeconfig
  noderoll report --stack prod                 the last rollout as an HTML page

Exit codes:
  0  done; for check and plan, the rollout can go ahead
  1  an error
  2  for check and plan, the rollout is blocked; for rehearse, it did not finish;
     for status --check and --wait, a pool is not at rest on its configured revision
  128 plus a signal's number, when that signal ends the command

Commands that print data take --json, or --format json.
Colour is off when NO_COLOR is set or the output is piped.`;

// eslint-disable-next-line @typescript-eslint/no-require-imports
const manifest = require("noderoll/package.json") as { version: string; engines: { node: string } };

function warnOfOldNode(): void {
  const warning = oldNodeWarning(process.versions.node, manifest.engines.node);
  if (warning) console.error(warning);
}

function fail(error: unknown): void {
  if (error instanceof UserError) console.error(`error: ${printable(error.message)}`);
  else console.error(error);
  process.exitCode = 1;
}

const program = new Command("noderoll")
  .description("Upgrade Kubernetes nodes from `pulumi up`: plan a rollout, watch it, and stop it.")
  .version(manifest.version)
  .hook("preAction", warnOfOldNode)
  .showHelpAfterError("(--help lists what is accepted)")
  .addHelpText("after", AFTERWORD);

addCheckCommand(program);
addSnapshotCommand(program);
addRehearseCommand(program);
addDemoCommand(program);
addInitCommand(program);
addOperatingCommands(program);
addBumpCommand(program);
addFleetCommand(program);
addHistoryCommand(program);
addSandboxCommands(program);

// A reader that has seen enough, such as `head`, is no failure, and must not end a rollout halfway.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

program.parseAsync().catch(fail);
