import { UserError } from "../domain/errors";

/** Loads an optional peer dependency. If it is missing, says in one line what to install. */
export function loadPeer<Module>(user: string, packages: readonly string[], load: () => Module): Module {
  try {
    return load();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const missing = packages.some((name) => message?.startsWith(`Cannot find module '${name}`));
    if (code !== "MODULE_NOT_FOUND" || !missing) throw error;
    throw new UserError(`${user} needs packages that are not installed: npm install ${packages.join(" ")}`);
  }
}
