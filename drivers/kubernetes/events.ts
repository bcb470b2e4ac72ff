import { setTimeout as delay } from "node:timers/promises";
import type { ClusterEvent } from "../../engine/ports/cluster";
import { SECOND } from "../../engine/domain/settings";
import type { Transport } from "./connection/transport";

const MOST_QUEUED = 1000;
const LONGEST_MESSAGE = 1024;
const FLUSH_MS = 2 * SECOND;

/** Sends Events one after the other, so that they never compete with the rollout's own requests. */
export class EventQueue {
  private last = Promise.resolve();
  private queued = 0;

  constructor(private readonly transport: Transport) {}

  add({ about, reason, message, warning }: ClusterEvent): void {
    if (this.queued >= MOST_QUEUED) return;
    const time = new Date().toISOString();
    const body = {
      metadata: { generateName: `${about.name.slice(0, 40).replace(/[.-]+$/, "")}-` },
      involvedObject: { apiVersion: "v1", ...about },
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      type: warning ? "Warning" : "Normal",
      source: { component: "noderoll" },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    // Events about Nodes live in the default namespace.
    const path = `/api/v1/namespaces/${about.namespace ?? "default"}/events`;
    const done = (): void => void this.queued--;
    this.queued++;
    this.last = this.last.then(() => this.transport.attempt({ method: "POST", path, body })).then(done, done);
  }

  async flush(): Promise<void> {
    await Promise.race([this.last, delay(FLUSH_MS, undefined, { ref: false })]);
  }
}
