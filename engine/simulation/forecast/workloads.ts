// The worst that each workload will see. The dry run is one way that things can go, so the budgets bound the rest.
import { ADMISSION_CODES } from "../../domain/finding-codes/admission";
import type { Finding } from "../../domain/findings";
import { HOSTNAME_LABEL } from "../../domain/marks";
import { matchesNode, repellingTaint } from "../../domain/matching";
import { qualifiedName } from "../../domain/objects";
import type { Pod } from "../../domain/objects";
import { windowOf } from "../../domain/pool-diff";
import type { Departure, PoolDiff } from "../../domain/pool-diff";
import { impliedBudget, isJobPod, onlyHoldsRoom } from "../../pods/classify";
import { allowsNothing, hasOperator, operatorMoveOf } from "../../pods/operators";
import { NO_ROOM } from "../../preflight/ways";
import type { ForeseenWay, Ways } from "../../preflight/ways";
import { inSeconds } from "../../report/pool-plan";
import type { PlannedNode, PlannedWorkload } from "../../report/pool-plan";
import { selects } from "../../scheduling/selectors";
import type { Timings } from "..";
import { isActive, isHealthy } from "../pods";
import type { DryRun } from "./dry-run";
import { membersIn } from "./members";
import type { IsMember } from "./members";
import { workloadOf } from "./pod-measurements";
import type { WorkloadRecord } from "./pod-measurements";
import { besides, notBefore, sizeAfter } from "./stage";
import type { Stage } from "./stage";
import { nameOf, podsToMove } from "./timeline";
import { observedTimings } from "./timings";

interface Moving {
  readonly pod: Pod;
  count: number;
  /** Those that are Ready. */
  readonly serving: Pod[];
  /** How many of its Ready pods each node has, for the nodes that have any. */
  readonly perNode: number[];
}

function mayLeave({ departures, alternates = [] }: PoolDiff): string[] {
  return [...departures, ...alternates].map(nameOf);
}

function movingFrom(diff: PoolDiff, nodes: readonly string[], isMember: IsMember): Map<string, Moving> {
  const moving = new Map<string, Moving>();
  for (const name of nodes) {
    const here = new Map<Moving, number>();
    for (const pod of podsToMove(diff, name)) {
      const entry = moving.get(workloadOf(pod)) ?? { pod, count: 0, serving: [], perNode: [] };
      moving.set(workloadOf(pod), entry);
      entry.count++;
      if (!pod.ready || !isMember(pod)) continue;
      entry.serving.push(pod);
      here.set(entry, (here.get(entry) ?? 0) + 1);
    }
    for (const [entry, count] of here) entry.perNode.push(count);
  }
  return moving;
}

function countMembers(pods: readonly Pod[]): {
  first?: Pod;
  active: number;
  healthy: number;
  hasLoose: boolean;
} {
  const active = pods.filter(isActive);
  const hasLoose = pods.some(({ handover }) => handover);
  return { first: active[0], active: active.length, healthy: pods.filter(isHealthy).length, hasLoose };
}

function keepsApart(pod: Pod): boolean {
  return pod.placement.antiAffinity.some((term) => term.topologyKey === HOSTNAME_LABEL && selects(term, pod));
}

/** Its Ready pods on the fullest nodes that can be on their way out together. */
function mostAtOnce(moving: Moving | undefined, diff: PoolDiff): number {
  if (!moving) return 0;
  // With no surge, pods land on nodes whose turn is yet to come, and any number may meet on one.
  if (diff.maxSurge === 0 && diff.departures.length > 1 && moving.perNode.length > 0)
    return keepsApart(moving.pod) ? windowOf(diff) : Infinity;
  const fullest = moving.perNode
    .toSorted((a, b) => b - a)
    .slice(0, Math.min(windowOf(diff), diff.departures.length));
  return fullest.reduce((sum, count) => sum + count, 0);
}

/** The worst way in which any of the pods leaves. A dry run that had to evict one overrules preflight. */
function worstWay(pods: readonly Pod[], record: WorkloadRecord | undefined, ways?: Ways): ForeseenWay {
  const all = ways ? pods.map((pod) => ways.of(pod)) : [];
  const evicted = all.filter(({ kind }) => kind === "evict");
  const worst = evicted.find(({ obstacle }) => obstacle) ?? evicted[0] ?? all[0] ?? { kind: "evict" };
  return worst.kind === "handover" && record?.evicted ? { kind: "evict", obstacle: NO_ROOM } : worst;
}

/** A new node is empty, and so draws the replacements, unless a dry run has shown otherwise. */
function mayStray(diff: PoolDiff, dryRun: DryRun | undefined): boolean {
  return (
    diff.maxSurge === 0 || sizeAfter(diff) < diff.machines.length || (dryRun?.seen.pods.strays.size ?? 0) > 0
  );
}

/** Where its replacement may land on a node that another pool then drains by eviction. */
function wayElsewhere(pod: Pod, hosts: readonly Stage[]): ForeseenWay | undefined {
  const { nodeTerms, tolerations } = pod.placement;
  const takesIt = ({ node }: Departure): boolean =>
    !!node && matchesNode(nodeTerms, node) && !repellingTaint(tolerations, node.taints);
  const host = hosts.find(
    ({ ways, diff }) => ways?.isReplacedFirst(pod) === false && diff.departures.some(takesIt),
  );
  const why = `it may land in pool ${host?.diff.spec.name}, which evicts it`;
  return host && { kind: "evict", obstacle: { code: "other-pool", why } };
}

