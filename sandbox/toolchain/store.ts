import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rm, symlink } from "node:fs/promises";
import path from "node:path";
import pRetry from "p-retry";
import { lock } from "proper-lockfile";
import { messageOf, UserError } from "../../engine/domain/errors";

const WAIT_FOR_OTHER_INSTALL = { retries: 7200, factor: 1, minTimeout: 250 };

/**
 * Gives `folder/name`, calling `fill` first if it is not there. That path is a link, made only once `fill`
 * has succeeded. A rename would not do, since conda writes the place of an install into its files.
 */
export async function installOnce(
  folder: string,
  name: string,
  fill: (prefix: string) => Promise<void>,
  signal?: AbortSignal,
): Promise<string> {
  const link = path.join(folder, name);
  if (existsSync(link)) return link;

  const installs = path.join(folder, "installs");
  await mkdir(installs, { recursive: true }).catch((error: unknown) => {
    throw new UserError(
      `cannot install ${name}: ${messageOf(error)}; set NODEROLL_TOOLS to a writable folder`,
    );
  });
  // One lock for all tools, as conda's package cache does not bear two writers.
  const release = await pRetry(
    // A suspended process loses the lock; at worst, its own install then fails.
    () => lock(installs, { stale: 30_000, onCompromised: () => undefined }),
    { ...WAIT_FOR_OTHER_INSTALL, signal },
  );
  try {
    if (existsSync(link)) return link;
    await rm(link, { force: true });
    const interrupted = (await readdir(installs)).filter((entry) => entry.startsWith(`${name}_`));
    for (const entry of interrupted) await rm(path.join(installs, entry), { recursive: true, force: true });

    const attempt = await mkdtemp(path.join(installs, `${name}_`));
    try {
      await fill(path.join(attempt, "prefix"));
      await symlink(path.relative(folder, path.join(attempt, "prefix")), link);
    } catch (error) {
      await rm(attempt, { recursive: true, force: true });
      throw error;
    }
    return link;
  } finally {
    await release().catch(() => undefined);
  }
}
