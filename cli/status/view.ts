import { matches } from "../../engine/domain/matching";
import { qualifiedName } from "../../engine/domain/objects";
import type { Labels, Node, Pod } from "../../engine/domain/objects";
import { DRAINING, POOL_LABEL, REVISION_LABEL, TERMINATING } from "../../engine/domain/marks";
import type { Progress, Step, WaitReport } from "../../engine/domain/progress";
import { isFailure } from "../../engine/domain/records/journal";
import type { VersionTuple } from "../../engine/domain/spec";
import type { RunStatus } from "../follow";
import type { Target } from "../targets";
import { type CheckStatus, checkStatuses } from "./checks";

/** One pool in `noderoll status --json`. Public: add fields, never change one. Times are ISO 8601. */
export interface PoolStatus {
  readonly pool: string;
  /** `NAME@CONTEXT`, only where the stack has pools of this name in several clusters. */
  readonly label?: string;
  /** It is `unknown` only beside `error`. */
  readonly state: Progress["phase"] | "interrupted" | "held" | "partial" | "idle" | "unknown";
  /** What could not be read, such as a damaged record, and the remedy. */
  readonly error?: string;
  /** What the last run set out for. */
  readonly revision?: string;
  readonly tuple?: VersionTuple;
  readonly request?: RunStatus["request"];
  readonly hold?: {
    readonly revision: string;
    readonly reason: string;
    readonly since: string;
    readonly failed: boolean;
  };
  /** Why the last run failed, where it left no hold. */
  readonly failure?: string;
  /** Only while a run is live. */
  readonly run?: {
    readonly by: string;
    readonly startedAt?: string;
    readonly done?: number;
    readonly total?: number;
    readonly secondsLeft?: number;
  };
  readonly waits: readonly WaitReport[];
  readonly nodes: readonly NodeStatus[];
  /** Of the live run, or else of the last. Absent where it read none. */
  readonly checks?: readonly CheckStatus[];
  /** Absent where there is none. */
  readonly loosePods?: readonly LoosePod[];
}

/** A pod in mid-handover: it serves, and its ReplicaSet does not count it. */
export interface LoosePod {
  /** `NAMESPACE/NAME`. */
  readonly pod: string;
  readonly node?: string;
  /** Absent once its Deployment is gone. */
  readonly workload?: string;
  readonly since: string;
}

export interface NodeStatus {
  /** An instance's id, until it has joined. */
  readonly name: string;
  readonly revision?: string;
  readonly kubelet?: string;
  readonly ready: boolean;
  readonly cordoned: boolean;
  /** Only on a node whose revision is held because it failed. */
  readonly failed?: true;
  /** Only while it is on its way in or out. */
  readonly step?: Step;
  readonly since?: string;
}

function iso(time: number): string {
  return new Date(time).toISOString();
}

function markedStep(annotations: Labels): Step | undefined {
  if (TERMINATING in annotations) return "terminating";
  return DRAINING in annotations ? "draining" : undefined;
}

function nodeStatuses(pool: string, { journal, progress }: RunStatus, all: Iterable<Node>): NodeStatus[] {
  const selector = journal?.spec.nodeSelector;
  const failedRevision = journal?.hold && isFailure(journal.hold) ? journal.hold.revision : undefined;
  const moving = new Map(progress?.nodes.map(({ name, step, since }) => [name, { step, since: iso(since) }]));
  const found = new Map<string, NodeStatus>();
  for (const [name, move] of moving) found.set(name, { name, ready: false, cordoned: false, ...move });
  for (const { name, labels, annotations, kubeletVersion, health, unschedulable } of all) {
    if (labels[POOL_LABEL] !== pool && !moving.has(name) && !(selector && matches(selector, labels)))
      continue;
    found.set(name, {
      name,
      revision: labels[REVISION_LABEL],
      kubelet: kubeletVersion,
      ready: health === "ready",
      cordoned: unschedulable,
      ...(failedRevision !== undefined && labels[REVISION_LABEL] === failedRevision && { failed: true }),
      // A run's progress can be seconds behind its marks, and an interrupted run has none.
      ...(moving.get(name) ?? { step: markedStep(annotations) }),
    });
  }
  return [...found.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

function stateOf(
  { journal, request, holder, progress, error }: RunStatus,
  nodes: readonly NodeStatus[],
): PoolStatus["state"] {
  if (holder) return progress?.phase ?? "rolling";
  if (error && !journal) return "unknown";
  if (request === "pause") return "paused";
  if (journal?.hold) return journal.hold.undo ? "interrupted" : "held";
  if (journal?.run) return "interrupted";
  const revision = journal?.release?.revision;
  return nodes.some((node) => revision && node.revision && node.revision !== revision) ? "partial" : "idle";
}

function loosePodsOf(pods: readonly Pod[]): LoosePod[] {
  return pods
    .flatMap((pod) => {
      const { node, workload, handover } = pod;
      return handover ? { pod: qualifiedName(pod), node, workload, since: iso(handover.since) } : [];
    })
    .sort((a, b) => a.pod.localeCompare(b.pod, "en", { numeric: true }));
}

export function poolStatus(
  pool: string,
  found: RunStatus,
  allNodes: Iterable<Node>,
  loose: readonly Pod[] = [],
): PoolStatus {
  // A run that was killed leaves its last progress behind.
  const status = found.holder ? found : { ...found, progress: undefined };
  const { journal, request, holder, progress } = status;
  const nodes = nodeStatuses(pool, status, allNodes);
  const hold = journal?.hold;
  const checked = holder ? progress : status.last;
  const checks = checked && checkStatuses(checked);
  const run = progress && {
    startedAt: iso(progress.startedAt),
    done: progress.done,
    total: progress.total,
    secondsLeft: progress.leftMs === undefined ? undefined : Math.round(progress.leftMs / 1000),
  };
  return {
    pool,
    state: stateOf(status, nodes),
    error: status.error,
    revision: journal?.release?.revision,
    tuple: journal?.release?.tuple,
    request,
    hold: hold && {
      revision: hold.revision,
      reason: hold.reason,
      since: iso(hold.at),
      failed: isFailure(hold),
    },
    failure: status.failure,
    run: holder ? { by: holder, ...run } : undefined,
    waits: progress?.waits ?? [],
    nodes,
    ...(checks && { checks }),
    ...(loose.length > 0 && { loosePods: loosePodsOf(loose) }),
  };
}

export function targetStatus({ pool, label, cluster }: Target, status: RunStatus): PoolStatus {
  const { nodes, loosePodsByPool } = cluster.state;
  return {
    ...poolStatus(pool, status, nodes.values(), loosePodsByPool.get(pool)),
    ...(label !== pool && { label }),
  };
}
