// Edits of the marks on a Node. Each mark records what we changed, so that only our own changes are ever undone.
import type { PatchNode } from "../domain/actions";
import type { Decision, NodeEdit } from "../domain/decisions";
import * as marks from "../domain/marks";
import type { Node } from "../domain/objects";
import { encodeDrainMark } from "../domain/records/drain-mark";
import type { DrainMark } from "../domain/records/drain-mark";
import type { JoinedMachine } from "./machine";

export function editNode(node: Node, edit: Omit<NodeEdit, "kind" | "node">): NodeEdit {
  return { kind: "edit-node", node, ...edit };
}

export function cordon(
  node: Node,
  drain: Pick<DrainMark, "pool" | "reason" | "since" | "workloads">,
): NodeEdit {
  const excluded = !(marks.EXCLUDE_FROM_BALANCERS in node.labels);
  const mark = encodeDrainMark({ format: 1, ...drain, cordoned: !node.unschedulable, excluded });
  return editNode(node, {
    drain: { starts: true, reason: drain.reason },
    unschedulable: true,
    labels: excluded ? { [marks.EXCLUDE_FROM_BALANCERS]: "true" } : {},
    annotations: { [marks.DRAINING]: mark },
  });
}

export function changeDrainMark(node: Node, mark: DrainMark, change: Partial<DrainMark>): NodeEdit {
  return editNode(node, { annotations: { [marks.DRAINING]: encodeDrainMark({ ...mark, ...change }) } });
}

/** For a node that someone uncordoned in mid-drain. Whoever's the first cordon was, this one is ours. */
export function cordonAgain(node: Node, mark: DrainMark | undefined): NodeEdit {
  const edit =
    mark?.cordoned === false ? changeDrainMark(node, mark, { cordoned: true }) : editNode(node, {});
  return { ...edit, unschedulable: true };
}

export function uncordon(node: Node, mark: DrainMark): NodeEdit {
  return editNode(node, {
    drain: { starts: false },
    ...(mark.cordoned && { unschedulable: false }),
    labels: mark.excluded ? { [marks.EXCLUDE_FROM_BALANCERS]: null } : {},
    annotations: { [marks.DRAINING]: null },
  });
}

/** Undoes a drain. The load balancer comes first, since the mark is what remembers that it must. */
export function returnToService({ instance, group, node, mark }: JoinedMachine): Decision[] {
  if (instance.balancer === "draining" || instance.balancer === "out")
    return [{ kind: "serve", group, instance, serving: true }];
  return mark ? [uncordon(node, mark)] : [];
}

export function labelRevision(node: Node, pool: string, revision: string): NodeEdit[] {
  if (node.labels[marks.POOL_LABEL] === pool && node.labels[marks.REVISION_LABEL] === revision) return [];
  return [editNode(node, { labels: { [marks.POOL_LABEL]: pool, [marks.REVISION_LABEL]: revision } })];
}

export function setAnnotation(node: Node, key: string, value: string | undefined): NodeEdit[] {
  return node.annotations[key] === value ? [] : [editNode(node, { annotations: { [key]: value ?? null } })];
}

/** Puts a PreferNoSchedule taint on the node, or takes it off. */
export function setTaint(node: Node, key: string, pool: string, wanted: boolean): NodeEdit[] {
  if (node.taints.some((taint) => taint.key === key) === wanted) return [];
  return [
    editNode(
      node,
      wanted ? { addTaint: { key, value: pool, effect: "PreferNoSchedule" } } : { removeTaint: key },
    ),
  ];
}

/** Keeps cluster-autoscaler from removing a node that looks idle, or lets it again. */
export function setScaleDownDisabled(node: Node, pool: string, wanted: boolean): NodeEdit[] {
  if (wanted ? marks.SCALE_DOWN_DISABLED in node.annotations : !(marks.SHIELDED in node.annotations))
    return [];
  const annotations = {
    [marks.SCALE_DOWN_DISABLED]: wanted ? "true" : null,
    [marks.SHIELDED]: wanted ? pool : null,
  };
  return [editNode(node, { annotations })];
}

/** One patch for each node. */
export function mergeEdits(edits: readonly NodeEdit[]): PatchNode[] {
  const patches = new Map<string, PatchNode>();
  for (const { node, labels, annotations, unschedulable, addTaint, removeTaint, drain } of edits) {
    const before = patches.get(node.name);
    const taints = (before?.change.taints ?? node.taints).filter(({ key }) => key !== removeTaint);
    const change = {
      ...before?.change,
      ...(unschedulable !== undefined && { unschedulable }),
      ...((addTaint ?? removeTaint) && { taints: addTaint ? [...taints, addTaint] : taints }),
      labels: { ...before?.change.labels, ...labels },
      annotations: { ...before?.change.annotations, ...annotations },
    };
    patches.set(node.name, { kind: "patch-node", node, change, drain: drain ?? before?.drain });
  }
  return [...patches.values()];
}
