import { UserError } from "../../engine/domain/errors";
import type { Cloud } from "../../engine/ports/cloud";
import type { CloudRef } from "../../engine/domain/spec";
import { SandboxClient } from "./client";
import { SandboxCloud } from "./cloud";

export function openCloud({ dir }: CloudRef): Cloud {
  if (typeof dir !== "string") {
    throw new UserError('the sandbox\'s folder is not known; run `eval "$(noderoll sandbox env)"` first');
  }
  return new SandboxCloud(new SandboxClient(dir));
}
