import { setFlagsFromString } from "node:v8";

/**
 * Where memory is plentiful, V8 lets the heap grow to four times what is live before it collects. The watches of a
 * large cluster make enough garbage to reach that, so this lowers it to twice.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=100");
}
