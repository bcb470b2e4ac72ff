interface Entry {
  readonly inputs: readonly unknown[];
  readonly value: unknown;
}

/** Keeps results between passes, so that a pass works only on what has changed. Clearing it changes no result. */
export class Memo {
  private readonly tables = new Map<string, WeakMap<object, Entry>>();

  /**
   * The last result for this name and owner, if each input is the same as then. The inputs must cover all that
   * `compute` reads, apart from the owner. `stillHolds` is for a result that also changes with time.
   */
  get<T>(
    name: string,
    owner: object,
    inputs: readonly unknown[],
    compute: () => T,
    stillHolds?: (value: T) => boolean,
  ): T {
    const table = this.tableOf(name);
    const known = table.get(owner);
    if (known && areSame(known.inputs, inputs) && (stillHolds?.(known.value as T) ?? true))
      return known.value as T;
    const value = compute();
    table.set(owner, { inputs, value });
    return value;
  }

  /** Brings the last result for this name and owner up to date. It begins anew unless each input is the same as then. */
  update<T>(name: string, owner: object, inputs: readonly unknown[], next: (last: T | undefined) => T): T {
    const table = this.tableOf(name);
    const known = table.get(owner);
    // `next` may change the last result in place, so one that throws must leave none behind.
    table.delete(owner);
    const value = next(known && areSame(known.inputs, inputs) ? (known.value as T) : undefined);
    table.set(owner, { inputs, value });
    return value;
  }

  clear(): void {
    this.tables.clear();
  }

  private tableOf(name: string): WeakMap<object, Entry> {
    let table = this.tables.get(name);
    if (!table) this.tables.set(name, (table = new WeakMap()));
    return table;
  }
}

function areSame(a: readonly unknown[], b: readonly unknown[]): boolean {
  if (a.length !== b.length) return false;
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}
