import { createHash } from "node:crypto";
import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { messageOf, UserError } from "../../../engine/domain/errors";

export const SNAPSHOT_VARIABLE = "NODEROLL_SNAPSHOT_DIR";

interface Message {
  result?: { blob?: string };
  error?: { message?: string };
}

/** etcd sends the database in pieces, and then its SHA-256 as a last piece. A snapshot file holds them all. */
async function copy(stream: Readable, file: FileHandle): Promise<void> {
  const hash = createHash("sha256");
  let last = Buffer.alloc(0);
  let pieces = 0;
  for await (const line of createInterface({ input: stream })) {
    const { result, error } = JSON.parse(line) as Message;
    if (!result) throw new Error(error?.message ?? "the snapshot broke off");
    hash.update(last);
    last = Buffer.from(result.blob ?? "", "base64");
    pieces++;
    await file.appendFile(last);
  }
  if (pieces < 2 || !hash.digest().equals(last)) throw new Error("the snapshot does not match its checksum");
  await file.sync();
}

/** Gives the file's path. It holds every Secret of the cluster, so only its owner may read it. */
export async function storeSnapshot(
  pool: string,
  download: (receive: (stream: Readable) => Promise<void>) => Promise<void>,
): Promise<string> {
  const folder = process.env[SNAPSHOT_VARIABLE];
  if (!folder) throw new UserError(`a snapshot of etcd comes first, and ${SNAPSHOT_VARIABLE} is not set`);
  const path = join(resolve(folder), `etcd-${pool}-${new Date().toISOString().replace(/[-:.]/g, "")}.db`);
  const draft = `${path}.part`;
  const file = await mkdir(folder, { recursive: true, mode: 0o700 })
    .then(() => open(draft, "wx", 0o600))
    .catch((error: unknown) => {
      throw new UserError(`cannot write etcd's snapshot: ${messageOf(error)}; check ${SNAPSHOT_VARIABLE}`);
    });
  try {
    await download((stream) => copy(stream, file));
    await rename(draft, path);
    return path;
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}
