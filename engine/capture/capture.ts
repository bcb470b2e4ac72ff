// All that a plan asks of a cluster, read once. `noderoll check` plans from it, and `noderoll snapshot` writes it.
import type { ClusterState } from "../domain/cluster-state";
import type { Table } from "../domain/table";
import type { Gap, Recreation } from "../domain/recreation";
import type { FailClosedWebhook } from "../ports/cluster";
import type { EvictionWebhook } from "../ports/eviction-webhook";
import { TABLE_NAMES } from "../simulation/copy";
import type { TableName } from "../simulation/copy";
import type { Readiness } from "./readiness/facts";

/** noderoll's own records are left out: they hold a stack's hooks and addresses, and no plan of a capture reads them. */
export type CapturedName = Exclude<TableName, "records">;

export const CAPTURED_NAMES = TABLE_NAMES.filter((name) => name !== "records");

export type CapturedTables = {
  readonly [Name in CapturedName]: ClusterState[Name] extends Table<infer Row> ? readonly Row[] : never;
};

/** What the cluster said of creating pods again. It quotes neither a pod nor the server. */
export interface CapturedRecreation extends Recreation {
  /** All that got this answer, each as its `templateKey`. */
  readonly templates: readonly string[];
}

/** Plain JSON. */
export interface Capture extends Pick<
  ClusterState,
  "volumeLimitsUnread" | "hashUsersUnread" | "devicesForbidden"
> {
  /** A plan of it takes this for the present. */
  readonly takenAt: number;
  /** The kubeconfig's context. */
  readonly clusterName?: string;
  readonly serverVersions: readonly string[];
  readonly tables: CapturedTables;
  readonly failClosedWebhooks: readonly FailClosedWebhook[];
  readonly evictionWebhooks: readonly EvictionWebhook[];
  /** Of every webhook that covers pods or evictions. A rehearsal lists them as not reproduced. */
  readonly webhookNames?: readonly string[];
  /** Absent where no server was asked. A template that none of these lists was past the limit. */
  readonly recreation?: readonly CapturedRecreation[];
  /** With it, `tables.budgets` is empty. */
  readonly budgetsUnread?: boolean;
  /** Absent unless it was asked for. */
  readonly readiness?: Readiness;
  /** What could not be read. */
  readonly unread: readonly Gap[];
}
