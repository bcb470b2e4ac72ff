import { randomUUID } from "node:crypto";
import { access, constants, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { UserError } from "../../engine/domain/errors";

/** The regular file to replace. Absent for a pipe or a device, which a rename would destroy. */
async function fileAt(output: string): Promise<string | undefined> {
  const stats = await stat(output).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  if (stats?.isDirectory() || /(^|\/)$/.test(output))
    throw new UserError("is a folder; give --output a file's name");
  if (!stats) return output;
  await access(output, constants.W_OK);
  return stats.isFile() ? realpath(output) : undefined;
}

/** Reading a cluster takes a while, so a bad path is told first. `-` is stdout. */
export async function checkWritable(output: string): Promise<void> {
  const file = output === "-" ? undefined : await fileAt(output);
  if (file) await access(dirname(file), constants.W_OK);
}

/** A file is replaced whole or not at all. It names all of a cluster's objects, so only its owner may read it. */
export async function writeSnapshot(output: string, bytes: Buffer): Promise<void> {
  // Other commands forgive a closed pipe. Half a snapshot is a failure.
  if (output === "-") return pipeline([bytes], process.stdout.removeAllListeners("error"), { end: false });
  const file = await fileAt(output);
  if (!file) return writeFile(output, bytes);
  const draft = join(dirname(file), `.noderoll-${randomUUID()}`);
  try {
    await writeFile(draft, bytes, { flag: "wx", mode: 0o600, flush: true });
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}
