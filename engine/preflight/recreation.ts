// Pods that run today, and that could not be created again.
import { groupBy } from "../domain/group-by";
import pLimit from "p-limit";
import { runsOn } from "../checks/daemon-sets";
import type { ClusterState } from "../domain/cluster-state";
import type { Finding } from "../domain/findings";
import type { Node, Pod } from "../domain/objects";
import type { Gap, Recreation, Refusal, RefusalCode } from "../domain/recreation";
import { SECOND } from "../domain/settings";
import { counted, firstFew } from "../domain/words";
import { isUnmanaged, mayFinish, staysOnNode, templateOf } from "../pods/classify";
import { mustStayUp, wayOf } from "../pods/handover-rules";
import type { Clock } from "../ports/clock";
import type { Environment } from "../ports/environment";
import { nodesOf, staysInPlace } from "./context";
import type { Context } from "./context";
import { hasPlacedReplacement, podsOf, severityFor, workloadsOf } from "./moves";
import type { Move } from "./moves";
import { newNodesOf } from "./new-nodes";
import { ifAny, workloadName } from "./phrases";
import type { Ways } from "./ways";

export const MOST_WORKLOADS = 500;
const TIME_ALLOWED = 20 * SECOND;
/** The pools of a stack, and the repeated preflights of one pool, share what was read within this time. */
const SHARED_FOR = 30 * SECOND;
const AT_ONCE = 16;

export const OVER_THE_LIMIT: Gap = {
  what: `all causes, past a plan's limit of ${MOST_WORKLOADS} workloads or ${TIME_ALLOWED / SECOND}s`,
};

const FIXES: Readonly<Record<RefusalCode, string>> = {
  "pod-security":
    "make the pod template meet that level, or lower the namespace's label pod-security.kubernetes.io/enforce",
  "missing-reference": "create what is missing, or remove the reference from the pod template",
  "missing-claim":
    "set the volume's reclaim policy to Retain to keep its data, then delete the pod and create the claim again",
  "quota-refuses": "raise the ResourceQuota or LimitRange, or change the pod template's requests and limits",
  "admission-denies":
    "change the pod template as the policy asks, or exempt the workload from it; if it admits the controller and denies only these credentials, add admission-denies to rollout.ignore",
  "webhook-unavailable": "bring the webhook's backend back, or delete its configuration",
  "namespace-terminating": "let the namespace's deletion finish, or delete its pods",
};

/** What the cluster says of the pods of one template. */
export interface Answer extends Recreation {
  readonly replicas: readonly Pod[];
  /** The server's words, if it denies the patch that begins a handover. */
  readonly patchRefusal?: string;
  /** It concerns a DaemonSet that new nodes wait for, wherever its pods run today. */
  readonly isAwaited: boolean;
}

interface Refused extends Refusal {
  readonly pods: readonly Pod[];
  readonly isAwaited: boolean;
}

/** The same for the pods that one answer holds for. */
export function templateKey(pod: Pod): string {
  return `${pod.workload} ${templateOf(pod)}`;
}

/** It shows best what admission lets through today. */
function youngestReady(pods: readonly Pod[]): Pod | undefined {
  return pods.reduce<Pod | undefined>(
    (best, pod) => (pod.ready && pod.createdAt > (best?.createdAt ?? -Infinity) ? pod : best),
    undefined,
  );
}

/** A Ready pod of each DaemonSet that the successors of working nodes will wait for. Repair and growth go ahead regardless. */
function awaitedAgents(context: Context): Pod[] {
  const { state, leavers, disrupted } = context;
  const replacesWorkingNodes = leavers.some(
    (it) => it.reason !== "surplus" && disrupted.has(it.node.name) && !staysInPlace(it, context),
  );
  if (!replacesWorkingNodes || state.daemonSets.size === 0) return [];
  const awaited = new Set<string>();
  for (const { agents } of newNodesOf(context)) for (const { workload = "" } of agents) awaited.add(workload);
  // Successors that joined in an earlier run may still lack theirs.
  const leaving = new Set(leavers.map(({ node }) => node.name));
  const joined = nodesOf(context.machines).filter(({ name }) => !leaving.has(name));
  for (const daemonSet of state.daemonSets.values()) {
    const key = state.daemonSets.keyOf(daemonSet);
    const lacksPod = ({ name }: Node): boolean => !state.podsByNode.some(name, (it) => it.workload === key);
    if (joined.some((node) => runsOn(daemonSet, node) && lacksPod(node))) awaited.add(key);
  }
  return [...awaited]
    .filter((key) => state.daemonSets.get(key))
    .flatMap((key) => youngestReady(state.podsByWorkload.get(key)) ?? []);
}

