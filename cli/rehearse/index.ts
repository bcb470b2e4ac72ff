import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { planCapture } from "../../engine/capture/plan";
import { messageOf, UserError } from "../../engine/domain/errors";
import { counted, plainLine } from "../../engine/domain/words";
import { down } from "../../sandbox";
import { checkSize } from "../../sandbox/replica";
import { installableKubernetes } from "../../sandbox/toolchain";
import { readInquiry } from "../check/question";
import type { QuestionOptions } from "../check/question";
import { catchSignals, exitCodeAfter } from "../interruption";
import { checkWritable, writePage } from "../report/output";
import { painterFor, reserveStdout } from "../terminal";
import { withControlPlaneFirst } from "./control-plane";
import { rehearsalJson } from "./json";
import { rehearsalPage } from "./page";
import { isFinished } from "./summary";
import type { Rehearsal } from "./summary";
import { rehearsalText } from "./text";
import { runTrial } from "./trial";
import type { TrialOptions } from "./trial";

export interface RehearseOptions extends QuestionOptions {
  readonly format?: "text" | "json";
  readonly output: string;
  readonly kubernetes?: string;
}

const EXIT_UNFINISHED = 2;

function temporaryFolder(): string {
  try {
    return mkdtempSync(join(tmpdir(), "noderoll-rehearsal-"));
  } catch (error) {
    throw new UserError(
      `cannot make the sandbox's folder: ${messageOf(error)}; set TMPDIR to a writable one`,
    );
  }
}

/** A rollout refuses to start on a blocked plan, by the same preflight, so a sandbox would show nothing more. */
async function rehearsalOf(options: QuestionOptions, trial: TrialOptions): Promise<Rehearsal> {
  const inquiry = await readInquiry(options);
  const { question } = inquiry;
  const { capture = inquiry.capture, premise } = withControlPlaneFirst(inquiry.capture, question) ?? {};
  const cluster = capture.clusterName;
  checkSize(capture);
  trial.log(`planning the replacement of ${counted(question.pools.length, "pool")}`);
  const plans = await planCapture(capture, question, { thorough: true });
  if (plans.some(({ verdict }) => verdict === "blocked")) return { cluster, plans, premise };
  return { cluster, plans, premise, trial: await runTrial({ ...inquiry, capture }, plans, trial) };
}

export async function rehearse(options: RehearseOptions): Promise<void> {
  const { output } = options;
  const isJson = options.format === "json";
  if (isJson && output === "-")
    throw new UserError("--json and --output - would both write to stdout; give --output a file");
  if (isJson) reserveStdout();
  const kubernetes = options.kubernetes === undefined ? undefined : installableKubernetes(options.kubernetes);
  await checkWritable(output, { "--snapshot": options.snapshot, "--kubeconfig": options.kubeconfig });

  const signal = catchSignals();
  const log = (line: string): void => void (signal.aborted || console.error(plainLine(line)));
  const interrupted = once(signal, "abort").then(() => void console.error("interrupted; tidying up"));
  const dir = temporaryFolder();
  let rehearsal: Rehearsal | undefined;
  try {
    rehearsal = await Promise.race([rehearsalOf(options, { dir, kubernetes, signal, log }), interrupted]);
  } finally {
    await down(dir);
    rmSync(dir, { recursive: true, force: true });
    // What was under way is not waited for: it has no sandbox left to work on.
    if (signal.aborted) process.exit(exitCodeAfter(signal));
  }
  if (!rehearsal) return;

  const stream = output === "-" ? process.stderr : process.stdout;
  stream.write(`${isJson ? rehearsalJson(rehearsal) : rehearsalText(rehearsal, painterFor(stream))}\n`);
  await writePage(output, rehearsalPage(rehearsal));
  if (!isFinished(rehearsal)) process.exitCode = EXIT_UNFINISHED;
}
