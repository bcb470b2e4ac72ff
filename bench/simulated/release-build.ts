// An earlier release of noderoll, built from this repository's history.
import { mkdtempSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../../engine/domain/errors";
import { run } from "../processes";

const ROOT = join(__dirname, "..", "..", "..");

/** Returns its `dist`, in a temporary folder. It uses the packages that are installed here. */
export async function buildRelease(commit: string): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "release-"));
  const archive = join(folder, "source.tar");
  await run("git", ["archive", "--output", archive, commit], { cwd: ROOT }).catch((cause: unknown) => {
    throw new UserError(
      `git cannot read release ${commit} in ${ROOT}; use a clone with the full history, or leave the size of --release-at out of --sizes`,
      { cause },
    );
  });
  await run("tar", ["-xf", archive], { cwd: folder });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  await run(process.execPath, ["-e", 'require("./scripts/build").buildIfStale(process.cwd())'], {
    cwd: folder,
  });
  return join(folder, "dist");
}
