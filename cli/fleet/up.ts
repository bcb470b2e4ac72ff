import type { ChildProcess } from "node:child_process";
import { setMaxListeners } from "node:events";
import { messageOf, UserError } from "../../engine/domain/errors";
import { MANAGED_CONTROL_PLANE } from "../../engine/domain/progress";
import { firstFew, plainJson } from "../../engine/domain/words";
import { systemClock as clock } from "../../engine/ports/clock";
import { catchSignals, exitCodeAfter, onLaterSignal } from "../interruption";
import { painterFor, printable } from "../terminal";
import { poolsOf } from "./clusters";
import { upWhenFree } from "./contention";
import { Locks } from "./locks";
import { findFleet, type Member, type Selection } from "./members";
import { durationOf } from "../duration";
import { inRingOrder } from "./order";
import { openProject } from "./project";
import { type PoolResult, type Turn, turnOf, upDocument, upExitCode, upText } from "./results";
import { readState } from "./state";
import { rowError } from "./text";
import type { Workspace } from "./workspace";

export interface UpOptions extends Selection {
  readonly format: "text" | "json";
  readonly wait?: string;
}

interface Run {
  readonly workspace: Workspace;
  readonly stopping: AbortSignal;
  readonly running: Set<ChildProcess>;
  log(member: Member, line: string): void;
}

const SECOND_INTERRUPT_MS = 100;

/** State has each pool's outcome. Only the cluster tells a wait from a time limit, and a failure from a hold by hand. */
async function resultsOf(member: Member): Promise<Turn> {
  const { pools, summaries, controlPlane, pendingCreates } = await readState(member.name);
  const warnings: string[] = [];
  if (pendingCreates.length > 0) {
    const names = firstFew(pendingCreates.map((urn) => urn.split(/::|\$/).slice(-2).join(" ")));
    warnings.push(
      `a killed update was creating ${names}; delete what it left in the cloud, then run \`pulumi refresh --clear-pending-creates --stack ${member.name}\``,
    );
  }
  const isDone = summaries.every(({ outcome }) => outcome === "complete");
  const statuses = await (isDone ? Promise.resolve([]) : poolsOf({ ...member, stored: pools })).catch(
    (error: unknown) => {
      warnings.push(`its waits and holds were not read: ${messageOf(error)}`);
      return [];
    },
  );
  const results = summaries.map(({ pool, outcome, reason }): PoolResult => {
    const { hold, queued } = statuses.find((it) => it.pool === pool) ?? {};
    if (outcome === "held" && hold?.failed) return { pool, outcome, reason, failed: true };
    if (outcome === "incomplete" && queued?.wait) return { pool, outcome: "waiting", ...queued.wait };
    return { pool, outcome, reason };
  });
  if (controlPlane) {
    const { outcome, ringWait: reason } = controlPlane;
    results.push({ pool: MANAGED_CONTROL_PLANE, outcome, reason });
  }
  return { ...turnOf(results), ...(warnings.length > 0 && { warnings }) };
}

async function update(member: Member, { workspace, stopping, running, log }: Run): Promise<Turn> {
  if (member.problem) throw new UserError(member.problem);
  const { name } = member;
  const locks = new Locks(name, () => workspace.cancel(name));
  const onLine = (line: string): void => log(member, line);
  const onSpawn = (pulumi: ChildProcess): void => {
    locks.note(pulumi);
    running.add(pulumi.once("exit", () => running.delete(pulumi)));
  };
  const ended = await upWhenFree({
    name,
    locks,
    clock,
    stopping,
    log: onLine,
    up: () => workspace.up(name, { onSpawn, onLine }),
    leaseHolder: async () => (await poolsOf(member)).find(({ run }) => run)?.run?.by,
  });
  return ended.kind === "done" ? resultsOf(member) : { result: ended.kind, reason: ended.message, pools: [] };
}

/** On its second interrupt, Pulumi ends its plugins and releases its lock. */
function terminate(pulumi: ChildProcess): void {
  pulumi.kill("SIGINT");
  setTimeout(() => pulumi.kill("SIGINT"), SECOND_INTERRUPT_MS);
}

export async function fleetUp(options: UpOptions): Promise<void> {
  const waitUntil = clock.now() + durationOf("--wait", options.wait ?? "0");
  const project = openProject();
  const { members, leftOut } = await findFleet(project, options);
  const isJson = options.format === "json";
  const print = isJson ? console.error : console.log;
  const width = Math.max(...members.map(({ stack }) => stack.length));
  const run: Run = {
    workspace: await project.workspace(),
    stopping: catchSignals(),
    running: new Set(),
    log: ({ stack }, line) => print(printable(`${stack.padEnd(width)} | ${line}`)),
  };
  const { stopping, running, log } = run;
  setMaxListeners(0, stopping);
  stopping.addEventListener("abort", () => {
    console.error("No more stacks are started. A second interrupt ends the updates that are running.");
    onLaterSignal(() => running.forEach(terminate));
  });

  const stacks = await inRingOrder(members, {
    parallel: options.parallel,
    waitUntil,
    clock,
    stopping,
    log,
    update: (member) =>
      update(member, run).catch((error: unknown) => ({
        result: "failed",
        reason: rowError(error),
        pools: [],
      })),
  });
  const document = upDocument(stacks, leftOut);
  console.log(isJson ? plainJson(document, 2) : `\n${upText(document, clock.now(), painterFor())}`);
  process.exitCode = stopping.aborted ? exitCodeAfter(stopping) : upExitCode(document);
}