/** How many of its Ready replicas its budget, real or implied, lets be away. */
function allowedAway({ state }: PoolDiff, pod: Pod, replicas: number, { kind }: ForeseenWay): number {
  if (kind === "handover" || (kind === "scale-up" && replicas === 1)) return 0;
  const [budget] = state.budgetsOf(pod);
  if (budget && allowsNothing(budget))
    return { migration: 0, restart: 1, switchover: impliedBudget(replicas) }[
      operatorMoveOf(pod, budget, state)
    ];
  if (budget)
    return Math.max(budget.disruptionsAllowed, Math.min(1, budget.expectedPods - budget.desiredHealthy));
  return isJobPod(pod) ? Infinity : impliedBudget(replicas);
}

/** The workloads whose pods would not come back. The dry run knows nothing of admission. */
function refusedIn(findings: readonly Finding[]): Set<string> {
  const refusals = findings.filter(({ code }) => code in ADMISSION_CODES && code !== "recreation-unchecked");
  return new Set(refusals.flatMap(({ objects }) => objects));
}

/** `stages`: all the pools of the stack. */
export function plannedWorkloads(
  stage: Pick<Stage, "diff" | "ways">,
  nodes: readonly PlannedNode[],
  dryRun: DryRun | undefined,
  stages: readonly Stage[],
  findings: readonly Finding[],
): PlannedWorkload[] {
  const { diff, ways } = stage;
  const { state } = diff;
  const hosts = mayStray(diff, dryRun) ? notBefore(stage, stages) : [];
  const isMember = membersIn(state);
  const names = nodes.map(({ name }) => name);
  const own = movingFrom(diff, [...new Set([...names, ...mayLeave(diff)])], isMember);
  const others = besides(stage, stages).map(({ diff: it }) => ({
    moving: movingFrom(it, mayLeave(it), isMember),
    diff: it,
  }));
  const planned = diff.alternates?.length ? movingFrom(diff, names, isMember) : own;
  const seen = dryRun?.seen.pods;
  let timings: Timings | undefined;
  const startMsOf = (pod: Pod): number | undefined => {
    const node = state.nodes.get(pod.node ?? "");
    return (
      node &&
      (timings ??= observedTimings(diff, { grainMs: 50 })).podStart({ ...pod, createdAt: diff.now }, node)
    );
  };
  const refused = refusedIn(findings);
  const isWhole = dryRun?.outcome !== undefined;
  return [...new Set([...own.keys(), ...(seen?.workloads.keys() ?? [])])].sort().map((workload) => {
    const record = seen?.workloads.get(workload);
    const { pod: sample } = (own.get(workload) ?? record) as { pod: Pod };
    const pods = sample.workload === undefined ? [sample] : state.podsByWorkload.get(workload);
    // A workload may have pods in every pool.
    const members = state.memo.get("members", pods, [], () => countMembers(pods.filter(isMember)));
    const pod = isMember(sample) ? sample : (members.first ?? sample);
    const replicas = state.workloads.get(workload)?.replicas ?? members.active;
    const elsewhere = others.reduce((sum, it) => sum + mostAtOnce(it.moving.get(workload), it.diff), 0);
    // An earlier pool may leave pods here that the pool does not have today.
    const here = worstWay(own.get(workload)?.serving ?? (record?.moves ? [record.pod] : []), record, ways);
    const there =
      here.kind === "evict" ? undefined : wayElsewhere(own.get(workload)?.serving[0] ?? pod, hosts);
    const way = there ?? here;
    // A loose pod and its replacement are one replica.
    const healthy = Math.min(members.healthy, members.hasLoose ? replicas : Infinity);
    const fewestWith = (moving: ReadonlyMap<string, Moving>): number => {
      const atOnce = there ? Infinity : elsewhere + mostAtOnce(moving.get(workload), diff);
      const bound = healthy - Math.min(atOnce, allowedAway(diff, pod, replicas, way));
      return Math.max(0, Math.min(bound, record?.fewestReady ?? bound));
    };
    // A run-once pod with no controller is lost, if it is evicted.
    const servesNothing = isJobPod(pod) ? pod.workload !== undefined || !record : onlyHoldsRoom(pod, state);
    const [budget] = state.budgetsOf(pod);
    // A run-once pod may end at any time, and any pod may preempt a pause pod. One that may be migrated keeps its count.
    const isPromised = !servesNothing || (hasOperator(pod) && budget !== undefined && allowsNothing(budget));
    const fewestReady = isPromised ? fewestWith(own) : 0;
    const isSpared = (!record && !planned.has(workload)) || (isPromised && fewestWith(planned) > fewestReady);
    const returns =
      !servesNothing &&
      pod.workload !== undefined &&
      !refused.has(workload) &&
      record?.downSince === undefined &&
      members.healthy > 0;
    const downMs = fewestReady === 0 && returns ? record?.downMs || startMsOf(pod) : undefined;
    return {
      workload,
      replicas,
      podsMoved: (isWhole ? record?.moves : undefined) ?? planned.get(workload)?.count ?? record?.moves ?? 0,
      fewestReady,
      ...(own !== planned && isSpared && { possible: true }),
      ...(servesNothing && { servesNothing }),
      ...(downMs !== undefined && downMs < Infinity && { downSeconds: inSeconds(downMs) }),
      budget: budget && qualifiedName(budget),
      ...(way.kind !== "evict" && { movesBy: way.kind }),
      ...(way.obstacle && { noHandover: { code: way.obstacle.code, reason: way.obstacle.why } }),
    };
  });
}
