// An immutable collection in the order of its keys. Filtering or grouping it again costs only what has changed since.
import BTree, { simpleComparator } from "sorted-btree";
import diffAgainst from "sorted-btree/extended/diffAgainst";

export interface Change<T> {
  readonly key: string;
  readonly before: T | undefined;
  readonly after: T | undefined;
}

/** `undefined` removes the key. */
export type Edit<T> = readonly [key: string, value: T | undefined];

interface View<T> {
  readonly source: Collection<T>;
  readonly argument: unknown;
  readonly result: Collection<unknown>;
}

/**
 * `where`, `groupBy` and `keyedBy` keep their last result for each function, and bring it up to date. So the function
 * must be the same object each time, and may read nothing that changes but its arguments.
 */
export class Collection<T> implements Iterable<T> {
  private lastDiff?: { readonly from: BTree<string, T>; readonly changes: readonly Change<T>[] };

  private constructor(
    private readonly tree: BTree<string, T>,
    private readonly views: WeakMap<object, View<T>>,
  ) {}

  static empty<T>(): Collection<T> {
    return new Collection(new BTree<string, T>(undefined, simpleComparator), new WeakMap());
  }

  /** The same for all collections that were made from one another by `with`, so it can key a cache. */
  get lineage(): object {
    return this.views;
  }

  get size(): number {
    return this.tree.size;
  }

  get first(): T | undefined {
    return this.tree.nextHigherPair(undefined)?.[1];
  }

  get(key: string): T | undefined {
    return this.tree.get(key);
  }

  keys(): string[] {
    return this.tree.keysArray();
  }

  toArray(): T[] {
    return this.tree.valuesArray();
  }

  [Symbol.iterator](): Iterator<T> {
    return this.tree.values();
  }

  /** Looks at each value in turn, and keeps nothing. */
  some(test: (value: T) => boolean): boolean {
    for (const value of this) if (test(value)) return true;
    return false;
  }

  /** No key may come twice. With no change, the same collection comes back. */
  with(edits: Iterable<Edit<T>>): Collection<T> {
    let tree: BTree<string, T> | undefined;
    const changes: Change<T>[] = [];
    for (const [key, after] of edits) {
      const before = this.tree.get(key);
      if (before === after) continue;
      tree ??= this.tree.clone();
      if (after === undefined) tree.delete(key);
      else tree.set(key, after);
      changes.push({ key, before, after });
    }
    if (!tree) return this;
    const next = new Collection(tree, this.views);
    next.lastDiff = { from: this.tree, changes };
    return next;
  }

  /** In no particular order. With nothing earlier, every value is new. */
  changesSince(earlier: Collection<T> | undefined): readonly Change<T>[] {
    if (earlier === this) return [];
    if (!earlier) return this.tree.toArray().map(([key, after]) => ({ key, before: undefined, after }));
    if (this.lastDiff?.from === earlier.tree) return this.lastDiff.changes;
    const changes: Change<T>[] = [];
    diffAgainst(
      earlier.tree,
      this.tree,
      (key, before) => void changes.push({ key, before, after: undefined }),
      (key, after) => void changes.push({ key, before: undefined, after }),
      (key, before, after) => void changes.push({ key, before, after }),
    );
    return changes;
  }

  where<S extends T>(test: (value: T) => value is S): Collection<S>;
  where(test: (value: T) => boolean): Collection<T>;
  where<A>(test: (value: T, argument: A) => boolean, argument: A): Collection<T>;
  where<A>(test: (value: T, argument?: A) => boolean, argument?: A): Collection<T> {
    return this.view<T>(test, argument, (changes) =>
      changes.map(({ key, after }) => [
        key,
        after !== undefined && test(after, argument) ? after : undefined,
      ]),
    );
  }

  /** No group is empty. */
  groupBy(groupOf: (value: T) => string): Collection<Collection<T>> {
    return this.view<Collection<T>>(groupOf, undefined, (changes, groups) => {
      const edits = new Map<string, Edit<T>[]>();
      const edit = (group: string, key: string, value: T | undefined): unknown =>
        edits.get(group)?.push([key, value]) ?? edits.set(group, [[key, value]]);
      for (const { key, before, after } of changes) {
        const from = before === undefined ? undefined : groupOf(before);
        const to = after === undefined ? undefined : groupOf(after);
        if (from !== undefined && from !== to) edit(from, key, undefined);
        if (to !== undefined) edit(to, key, after);
      }
      return [...edits].map(([name, members]) => {
        const group = (groups.get(name) ?? Collection.empty<T>()).with(members);
        return [name, group.size > 0 ? group : undefined];
      });
    });
  }

  group(groupOf: (value: T) => string, name: string): Collection<T> {
    return this.groupBy(groupOf).get(name) ?? Collection.empty();
  }

  /** The same values in another order. No two may have the same new key. */
  keyedBy(keyOf: (value: T) => string): Collection<T> {
    return this.view<T>(keyOf, undefined, (changes) => {
      const edits = new Map<string, T | undefined>();
      for (const { before } of changes) if (before !== undefined) edits.set(keyOf(before), undefined);
      for (const { after } of changes) if (after !== undefined) edits.set(keyOf(after), after);
      return edits;
    });
  }

  private view<R>(
    id: object,
    argument: unknown,
    editsFor: (changes: readonly Change<T>[], last: Collection<R>) => Iterable<Edit<R>>,
  ): Collection<R> {
    const stored = this.views.get(id);
    const view = stored?.argument === argument ? stored : undefined;
    const last = (view?.result as Collection<R> | undefined) ?? Collection.empty<R>();
    if (view?.source === this) return last;
    const result = last.with(editsFor(this.changesSince(view?.source), last));
    this.views.set(id, { source: this, argument, result: result as Collection<unknown> });
    return result;
  }
}
