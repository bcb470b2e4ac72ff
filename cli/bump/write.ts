// Replaces files whole, so that a crash leaves each as it was or as it should be.
import {
  accessSync,
  chmodSync,
  constants,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../../engine/domain/errors";
import type { Project, Texts } from "./project";
import { Uneditable } from "./rewrite";

const draftOf = (path: string): string => join(dirname(path), `.${basename(path)}.${process.pid}.tmp`);

/** No file is replaced until all are ready, since a stack's version may be spread over two. */
export function writeTexts(project: Project, texts: Texts): void {
  const attempt = (path: string, work: () => void): void => {
    try {
      work();
    } catch (error) {
      const stacks = project.stacks.filter((it) => path === project.path || project.pathOf(it) === path);
      throw new Uneditable(stacks, `cannot write ${basename(path)}: ${messageOf(error)}`);
    }
  };
  const drafts: string[] = [];
  try {
    for (const [path, text] of texts) {
      attempt(path, () => {
        if (readFileSync(path, "utf8") !== project.texts.get(path))
          throw new Error("it has changed since it was read; run `noderoll bump` again");
        accessSync(path, constants.W_OK);
        accessSync(dirname(path), constants.W_OK);
        drafts.push(draftOf(path));
        writeFileSync(draftOf(path), text, { mode: 0o600, flush: true });
        chmodSync(draftOf(path), statSync(path).mode);
      });
    }
    for (const [path, text] of texts) {
      attempt(path, () => renameSync(draftOf(path), path));
      project.texts.set(path, text);
    }
  } finally {
    for (const draft of drafts) rmSync(draft, { force: true });
  }
}
