// Whether every pod has somewhere to run, after the rollout and during it.
import { qualifiedName } from "../domain/objects";
import type { Pod, PodTerm } from "../domain/objects";
import { isJobPod, isUnmanaged } from "../pods/classify";
import type { Finding } from "../domain/findings";
import { ZONE_LABEL } from "../domain/marks";
import type { FilterName } from "../scheduling/filters";
import type { Unschedulable } from "../scheduling/first-fit";
import { selects } from "../scheduling/selectors";
import { allowedDown } from "./budget-terms";
import { localClaimsOf } from "./losses";
import { groupBy, hasOperator, isPinned, podsOf, severityFor } from "./moves";
import type { Move } from "./moves";
import { newNodesOf } from "./new-nodes";
import { ifAny, listed, referencesTo } from "./phrases";
import { staysInPlace } from "./context";
import type { Context } from "./context";
import { unschedulableAmong } from "./packing";

/** The filters that one more node like the others would get a pod past. */
const CAPACITY_FILTERS: readonly FilterName[] = ["resources", "host-port", "anti-affinity", "spread"];
/** Whether these reject a pod depends on where the simulation happened to put other workloads. */
const ORDER_DEPENDENT_FILTERS: readonly FilterName[] = ["affinity", "existing-anti-affinity"];

function failed({ rejection }: Unschedulable, filters: readonly FilterName[]): boolean {
  return rejection !== undefined && filters.includes(rejection.filter);
}

function reasonOf({ rejection }: Unschedulable): string {
  if (!rejection) return "no node would be left";
  const { filter, subject } = rejection;
  const reasons: Record<FilterName, string> = {
    "node-affinity": "no node would match its node selector or affinity",
    "topology-label": `no node for it would have the label ${subject}`,
    volume: `no node for it would be in the zone of volume ${subject}`,
    taint: `it does not tolerate taint ${subject}`,
    resources: `no node for it would have enough ${subject} left`,
    "host-port": "its host port would be taken on every node with room",
    "anti-affinity": "its anti-affinity would rule out every node with room",
    spread: `its topology spread over ${subject} would rule out every node with room`,
    affinity: "no node with room would be beside the pods that its affinity asks for",
    "existing-anti-affinity": "the anti-affinity of other pods would rule out every node with room",
  };
  return reasons[filter];
}

function unschedulableAfterwards(context: Context, moves: readonly Move[]): Unschedulable[] {
  const removed = new Set(
    context.leavers.filter((leaver) => !staysInPlace(leaver, context)).map(({ node }) => node.name),
  );
  const pods = podsOf(moves).filter(({ node = "" }) => removed.has(node));
  return pods.length === 0 ? [] : unschedulableAmong(pods, context, removed, newNodesOf(context));
}

/** A Job or an operator that put a pod on one named node may have no more use for it once the node has gone. */
function isMadeForItsNode(pod: Pod): boolean {
  return isPinned(pod) && (isJobPod(pod) || hasOperator(pod));
}

/** Whether the real scheduler would reject the pod too, in whatever order it took the pods. */
function certainty({ state }: Context, mayFindRoom: boolean): (it: Unschedulable) => boolean {
  const absent = new Map<PodTerm, boolean>();
  const isAbsent = (term: PodTerm): boolean => {
    if (!absent.has(term)) absent.set(term, ![...state.pods.values()].some((pod) => selects(term, pod)));
    return absent.get(term) ?? false;
  };
  return (it) => {
    if (isMadeForItsNode(it.pod)) return false;
    if (failed(it, ORDER_DEPENDENT_FILTERS)) return it.pod.placement.affinity?.some(isAbsent) ?? false;
    return !mayFindRoom || !failed(it, CAPACITY_FILTERS);
  };
}

