import { type ChildProcess, spawn } from "node:child_process";

// A watchdog sends the signals. Its input closes however this process ends, by SIGKILL too, and it then kills
// the tree. It looks for the whole session, since `timeout` and job control start process groups of their own.
const WATCHDOG = `
leader=$1
send() {
  kill -s "$1" -- "-$leader"
  for file in /proc/[0-9]*/stat; do
    read -r stat <"$file" || continue
    set -- "$1" \${stat##*) }
    group=$4 session=$5
    if [ "$session" = "$leader" ] && [ "$group" != "$leader" ]; then kill -s "$1" -- "-$group"; fi
  done
}
while read -r order; do
  if [ "$order" = release ]; then exit; fi
  send TERM
done
send KILL
`;

/** Whether a command is to be spawned as the leader of a session of its own. */
export const HAS_SESSIONS = process.platform !== "win32";

/** A command and all that it starts. Until it is released, it ends when this process does. */
export class ProcessTree {
  private readonly watchdog?: ChildProcess;
  private readonly watchdogGone?: Promise<unknown>;
  private readonly killOnExit = (): void => this.signalGroup("SIGKILL");

  constructor(private readonly leader: number) {
    process.on("exit", this.killOnExit);
    if (!HAS_SESSIONS) return;
    const watchdog = spawn("/bin/sh", ["-c", WATCHDOG, "noderoll-watchdog", `${leader}`], {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    });
    // Without it, as in an image that has no shell, the signals go to the command's own group.
    watchdog.on("error", () => {}).stdin?.on("error", () => {});
    if (watchdog.pid === undefined) return;
    this.watchdog = watchdog;
    this.watchdogGone = new Promise((resolve) => watchdog.on("exit", resolve));
  }

  terminate(): void {
    if (this.watchdog) this.watchdog.stdin?.write("terminate\n");
    else this.signalGroup("SIGTERM");
  }

  async kill(): Promise<void> {
    this.watchdog?.stdin?.end();
    await this.watchdogGone;
    this.signalGroup("SIGKILL");
    process.off("exit", this.killOnExit);
  }

  /** What still runs is left alone. */
  release(): void {
    this.watchdog?.stdin?.end("release\n");
    process.off("exit", this.killOnExit);
  }

  private signalGroup(signal: NodeJS.Signals): void {
    try {
      process.kill(HAS_SESSIONS ? -this.leader : this.leader, signal);
    } catch {
      // It has ended by itself.
    }
  }
}
