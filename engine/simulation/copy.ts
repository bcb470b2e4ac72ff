import type { Pod } from "../domain/objects";
import type { ClusterState } from "../domain/cluster-state";
import type { Table } from "../domain/table";

/** In an order in which a world can take them: what a pod refers to comes before the pods. */
export const TABLE_NAMES = [
  "records",
  "volumes",
  "claims",
  "workloads",
  "autoscalers",
  "budgets",
  "hashUsers",
  "daemonSets",
  "nodes",
  "attachments",
  "pods",
] as const;

export type TableName = (typeof TABLE_NAMES)[number];

export function tableOf(state: ClusterState, name: TableName): Table<unknown> {
  return state[name] as Table<unknown>;
}

/** Objects are never edited in place, so the two states share them, and the source cannot change. */
export function copyState(from: ClusterState, to: ClusterState, adapt = (pod: Pod): Pod => pod): void {
  for (const name of TABLE_NAMES) {
    const table = tableOf(to, name);
    for (const row of tableOf(from, name).values()) table.set(name === "pods" ? adapt(row as Pod) : row);
  }
}
