/** A failure that the user can act on. It is shown as its message alone, with no stack trace. */
export class UserError extends Error {
  override readonly name: string = "UserError";
}

/** A call failed in a way that may pass: an outage, throttling, a timeout. It may have taken effect. */
export class TransientError extends UserError {
  override readonly name: string = "TransientError";
}

/** A compare-and-swap lost: the object changed after it was read. */
export class ConflictError extends TransientError {
  override readonly name: string = "ConflictError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** This run may not go on, not even to tidy up. */
export class StoppedError extends UserError {}
