import { dirname } from "node:path";
import { projectFileIn, readStackFiles, type StackFile } from "../drivers/project/stack-files";
import { messageOf, UserError } from "../engine/domain/errors";

/** Pulumi looks for its project in the folders above, too. */
function projectFolder(folder: string): string {
  const isProject = projectFileIn(folder) !== undefined;
  return isProject || dirname(folder) === folder ? folder : projectFolder(dirname(folder));
}

/** The file of a stack that is named as for Pulumi: `STACK`, `ORG/STACK` or `ORG/PROJECT/STACK`. */
export function stackFileOf(name: string, folder = process.cwd()): StackFile | undefined {
  const parts = name.split("/");
  let file: StackFile | undefined;
  try {
    file = readStackFiles(projectFolder(folder)).find(({ stack }) => stack === parts.at(-1));
  } catch (error) {
    throw new UserError(`cannot read the file of stack ${name}: ${messageOf(error)}`);
  }
  if (parts.length === 3 && file?.project !== parts[1]) return undefined;
  if (file?.error) throw new UserError(file.error);
  return file;
}
