// What replicas have in common is stored once, in the file's list `shared`, and named by its index there.
import { isMapping } from "../../config/forms";
import type { Capture } from "../capture";
import { UserError } from "../../domain/errors";
import type { Placement } from "../../domain/objects";

type Row = Readonly<Record<string, unknown>>;

const MOST_FIELDS = 64;

export interface Packed {
  readonly shared: readonly unknown[];
  readonly snapshot: unknown;
}

export function packed(capture: Capture): Packed {
  const shared: unknown[] = [];
  const indexes = new Map<string, number>();
  const indexOf = (value: unknown, scope = ""): number => {
    const key = scope + JSON.stringify(value);
    const index = indexes.get(key) ?? shared.push(value) - 1;
    indexes.set(key, index);
    return index;
  };
  // Each pod of a DaemonSet has a placement of its own, for its node, and most of that is tolerations.
  const placementIndex = (it: Placement): number => indexOf({ ...it, tolerations: indexOf(it.tolerations) });
  const nodes = capture.tables.nodes.map((node) => ({
    ...node,
    labelManagers: node.labelManagers && indexOf(node.labelManagers),
  }));
  const pods = capture.tables.pods.map(
    ({ uid, name, node, createdAt, startedAt, readyAt, labels, placement, ...common }) => ({
      ...{ uid, name, node, createdAt, startedAt, readyAt },
      // Within a namespace only: the engine caches a pod's budgets by the identity of its labels.
      labels: indexOf(labels, common.namespace),
      placement: placementIndex(placement),
      common: indexOf(common),
    }),
  );
  return { shared, snapshot: { ...capture, tables: { ...capture.tables, nodes, pods } } };
}

/**
 * A capture, if the file is sound: whatever has the wrong type is passed on, for the schema to refuse.
 * The pods are filled in place, to save memory.
 */
export function unpacked({ shared, snapshot }: Packed): unknown {
  const at = (index: unknown): unknown => {
    if (Number.isInteger(index) && Array.isArray(shared) && shared[index as number] !== undefined)
      return shared[index as number];
    throw new UserError(`shared has no item ${typeof index === "number" ? index : "of that kind"}`);
  };
  const placements = new Map<unknown, unknown>();
  const placementAt = (index: unknown): unknown => {
    const row = at(index);
    if (isMapping(row) && !placements.has(index))
      placements.set(index, { ...row, tolerations: at(row.tolerations) });
    return placements.get(index);
  };
  const each = (rows: unknown, unpack: (row: Row) => unknown): unknown =>
    Array.isArray(rows) ? rows.map((row: unknown) => (isMapping(row) ? unpack(row) : row)) : rows;

  if (!isMapping(snapshot) || !isMapping(snapshot.tables)) return snapshot;
  const nodes = each(snapshot.tables.nodes, (node) =>
    node.labelManagers === undefined ? node : { ...node, labelManagers: at(node.labelManagers) },
  );
  const pods = each(snapshot.tables.pods, (pod) => {
    const common = at(pod.common);
    // It is copied for each pod.
    if (!isMapping(common) || Object.keys(common).length > MOST_FIELDS)
      throw new UserError("a pod's common fields are no pod's");
    return Object.assign(pod, common, { labels: at(pod.labels), placement: placementAt(pod.placement) });
  });
  return { ...snapshot, tables: { ...snapshot.tables, nodes, pods } };
}
