import { setTimeout as delay } from "node:timers/promises";
import { TransientError, UserError } from "../../engine/domain/errors";
import { SECOND } from "../../engine/domain/settings";
import { onLeaseChange, type RunStatus, explainedStatusOf } from "../follow";
import type { Target } from "../targets";
import { type PoolStatus, targetStatus } from "./view";

/** `trouble` says why the pools may be out of date. */
export type Show = (pools: readonly PoolStatus[], trouble: string | undefined) => void;

/** Changes come in bursts; this is also the shortest time between two reads. */
const FRAME_MS = 200;

/** Shows the pools until the signal. It reads from the cluster only after a watch has told of a change. */
export async function watchPools(targets: readonly Target[], show: Show, signal: AbortSignal): Promise<void> {
  const statuses = new Map<Target, RunStatus>();
  const changed = new Set(targets);
  const endings = targets.flatMap((target) => {
    const note = (): void => void changed.add(target);
    return [onLeaseChange(target, note), target.cluster.state.records.subscribe(note)];
  });
  /** Pools whose last read failed for a cause that waiting cannot mend. */
  const refused = new Set<Target>();
  let unreadable: string | undefined;
  let reading: Promise<void> | undefined;

  async function readChanged(): Promise<void> {
    let problem: string | undefined;
    for (const target of [...changed]) {
      changed.delete(target);
      try {
        statuses.set(target, await explainedStatusOf(target));
        refused.delete(target);
      } catch (error) {
        if (error instanceof TransientError) {
          changed.add(target);
          problem = error.message;
          continue;
        }
        refused.add(target);
        if (!(error instanceof UserError) || refused.size === targets.length) throw error;
        statuses.set(target, { error: error.message });
      }
    }
    unreadable = problem;
  }

  try {
    while (!signal.aborted) {
      // A read is repeated through an outage, which must hold up neither the warning nor Ctrl-C.
      reading ??= readChanged().then(() => (reading = undefined));
      await Promise.race([reading, delay(SECOND, undefined, { ref: false })]);
      const trouble = unreadable ?? targets.map(({ cluster }) => cluster.staleness()).find(Boolean);
      const pools = targets.flatMap((target) => {
        const status = statuses.get(target);
        return status ? targetStatus(target, status) : [];
      });
      if (trouble || pools.length === targets.length) show(pools, trouble);
      await delay(trouble ? SECOND : FRAME_MS);
    }
  } finally {
    for (const end of endings) end();
  }
}
