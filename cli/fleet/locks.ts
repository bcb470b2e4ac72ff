// The lock that a killed `pulumi up` leaves in a DIY backend, and when it is certain that nobody holds it.
import type { ChildProcess } from "node:child_process";
import * as fs from "node:fs";
import { homedir, hostname, uptime } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { contentHash } from "../../engine/domain/revision";
import { MINUTE, SECOND } from "../../engine/domain/settings";

export interface Lock {
  readonly url: string;
  readonly user: string;
  readonly host: string;
  readonly pid: number;
  /** In whole seconds. */
  readonly at: number;
}

/** `unknown`: nothing on this machine can tell. */
export type Liveness = "alive" | "dead" | "unknown";

/** The longest that `pulumi up` is taken to need from its start to its lock. */
const LOCKS_WITHIN = 10 * MINUTE;
const TICKS_PER_SECOND = 100;

/** From Pulumi's refusal. None for Pulumi Cloud, which names no holder, or unless every lock is understood. */
export function locksIn(refusal: string): Lock[] {
  const locks = [...refusal.matchAll(/^ +(.+\.json\S*): created by (.*)@(\S+) \(pid (\d+)\) at (\S+)\s*$/gm)]
    .map(([, url = "", user = "", host = "", pid, at = ""]) => ({
      url,
      user,
      host,
      pid: Number(pid),
      at: Date.parse(at),
    }))
    .filter(({ pid, at }) => pid > 0 && !Number.isNaN(at));
  return locks.length === Number(/locked by (\d+) lock/.exec(refusal)?.[1]) ? locks : [];
}

export function describeLock({ user, host, pid, at }: Lock): string {
  return `${user}@${host} (pid ${pid}) since ${new Date(at).toISOString()}`;
}

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function isRunning({ pid, at }: Lock): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
  const stat = orNothing(() => fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  if (!stat) return true;
  const end = stat.lastIndexOf(")");
  const fields = stat.slice(end + 2).split(" ");
  // A container with no init never reaps an orphan.
  if (fields[0] === "Z") return false;
  // The id may have gone to another program. A clock that was set must not make Pulumi seem to be one.
  const startedAt = Date.now() - (uptime() - Number(fields[19]) / TICKS_PER_SECOND) * SECOND;
  return stat.slice(0, end).includes("pulumi") || !(startedAt > at + 2 * SECOND);
}

export const isInFolder = ({ url }: Lock): boolean => url.startsWith("file://");

/** The lock's own file, where the backend is a folder. */
function fileOf({ url }: Lock): string | undefined {
  // Pulumi takes `~` and a relative path after the scheme, and its releases differ in whether they escape the path.
  const path = url
    .slice("file://".length)
    .replace(/\?[^/]*/, "")
    .replace(/^~/, homedir);
  return [path, orNothing(() => decodeURIComponent(path)), orNothing(() => fileURLToPath(url))].find(
    (it) => it && fs.existsSync(it),
  );
}

export class Locks {
  constructor(
    private readonly stack: string,
    private readonly cancel: () => Promise<void>,
    private readonly folder = join(process.env.PULUMI_HOME || join(homedir(), ".pulumi"), "noderoll-updates"),
  ) {}

  /** Notes that this machine has started the process. The note stays only if that is killed, or this one is. */
  note(pulumi: ChildProcess): void {
    const note = this.noteOf(pulumi.pid);
    // Without the note, a lock in a bucket is left to the user.
    orNothing(() => (fs.mkdirSync(this.folder, { recursive: true }), fs.writeFileSync(note, "")));
    pulumi.once("exit", (_code, signal) => signal ?? orNothing(() => fs.unlinkSync(note)));
  }

  livenessOf(lock: Lock): Liveness {
    // CI runners share host names. So a lock is this machine's only if it is on its disk, or was noted here.
    const isHere = lock.host === hostname() && (isInFolder(lock) ? fileOf(lock) : this.isNoted(lock));
    if (!isHere) return "unknown";
    return isRunning(lock) ? "alive" : "dead";
  }

  /** For locks that are all dead. Of several processes that try at once, none releases a lock that is taken afterwards. */
  async release(locks: readonly Lock[]): Promise<void> {
    const files = locks.filter(isInFolder).flatMap((lock) => fileOf(lock) ?? []);
    for (const file of files) for (const it of [file, `${file}.attrs`]) fs.rmSync(it, { force: true });
    // `pulumi cancel` deletes whatever locks there are by then. While a dead one stands nobody gets another,
    // so it is enough that only one process cancels: the one that takes the first note.
    const notes = locks.map(({ pid }) => this.noteOf(pid)).sort();
    const [isOurs] = notes.map((note) => orNothing(() => (fs.unlinkSync(note), true)));
    if (!isOurs || locks.some(isInFolder)) return;
    await this.cancel().catch((error: unknown) => {
      for (const { pid, at } of locks) {
        fs.writeFileSync(this.noteOf(pid), "");
        fs.utimesSync(this.noteOf(pid), new Date(at), new Date(at));
      }
      throw error;
    });
  }

  private isNoted({ pid, at }: Lock): boolean {
    const notedAt = orNothing(() => fs.statSync(this.noteOf(pid)).mtimeMs);
    return notedAt !== undefined && at > notedAt - 5 * SECOND && at < notedAt + LOCKS_WITHIN;
  }

  /** Containers can share a home and a host name, and each have process ids of its own. */
  private noteOf(pid: number | undefined): string {
    const namespace = orNothing(() => fs.readlinkSync("/proc/self/ns/pid")) ?? "";
    return join(this.folder, `${pid}-${contentHash([hostname(), namespace, this.stack])}`);
  }
}
