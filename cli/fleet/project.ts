import { readStackFiles } from "../../drivers/project/stack-files";
import type { Project } from "./members";
import { readState } from "./state";
import { Workspace } from "./workspace";

/** The project in this folder. Pulumi is neither loaded nor run until something is asked of it. */
export function openProject(): Project & { workspace(): Promise<Workspace> } {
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
