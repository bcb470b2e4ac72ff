// Pulumi does not tell a provider that a run covers only part of the stack. Only its command line shows that.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const PULUMI = /^(?:\S*\/)?pulumi\s/;
const PARTIAL = /\s(?:-[efjry]*[tx]|--target|--exclude|--continue-on-error)/;

function describeProcess(pid: number): { parent: number; command: string } {
  if (existsSync("/proc/self")) {
    const parent = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
    return { parent, command: readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ") };
  }
  const line = execFileSync("ps", ["-ww", "-o", "ppid=", "-o", "args=", "-p", String(pid)], {
    encoding: "utf8",
    stdio: "pipe",
  });
  const [, parent, command = ""] = /(\d+)\s+(.*)/.exec(line) ?? [];
  return { parent: Number(parent), command };
}

/** Empty where it cannot be read. The official launcher is a shell script, which stands between us and Pulumi. */
export function pulumiCommand(): string {
  try {
    const { parent, command } = describeProcess(process.ppid);
    const found = PULUMI.test(command) ? command : describeProcess(parent).command;
    return PULUMI.test(found) ? found : "";
  } catch {
    return "";
  }
}

/** Whether the run may leave resources that it neither checks nor deletes. */
export function isPartialRun(command: string): boolean {
  return PARTIAL.test(command);
}
