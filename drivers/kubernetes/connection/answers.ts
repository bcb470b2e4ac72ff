import type { V1Status } from "@kubernetes/client-node";
import { ConflictError, TransientError, UserError } from "../../../engine/domain/errors";

/** An object as the server sends it: the client's type, with its times still text. */
export type Raw<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Raw<T[K]> } : T;

export interface Answer {
  readonly status: number;
  /** For a failure, always the API server's own `Status`: a balancer's 404 never gets this far. */
  readonly body: unknown;
  readonly retryAfterMs?: number;
}

export function succeeded({ status }: Answer): boolean {
  return status >= 200 && status < 300;
}

export function statusOf({ body }: Answer): Raw<V1Status> {
  return body ?? {};
}

export function hasCause(answer: Answer, cause: string): boolean {
  return statusOf(answer).details?.causes?.some(({ reason }) => reason === cause) ?? false;
}

/** A webhook picks its own status code, so its denial can look like any other answer. */
export function isAdmissionDenial(answer: Answer): boolean {
  return !succeeded(answer) && /denied (the )?request/i.test(statusOf(answer).message ?? "");
}

export function mayPass({ status }: Answer): boolean {
  return status >= 500 || status === 429 || status === 408;
}

function errorFor(answer: Answer, message: string): UserError {
  if (answer.status === 409) return new ConflictError(message);
  if (mayPass(answer) || answer.status === 410 || hasCause(answer, "NamespaceTerminating")) {
    return new TransientError(message);
  }
  return new UserError(message);
}

/** `doing` completes "cannot ...". */
export function failureOf(answer: Answer, doing: string): UserError & { readonly status: number } {
  const { status } = answer;
  const message = `cannot ${doing}: ${statusOf(answer).message ?? "the API server refused"} (${status})`;
  return Object.assign(errorFor(answer, message), { status });
}

export function isForbidden(error: unknown): boolean {
  return (error as { status?: number }).status === 403;
}

export function bodyOf<T>(answer: Answer, doing: string): Raw<T> {
  if (!succeeded(answer)) throw failureOf(answer, doing);
  return answer.body as Raw<T>;
}
