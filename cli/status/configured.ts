// A pool's version as its stack's file has it, against what the cluster was last told.
import { isDeepStrictEqual } from "node:util";
import { canonicalTuple } from "../../engine/domain/revision";
import type { VersionTuple } from "../../engine/domain/spec";

/** The file's version, if it is another. A file that names no kubelet leaves the version to the program. */
export function versionAhead(
  typed: Partial<VersionTuple> | undefined,
  deployed: VersionTuple | undefined,
): VersionTuple | undefined {
  if (!typed?.kubelet) return undefined;
  const runtime = typed.runtime?.replace(/^[^:]+/, (name) => name.toLowerCase());
  const configured = canonicalTuple({ ...typed, kubelet: typed.kubelet, runtime });
  return deployed && isDeepStrictEqual(configured, canonicalTuple(deployed)) ? undefined : configured;
}
