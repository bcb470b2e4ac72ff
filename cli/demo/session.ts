// What the demos share: their sandboxes' lives, and how they speak.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { UserError } from "../../engine/domain/errors";
import { quote } from "../../engine/domain/shell";
import { down, isUp } from "../../sandbox";
import { catchSignals, exitCodeAfter } from "../interruption";
import { sandboxCommand } from "../sandbox-command";
import { painterFor } from "../terminal";

export interface DemoOptions {
  readonly keep?: boolean;
  readonly dir?: string;
  readonly report: string;
}

export interface Story {
  /** The folders of its sandboxes. */
  sandboxes(dir: string): readonly [string, ...string[]];
  /** Returns the commands that it invites to, once the first sandbox is selected. */
  tell(dir: string, interrupted: AbortSignal): Promise<readonly string[]>;
}

export function heading(text: string): void {
  console.log(`\n${painterFor()("bold", text)}`);
}

export async function play(story: Story, { keep, dir: chosen }: DemoOptions): Promise<void> {
  const temporary = !keep && chosen === undefined;
  const dir = temporary ? mkdtempSync(join(tmpdir(), "noderoll-demo-")) : resolve(chosen ?? ".sandbox");
  const sandboxes = story.sandboxes(dir);
  const taken = sandboxes.find(isUp);
  if (taken) {
    throw new UserError(
      `a sandbox is already running in ${taken}; take it down, or choose another folder with --dir`,
    );
  }
  const interruption = catchSignals();
  const subject = sandboxes.length > 1 ? "The sandboxes are" : "The sandbox is";

  let kept = false;
  try {
    const commands = await story.tell(dir, interruption);
    kept = keep === true;
    if (!kept) return;
    heading(`${subject} still running. To play with ${sandboxes.length > 1 ? "them" : "it"}:`);
    for (const line of [`eval "$(${sandboxCommand()} env --dir ${quote(sandboxes[0])})"`, ...commands])
      console.log(`  ${line}`);
  } catch (error) {
    if (!interruption.aborted) throw error;
    process.exitCode = exitCodeAfter(interruption);
  } finally {
    if (!kept) {
      await Promise.all(sandboxes.map((it) => down(it)));
      if (temporary) rmSync(dir, { recursive: true, force: true });
      console.log(`${subject} down.`);
    }
  }
}
