import type { Host } from "../ports/environment";

/** A process that says nothing and sends nothing. Every hook and check passes at once, without being run. */
export function silentHost(hostname: string): Host {
  const nothing = async (): Promise<void> => undefined;
  return {
    identity: "model",
    hostname,
    log: nothing,
    stopReason: () => undefined,
    runHook: nothing,
    readCheck: async () => ({ kind: "verdict", passed: true }),
    notify: nothing,
  };
}
