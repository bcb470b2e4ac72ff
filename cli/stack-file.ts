import { dirname } from "node:path";
import { projectNameIn } from "../drivers/host/stack";
import { readStackFiles, type StackFile } from "../drivers/project/stack-files";
import { messageOf, UserError } from "../engine/domain/errors";

/** Pulumi looks for its project in the folders above, too. */
function projectFolder(folder: string): string {
  const isProject = projectNameIn(folder) !== undefined;
  return isProject || dirname(folder) === folder ? folder : projectFolder(dirname(folder));
}

/** The file of a stack that is named as for Pulumi: `STACK`, `ORG/STACK` or `ORG/PROJECT/STACK`. */
export function stackFileOf(name: string, folder = process.cwd()): StackFile | undefined {
  const parts = name.split("/");
  let file: StackFile | undefined;
  try {
    const project = projectFolder(folder);
    if (parts.length === 3 && parts[1] !== projectNameIn(project)) return undefined;
    file = readStackFiles(project).find(({ stack }) => stack === parts.at(-1));
  } catch (error) {
    throw new UserError(`cannot read the file of stack ${name}: ${messageOf(error)}`);
  }
  if (file?.error) throw new UserError(`${file.path} is not YAML: ${file.error}`);
  return file;
}
