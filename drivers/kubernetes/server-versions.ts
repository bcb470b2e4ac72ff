import type { VersionInfo } from "@kubernetes/client-node";
import { emulatedVersion, minorsAhead, parseVersion } from "../../engine/domain/versions";
import { bodyOf } from "./connection/answers";
import type { Raw } from "./connection/answers";
import type { Transport } from "./connection/transport";

/** Behind one address there may be several API servers, in the middle of their own upgrade. */
const VERSION_SAMPLES = 6;

function versionsIn({ gitVersion, emulationMajor, emulationMinor }: Raw<VersionInfo>): string[] {
  const binary = parseVersion(gitVersion);
  // A vendor may write a minor as `34+`.
  const emulated = parseVersion(`${parseInt(emulationMajor ?? "")}.${parseInt(emulationMinor ?? "")}.0`);
  const emulates = binary && emulated && minorsAhead(binary, emulated) > 0;
  return emulates ? [gitVersion, emulatedVersion(emulated)] : [gitVersion];
}

export async function serverVersions(transport: Transport): Promise<string[]> {
  const sample = async (): Promise<string[]> => {
    const answer = await transport.read({ path: "/version", freshConnection: true });
    return versionsIn(bodyOf<VersionInfo>(answer, "read the API server's version"));
  };
  const samples = await Promise.all(Array.from({ length: VERSION_SAMPLES }, sample));
  return [...new Set(samples.flat())].sort();
}
