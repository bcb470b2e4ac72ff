/** Node reports a host with several addresses as an AggregateError that has no message. */
export function networkProblem(error: unknown): string {
  if (error instanceof AggregateError) return networkProblem(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
