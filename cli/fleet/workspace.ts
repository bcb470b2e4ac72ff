// The project in this folder, through Pulumi's Automation API.
import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type * as automation from "@pulumi/pulumi/automation";
import { messageOf, UserError } from "../../engine/domain/errors";
import { loadPeer } from "../../engine/ports/peer-dependencies";
import { NOT_ON_PATH, pulumiSaid } from "../pulumi";
import { Transcript } from "./transcript";

export interface UpdateListener {
  onSpawn(pulumi: ChildProcess): void;
  onLine(line: string): void;
}

export type Update =
  | { readonly kind: "done" }
  /** Another update has the stack, and nothing was run. */
  | { readonly kind: "conflict"; readonly message: string }
  | { readonly kind: "failed"; readonly message: string };

/** A failed command's message is its command line, followed by all that it printed. */
function asUserError(what: string, error: unknown): UserError {
  const message = messageOf(error);
  if (message.includes("spawn pulumi ENOENT"))
    return new UserError(`fleet needs the pulumi command, and ${NOT_ON_PATH}`);
  return new UserError(`cannot ${what}: ${pulumiSaid(/^error: .*/m.exec(message)?.[0] ?? message)}`);
}

/** The Automation API does not tell which process it starts. Returns a function that stops listening. */
function onUpdateSpawn(stack: string, listener: (pulumi: ChildProcess) => void): () => void {
  const onChild = (message: unknown): void => {
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => {
      const args = child.spawnargs;
      if (args[1] === "up" && args[args.indexOf("--stack") + 1] === stack) listener(child);
    });
  };
  subscribe("child_process", onChild);
  return () => unsubscribe("child_process", onChild);
}

export class Workspace {
  private constructor(
    private readonly api: typeof automation,
    private readonly local: automation.LocalWorkspace,
  ) {}

  static async open(): Promise<Workspace> {
    // eslint-disable-next-line @typescript-eslint/no-require-imports
    const load = (): typeof automation => require("@pulumi/pulumi/automation");
    const api = loadPeer("noderoll fleet", ["@pulumi/pulumi"], load);
    const local = await api.LocalWorkspace.create({
      workDir: process.cwd(),
      envVars: { PULUMI_SKIP_UPDATE_CHECK: "true" },
    }).catch((error: unknown) => Promise.reject(asUserError("run pulumi", error)));
    // Every command names its stack. Selecting one would also turn the user's next bare `pulumi up` on it.
    local.selectStack = async () => {};
    return new Workspace(api, local);
  }

  /** Pulumi Cloud puts `ORGANIZATION/` before those of another than the user's own. */
  async stackNames(): Promise<string[]> {
    try {
      return (await this.local.listStacks()).map(({ name }) => name);
    } catch (error) {
      throw asUserError("list the project's stacks", error);
    }
  }

  async up(name: string, { onSpawn, onLine }: UpdateListener): Promise<Update> {
    const transcript = new Transcript(onLine);
    let stderr = "";
    const stopListening = onUpdateSpawn(name, onSpawn);
    try {
      const stack = await this.api.Stack.select(name, this.local);
      await stack.up({
        color: "never",
        suppressProgress: true,
        suppressOutputs: true,
        showSecrets: false,
        onOutput: (text) => transcript.write(text),
        onError: (text) => (stderr += text),
      });
      transcript.write(`\n${stderr}\n`);
      return { kind: "done" };
    } catch (error) {
      // The program's own output can mention a conflict too, so only Pulumi's error stream counts.
      if (error instanceof this.api.ConcurrentUpdateError && /currently (locked|in progress)/.test(stderr))
        return { kind: "conflict", message: stderr };
      transcript.write(`\n${stderr}\n`);
      const [ending] = /Command (was killed|failed) with [^:]*/.exec(messageOf(error)) ?? [];
      return { kind: "failed", message: transcript.cause() ?? `pulumi up: ${ending ?? messageOf(error)}` };
    } finally {
      stopListening();
    }
  }

  /** Deletes every lock of the stack, or on Pulumi Cloud ends whichever update runs. */
  async cancel(name: string): Promise<void> {
    try {
      await (await this.api.Stack.select(name, this.local)).cancel();
    } catch (error) {
      throw asUserError(`release the lock of stack ${name}`, error);
    }
  }
}
