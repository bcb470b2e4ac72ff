// Whether every pod has somewhere to run, after the rollout and during it.
import { qualifiedName } from "../domain/objects";
import type { Node, Pod, PodTerm } from "../domain/objects";
import { isJobPod, isUnmanaged, staysOnNode } from "../pods/classify";
import type { Finding } from "../domain/findings";
import { DRAINING, UNSCHEDULABLE_TAINT, ZONE_LABEL } from "../domain/marks";
import { allowedDown } from "./budget-terms";
import { selects } from "./census";
import { localClaimsOf } from "./losses";
import { groupBy, hasOperator, isPinned, podsOf, severityFor } from "./moves";
import type { Move } from "./moves";
import { newNodesOf } from "./new-nodes";
import { ifAny, listed, referencesTo } from "./phrases";
import { staysInPlace } from "./context";
import type { Context } from "./context";
import { Seat, Seating } from "./seating";
import type { Refusal } from "./seating";

interface Homeless extends Refusal {
  readonly pod: Pod;
}

function seatsOutside(vacated: ReadonlySet<string>, { state, machines }: Context): Seat[] {
  // A drain that an earlier run began ends with that node, or its replacement, in service.
  const returning = new Set(
    machines.map(({ node }) => node).filter((it) => it && DRAINING in it.annotations),
  );
  const reopened = (node: Node): Node =>
    returning.has(node)
      ? {
          ...node,
          unschedulable: false,
          taints: node.taints.filter(({ key }) => key !== UNSCHEDULABLE_TAINT),
        }
      : node;
  const isOpen = ({ name, health, unschedulable }: Node): boolean =>
    !vacated.has(name) && health === "ready" && !unschedulable;
  return [...state.nodes.values()]
    .map(reopened)
    .filter(isOpen)
    .map((node) => new Seat(node, state.podsByNode.get(node.name)));
}

/** A pod may be waiting only for others to arrive, so those that are left try again while any is seated. */
function inRounds(pods: readonly Pod[], seat: (pod: Pod) => boolean): Pod[] {
  const hasTies = ({ placement }: Pod): boolean => !!(placement.spread ?? placement.affinity);
  const refused = pods.filter((pod) => !seat(pod));
  let waiting = refused.filter(hasTies);
  for (let before = Infinity; waiting.length < before;) {
    before = waiting.length;
    waiting = waiting.filter((pod) => !seat(pod));
  }
  return [...refused.filter((pod) => !hasTies(pod)), ...waiting];
}

function placeAll(seating: Seating, pods: readonly Pod[]): Homeless[] {
  const isTied = ({ placement, claims }: Pod): number =>
    Number(placement.nodeTerms !== undefined || placement.spread !== undefined || claims.length > 0);
  const wants = ({ placement }: Pod, resource: string): number => placement.requests[resource] ?? 0;
  const hardestFirst = (a: Pod, b: Pod): number =>
    isTied(b) - isTied(a) || wants(b, "cpu") - wants(a, "cpu") || wants(b, "memory") - wants(a, "memory");
  const refusals = new Map<Pod, Refusal | undefined>();
  const homeless = inRounds(
    pods.toSorted(hardestFirst),
    (pod) => !refusals.set(pod, seating.place(pod)).get(pod),
  );
  return homeless.flatMap((pod) => {
    const refusal = refusals.get(pod);
    return refusal ? { pod, ...refusal } : [];
  });
}

function homelessAfterwards(context: Context, moves: readonly Move[]): Homeless[] {
  const { state } = context;
  const vacated = new Set(
    context.leavers.filter((leaver) => !staysInPlace(leaver, context)).map(({ node }) => node.name),
  );
  const pods = podsOf(moves).filter(({ node = "" }) => vacated.has(node));
  if (pods.length === 0) return [];

  const twins = new Map<string, Seat>();
  const newSeats = newNodesOf(context).map(({ node, like, isTwin }) => {
    const seat = new Seat(
      node,
      state.podsByNode.get(like.name).filter((pod) => staysOnNode(pod, state)),
    );
    if (isTwin) twins.set(like.name, seat);
    return seat;
  });
  const seating = new Seating(state, [...newSeats, ...seatsOutside(vacated, context)], vacated);
  // Today's packing is known to work, so it is kept wherever it can be; a tight cluster is no finding.
  const displaced = inRounds(pods, (pod) => {
    const twin = twins.get(pod.node ?? "");
    return twin !== undefined && seating.follow(pod, twin);
  });
  return placeAll(seating, displaced);
}

