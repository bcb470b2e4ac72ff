import { matches } from "../../engine/domain/matching";
import { qualifiedName } from "../../engine/domain/objects";
import type { Labels, Node, Pod } from "../../engine/domain/objects";
import { DRAINING, POOL_LABEL, REVISION_LABEL, TERMINATING } from "../../engine/domain/marks";
import { PHASES, type Step, type WaitReport } from "../../engine/domain/progress";
import { declaredRevision, isFailure, type Release } from "../../engine/domain/records/journal";
import type { VersionTuple } from "../../engine/domain/spec";
import { isoTime } from "../../engine/domain/time";
import type { RunStatus } from "../follow";
import type { Origin, Target } from "../targets";
import { type CheckStatus, checkStatuses } from "./checks";
import { versionAhead } from "./configured";

const STATES_WITHOUT_RUN = [
  "interrupted",
  "held",
  "partial",
  "queued",
  "waiting",
  "missing",
  "idle",
  "unknown",
] as const;
export const POOL_STATES = [...PHASES, ...STATES_WITHOUT_RUN] as const;

/** One pool in `noderoll status --json`. Public: add fields, never change one. Times are ISO 8601. */
export interface PoolStatus {
  readonly pool: string;
  /** `NAME@CONTEXT`, only where the stack has pools of this name in several clusters. */
  readonly label?: string;
  /** The kubeconfig's context, or else the API server's host. */
  readonly cluster?: string;
  readonly stack?: string;
  /** It is `unknown` only beside `error`, and `missing` where only the stack has the pool. */
  readonly state: (typeof POOL_STATES)[number];
  /** What could not be read, such as a damaged record, and the remedy. */
  readonly error?: string;
  /** What the last run set out for. */
  readonly revision?: string;
  readonly tuple?: VersionTuple;
  readonly image?: ImageStatus;
  /** The version in the stack's file, only where that is not `tuple`. */
  readonly configured?: VersionTuple;
  /** What `pulumi up` has asked for, while the pool waits for its turn or, with `wait`, for earlier rings. */
  readonly queued?: {
    readonly revision: string;
    readonly tuple?: VersionTuple;
    readonly since: string;
    /** Without `until`, it ends only by what happens in the cluster that `reason` names. */
    readonly wait?: { readonly reason: string; readonly until?: string };
  };
  /** It takes a version only after other clusters have. */
  readonly follows?: true;
  readonly request?: RunStatus["request"];
  /** Who sent `request`, when and why. */
  readonly requested?: { readonly by: string; readonly at: string; readonly reason?: string };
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
  /** Those that nodes run. */
  readonly revisions: readonly RevisionStatus[];
  /** Of the live run, or else of the last. Absent where it read none. */
  readonly checks?: readonly CheckStatus[];
  /** Absent where there is none. */
  readonly loosePods?: readonly LoosePod[];
}

export interface ImageStatus {
  /** The cloud's name for it, or else as the config has it. */
  readonly name: string;
  readonly createdAt?: string;
}