function afterwards(context: Context, moves: readonly Move[]): Finding[] {
  const unschedulable = unschedulableAfterwards(context, moves);
  // An autoscaler adds nodes where room is all that is missing.
  const { size } = context.spec;
  const canGrow = size.kind === "range" && context.sizes.reduce((sum, count) => sum + count, 0) < size.max;
  // Halfway through, today's packing is broken up, and failing to find another proves nothing.
  const isResuming = context.journal?.run && !context.departures.some(({ reason }) => reason === "surplus");
  const lasting = unschedulable.filter(certainty(context, canGrow || !!isResuming));
  const pods = unschedulable.map(({ pod }) => pod);
  return ifAny([...lasting, ...unschedulable], (first) => ({
    code: "pods-fit-nowhere",
    severity: severityFor(
      lasting.map((it) => it.pod),
      context,
    ),
    message: `${listed("pod", pods)} would fit on no node afterwards: ${pods.length > 1 ? `for ${qualifiedName(first.pod)}, ` : ""}${reasonOf(first)}`,
    fix: "change the pool's size, zones, labels or taints, or the pods' constraints; if new nodes will differ in a way that cannot be seen yet, add pods-fit-nowhere to rollout.ignore",
    objects: referencesTo("Pod", pods),
  }));
}

/** A workload with more pods that fit nowhere than may be down at once: its node could never be emptied. */
function stallsDrain(
  unschedulable: readonly Unschedulable[],
  { state, spec, machines, sizes }: Context,
): string | undefined {
  // A pool that is short of nodes gets them first.
  const working = machines.filter(({ node }) => node?.health === "ready").length;
  if (working < sizes.reduce((sum, size) => sum + size, 0)) return undefined;
  // An autoscaler adds nodes where room is all that is missing.
  const lasting = unschedulable.filter(
    (it) =>
      !isMadeForItsNode(it.pod) &&
      !failed(it, ORDER_DEPENDENT_FILTERS) &&
      !(spec.size.kind === "range" && failed(it, ["resources"])),
  );
  const ready = lasting.map(({ pod }) => pod).filter((pod) => pod.ready && !isJobPod(pod));
  for (const [workload, [pod, ...others]] of groupBy(ready, (it) => (it.workload ? [it.workload] : []))) {
    if (pod && others.length >= allowedDown(pod, state)) return workload;
  }
  return undefined;
}

/** Without a surge, a node's pods need room on the others until it is back. The fullest of each zone is tried. */
function meanwhile(context: Context, moves: readonly Move[]): Finding[] {
  if (context.maxSurge > 0) return [];
  const replaced = moves.filter(
    ({ from }) => from.reason !== "surplus" && context.disrupted.has(from.node.name),
  );
  const load = (pods: readonly Pod[]): number =>
    pods.reduce((sum, { placement }) => sum + (placement.requests.cpu ?? 0) + 1, 0);
  const byNode = [...groupBy(podsOf(replaced), ({ node = "" }) => [node])].map(([node, pods]) => ({
    node,
    pods,
    load: load(pods),
  }));
  const zoneOf = ({ node }: { node: string }): string[] => [
    context.state.nodes.get(node)?.labels[ZONE_LABEL] ?? "",
  ];
  const trials = [
    ...groupBy(
      byNode.sort((a, b) => b.load - a.load),
      zoneOf,
    ).values(),
  ].flatMap(([fullest]) => {
    if (!fullest) return [];
    const unschedulable = unschedulableAmong(fullest.pods, context, new Set([fullest.node]));
    return unschedulable.length > 0
      ? { node: fullest.node, unschedulable, stuck: stallsDrain(unschedulable, context) }
      : [];
  });
  const worst = trials.find(({ stuck }) => stuck) ?? trials[0];
  if (!worst) return [];
  const { node, unschedulable, stuck } = worst;
  const pods = unschedulable.map(({ pod }) => pod);
  return ifAny(unschedulable, (first) => ({
    code: "no-spare-room",
    severity: stuck ? "blocker" : "warning",
    message: `with no surge, ${listed("pod", pods)} would be Pending while node ${node} is away${stuck ? `, more than the budget of ${stuck} allows` : ""}: ${reasonOf(first)}`,
    fix: "add a node first, or use the surge strategy with a rollout.maxSurge of 1 or more",
    objects: [`Node/${node}`, ...referencesTo("Pod", pods)],
  }));
}

export function fitFindings(context: Context, moves: readonly Move[]): Finding[] {
  // The others are not coming back, or have a finding of their own.
  const returning = moves.filter(
    ({ pod }) => !isUnmanaged(pod, context.state) && localClaimsOf(pod, context).length === 0,
  );
  return [...afterwards(context, returning), ...meanwhile(context, returning)];
}
