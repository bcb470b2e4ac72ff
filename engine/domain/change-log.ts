/** A reader that is further behind than this does no worse by looking at everything. */
const KEPT = 20_000;

/** The keys of what has changed lately, for readers that each keep their own position. */
export class ChangeLog {
  position = 0;
  private keys: string[] = [];

  note(key: string): void {
    this.position++;
    if (this.keys.push(key) > 2 * KEPT) this.keys = this.keys.slice(-KEPT);
  }

  /** Nothing if the log does not go back that far: then anything may have changed. */
  since(position: number | undefined): ReadonlySet<string> | undefined {
    const start = position === undefined ? -1 : this.keys.length - (this.position - position);
    return start < 0 ? undefined : new Set(this.keys.slice(start));
  }
}
