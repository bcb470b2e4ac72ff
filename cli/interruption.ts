// For commands that must tidy up after Ctrl-C.
import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** From now on no such signal ends the process, however often it comes. The first one aborts what is returned. */
export function catchSignals(): AbortSignal {
  const interruption = new AbortController();
  for (const signal of SIGNALS) process.on(signal, () => interruption.abort(signal));
  return interruption.signal;
}

/** What a shell reports for a process that this signal has ended. */
export function exitCodeAfter({ reason }: AbortSignal): number {
  return 128 + constants.signals[reason as (typeof SIGNALS)[number]];
}

/** For a command that has caught one already: calls back on each further one. */
export function onLaterSignal(listener: () => void): void {
  for (const signal of SIGNALS) process.on(signal, listener);
}
