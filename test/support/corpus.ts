import { TIMING_PREFIX } from "../../bench/corpus/manifests";
import type { Manifest } from "./sandbox";

/** Its pods start at once, and its Jobs do not end. */
export function timeless(manifest: object): Manifest {
  const replace = (key: string, value: unknown) =>
    key.startsWith(TIMING_PREFIX) && key.endsWith("-seconds")
      ? key.includes("run")
        ? "Infinity"
        : "0"
      : value;
  return JSON.parse(JSON.stringify(manifest, replace)) as Manifest;
}