export interface RevisionStatus {
  /** Absent for nodes with no such label. */
  readonly revision?: string;
  /** Known for the pool's last two revisions. */
  readonly image?: ImageStatus;
  readonly nodes: number;
  readonly ready: number;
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

function markedStep(annotations: Labels): Step | undefined {
  if (TERMINATING in annotations) return "terminating";
  return DRAINING in annotations ? "draining" : undefined;
}

function nodeStatuses(pool: string, { journal, progress }: RunStatus, all: Iterable<Node>): NodeStatus[] {
  const selector = journal?.spec.nodeSelector;
  const failedRevision = journal?.hold && isFailure(journal.hold) ? journal.hold.revision : undefined;
  const moving = new Map(
    progress?.nodes.map(({ name, step, since }) => [name, { step, since: isoTime(since) }]),
  );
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

function imageOf(release: Release | undefined): ImageStatus | undefined {
  const { name = release?.tuple?.image, createdAt } = release?.image ?? {};
  return name === undefined
    ? undefined
    : { name, ...(createdAt !== undefined && { createdAt: isoTime(createdAt) }) };
}

function revisionStatuses({ journal }: RunStatus, nodes: readonly NodeStatus[]): RevisionStatus[] {
  const joined = nodes.filter(({ kubelet }) => kubelet !== undefined);
  return [...new Set(joined.map(({ revision }) => revision))].map((revision) => {
    const own = joined.filter((node) => node.revision === revision);
    const image = imageOf([journal?.release, journal?.previous].find((it) => it && it.revision === revision));
    return { revision, image, nodes: own.length, ready: own.filter(({ ready }) => ready).length };
  });
}

function queueOf({ queued }: RunStatus): PoolStatus["queued"] {
  if (!queued) return undefined;
  const { revision, tuple, since, wait } = queued;
  const until = wait?.until === undefined ? undefined : isoTime(wait.until);
  return { revision, tuple, since: isoTime(since), wait: wait && { reason: wait.reason, until } };
}

function stateOf(
  { journal, request, holder, progress, queued, error }: RunStatus,
  nodes: readonly NodeStatus[],
): PoolStatus["state"] {
  if (holder) return progress?.phase ?? "rolling";
  if (error && !journal) return "unknown";
  if (request === "pause") return "paused";
  if (journal?.hold?.undo) return "interrupted";
  // A hold stands only against its own revision, and a fix for it may be on its way.
  if (journal?.hold && (!queued || queued.revision === declaredRevision(journal.release))) return "held";
  if (journal?.run && !journal.hold) return "interrupted";
  if (queued) return queued.wait ? "waiting" : "queued";
  if (!journal && nodes.length === 0) return "missing";
  const revision = journal?.release?.revision;
  return nodes.some((node) => revision && node.revision && node.revision !== revision) ? "partial" : "idle";
}

function loosePodsOf(pods: readonly Pod[]): LoosePod[] {
  return pods
    .flatMap((pod) => {
      const { node, workload, handover } = pod;
      return handover ? { pod: qualifiedName(pod), node, workload, since: isoTime(handover.since) } : [];
    })
    .sort((a, b) => a.pod.localeCompare(b.pod, "en", { numeric: true }));
}

export function poolStatus(
  pool: string,
  found: RunStatus,
  allNodes: Iterable<Node>,
  loose: readonly Pod[] = [],
  origin: Origin = {},
): PoolStatus {
  // A run that was killed leaves its last progress behind.
  const status = found.holder ? found : { ...found, progress: undefined };
  const { journal, request, requested, holder, progress } = status;
  const nodes = nodeStatuses(pool, status, allNodes);
  const hold = journal?.hold;
  const checked = holder ? progress : status.last;
  const checks = checked && checkStatuses(checked);
  const run = progress && {
    startedAt: isoTime(progress.startedAt),
    done: progress.done,
    total: progress.total,
    secondsLeft: progress.leftMs === undefined ? undefined : Math.round(progress.leftMs / 1000),
  };
  return {
    pool,
    cluster: origin.clusterName,
    stack: origin.stack ?? journal?.spec.stack,
    state: stateOf(status, nodes),
    error: status.error,
    revision: journal?.release?.revision,
    tuple: journal?.release?.tuple,
    image: imageOf(journal?.release),
    configured: status.error ? undefined : versionAhead(origin.version, journal?.release?.tuple),
    queued: queueOf(status),
    ...(journal?.spec.settings?.follows?.length ? { follows: true } : {}),
    request,
    requested: requested && { by: requested.by, at: isoTime(requested.at), reason: requested.reason },
    hold: hold && {
      revision: hold.revision,
      reason: hold.reason,
      since: isoTime(hold.at),
      failed: isFailure(hold),
    },
    failure: status.failure,
    run: holder ? { by: holder, ...run } : undefined,
    waits: progress?.waits ?? [],
    nodes,
    revisions: revisionStatuses(status, nodes),
    ...(checks && { checks }),
    ...(loose.length > 0 && { loosePods: loosePodsOf(loose) }),
  };
}

export function targetStatus(target: Target, status: RunStatus): PoolStatus {
  const { pool, label, cluster } = target;
  const { nodes, loosePodsByPool } = cluster.state;
  return {
    ...poolStatus(pool, status, nodes.values(), loosePodsByPool.get(pool), target),
    ...(label !== pool && { label }),
  };
}
