import { StoppedError } from "../domain/errors";
import { OUTAGE_TIMEOUT, SECOND } from "../domain/settings";
import { formatDuration } from "../domain/words";
import type { Clock } from "../ports/clock";

const WORTH_TELLING = 5 * SECOND;

/** Times the stretches in which the cluster or the cloud cannot be seen. */
export class Outage {
  /** Of those that are over. */
  totalMs = 0;
  private since?: number;
  private told = false;

  constructor(
    private readonly clock: Clock,
    private readonly log: (line: string) => void,
  ) {}

  /** `reason`: why nothing can be seen now, if that is so. Throws once it has lasted too long. */
  note(reason: string | undefined): void {
    const now = this.clock.now();
    const lasted = now - (this.since ?? now);
    if (reason === undefined) {
      this.totalMs += lasted;
      [this.since, this.told] = [undefined, false];
      return;
    }
    this.since ??= now;
    if (lasted >= OUTAGE_TIMEOUT)
      throw new StoppedError(
        `this run stopped after ${formatDuration(OUTAGE_TIMEOUT)} without a connection: ${reason}`,
      );
    if (lasted < WORTH_TELLING || this.told) return;
    this.told = true;
    this.log(`waiting for a connection: ${reason}`);
  }
}
