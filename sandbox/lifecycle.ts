import { spawn } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { endpointFile, kubeconfigFile } from "../drivers/sandbox/api";
import { messageOf, UserError } from "../engine/domain/errors";
import { prepareEnvironment } from "./environment";
import { type Layout, layoutOf } from "./layout";
import { end, endLeftovers, isAlive, type ProcessRecord, readRecord, recordOf, tailOf } from "./processes";
import { realNodesObstacle } from "./real-nodes/requirements";
import { ensureTools, installableKubernetes } from "./toolchain";
import { succeeds, until } from "./wait";

export interface SandboxOptions {
  /** From an instance's launch until its kubelet starts. @default 1 */
  readonly bootSeconds?: number;
  /** Whether instances run a real kubelet and containerd, which needs Linux and root. @default false */
  readonly realNodes?: boolean;
  /** The control plane's version, mapped by `installableKubernetes`. @default the newest */
  readonly kubernetes?: string;
  /** Whether to install Pulumi too. @default true */
  readonly pulumi?: boolean;
  /** It stops, and deletes its folder, once this process has gone. @default false */
  readonly temporary?: boolean;
  /** Ends the start and all that it has started. `up` then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

export interface DaemonOptions extends Omit<SandboxOptions, "signal"> {
  readonly dir: string;
  /** The process that called `up`. */
  readonly caller: ProcessRecord;
}

const STOP_TIMEOUT_MS = 20_000;
const START_TIMEOUT_MS = 600_000;

function daemonFile(layout: Layout): string {
  return join(layout.processes, "daemon.json");
}

function liveDaemon(layout: Layout): ProcessRecord | undefined {
  const record = readRecord(daemonFile(layout));
  return record && isAlive(record) ? record : undefined;
}

export function isUp(dir: string): boolean {
  const layout = layoutOf(dir);
  return liveDaemon(layout) !== undefined && fs.existsSync(endpointFile(layout.dir));
}

/** What a new sandbox replaces. */
function contentsOf({ dir, bin, logs, pulumi, data }: Layout): string[] {
  return [endpointFile(dir), kubeconfigFile(dir), bin, logs, pulumi, data];
}

function claimFolder(layout: Layout): void {
  const taken = [...contentsOf(layout), layout.processes].find((path) => fs.existsSync(path));
  if (taken && !fs.existsSync(layout.marker)) {
    throw new UserError(`${taken} exists and is no part of a sandbox; choose another folder with --dir`);
  }
  try {
    const isNew = fs.mkdirSync(layout.dir, { recursive: true }) !== undefined;
    if (isNew) fs.writeFileSync(join(layout.dir, ".gitignore"), "*\n");
    fs.writeFileSync(layout.marker, "");
    fs.mkdirSync(layout.processes, { recursive: true });
  } catch (error) {
    throw new UserError(
      `${layout.dir} cannot hold a sandbox (${messageOf(error)}); choose another with --dir`,
    );
  }
}

/** Lets one `up` or `down` at a time work on a folder. */
async function exclusively<T>(layout: Layout, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const lock = join(layout.processes, "lock");
  const take = (): boolean => {
    signal?.throwIfAborted();
    try {
      // A symbolic link is created with its content in one step.
      fs.symlinkSync(JSON.stringify(recordOf(process.pid)), lock);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    try {
      if (!isAlive(JSON.parse(fs.readlinkSync(lock)) as ProcessRecord)) fs.unlinkSync(lock);
    } catch {
      // Its holder has just let go.
    }
    return false;
  };
  await until(`another command to finish in ${layout.dir}`, take, START_TIMEOUT_MS);
  try {
    return await work();
  } finally {
    // In Node.js 24.8, `rmSync` leaves a link that points at nothing.
    await fs.promises.rm(lock, { force: true });
  }
}

async function launchDaemon(layout: Layout, { signal, ...options }: SandboxOptions): Promise<ProcessRecord> {
  await endLeftovers(layout);
  for (const path of contentsOf(layout)) fs.rmSync(path, { recursive: true, force: true });
  for (const path of [layout.logs, layout.data]) fs.mkdirSync(path, { mode: 0o700 });
  const names = [...(options.pulumi === false ? [] : ["pulumi" as const]), "etcd", "kubernetes"] as const;
  const tools = await ensureTools([...names], { ...options, signal }).finally(() => signal?.throwIfAborted());
  prepareEnvironment(layout, tools.binDirs);

  const log = fs.openSync(join(layout.logs, "daemon.log"), "a");
  const argument = JSON.stringify({
    ...options,
    dir: layout.dir,
    caller: recordOf(process.pid),
  } satisfies DaemonOptions);
  const daemon = spawn(process.execPath, [join(__dirname, "daemon.js"), argument], {
    detached: true,
    stdio: ["ignore", log, log],
  });
  daemon.unref();
  fs.closeSync(log);
  if (daemon.pid === undefined) throw new UserError(`${process.execPath} cannot be run`);
  const record = recordOf(daemon.pid);
  fs.writeFileSync(daemonFile(layout), JSON.stringify(record));
  return record;
}

async function stopEverything(layout: Layout): Promise<boolean> {
  const daemon = liveDaemon(layout);
  if (daemon && !(await succeeds(end(daemon, "SIGTERM", STOP_TIMEOUT_MS)))) await end(daemon, "SIGKILL");
  await endLeftovers(layout);
  for (const file of [daemonFile(layout), endpointFile(layout.dir)]) fs.rmSync(file, { force: true });
  return daemon !== undefined;
}

/** A temporary sandbox's logs are gone before anybody can open them. */
export function startFailure({ logs }: Layout, { temporary }: SandboxOptions): UserError {
  const where = temporary ? "its log ends with:" : `its logs are in ${logs}`;
  return new UserError(`the sandbox did not start; ${where}\n${tailOf(join(logs, "daemon.log"))}`);
}

/** Starts an empty sandbox in the background, unless one runs there, and resolves once it is ready. */
export async function up(dir: string, options: SandboxOptions = {}): Promise<"started" | "already-up"> {
  const obstacle = options.realNodes && realNodesObstacle();
  if (obstacle) throw new UserError(`${obstacle}; without --real-nodes, nodes are simulated`);
  if (options.kubernetes !== undefined) installableKubernetes(options.kubernetes);
  const layout = layoutOf(dir);
  const { signal } = options;
  signal?.throwIfAborted();
  claimFolder(layout);
  const start = async (): Promise<"started" | "already-up"> => {
    const running = liveDaemon(layout);
    const daemon = running ?? (await launchDaemon(layout, options));
    const isOver = (): boolean | undefined => isUp(dir) || !isAlive(daemon) || signal?.aborted;
    await succeeds(until("the sandbox", isOver, START_TIMEOUT_MS));
    if (isUp(dir)) return running ? "already-up" : "started";
    await stopEverything(layout);
    signal?.throwIfAborted();
    throw startFailure(layout, options);
  };
  return exclusively(layout, start, signal);
}

/** Ends every process of the sandbox. Its logs stay. Resolves to whether it was running. */
export async function down(dir: string): Promise<boolean> {
  const layout = layoutOf(dir);
  if (!fs.existsSync(layout.marker) || !fs.existsSync(layout.processes)) return false;
  return exclusively(layout, () => stopEverything(layout));
}
