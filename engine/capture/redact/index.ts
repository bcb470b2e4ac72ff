import { UserError } from "../../domain/errors";
import type { Capture } from "../capture";
import { filtersFor } from "./filters";
import { captureSchema, faultOf } from "./schema";

/** Only the allowed fields, and of their strings only what cannot be a secret. It plans as the original does. */
export function redacted(capture: Capture): Capture {
  const { data, error } = captureSchema(filtersFor(capture)).safeParse(capture);
  if (error) throw new UserError(`the cluster is beyond what noderoll can check: ${faultOf(error)}`);
  return data;
}