/** Whether the pool at its largest needs more pods of this DaemonSet than it has. A resumed surge may have them all. */
function growsWithSurge({ workload = "" }: Pod, context: Context): boolean {
  const { state, maxSurge, machines, leavers } = context;
  const daemonSet = state.daemonSets.get(workload);
  if (maxSurge === 0 || !daemonSet) return false;
  const selected = (nodes: readonly Node[]): number => nodes.filter((it) => runsOn(daemonSet, it)).length;
  const nodes = nodesOf(machines);
  const running = nodes.filter(({ name }) => state.podsByNode.some(name, (it) => it.workload === workload));
  const leaving = selected(nodesOf(leavers));
  const atTheEnd = selected(nodes) - leaving + selected(newNodesOf(context).map(({ node }) => node));
  return running.length < atTheEnd + Math.min(maxSurge, leaving);
}

/** Whether the pod's successor has to start while it still runs, with no eviction to fall back on. */
function needsExtraPod(pod: Pod, isAwaited: boolean, context: Context, ways: Ways): boolean {
  const { spec, state } = context;
  if (isAwaited) return growsWithSurge(pod, context);
  return mustStayUp(pod, state, spec.settings) && ways.isReplacedFirst(pod);
}

/** The namespaces take turns, since most causes concern a whole one. Within each, the fewest replicas come first. */
function inOrderOfRisk(pods: readonly Pod[], state: ClusterState): Pod[][] {
  const sizeOf = ([pod]: Pod[]): number => state.podsByWorkload.get(pod?.workload ?? "").length;
  const replicas = groupBy(pods, (pod) => [templateKey(pod)]).values();
  return [...groupBy(replicas, ([pod]) => [pod?.namespace ?? ""]).values()]
    .flatMap((groups) => groups.sort((a, b) => sizeOf(a) - sizeOf(b)).map((group, turn) => ({ group, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ group }) => group);
}

/** The replicas of each template that a plan of any of the cluster's nodes may ask about, in the order of asking. */
export function everyTemplate(state: ClusterState): Pod[][] {
  const agents = [...state.daemonSets.values()].flatMap(
    (it) => youngestReady(state.podsByWorkload.get(state.daemonSets.keyOf(it))) ?? [],
  );
  const moving = [...state.pods.values()].filter(
    (pod) => pod.node && pod.deletionAt === undefined && !staysOnNode(pod, state) && !isUnmanaged(pod, state),
  );
  return [...agents.map((pod) => [pod]), ...inOrderOfRisk(moving, state)];
}

/** Goes through the templates, a few at a time. One that is past the limits is not due, and must cost no request. */
export function withinLimits<T>(
  templates: readonly Pod[][],
  clock: Clock,
  ask: (replicas: Pod[], isDue: boolean, index: number) => Promise<T>,
): Promise<T[]> {
  const deadline = clock.now() + TIME_ALLOWED;
  return pLimit(AT_ONCE).map(templates, (replicas, index) =>
    ask(replicas, index < MOST_WORKLOADS && clock.now() < deadline, index),
  );
}

function refusedFinding(code: RefusalCode, refused: readonly Refused[], context: Context): Finding {
  // A pod that is not Ready is down already, and a Job's may well finish before the drain gives up on it.
  const serving = ({ pods }: Refused): Pod[] => pods.filter((pod) => pod.ready && !mayFinish(pod));
  const workloadOf = ({ pods }: Refused): string => pods[0]?.workload ?? "";
  const sorted = refused.toSorted(
    (a, b) =>
      Number(serving(a).length === 0) - Number(serving(b).length === 0) ||
      workloadOf(a).localeCompare(workloadOf(b)),
  );
  const causes = [...groupBy(sorted, ({ message }) => [message])].map(
    ([message, alike]) => `${firstFew([...new Set(alike.map(workloadOf))].map(workloadName))} (${message})`,
  );
  return {
    code,
    severity: refused.some(({ isAwaited }) => isAwaited)
      ? "blocker"
      : severityFor(refused.flatMap(serving), context),
    message: `pods could not be created again: ${firstFew(causes)}`,
    fix: FIXES[code],
    objects: [...new Set(sorted.map(workloadOf))],
  };
}

function uncheckedFindings(gaps: readonly Gap[], pods: readonly Pod[]): Finding[] {
  const distinct = (texts: string[]): string[] => [...new Set(texts)].sort();
  const needs = distinct(gaps.flatMap(({ needs }) => needs ?? []));
  const workloads = workloadsOf(pods);
  return ifAny(gaps, () => ({
    code: "recreation-unchecked",
    severity: "warning",
    message: `whether the pods of ${counted(workloads.length, "workload")} could be created again was not checked for ${firstFew(distinct(gaps.map(({ what }) => what)), 6)}`,
    fix:
      needs.length > 0
        ? `plan with credentials that may ${needs.join(", ")}`
        : "see to any cause that is named, and plan again; the rollout also checks before each eviction",
    objects: workloads,
  }));
}

export async function askRecreation(
  context: Context,
  moves: readonly Move[],
  { cluster, clock }: Environment,
  mayPatchPods = Promise.resolve(false),
): Promise<Answer[]> {
  if (!cluster.checkRecreation) return [];
  const { state, spec } = context;
  const pods = podsOf(moves).filter((pod) => !isUnmanaged(pod, state));
  const agents = awaitedAgents(context);
  const groups = [...agents.map((pod) => [pod]), ...inOrderOfRisk(pods, state)];
  // A handover that an earlier run began gives its share of the quota back.
  const sharing = new Set(pods.filter((pod) => hasPlacedReplacement(pod, state)).map((it) => it.namespace));
  return withinLimits(groups, clock, async (replicas, isDue, index) => {
    const answer = isDue ? await cluster.checkRecreation?.(replicas, SHARED_FOR) : undefined;
    const { refusals = [], gaps = [OVER_THE_LIMIT], ofExtraPod } = answer ?? {};
    const next = replicas.find(
      (pod) => !pod.handover && wayOf(pod, state, spec.settings).kind === "handover",
    );
    const patchRefusal =
      next && isDue && (await mayPatchPods) ? await cluster.checkHandover?.(next, spec.name) : undefined;
    const isFreed = sharing.has(replicas[0]?.namespace ?? "");
    return {
      replicas,
      isAwaited: index < agents.length,
      refusals,
      gaps,
      patchRefusal,
      ofExtraPod: isFreed ? undefined : ofExtraPod,
    };
  });
}

export function overQuota(answers: readonly Answer[]): Set<string> {
  return new Set(answers.flatMap(({ ofExtraPod, replicas }) => (ofExtraPod ? workloadsOf(replicas) : [])));
}

export function patchRefusals(answers: readonly Answer[]): Map<string, string> {
  return new Map(
    answers.flatMap(({ patchRefusal, replicas: [pod] }) =>
      patchRefusal && pod?.workload ? [[pod.workload, patchRefusal]] : [],
    ),
  );
}

export function recreationFindings(
  context: Context,
  moves: readonly Move[],
  given: readonly Answer[],
  ways: Ways,
): Finding[] {
  const moving = new Set(given.length > 0 ? podsOf(moves) : []);
  const answers = given.flatMap(({ isAwaited, refusals, gaps, ofExtraPod, replicas: all }) => {
    const replicas = isAwaited ? all : all.filter((pod) => moving.has(pod));
    if (replicas.length === 0) return [];
    const extra =
      ofExtraPod && replicas.some((pod) => needsExtraPod(pod, isAwaited, context, ways)) ? [ofExtraPod] : [];
    return {
      replicas,
      refused: [...refusals, ...extra]
        .filter(({ mayPass }) => !mayPass)
        .map((it) => ({ ...it, isAwaited, pods: replicas.filter(({ uid }) => (it.pod ?? uid) === uid) }))
        .filter(({ pods }) => pods.length > 0),
      gaps: [...gaps, ...refusals.flatMap((it) => (it.mayPass ? { what: `admission (${it.message})` } : []))],
    };
  });
  const refused = answers.flatMap((it) => it.refused);
  const unchecked = answers.filter(({ gaps }) => gaps.length > 0);
  return [
    ...[...new Set(refused.map(({ code }) => code))].sort().map((code) =>
      refusedFinding(
        code,
        refused.filter((it) => it.code === code),
        context,
      ),
    ),
    ...uncheckedFindings(
      unchecked.flatMap(({ gaps }) => gaps),
      unchecked.flatMap(({ replicas }) => replicas[0] ?? []),
    ),
  ];
}
