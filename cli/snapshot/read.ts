import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import type { Readable } from "node:stream";
import type { Capture } from "../../engine/capture/capture";
import { checkSize, decode, MOST_BYTES } from "../../engine/capture/file";
import { checkHead, HEAD_BYTES } from "../../engine/capture/file/head";
import { UserError } from "../../engine/domain/errors";
import { naming } from "./errors";

/** A pipe or a device tells no size and may never end, so the bytes are judged as they come. */
async function bytesOf(stream: Readable, size = 0): Promise<Buffer> {
  // Only the part that is written takes memory.
  const bytes = Buffer.allocUnsafe(Math.min(size || Infinity, MOST_BYTES));
  let length = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunk.copy(bytes, length);
    length += chunk.length;
    if (length > HEAD_BYTES) checkHead(bytes);
    checkSize(Math.max(length, size));
  }
  return bytes.subarray(0, length);
}

/** `-` is stdin. */
export function readSnapshot(file: string): Promise<Capture> {
  return naming(file === "-" ? "stdin" : file, "read", async () => {
    if (file === "-") return decode(await bytesOf(process.stdin));
    const stats = await stat(file);
    if (stats.isDirectory()) throw new UserError("is a folder; name the file that `noderoll snapshot` wrote");
    return decode(await bytesOf(createReadStream(file), stats.size));
  });
}
