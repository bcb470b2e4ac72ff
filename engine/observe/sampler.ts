// Reads `rollout.checks` beside the loop. The planner says when a reading is due.
import { messageOf } from "../domain/errors";
import { LATE_ANSWER } from "../domain/readings";
import type { CheckCall, NodeLists, Reading, Sample } from "../domain/readings";
import { SECOND } from "../domain/settings";
import type { RolloutCheck } from "../domain/settings";
import { formatDuration } from "../domain/words";
import type { Environment } from "../ports/environment";

/** How long a source that has been told to end is waited for at the end of a run. */
const GRACE = 10 * SECOND;

interface Read {
  readonly controller: AbortController;
  readonly work: Promise<void>;
  /** It has had its time, and counts as unknown whatever it answers. */
  overdue: boolean;
}

export class Sampler {
  /** By check: its latest. */
  readonly samples = new Map<string, Sample>();
  private readonly reads = new Map<string, Read>();

  constructor(
    private readonly env: Environment,
    private readonly onChange: () => void,
  ) {}

  /** Starts those that are not being read. It waits for none. */
  read(checks: readonly RolloutCheck[], lists: NodeLists, callOf: (check: RolloutCheck) => CheckCall): void {
    for (const check of checks) {
      const read = this.reads.get(check.name);
      if (!read) this.start(check, callOf(check), lists);
      else if (read.overdue)
        this.report(check, this.env.clock.now(), lists, {
          kind: "unknown",
          cause: `no answer in ${formatDuration(check.timeoutMs)}, and that reading has still not ended`,
        });
    }
  }

  /** Tells every source to end. What they answer is not heard. */
  cancel(): void {
    for (const { controller } of this.reads.values()) controller.abort();
  }

  async close(): Promise<void> {
    this.cancel();
    if (this.reads.size === 0) return;
    await new Promise<void>((resolve) => {
      const cancel = this.env.clock.after(GRACE, resolve);
      void Promise.all([...this.reads.values()].map(({ work }) => work)).then(() => {
        cancel();
        resolve();
      });
    });
  }

  private start(check: RolloutCheck, call: CheckCall, lists: NodeLists): void {
    const { clock } = this.env;
    const at = clock.now();
    const controller = new AbortController();
    const { signal } = controller;
    // The source's own word on a timeout says more, so it has a moment to give it.
    const cancel = clock.after(check.timeoutMs + LATE_ANSWER, () => {
      read.overdue = true;
      controller.abort();
      this.report(check, at, lists, {
        kind: "unknown",
        cause: `no answer in ${formatDuration(check.timeoutMs)}`,
      });
    });
    signal.addEventListener("abort", cancel);
    const work = this.ask(check, call, signal).then((reading) => {
      cancel();
      this.reads.delete(check.name);
      if (!signal.aborted) this.report(check, at, lists, reading);
    });
    const read: Read = { controller, work, overdue: false };
    this.reads.set(check.name, read);
  }

  private async ask(check: RolloutCheck, call: CheckCall, signal: AbortSignal): Promise<Reading> {
    try {
      const reading = await this.env.host.readCheck?.(check, call, check.timeoutMs, signal);
      return reading ?? { kind: "unknown", cause: "this process cannot read checks" };
    } catch (error) {
      return { kind: "unknown", cause: messageOf(error) };
    }
  }

  private report({ name }: RolloutCheck, at: number, lists: NodeLists, reading: Reading): void {
    this.samples.set(name, { at, lists, reading });
    this.onChange();
  }
}
