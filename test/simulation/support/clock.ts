import { VirtualClock } from "../../../engine/simulation";

/** A virtual clock that stands still while a forecast plays a rollout on a clock of its own. */
export class SimulatedClock extends VirtualClock {
  private forecasts = 0;

  async forecasting<T>(work: () => Promise<T>): Promise<T> {
    this.forecasts++;
    try {
      return await work();
    } finally {
      this.forecasts--;
    }
  }

  protected override idle(): Promise<void> {
    return this.forecasts > 0 ? this.outwaitOtherClocks() : super.idle();
  }

  // A clock that is running always has an immediate queued.
  private async outwaitOtherClocks(): Promise<void> {
    do await super.idle();
    while (process.getActiveResourcesInfo().includes("Immediate"));
  }
}
