import type { Cluster } from "../../ports/cluster";
import type { History } from "../progress";
import { parseStored } from "./stored";

/** A ConfigMap holds 1 MiB. */
const MOST_CHARACTERS = 900_000;

export function historyRecordName(pool: string): string {
  return `history-${pool}`;
}

/** Drops the later half of the longer list, again and again, until the record fits. */
function serialise(history: History): string {
  let { nodes, workloads } = history;
  for (;;) {
    const omitted = {
      nodes: history.nodes.length - nodes.length,
      workloads: history.workloads.length - workloads.length,
    };
    const text = JSON.stringify({
      format: 1,
      ...history,
      nodes,
      workloads,
      ...(omitted.nodes + omitted.workloads > 0 && { omitted }),
    });
    if (text.length <= MOST_CHARACTERS || nodes.length + workloads.length === 0) return text;
    if (workloads.length >= nodes.length / 10) workloads = workloads.slice(0, workloads.length >> 1);
    else nodes = nodes.slice(0, nodes.length >> 1);
  }
}

export function writeHistory(cluster: Cluster, history: History): Promise<void> {
  return cluster.writeRecord(historyRecordName(history.pool), { history: serialise(history) });
}

export async function readHistory(cluster: Cluster, pool: string): Promise<History | undefined> {
  return parseStored<History & { format: 1 }>(await cluster.readRecord(historyRecordName(pool)), "history");
}
