// Runs hooks: each again and again until it passes or its time is up, and only for as long as it is asked for.
import pLimit from "p-limit";
import type { Action } from "../domain/actions";
import { messageOf } from "../domain/errors";
import { shortened } from "../domain/records/stored";
import { DEFAULT_CONCURRENT_HOOKS, SECOND } from "../domain/settings";
import type { RolloutSettings } from "../domain/settings";
import type { HookResult } from "../domain/snapshot";
import type { Environment } from "../ports/environment";
import { backoff } from "../ports/retry";

type HookAction = Action & { kind: "hook" };

const LONGEST_OUTPUT = 2000;
/** How long a hook that has been told to end is waited for. */
const GRACE = 10 * SECOND;

export class HookRunner {
  readonly results = new Map<string, HookResult>();
  private readonly running = new Map<string, AbortController>();
  private readonly work = new Set<Promise<void>>();
  private readonly limit;

  constructor(
    private readonly env: Environment,
    { maxConcurrentHooks = DEFAULT_CONCURRENT_HOOKS }: RolloutSettings,
    /** Throws if this run may no longer act. */
    private readonly fence: () => void,
    private readonly onChange: () => void,
  ) {
    this.limit = pLimit(maxConcurrentHooks);
  }

  /** Starts those of these that have not begun, and ends all others. */
  runOnly(actions: readonly HookAction[]): void {
    const wanted = new Set(actions.map(({ id }) => id));
    for (const [id, controller] of this.running) {
      if (wanted.has(id)) continue;
      controller.abort();
      this.running.delete(id);
      this.results.delete(id);
    }
    for (const action of actions) {
      if (this.results.has(action.id)) continue;
      const controller = new AbortController();
      this.running.set(action.id, controller);
      this.results.set(action.id, { state: "running" });
      const work = this.limit(() => this.run(action, controller.signal)).finally(() =>
        this.work.delete(work),
      );
      this.work.add(work);
    }
  }

  async close(): Promise<void> {
    this.runOnly([]);
    await Promise.all(this.work);
  }

  /** Its timeout counts from its first attempt, not from when it began to queue. */
  private async run(action: HookAction, unwanted: AbortSignal): Promise<void> {
    const { clock } = this.env;
    const deadline = clock.now() + action.hook.timeoutMs;
    const timeout = new AbortController();
    const cancel = clock.after(action.hook.timeoutMs, () => timeout.abort());
    const signal = AbortSignal.any([unwanted, timeout.signal]);
    const report = (result: HookResult): void => {
      if (unwanted.aborted) return;
      this.results.set(action.id, result);
      if (result.state !== "running") this.running.delete(action.id);
      this.onChange();
    };
    let output: string | undefined;
    for (let attempts = 1; !signal.aborted; attempts++) {
      const problem = await this.attempt(action, deadline - clock.now(), signal);
      if (problem === undefined) {
        cancel();
        return report({ state: "passed" });
      }
      // An attempt that the deadline cuts short says less than a whole one before it.
      output = signal.aborted && output !== undefined ? output : shortened(problem, LONGEST_OUTPUT);
      report({ state: "running", output });
      await this.pause(backoff(attempts + 3), signal);
    }
    cancel();
    report({ state: "failed", output });
  }

  /** Resolves to why it did not pass. */
  private async attempt(
    { hook, call }: HookAction,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const ended = new AbortController();
    const givenUp = async (): Promise<never> => {
      await this.pause(timeoutMs, AbortSignal.any([signal, ended.signal]));
      await this.pause(GRACE, ended.signal);
      throw new Error("it did not end when it was told to");
    };
    try {
      this.fence();
      await Promise.race([this.env.host.runHook(hook, call, timeoutMs, signal), givenUp()]);
      return undefined;
    } catch (error) {
      return messageOf(error);
    } finally {
      ended.abort();
    }
  }

  private pause(ms: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal.aborted) return resolve();
      const end = (): void => {
        cancel();
        signal.removeEventListener("abort", end);
        resolve();
      };
      const cancel = this.env.clock.after(ms, end);
      signal.addEventListener("abort", end);
    });
  }
}
