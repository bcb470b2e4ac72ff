import type { Release } from "../../engine/domain/records/journal";
import { formatMinute } from "../../engine/domain/time";
import { tupleChanges } from "../../engine/report/plan-text/changes";
import { isFinished, type PoolRecord } from "./last-change";

/** `kubelet 1.33.4 -> 1.34.3 (revision a -> b)`. */
export function describeMove(from: Release | undefined, to: Release | undefined): string {
  // A member that only `from` names is a change too.
  const dropped = Object.keys({ ...from?.tuple }).map((key) => [key, "unspecified"]);
  const changes = tupleChanges(from?.tuple, { ...Object.fromEntries(dropped), ...to?.tuple });
  const same = to?.tuple
    ? `kubelet ${to.tuple.kubelet} as before, with other machine settings`
    : "another template";
  return `${changes.join(", ") || same} (revision ${from?.revision} -> ${to?.revision})`;
}

/** How and when the pool's last upgrade ended. */
export function describeUpgrade({ journal, date }: PoolRecord): string {
  const when = date === undefined ? "date unknown" : formatMinute(date);
  return `${journal.hold ? "held" : isFinished(journal) ? "finished" : "unfinished"} upgrade, ${when}`;
}
