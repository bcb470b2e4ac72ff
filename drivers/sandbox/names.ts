// How a sandbox's folder is known, to its driver and to its components.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";

/** An empty file, which stays while the sandbox is down. */
export const MARKER = ".noderoll-sandbox";

/** The folder of the sandbox whose own kubeconfig this is. */
export function sandboxOf(kubeconfig: string): string | undefined {
  const file = resolve(kubeconfig.trim().replace(/^~(?=[\\/])/, homedir));
  const dir = dirname(file);
  return basename(file) === "kubeconfig" && existsSync(join(dir, MARKER)) ? dir : undefined;
}
