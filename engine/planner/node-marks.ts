// Marks on Nodes. Each one records what we changed, so that only our own changes are ever undone.
import type { Node, Taint } from "../domain/objects";
import {
  DRAINING,
  EXCLUDE_FROM_BALANCERS,
  OUTDATED_TAINT,
  POOL_LABEL,
  REVISION_LABEL,
  SCALE_DOWN_DISABLED,
  SHIELDED,
  TERMINATING,
} from "../domain/marks";
import type { NodeChange } from "../ports/cluster";
import type { Reason } from "../domain/progress";
import type { Sheet } from "./decision";

export interface DrainMark {
  readonly format: 1;
  readonly pool: string;
  readonly reason: Reason;
  readonly since: number;
  /** Whether the cordon and the load balancer label are ours. */
  readonly cordoned: boolean;
  readonly excluded: boolean;
}

const parsed = new WeakMap<Node, DrainMark | undefined>();

export function drainMarkOf(node: Node): DrainMark | undefined {
  const text = node.annotations[DRAINING];
  if (text === undefined) return undefined;
  if (!parsed.has(node)) parsed.set(node, parseDrainMark(text));
  return parsed.get(node);
}

function parseDrainMark(text: string): DrainMark | undefined {
  try {
    const mark = JSON.parse(text) as DrainMark | null;
    return typeof mark?.pool === "string" && typeof mark.since === "number" ? mark : undefined;
  } catch {
    return undefined;
  }
}

export function isSealed(node: Node): boolean {
  return TERMINATING in node.annotations;
}

export function steeringTaintOf(node: Node): Taint | undefined {
  return node.taints.find(({ key }) => key === OUTDATED_TAINT);
}

/** Gathers a pass's changes into one patch per node, since a second would lose the compare-and-swap. */
export class NodeMarks {
  private readonly pending = new Map<string, { node: Node; change: NodeChange; why: string[] }>();

  constructor(private readonly pool: string) {}

  startDrain(node: Node, reason: Reason, since: number): void {
    const excluded = !(EXCLUDE_FROM_BALANCERS in node.labels);
    const cordoned = !node.unschedulable;
    const mark: DrainMark = { format: 1, pool: this.pool, reason, since, cordoned, excluded };
    this.add(node, `cordon (${reason})`, {
      unschedulable: true,
      labels: excluded ? { [EXCLUDE_FROM_BALANCERS]: "true" } : {},
      annotations: { [DRAINING]: JSON.stringify(mark) },
    });
  }

  /** For a node that someone uncordoned in mid-drain. Whoever's the first cordon was, this one is ours. */
  cordonAgain(node: Node, mark: DrainMark | undefined): void {
    const ours = mark?.cordoned === false && { [DRAINING]: JSON.stringify({ ...mark, cordoned: true }) };
    this.add(node, "cordon again", { unschedulable: true, annotations: { ...ours } });
  }

  endDrain(node: Node, mark: DrainMark): void {
    if (isSealed(node)) return;
    this.add(node, "uncordon", {
      ...(mark.cordoned && { unschedulable: false }),
      labels: mark.excluded ? { [EXCLUDE_FROM_BALANCERS]: null } : {},
      annotations: { [DRAINING]: null },
    });
  }

  seal(node: Node, machine: string): void {
    this.add(node, "seal", { annotations: { [TERMINATING]: machine } });
  }

  stamp(node: Node, revision: string): void {
    if (node.labels[POOL_LABEL] === this.pool && node.labels[REVISION_LABEL] === revision) return;
    this.add(node, "stamp", { labels: { [POOL_LABEL]: this.pool, [REVISION_LABEL]: revision } });
  }

  /** Steers pods away from a node, or stops doing so. */
  steer(node: Node, away: boolean): void {
    const taint = steeringTaintOf(node);
    if (away && !taint) {
      this.addTaint(node, { key: OUTDATED_TAINT, value: this.pool, effect: "PreferNoSchedule" }, "taint");
    } else if (!away && taint) {
      this.add(node, "untaint", { taints: this.taintsOf(node).filter((other) => other !== taint) });
    }
  }

  /** Keeps cluster-autoscaler from removing a node that looks idle, or lets it again. */
  shield(node: Node, wanted: boolean): void {
    if (wanted && !(SCALE_DOWN_DISABLED in node.annotations)) {
      this.add(node, "shield", { annotations: { [SCALE_DOWN_DISABLED]: "true", [SHIELDED]: this.pool } });
    } else if (!wanted && SHIELDED in node.annotations) {
      this.add(node, "unshield", { annotations: { [SCALE_DOWN_DISABLED]: null, [SHIELDED]: null } });
    }
  }

  addTaint(node: Node, taint: Taint, why: string): void {
    this.add(node, why, { taints: [...this.taintsOf(node), taint] });
  }

  writeTo(sheet: Sheet): void {
    for (const { node, change, why } of this.pending.values()) {
      sheet.act({ kind: "mark", node, change, why: why.join(", ") });
    }
  }

  private taintsOf(node: Node): readonly Taint[] {
    return this.pending.get(node.name)?.change.taints ?? node.taints;
  }

  private add(node: Node, why: string, change: NodeChange): void {
    const before = this.pending.get(node.name);
    this.pending.set(node.name, {
      node,
      why: [...(before?.why ?? []), why],
      change: {
        ...before?.change,
        ...change,
        labels: { ...before?.change.labels, ...change.labels },
        annotations: { ...before?.change.annotations, ...change.annotations },
      },
    });
  }
}
