import { relative, resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { Fault } from "../drivers/sandbox/api";
import { SandboxClient, SandboxDownError } from "../drivers/sandbox/client";
import { quote } from "../engine/domain/shell";
import type { SandboxOptions } from "../sandbox";
import { catchSignals, exitCodeAfter } from "./interruption";
import { withFormats } from "./options";
import { sandboxCommand } from "./sandbox-command";

const DIR_OPTION = [
  "--dir <folder>",
  "the sandbox's folder (default: $NODEROLL_SANDBOX, or .sandbox)",
] as const;
const MAX_SECONDS = 86_400;

function seconds(text: string): number {
  if (/^\d*\.?\d+s?$/.test(text) && Number.parseFloat(text) <= MAX_SECONDS) return Number.parseFloat(text);
  throw new InvalidArgumentError(`Give a number of seconds from 0 to ${MAX_SECONDS}.`);
}

function count(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, 0 or more.");
}

function folderOf(command: Command): string {
  return resolve(
    command.optsWithGlobals<{ dir?: string }>().dir || process.env.NODEROLL_SANDBOX || ".sandbox",
  );
}

function subcommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option(...DIR_OPTION);
}

function table(rows: string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => width(column)) ?? [];
  const line = (row: string[]): string =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

function addFaultCommands(sandbox: Command): void {
  const faults = subcommand(sandbox, "fault", "break something, to see how a rollout copes");
  const add = (usage: string, description: string, faultOf: (command: Command) => Fault): Command => {
    const command = subcommand(faults, usage, description);
    return command.action(() => new SandboxClient(folderOf(command)).fault(faultOf(command)));
  };
  const text = (command: Command): string => String(command.processedArgs[0]);
  const number = (command: Command): number => Number(command.processedArgs[0]);

  add("never-joins <image>", "instances launched from this image run, but never become nodes", (command) => ({
    kind: "never-joins",
    image: text(command),
  }));
  add("stop-kubelet <node>", "the node becomes unreachable; its instance keeps running", (command) => ({
    kind: "stop-kubelet",
    node: text(command),
  }));
  add("reclaim <node>", "the cloud takes the instance away, and its group launches another", (command) => ({
    kind: "reclaim",
    node: text(command),
  }));
  add("quota", "launches fail beyond this many instances in all", (command) => ({
    kind: "quota",
    instances: number(command),
  })).argument("<instances>", "the limit", count);
  add("broken-kubelet <version>", "in-place upgrades to this version fail", (command) => ({
    kind: "broken-kubelet",
    version: text(command),
  }));
  add("slow-detach", "volumes take this long to detach", (command) => ({
    kind: "slow-detach",
    seconds: number(command),
  })).argument("<seconds>", "the delay", seconds);
  add("restart-apiserver", "kill the API server, and return once it serves again", () => ({
    kind: "restart-apiserver",
  }));
  add("clear", "end every fault, and start stopped kubelets again", () => ({ kind: "clear" }));
}

export function addSandboxCommands(program: Command): void {
  const sandbox = subcommand(
    program,
    "sandbox",
    "a local cluster and cloud, to try noderoll with no account",
  );

  subcommand(sandbox, "up", "start it in the background, and return when it is ready")
    .option("--boot-seconds <seconds>", "how long an instance takes to boot (default: 1)", seconds)
    .option("--kubernetes <version>", "the control plane's version, such as 1.29 (default: 1.34)")
    .option("--real-nodes", "run a real kubelet and containerd on each instance (Linux, root)")
    .action(async (options: SandboxOptions, command: Command) => {
      const { up } = await import("../sandbox/index.js");
      const dir = folderOf(command);
      // The daemon is in a process group of its own, which Ctrl-C does not reach.
      const signal = catchSignals();
      const outcome = await up(dir, { ...options, signal }).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
      if (!outcome) return void (process.exitCode = exitCodeAfter(signal));
      console.log(`The sandbox in ${dir} is ${outcome === "started" ? "ready" : "already up"}. To use it:`);
      const option = relative(dir, ".sandbox") === "" ? "" : ` --dir ${quote(dir)}`;
      console.log(`  eval "$(${sandboxCommand()} env${option})"`);
    });

  subcommand(sandbox, "env", "print the export lines that point pulumi, kubectl and noderoll at it").action(
    async (_options, command: Command) => {
      const { exportLines, isUp } = await import("../sandbox/index.js");
      const dir = folderOf(command);
      if (!isUp(dir)) throw new SandboxDownError(dir);
      console.log(exportLines(dir).join("\n"));
    },
  );

  withFormats(subcommand(sandbox, "instances", "list the cloud's instances")).action(
    async ({ format }: { format: string }, command: Command) => {
      const instances = await new SandboxClient(folderOf(command)).listInstances();
      const rows = instances.map(({ id, pool, zone, node, state }) => ({ id, pool, zone, node, state }));
      const heading = ["ID", "POOL", "ZONE", "NODE", "STATE"];
      console.log(
        format === "json" ? JSON.stringify(rows, null, 2) : table([heading, ...rows.map(Object.values)]),
      );
    },
  );

  addFaultCommands(sandbox);

  subcommand(sandbox, "down", "end every process that it started").action(
    async (_options, command: Command) => {
      const { down } = await import("../sandbox/index.js");
      const dir = folderOf(command);
      console.log((await down(dir)) ? `The sandbox in ${dir} is down.` : `No sandbox was running in ${dir}.`);
    },
  );
}
