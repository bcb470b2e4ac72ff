import { formatDuration } from "../report/plan-text";
import type { Clock } from "../ports/clock";
import { SECOND } from "../domain/settings";
import { StoppedError } from "./lease";
import { OUTAGE_PATIENCE } from "./retry";

const WORTH_TELLING = 5 * SECOND;

/** Times the stretches in which the cluster or the cloud cannot be seen. */
export class Outage {
  private since?: number;
  private told = false;

  constructor(
    private readonly clock: Clock,
    private readonly log: (line: string) => void,
  ) {}

  /** Throws once it has lasted too long. */
  goesOn(reason: string): void {
    const lasted = this.clock.now() - (this.since ??= this.clock.now());
    if (lasted >= OUTAGE_PATIENCE) {
      throw new StoppedError(
        `this run stopped after ${formatDuration(OUTAGE_PATIENCE)} without a connection: ${reason}`,
      );
    }
    if (lasted < WORTH_TELLING || this.told) return;
    this.told = true;
    this.log(`waiting for a connection: ${reason}`);
  }

  /** Returns how long it lasted. */
  end(): number {
    const lasted = this.clock.now() - (this.since ?? this.clock.now());
    this.since = undefined;
    this.told = false;
    return lasted;
  }
}
