import type { Clock } from "../ports/clock";

/** Lets a loop sleep until something changes. A change while it is awake is not lost. */
export class Wakeup {
  private rung = false;
  private wake?: () => void;

  constructor(private readonly clock: Clock) {}

  readonly ring = (): void => {
    this.rung = true;
    this.wake?.();
  };

  /** Call before looking at the world. */
  reset(): void {
    this.rung = false;
  }

  /** Never returns sooner than `gapMs`, so that a burst of changes costs one pass. */
  async until(at: number, gapMs: number): Promise<void> {
    const earliest = this.clock.now() + gapMs;
    if (!this.rung && at > earliest) {
      await new Promise<void>((resolve) => {
        const cancel = this.clock.after(at - this.clock.now(), resolve);
        this.wake = () => {
          cancel();
          resolve();
        };
      });
      this.wake = undefined;
    }
    await new Promise<void>((resolve) => this.clock.after(Math.max(0, earliest - this.clock.now()), resolve));
  }
}
