/**
 * An empty object for keys that come from a cluster. With no prototype it is a hash table from the start, where V8
 * would make and keep a hidden class for each new set of keys.
 */
export function dictionary<T>(): Record<string, T> {
  return Object.create(null) as Record<string, T>;
}
