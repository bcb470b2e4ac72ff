// A cluster's pools, as a later ring reads them.
import type { ClusterState } from "../domain/cluster-state";
import { matches } from "../domain/matching";
import type { Node, StoredRecord } from "../domain/objects";
import { historyIn, historyRecordName } from "../domain/records/history";
import type { Finished, Journal } from "../domain/records/journal";
import { controlPlaneIn, journalIn, poolOf, queuedIn, requestIn } from "../domain/records/pool-record";
import type { ControlPlaneStamp, Queued, Request } from "../domain/records/pool-record";
import { finishedBy } from "./finished";

interface Stored {
  readonly name: string;
  readonly journal: Journal;
  readonly request?: Request;
  readonly queued?: Queued;
  readonly controlPlane?: ControlPlaneStamp;
}

export interface RingPool extends Stored {
  readonly nodes: readonly Node[];
  readonly finished: readonly Finished[];
}

function storedIn(record: StoredRecord): Stored[] {
  const name = poolOf(record);
  const journal = name === undefined ? undefined : journalIn(record);
  if (name === undefined || !journal) return [];
  const [request, queued, controlPlane] = [
    requestIn(record),
    queuedIn(record, journal),
    controlPlaneIn(record),
  ];
  return [{ name, journal, request, queued, controlPlane }];
}

function nodesOf({ name, journal }: Stored, { nodes, nodesByPool }: ClusterState): readonly Node[] {
  const selector = journal.spec.nodeSelector;
  return selector
    ? [...nodes.values()].filter(({ labels }) => matches(selector, labels))
    : nodesByPool.get(name);
}

function endOfRunIn(record: StoredRecord): number | undefined {
  const run = historyIn(record);
  return run && run.startedAt + run.durationMs;
}

/** Release 0.1.0 kept no time of finishing. The end of the last run is no earlier, and nor is the newest Node. */
function latestFinish({ name }: Stored, nodes: readonly Node[], { records, memo }: ClusterState): number {
  const record = records.get(historyRecordName(name));
  const end = record && memo.get("ring-run-end", record, [], () => endOfRunIn(record));
  return end ?? Math.max(0, ...nodes.map(({ createdAt }) => createdAt));
}

/** Throws where a record is damaged. */
export function poolsIn(state: ClusterState, now: number): RingPool[] {
  return [...state.records.values()]
    .flatMap((record) => state.memo.get("ring-pool", record, [], () => storedIn(record)))
    .sort((a, b) => a.name.localeCompare(b.name))
    .map((pool) => {
      const nodes = nodesOf(pool, state);
      const since = pool.journal.finished ? now : latestFinish(pool, nodes, state);
      return { ...pool, nodes, finished: finishedBy(pool.journal, since) };
    });
}
