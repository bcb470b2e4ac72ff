import { getSystemErrorMap } from "node:util";
import { UserError } from "../../engine/domain/errors";
import { plainLine } from "../../engine/domain/words";

/** Turns what is wrong with a file into one line that begins with its name. */
export async function naming<T>(name: string, verb: "read" | "written", work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const [, cause] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
    if (cause) throw new UserError(plainLine(`${name} cannot be ${verb}: ${cause}`));
    throw error instanceof UserError ? new UserError(plainLine(`${name} ${error.message}`)) : error;
  }
}
