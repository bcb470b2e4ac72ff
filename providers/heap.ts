import { getHeapStatistics, setFlagsFromString } from "node:v8";

/** With a heap limit below this, V8 keeps the heap within twice what is live by itself. */
const PLENTY = 2 * 2 ** 30;

/**
 * Where memory is plentiful, V8 lets the heap grow to four times what is live before it collects. The watches of a
 * large cluster make enough garbage to reach that, so this lowers it to twice.
 */
export function limitHeapGrowth(): void {
  if (getHeapStatistics().heap_size_limit >= PLENTY) setFlagsFromString("--heap-growing-percent=100");
}
