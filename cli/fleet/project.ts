import { projectFileIn, readStackFiles } from "../../drivers/project/stack-files";
import { UserError } from "../../engine/domain/errors";
import type { Project } from "./members";
import { readState } from "./state";
import { Workspace } from "./workspace";

/** The project in this folder. Pulumi is neither loaded nor run until something is asked of it. */
export function openProject(): Project & { workspace(): Promise<Workspace> } {
  // Pulumi would find the project from a folder below it, and the stacks would run without their files' order.
  if (!projectFileIn("."))
    throw new UserError(`there is no Pulumi.yaml in ${process.cwd()}; run this in the project's folder`);
  let opened: Promise<Workspace> | undefined;
  let names: Promise<string[]> | undefined;
  const workspace = (): Promise<Workspace> => (opened ??= Workspace.open());
  return {
    files: readStackFiles(),
    workspace,
    stackNames: () => (names ??= workspace().then((it) => it.stackNames())),
    readState,
  };
}
