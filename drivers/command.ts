import { type ChildProcess, spawn } from "node:child_process";
import { LONGEST_TIMER } from "../engine/ports/clock";
import { HAS_SESSIONS, ProcessTree } from "./process-tree";

export interface CommandResult {
  /** Absent if it exited with 0. Completes "the command ...". */
  readonly failure?: string;
  /** Absent unless it exited by itself. */
  readonly exitCode?: number;
  readonly started: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

interface Ending {
  readonly failure?: string;
  readonly stillRuns?: boolean;
}

const CANCELLED = "was cancelled";
const KEPT_OUTPUT = 256 * 1024;
const LAST_OUTPUT_WAIT_MS = 500;
/** Between SIGTERM and SIGKILL. */
const GRACE_MS = 2000;

/** The first of its exit, the deadline and the signal. */
function endingOf(child: ChildProcess, timeoutMs: number, signal?: AbortSignal): Promise<Ending> {
  return new Promise((resolve) => {
    const end = (failure: string | undefined, stillRuns = false): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      resolve({ failure, stillRuns });
    };
    const cancel = (): void => end(CANCELLED, true);
    const timer = setTimeout(
      () => end(`did not finish within ${Math.ceil(timeoutMs / 1000)}s`, true),
      Math.min(timeoutMs, LONGEST_TIMER),
    );
    signal?.addEventListener("abort", cancel);
    child.on("error", (error) => end(`could not be started: ${error.message}`));
    child.on("exit", (code, by) =>
      end(code === 0 ? undefined : by ? `was ended by ${by}` : `exited with ${code}`),
    );
  });
}

function atMost(ms: number, event: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    // One more turn, in which output that is already in the pipes is read.
    const timer = setTimeout(() => setImmediate(resolve), ms);
    void event.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}

/** Runs a program without a shell. At the deadline or the signal it is ended, with all that it started. */
export async function runCommand(
  [program = "", ...args]: readonly string[],
  env: Readonly<Record<string, string>>,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<CommandResult> {
  const output = { stdout: "", stderr: "" };
  if (signal?.aborted) return { ...output, failure: CANCELLED, started: false };

  const child = spawn(program, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    detached: HAS_SESSIONS,
  });
  const ending = endingOf(child, timeoutMs, signal);
  if (child.pid === undefined) return { ...output, failure: (await ending).failure, started: false };

  const tree = new ProcessTree(child.pid);
  const closed = new Promise((resolve) => child.on("close", resolve));
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text: string) => {
      output[name] = (output[name] + text).slice(-KEPT_OUTPUT);
    });
  }

  const { failure, stillRuns } = await ending;
  if (stillRuns) {
    tree.terminate();
    await atMost(GRACE_MS, closed);
    await tree.kill();
  } else {
    tree.release();
  }
  // Something that it left in the background may hold its pipes open for good.
  await atMost(LAST_OUTPUT_WAIT_MS, closed);
  child.stdout.destroy();
  child.stderr.destroy();
  const exitCode = stillRuns ? undefined : (child.exitCode ?? undefined);
  return { ...output, failure, exitCode, started: true };
}
