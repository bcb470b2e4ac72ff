import { spawn } from "node:child_process";
import { once } from "node:events";
import { UserError } from "../../engine/domain/errors";
import { isTerminal, painterFor } from "../terminal";

const REPEAT_INTERRUPT_MS = 300;

/** Runs the demo's commands in its project, as a user would after `noderoll sandbox env`. */
export class Shell {
  constructor(
    private readonly cwd: string,
    private readonly variables: Record<string, string>,
    private readonly interrupted: AbortSignal,
  ) {}

  /** Shows the command, and its output as it comes. */
  show(...command: string[]): Promise<void> {
    return this.showExiting(0, ...command);
  }

  /** The same, for a command that is meant to end with this exit code. */
  showExiting(code: number, ...command: string[]): Promise<void> {
    console.log(painterFor()("cyan", `$ ${command.join(" ")}`));
    return this.run(command, true, code);
  }

  /** Its output is shown only if it fails. */
  quietly(...command: string[]): Promise<void> {
    return this.run(command, false);
  }

  private async run([program = "", ...args]: string[], shown: boolean, expected = 0): Promise<void> {
    this.interrupted.throwIfAborted();
    const colours = isTerminal() && !process.env.NO_COLOR ? "always" : "never";
    const pulumiDisplay = [
      "--non-interactive",
      `--color=${colours}`,
      ...(shown ? ["--suppress-progress"] : []),
    ];
    const display = program === "pulumi" ? pulumiDisplay : [];
    const child = spawn(program, [...args, ...display], {
      cwd: this.cwd,
      env: { ...process.env, ...this.variables },
      stdio: ["ignore", "pipe", "pipe"],
    });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream
        .setEncoding("utf8")
        .on("data", (text: string) => (shown ? process.stdout.write(text) : (output += text)));
    }
    // Pulumi stops its plugins, and with them the rollout, only on a second interrupt.
    const interrupts = setInterval(
      () => this.interrupted.aborted && child.kill("SIGINT"),
      REPEAT_INTERRUPT_MS,
    );
    const [code] = await once(child, "close").finally(() => clearInterval(interrupts));
    this.interrupted.throwIfAborted();
    if (code === expected) return;
    const ending = expected === 0 ? "failed" : `exited with ${code}, and not ${expected}`;
    throw new UserError(`\`${[program, ...args].join(" ")}\` ${ending}\n${output}`.trim());
  }
}