/** A Job or an operator that put a pod on one named node may have no more use for it once the node has gone. */
function isMadeForItsNode(pod: Pod): boolean {
  return isPinned(pod) && (isJobPod(pod) || hasOperator(pod));
}

/** Tells the refusals that the real scheduler would repeat from those that only this seating order may cause. */
function certainty({ state }: Context, mayFindRoom: boolean): (homeless: Homeless) => boolean {
  const absent = new Map<PodTerm, boolean>();
  const isAbsent = (term: PodTerm): boolean => {
    if (!absent.has(term)) absent.set(term, ![...state.pods.values()].some((pod) => selects(term, pod)));
    return absent.get(term) ?? false;
  };
  return ({ pod, stage }) => {
    if (isMadeForItsNode(pod)) return false;
    if (stage === "affinity") return pod.placement.affinity?.some(isAbsent) ?? false;
    return !mayFindRoom || (stage !== "room" && stage !== "company");
  };
}

function afterwards(context: Context, moves: readonly Move[]): Finding[] {
  const homeless = homelessAfterwards(context, moves);
  // An autoscaler adds nodes where room is all that is missing.
  const { size } = context.spec;
  const canGrow = size.kind === "range" && context.sizes.reduce((sum, count) => sum + count, 0) < size.max;
  // Halfway through, today's packing is broken up, and failing to find another proves nothing.
  const isResuming = context.journal?.run && !context.departures.some(({ reason }) => reason === "surplus");
  const lasting = homeless.filter(certainty(context, canGrow || !!isResuming));
  const pods = homeless.map(({ pod }) => pod);
  return ifAny([...lasting, ...homeless], ({ pod, reason }) => ({
    code: "pods-fit-nowhere",
    severity: severityFor(
      lasting.map((it) => it.pod),
      context,
    ),
    message: `${listed("pod", pods)} would fit on no node afterwards: ${pods.length > 1 ? `for ${qualifiedName(pod)}, ` : ""}${reason}`,
    fix: "change the pool's size, zones, labels or taints, or the pods' constraints; if new nodes will differ in a way that cannot be seen yet, add pods-fit-nowhere to rollout.ignore",
    objects: referencesTo("Pod", pods),
  }));
}

/** A workload with more pods that fit nowhere than may be down at once: its node could never be emptied. */
function stallsDrain(
  homeless: readonly Homeless[],
  { state, spec, machines, sizes }: Context,
): string | undefined {
  // A pool that is short of nodes gets them first.
  const working = machines.filter(({ node }) => node?.health === "ready").length;
  if (working < sizes.reduce((sum, size) => sum + size, 0)) return undefined;
  // An autoscaler adds nodes where room is all that is missing.
  const lasting = homeless.filter(
    ({ pod, stage }) =>
      !isMadeForItsNode(pod) && stage !== "affinity" && (spec.size.kind !== "range" || stage !== "room"),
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
    const vacated = new Set([fullest.node]);
    const homeless = placeAll(
      new Seating(context.state, seatsOutside(vacated, context), vacated),
      fullest.pods,
    );
    return homeless.length > 0 ? { node: fullest.node, homeless, stuck: stallsDrain(homeless, context) } : [];
  });
  const worst = trials.find(({ stuck }) => stuck) ?? trials[0];
  if (!worst) return [];
  const { node, homeless, stuck } = worst;
  const pods = homeless.map(({ pod }) => pod);
  return ifAny(homeless, ({ reason }) => ({
    code: "no-spare-room",
    severity: stuck ? "blocker" : "warning",
    message: `with no surge, ${listed("pod", pods)} would be Pending while node ${node} is away${stuck ? `, more than the budget of ${stuck} allows` : ""}: ${reason}`,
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
