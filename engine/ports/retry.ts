import { TransientError } from "../domain/errors";
import { sleep } from "./clock";
import type { Clock } from "./clock";
import { OUTAGE_TIMEOUT, SECOND } from "../domain/settings";

export function backoff(attempts: number): number {
  return Math.min(5 * SECOND, 50 * 2 ** attempts);
}

/** For calls that are safe to repeat. It waits on the injected clock, which a retry library cannot. */
export async function withRetries<T>(clock: Clock, call: () => Promise<T>): Promise<T> {
  const deadline = clock.now() + OUTAGE_TIMEOUT;
  for (let attempts = 0; ; attempts++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof TransientError) || clock.now() >= deadline) throw error;
      await sleep(clock, backoff(attempts));
    }
  }
}
