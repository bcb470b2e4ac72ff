// Where a report goes: a file, or `-` for standard output.
import { appendFile, realpath, rm, stat, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf, UserError } from "../../engine/domain/errors";
import { say } from "../terminal";

function refuse(output: string, error: unknown): never {
  throw new UserError(`cannot write --output ${output}: ${messageOf(error)}`);
}

/** The same for every path and link to one file. */
async function identityOf(path: string): Promise<string | undefined> {
  const found = await stat(path, { bigint: true }).catch(() => undefined);
  return found && `${found.dev} ${found.ino}`;
}

/**
 * For a report that takes long to make. An earlier one stays as it is, and no empty file is left.
 * `inputs` are the files that it is made from, by flag.
 */
export async function checkWritable(
  output: string,
  inputs: Record<string, string | undefined> = {},
): Promise<void> {
  if (output === "-") return;
  const existed = await identityOf(output);
  for (const [flag, input] of Object.entries(inputs))
    if (existed && input && existed === (await identityOf(input)))
      refuse(output, `it is the file of ${flag}; name another`);
  await appendFile(output, "").catch((error: unknown) => refuse(output, error));
  if (!existed) await rm(await realpath(output));
}

export async function writePage(output: string, page: string): Promise<void> {
  if (output === "-") return console.log(page);
  await writeFile(output, page).catch((error: unknown) => refuse(output, error));
  say(`wrote ${resolve(output)}`);
}
