import { encode } from "../../engine/capture/file";
import { counted, firstFew } from "../../engine/domain/words";
import { loadCapture } from "../check/source";
import type { SourceOptions } from "../check/source";
import { printable } from "../terminal";
import { naming } from "./errors";
import { checkWritable, writeSnapshot } from "./write";

export interface SnapshotOptions extends Omit<SourceOptions, "snapshot"> {
  readonly output: string;
}

function sizeOf(bytes: number): string {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export async function snapshot({ output, ...source }: SnapshotOptions): Promise<void> {
  const name = output === "-" ? "stdout" : output;
  await naming(name, "written", () => checkWritable(output));
  const capture = await loadCapture(source, true);
  const bytes = await naming("this cluster's snapshot", "written", async () => encode(capture));
  await naming(name, "written", () => writeSnapshot(output, bytes));

  const { nodes, pods } = capture.tables;
  const contents = `${counted(nodes.length, "node")} and ${counted(pods.length, "pod")}${capture.clusterName ? ` of cluster ${capture.clusterName}` : ""}`;
  console.error(printable(`Wrote ${contents} to ${name} (${sizeOf(bytes.length)}).`));
  const unread = capture.unread.map(({ what, needs }) => (needs ? `${what} (needs ${needs})` : what));
  if (unread.length > 0) console.error(printable(`Not read: ${firstFew(unread, 5)}.`));
}
