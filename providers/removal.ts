// What the deletes of a pool's resources have in common.
import { UserError } from "../engine/domain/errors";
import type { Environment } from "../engine/ports/environment";
import type { PoolSpec } from "../engine/domain/spec";
import { UnreachableError, withEnvironment } from "./connections";
import type { PoolState } from "./state";

const declared = new Set<string>();

/** Pulumi checks every declared resource before it deletes any, and in the same process. */
export function noteDeclared({ name }: PoolSpec): void {
  declared.add(name);
}

/** Tells the delete that ends a replacement from the one that removes the pool. */
export function isStillDeclared({ name }: PoolSpec): boolean {
  return declared.has(name);
}

export function isAbandoned(pool: string): boolean {
  const named = (process.env.NODEROLL_ABANDON ?? "").split(/[\s,]+/);
  return named.includes(pool) || named.includes("*");
}

/** A step of removal that cannot be skipped unless the pool is abandoned. */
export async function removeCarefully(
  state: PoolState,
  step: (env: Environment) => Promise<void>,
): Promise<void> {
  const { name } = state.spec;
  try {
    await withEnvironment(state, step, { close: true });
  } catch (error) {
    if (!(error instanceof UnreachableError)) throw error;
    throw new UserError(
      `pool ${name} cannot be drained: ${error.message}\n` +
        `  fix: restore access, or set NODEROLL_ABANDON=${name} to delete its machines undrained`,
    );
  }
}
