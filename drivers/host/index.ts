import { hostname } from "node:os";
import type { Host } from "../../engine/ports/environment";
import type { Place } from "../../engine/domain/place";
import type { Notifications } from "../../engine/domain/settings";
import { plainText } from "../../engine/domain/words";
import { hostChecks } from "./checks";
import { runHook } from "./hooks";
import { deliver } from "./notifications";
import { localUser } from "./user";

/** Notifications name the place. */
export interface HostOptions extends Place {
  /** @default prints to standard output */
  log?(line: string): void;
  /** @default there is never a reason to stop */
  stopReason?(): string | undefined;
}

export function createHost(notifications: Notifications | undefined, options: HostOptions = {}): Host {
  const { cluster, stack } = options;
  const log = (line: string): void => (options.log ?? console.log)(plainText(line));
  return {
    identity: `${localUser()} pid ${process.pid}`,
    hostname: hostname(),
    log,
    stopReason: () => options.stopReason?.(),
    runHook,
    ...hostChecks,
    async notify(notice) {
      const failure = notifications && (await deliver(notifications, { ...notice, cluster, stack }));
      if (failure) log(`warning: the ${notice.event} notification was not sent: ${failure}`);
    },
  };
}
