/**
 * npm only warns of `engines`, among many other lines, and an older Node.js then fails deep in the HTTP client.
 * `needed` is a range like ">=22.19".
 */
export function oldNodeWarning(running: string, needed: string): string | undefined {
  const oldest = needed.replace(">=", "");
  if (running.localeCompare(oldest, "en", { numeric: true }) >= 0) return undefined;
  return `warning: this is Node.js ${running}, on which requests can fail; install Node.js ${oldest} or later`;
}
