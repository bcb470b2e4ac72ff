import { duration } from "../engine/config/forms";
import { UserError } from "../engine/domain/errors";

/** In milliseconds, by the config's rules. */
export function durationOf(flag: string, written: string, atLeast?: string): number {
  const { data, error } = duration({ atLeast }).safeParse(written);
  if (error) throw new UserError(`${flag} ${error.issues[0]?.message}`);
  return data;
}
