import { UserError } from "../../../engine/domain/errors";
import type { Hook } from "../../../engine/domain/settings";
import type { HookCall } from "../../../engine/ports/environment";
import type { Run } from "./run";
import type { Simulation } from "./simulation";

export interface Attempt {
  readonly run: Run;
  readonly hook: Hook;
  readonly call: HookCall;
  /** A fault makes it fail or hang. */
  readonly faulty: boolean;
}

/** Runs hooks as the host does: an attempt ends by itself, at its timeout, or when it is aborted. */
export class SimulatedHooks {
  readonly running = new Set<Attempt>();

  constructor(private readonly sim: Simulation) {}

  run(run: Run, hook: Hook, call: HookCall, timeoutMs: number, signal?: AbortSignal): Promise<void> {
    const { clock, faults, referee } = this.sim;
    if (signal?.aborted) return Promise.reject(new UserError("it was aborted"));
    const { ms = 1000, error } = faults.hook(call) ?? {};
    const attempt = { run, hook, call, faulty: error !== undefined || ms > hook.timeoutMs };
    this.running.add(attempt);
    referee.hooks.started(attempt);
    return new Promise((resolve, reject) => {
      const end = (problem: string | undefined) => {
        if (!this.running.delete(attempt)) return;
        cancel();
        signal?.removeEventListener("abort", abort);
        referee.hooks.ended(attempt, problem === undefined);
        if (problem === undefined) resolve();
        else reject(new UserError(problem));
      };
      const abort = () => end("it was aborted");
      const cancel = clock.after(Math.min(ms, timeoutMs), () =>
        end(ms > timeoutMs ? `no answer in ${timeoutMs / 1000} s` : error),
      );
      signal?.addEventListener("abort", abort);
    });
  }
}
