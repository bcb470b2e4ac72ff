import { setImmediate } from "node:timers/promises";
import TinyQueue from "tinyqueue";
import type { Clock } from "../ports/clock";

/** Turns at one instant after which the work is taken to be spinning. */
const MOST_SPINS = 100_000;

/** The work waits for something that will never happen, or not in the time that it was given. */
export class StuckError extends Error {
  override readonly name: string = "StuckError";
}

/** Time that passes only while everything waits for it. */
export class VirtualClock implements Clock {
  /** In the order of their start. A simulated run may make a dry run, which takes none of its time. */
  private static readonly running: VirtualClock[] = [];
  /** How often `run` has let the work go on. */
  turns = 0;
  private readonly instants = new TinyQueue<number>();
  private readonly timers = new Map<number, { callback?: () => void }[]>();

  constructor(private time: number) {}

  now(): number {
    return this.time;
  }

  /** A delay of Infinity never ends. */
  after(ms: number, callback: () => void): () => void {
    if (ms === Infinity) return () => undefined;
    const timer: { callback?: () => void } = { callback };
    const due = this.time + Math.max(0, Math.ceil(ms));
    const others = this.timers.get(due);
    if (others) {
      others.push(timer);
    } else {
      this.timers.set(due, [timer]);
      this.instants.push(due);
    }
    return () => (timer.callback = undefined);
  }

  /** Lets time pass until the work settles. The work must do no real I/O. */
  async run<T>(work: Promise<T>, limitMs = Infinity): Promise<T> {
    const { running } = VirtualClock;
    running.push(this);
    try {
      return await this.passTime(work, limitMs);
    } finally {
      running.splice(running.lastIndexOf(this), 1);
    }
  }

  private async passTime<T>(work: Promise<T>, limitMs: number): Promise<T> {
    const deadline = this.time + limitMs;
    const progress = { settled: false };
    const settle = (): boolean => (progress.settled = true);
    work.then(settle, settle);
    for (let spins = 0; spins < MOST_SPINS; spins++) {
      this.turns++;
      do await setImmediate();
      while (VirtualClock.running.at(-1) !== this);
      if (progress.settled) return work;
      const next = this.instants.peek();
      if (next === undefined) throw new StuckError("deadlock: the work waits, and no timer is set");
      if (next > deadline) throw new StuckError(`the work has not ended after ${limitMs / 1000} s`);
      if (next > this.time) spins = 0;
      this.fire(next);
    }
    throw new StuckError("livelock: the work goes on, and no time passes");
  }

  /** Lets time pass for timers alone: promises get no turn. */
  skip(ms: number): void {
    const end = this.time + ms;
    for (let next = this.instants.peek(); next !== undefined && next <= end; next = this.instants.peek()) {
      this.fire(next);
    }
    this.time = end;
  }

  private fire(instant: number): void {
    this.instants.pop();
    this.time = instant;
    // Timers that these callbacks set with no delay join the list while it is being walked.
    for (const timer of this.timers.get(instant) ?? []) timer.callback?.();
    this.timers.delete(instant);
  }
}
