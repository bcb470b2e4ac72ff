// Where a report goes: a file, or `-` for standard output.
import { appendFile, realpath, rm, stat, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf, UserError } from "../../engine/domain/errors";
import { succeeds } from "../../sandbox/wait";
import { say } from "../terminal";

function refuse(output: string, error: unknown): never {
  throw new UserError(`cannot write --output ${output}: ${messageOf(error)}`);
}

/** For a report that takes long to make. An earlier one stays as it is, and no empty file is left. */
export async function checkWritable(output: string): Promise<void> {
  if (output === "-") return;
  const existed = await succeeds(stat(output));
  await appendFile(output, "").catch((error: unknown) => refuse(output, error));
  if (!existed) await rm(await realpath(output));
}

export async function writePage(output: string, page: string): Promise<void> {
  if (output === "-") return console.log(page);
  await writeFile(output, page).catch((error: unknown) => refuse(output, error));
  say(`wrote ${resolve(output)}`);
}
