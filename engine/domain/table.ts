import { ChangeLog } from "./change-log";

const NONE: readonly never[] = [];

interface Bucket<T> {
  readonly items: Map<string, T>;
  list?: readonly T[];
}

/** Groups a table's rows by one field. */
export class Index<T> {
  private readonly buckets = new Map<string, Bucket<T>>();
  private log?: ChangeLog;

  constructor(private readonly fieldOf: (row: T) => string | undefined) {}

  /** The values whose rows have changed, from the first time that this is read. */
  get changes(): ChangeLog {
    return (this.log ??= new ChangeLog());
  }

  /** The same array comes back until one of its rows changes, so it can key a cache. */
  get(value: string): readonly T[] {
    const bucket = this.buckets.get(value);
    return bucket ? (bucket.list ??= [...bucket.items.values()]) : NONE;
  }

  /** Unlike `get`, it costs only as much as is read. */
  some(value: string, test: (row: T) => boolean): boolean {
    for (const row of this.buckets.get(value)?.items.values() ?? NONE) if (test(row)) return true;
    return false;
  }

  keys(): Iterable<string> {
    return this.buckets.keys();
  }

  replace(key: string, before: T | undefined, after: T | undefined): void {
    const from = before && this.fieldOf(before);
    const to = after && this.fieldOf(after);
    if (from !== undefined && from !== to) this.remove(from, key);
    if (after === undefined || to === undefined) return;
    let bucket = this.buckets.get(to);
    if (!bucket) this.buckets.set(to, (bucket = { items: new Map<string, T>() }));
    bucket.items.set(key, after);
    this.log?.note(to);
    bucket.list = undefined;
  }

  private remove(value: string, key: string): void {
    const bucket = this.buckets.get(value);
    if (!bucket) return;
    bucket.items.delete(key);
    this.log?.note(value);
    bucket.list = undefined;
    if (bucket.items.size === 0) this.buckets.delete(value);
  }
}

export type TableListener<T> = (before: T | undefined, after: T | undefined) => void;

/** Objects of one kind, by key, with indexes that follow every change. */
export class Table<T> {
  /** Rises with every change. */
  generation = 0;
  private readonly rows = new Map<string, T>();
  private readonly indexes: Index<T>[] = [];
  private readonly listeners = new Set<TableListener<T>>();
  private log?: ChangeLog;

  constructor(readonly keyOf: (row: T) => string) {}

  /** The keys whose rows have changed, from the first time that this is read. */
  get changes(): ChangeLog {
    return (this.log ??= new ChangeLog());
  }

  /** Call before the first row is added. */
  index(fieldOf: (row: T) => string | undefined): Index<T> {
    const index = new Index(fieldOf);
    this.indexes.push(index);
    return index;
  }

  get size(): number {
    return this.rows.size;
  }

  get(key: string): T | undefined {
    return this.rows.get(key);
  }

  keys(): IterableIterator<string> {
    return this.rows.keys();
  }

  values(): IterableIterator<T> {
    return this.rows.values();
  }

  set(row: T): void {
    const key = this.keyOf(row);
    const before = this.rows.get(key);
    this.rows.set(key, row);
    this.changed(key, before, row);
  }

  delete(key: string): void {
    const before = this.rows.get(key);
    if (this.rows.delete(key)) this.changed(key, before, undefined);
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: TableListener<T>): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private changed(key: string, before: T | undefined, after: T | undefined): void {
    this.generation++;
    this.log?.note(key);
    for (const index of this.indexes) index.replace(key, before, after);
    for (const listener of this.listeners) listener(before, after);
  }
}
